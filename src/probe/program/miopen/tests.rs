use super::*;

#[test]
fn strides_are_those_of_a_contiguous_tensor() {
    let strides = |sides: &[c_int]| packed_strides(sides, false).unwrap();
    assert_eq!(strides(&[2, 3, 4, 5]), (vec![60, 20, 5, 1], 120));
    assert_eq!(strides(&[2, 3, 4, 5, 6]), (vec![360, 120, 30, 6, 1], 720));
}

#[test]
fn channels_last_makes_the_channel_the_innermost_side() {
    let strides = |sides: &[c_int]| packed_strides(sides, true).unwrap();
    assert_eq!(strides(&[2, 3, 4, 5]), (vec![60, 1, 15, 3], 120));
    assert_eq!(strides(&[2, 3, 4, 5, 6]), (vec![360, 1, 90, 18, 3], 720));
}

#[test]
fn a_stride_must_fit_an_int_but_the_whole_batch_need_not() {
    let (_, elements) = packed_strides(&[8, 1 << 10, 1 << 10, 1 << 10], false).unwrap();
    assert_eq!(elements, 1 << 33);
    for sides in [[1, 1 << 11, 1 << 10, 1 << 10], [1 << 30; 4]] {
        let reply = packed_strides(&sides, false).unwrap_err();
        assert_eq!(reply.status, Status::OutOfMemory);
    }
}

#[test]
fn tuning_has_room_for_the_im2col_matrix_or_the_tensors() {
    // 96 channels, a filter of 7 and 1000 outputs, at two bytes each.
    let key = "96-1-1054-1x7-96-1-1000-1-0x0-1x1-1x9-0-NCHW-FP16-F";
    let shape: Shape = key.parse().unwrap();
    assert_eq!(tuning_workspace(&shape, 500_000), 1_344_000);
    assert_eq!(tuning_workspace(&shape, 2_000_000), 2_000_000);
}

#[test]
fn a_failure_names_the_call_and_the_error() {
    assert_eq!(check("Find", 0), Ok(()));
    for (code, status, name) in [
        (4, Status::OutOfMemory, "miopenStatusAllocFailed (4)"),
        (7, Status::Failed, "miopenStatusUnknownError (7)"),
        (99, Status::Failed, "an error (99)"),
    ] {
        let expected = Reply::new(status, format!("Find returned {name}"));
        assert_eq!(check("Find", code), Err(expected));
    }
}
