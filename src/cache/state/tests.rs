//! The records' types are private to their modules, so each module runs these checks on its own.

use super::{decode, encode};
use proptest::prelude::*;
use proptest::sample::Index;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fmt::Debug;

pub fn survives_storage_but_not_damage<T>(record: T, cut: Index) -> Result<(), TestCaseError>
where
    T: Serialize + DeserializeOwned + PartialEq + Debug,
{
    let text = encode(&record).unwrap();
    let ends: Vec<_> = text.char_indices().map(|(at, _)| at).collect();
    prop_assert_eq!(decode::<T>(&text[..*cut.get(&ends)]), None);
    prop_assert_eq!(
        decode::<T>(&text.replacen("\"version\":1", "\"version\":2", 1)),
        None
    );
    prop_assert_eq!(decode(&text), Some(record));
    Ok(())
}
