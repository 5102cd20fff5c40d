use super::{LAST_CHANGED_IN, shapes};
use crate::base::text;
use xxhash_rust::xxh3::xxh3_64;

/// When this fails, set `LAST_CHANGED_IN` to the coming release, so that warm caches get the new shapes.
#[test]
fn the_stamp_changes_with_the_shapes() {
    let hash = xxh3_64(text::join(shapes(), "\n").as_bytes());
    assert_eq!((LAST_CHANGED_IN, hash), ("0.1.0", 0xe6906b33b462b4b3));
}
