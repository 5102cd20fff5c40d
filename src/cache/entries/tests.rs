use super::{is_cut, list, trim};
use crate::base::files;
use proptest::prelude::*;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use std::fs::{self, File, FileTimes};
use std::time::{Duration, SystemTime};

fn is_cut_as(name: &str, bytes: &[u8]) -> bool {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), bytes).unwrap();
    is_cut(&list(folder.path())[0])
}

proptest! {
    #![proptest_config(crate::base::property_config())]

    #[test]
    fn a_compressed_entry_is_whole_only_with_its_last_byte(text in "[a-d]{1,3000}", cut: prop::sample::Index) {
        let zlib = miniz_oxide::deflate::compress_to_vec_zlib(text.as_bytes(), 6);
        let zstd = compress_to_vec(text.as_bytes(), CompressionLevel::Fastest);
        for whole in [zlib, zstd] {
            prop_assert!(!is_cut_as("jit_f-cache", &whole));
            prop_assert!(is_cut_as("jit_f-cache", &whole[..cut.index(whole.len())]));
        }
    }
}

#[test]
fn a_library_is_whole_only_with_its_section_table() {
    let whole = fs::read("/bin/true").unwrap();
    assert!(!is_cut_as("module.so", &whole));
    for length in [0, 10, 64, whole.len() / 2, whole.len() - 1] {
        assert!(is_cut_as("module.so", &whole[..length]), "{length}");
    }
    assert!(!is_cut_as("notes", b"of another format"));
}

#[test]
fn the_least_recently_read_entries_go_first() {
    let folder = tempfile::tempdir().unwrap();
    for (name, read) in [("a-cache", 3), ("b-cache", 1), ("c-cache", 2), ("other", 0)] {
        let file = File::create(folder.path().join(name)).unwrap();
        file.set_len(100).unwrap();
        let read = SystemTime::UNIX_EPOCH + Duration::from_secs(read);
        file.set_times(FileTimes::new().set_accessed(read)).unwrap();
    }
    trim(list(folder.path()), 250);
    assert_eq!(files::names(folder.path()), ["a-cache", "c-cache", "other"]);
}
