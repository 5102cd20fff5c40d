//! Rust's own start-up would ignore SIGPIPE and reopen closed descriptors, and the server must get
//! both as rocm-init was given them. So the C runtime calls this `main` directly.
#![no_main]

// SAFETY: with `no_main`, nothing else defines this symbol.
#[allow(unsafe_code)]
#[unsafe(no_mangle)]
extern "C" fn main() -> std::ffi::c_int {
    rocm_init::main()
}
