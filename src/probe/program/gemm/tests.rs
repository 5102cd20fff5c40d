use super::*;

/// BLAS's `sgemm` on column-major buffers, summed in the opposite order to the probe's.
fn multiply(a: &[f32], b: &[f32]) -> Vec<f32> {
    let side = usize::from(SIDE);
    let mut c = vec![0.0; side * side];
    for k in (0..side).rev() {
        for column in 0..side {
            for row in 0..side {
                c[column * side + row] += a[k * side + row] * b[column * side + k];
            }
        }
    }
    c
}

fn complaint(product: &[f32]) -> String {
    let reply = check_product(product).unwrap_err();
    assert_eq!(reply.status, Status::WrongResult);
    reply.detail
}

#[test]
fn the_true_product_passes() {
    let product = multiply(&matrix(left), &matrix(right));
    assert_eq!(check_product(&product), Ok(()));
}

#[test]
fn a_kernel_that_never_ran_gets_every_number_wrong() {
    assert!(complaint(&[0.0; 4096]).starts_with("4096 of 4096 "));
}

#[test]
fn one_wrong_bit_or_one_nan_is_caught() {
    let mut product = multiply(&matrix(left), &matrix(right));
    product[4095] = product[4095].next_up();
    assert!(complaint(&product).starts_with("1 of 4096 "));
    product[0] = f32::NAN;
    assert!(complaint(&product).starts_with("2 of 4096 "));
}

#[test]
fn swapped_or_transposed_factors_are_caught() {
    let transposed = matrix(|row, column| left(column, row));
    assert!(check_product(&multiply(&transposed, &matrix(right))).is_err());
    assert!(check_product(&multiply(&matrix(right), &matrix(left))).is_err());
}

#[test]
fn lack_of_memory_is_told_from_other_failures() {
    let status = |code| check("rocblas_sgemm", code).map_err(|reply| reply.status);
    assert_eq!(status(0), Ok(()));
    assert_eq!(status(5), Err(Status::OutOfMemory));
    assert_eq!(status(6), Err(Status::Failed));
}
