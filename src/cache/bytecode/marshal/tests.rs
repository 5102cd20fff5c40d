use super::is_cut;
use proptest::prelude::*;
use std::process::Command;

/// A module with each kind of constant, as this machine's Python compiles it.
fn compiled() -> Vec<u8> {
    let script = r#"
import importlib.util, marshal, sys
source = "def f(a):\n  try: return a[1:2] in {1, 2}, -2**99, 1.5, 2j, ..., None, True, b'x', 'é', 'x' * 300\n  finally: pass\n"
source += f"long = {tuple(range(300))}"
sys.stdout.buffer.write(importlib.util.MAGIC_NUMBER + bytes(12) + marshal.dumps(compile(source, "f.py", "exec")))
"#;
    let python = Command::new("python3").args(["-c", script]).output();
    python.expect("this test needs python3").stdout
}

#[test]
fn a_file_is_whole_only_with_its_last_byte() {
    let whole = compiled();
    assert!(!is_cut(&whole));
    for length in 0..whole.len() {
        assert!(is_cut(&whole[..length]), "{length} of {}", whole.len());
    }
}

proptest! {
    #![proptest_config(crate::base::property_config())]

    #[test]
    fn more_bytes_never_make_a_whole_file_cut(body in "[cirzs()lN\\x00-\\x03]{0,60}", more: Vec<u8>) {
        let file = [&[0; 16], body.as_bytes()].concat();
        prop_assert!(is_cut(&file) || !is_cut(&[file, more].concat()));
    }
}
