use super::*;

#[test]
fn a_missing_library_is_named() {
    let reply = load("/nowhere/librocblas.so".as_ref()).unwrap_err();
    assert_eq!(reply.status, Status::Unloadable);
    assert!(reply.detail.contains("/nowhere/librocblas.so"), "{reply:?}");
}

#[test]
fn a_library_without_hip_names_the_missing_function() {
    let library = load("libc.so.6".as_ref()).unwrap();
    let reply = Hip::on_device(library, 0).err().unwrap();
    assert_eq!(reply.status, Status::Unloadable);
    assert!(reply.detail.contains("hipInit"), "{reply:?}");
}

#[test]
fn a_failure_names_the_call_and_the_error() {
    assert_eq!(check("hipInit", 0), Ok(()));
    for (code, status, name) in [
        (2, Status::OutOfMemory, "hipErrorOutOfMemory (2)"),
        (100, Status::Failed, "hipErrorNoDevice (100)"),
        (-7, Status::Failed, "an error (-7)"),
    ] {
        let expected = Reply::new(status, format!("hipInit returned {name}"));
        assert_eq!(check("hipInit", code), Err(expected));
    }
}
