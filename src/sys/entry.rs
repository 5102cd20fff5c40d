//! Rust's own start-up would ignore SIGPIPE and reopen closed descriptors, and the server must get
//! both as rocm-init was given them. So the C runtime calls this `main` directly.
#![allow(unsafe_code)]

// SAFETY: the program is `no_main`, so nothing else defines this symbol.
#[unsafe(no_mangle)]
extern "C" fn main() -> std::ffi::c_int {
    rocm_init::main()
}
