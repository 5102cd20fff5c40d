//! Asks HIP whether it has a use for the server's own kernels on a device. None of them is run.
#![allow(unsafe_code)]

use super::hip::{self, Hip, Pointer, bindings};
use super::protocol::{Reply, Status};
use std::ffi::{OsStr, c_int, c_void};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::ptr;

// HIP 6 refuses with the first of these, and HIP 7 with the second.
const INVALID_VALUE: c_int = 1;
const INVALID_IMAGE: c_int = 200;
const NO_BINARY_FOR_GPU: c_int = 209;
const MAX_BUNDLE_BYTES: usize = 256 << 20;

bindings!(Modules {
    fn hipModuleLoadData(module: *mut Pointer, image: *const c_void);
});

/// `request` is `OFFSET LENGTH PATH`, the place of an offload bundle in a library.
pub fn load(hip_library: &OsStr, device: c_int, request: &str) -> Result<(), Reply> {
    let unreadable = || Reply::new(Status::Unloadable, "cannot read the server's kernels");
    let bundle = read_bundle(request).ok_or_else(unreadable)?.leak();
    let library = hip::load(hip_library)?;
    let modules = Modules::bind(library)?;
    Hip::on_device(library, device)?;

    let mut module = ptr::null_mut();
    // SAFETY: one pointer is to a live local, and the bundle is whole and never freed.
    let code = unsafe { (modules.hipModuleLoadData)(&raw mut module, bundle.as_ptr().cast()) };
    let mut result = hip::check("hipModuleLoadData", code);
    if let (Err(reply), INVALID_VALUE | INVALID_IMAGE | NO_BINARY_FOR_GPU) = (&mut result, code) {
        reply.status = Status::Refused;
    }
    result
}

fn read_bundle(request: &str) -> Option<Vec<u8>> {
    let (offset, rest) = request.split_once(' ')?;
    let (length, path) = rest.split_once(' ')?;
    let (offset, length) = (offset.parse().ok()?, length.parse().ok()?);
    if length > MAX_BUNDLE_BYTES {
        return None;
    }
    let mut bundle = vec![0; length];
    File::open(path)
        .ok()?
        .read_exact_at(&mut bundle, offset)
        .ok()?;
    Some(bundle)
}
