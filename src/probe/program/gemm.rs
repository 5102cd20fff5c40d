//! Proof that the image's own kernels execute: a small matrix product with known numbers.
#![allow(unsafe_code)]

use super::hip::{self, Hip, Pointer, bindings};
use super::protocol::{Reply, Status};
use std::ffi::{OsStr, c_int};
use std::ptr;

const SIDE: u16 = 64;
const NO_TRANSPOSE: c_int = 111;
const MEMORY_ERROR: c_int = 5;

bindings!(Rocblas {
    fn rocblas_create_handle(handle: *mut Pointer);
    fn rocblas_sgemm(
        handle: Pointer, transpose_a: c_int, transpose_b: c_int, m: c_int, n: c_int, k: c_int,
        alpha: *const f32, a: *const f32, lda: c_int, b: *const f32, ldb: c_int,
        beta: *const f32, c: *mut f32, ldc: c_int,
    );
});

pub fn verify(library: &OsStr, device: c_int) -> Result<(), Reply> {
    let library = hip::load(library)?;
    let rocblas = Rocblas::bind(library)?;
    let hip = Hip::on_device(library, device)?;

    let (a, b) = (hip.upload(&matrix(left))?, hip.upload(&matrix(right))?);
    let c = hip.upload(&matrix(|_, _| 0.0))?;

    let (mut handle, side) = (ptr::null_mut(), c_int::from(SIDE));
    // SAFETY: the three buffers each hold SIDE by SIDE floats, and outlive the synchronisation.
    unsafe {
        check(
            "rocblas_create_handle",
            (rocblas.rocblas_create_handle)(&raw mut handle),
        )?;
        let code = (rocblas.rocblas_sgemm)(
            handle,
            NO_TRANSPOSE,
            NO_TRANSPOSE,
            side,
            side,
            side,
            &1.0,
            a.address.cast(),
            side,
            b.address.cast(),
            side,
            &0.0,
            c.address.cast(),
            side,
        );
        check("rocblas_sgemm", code)?;
    }
    hip.synchronize()?;
    check_product(&c.download()?)
}

// Both factors hold small whole numbers, so that every order of summing gives the same result.
fn left(row: u16, column: u16) -> f32 {
    f32::from((row + 2 * column) % 7 + 1)
}

fn right(row: u16, column: u16) -> f32 {
    f32::from((3 * row + column) % 5 + 1)
}

fn check_product(product: &[f32]) -> Result<(), Reply> {
    let expected = matrix(|row, column| (0..SIDE).map(|k| left(row, k) * right(k, column)).sum());
    let pairs = product.iter().zip(&expected);
    let wrong = pairs.filter(|(got, wanted)| got != wanted).count();
    if wrong == 0 {
        return Ok(());
    }
    let total = expected.len();
    let detail = format!("{wrong} of {total} numbers of a matrix product are wrong");
    Err(Reply::new(Status::WrongResult, detail))
}

/// Column by column, as BLAS wants it.
fn matrix(element: impl Fn(u16, u16) -> f32) -> Vec<f32> {
    (0..SIDE * SIDE)
        .map(|index| element(index % SIDE, index / SIDE))
        .collect()
}

fn check(call: &str, code: c_int) -> Result<(), Reply> {
    let status = match code {
        0 => return Ok(()),
        MEMORY_ERROR => Status::OutOfMemory,
        _ => Status::Failed,
    };
    Err(Reply::new(status, format!("{call} returned status {code}")))
}

#[cfg(test)]
mod tests;
