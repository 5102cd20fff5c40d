use super::{Environment, FindMode, repair, table};
use crate::base::findings::Findings;
use crate::base::word::Word;
use proptest::prelude::*;
use proptest::{collection::btree_map, sample::select};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

const SECRETS: [&str; 2] = ["HF_TOKEN", "PYTORCH_INDEX_PASSWORD"];
const NAMES: [&str; 9] = [
    "HSA_OVERRIDE_GFX_VERSION",
    "HSA_OVERRIDE_GFX_VERSION_2",
    "HIP_VISIBLE_DEVICES",
    "MIOPEN_FIND_MODE",
    "MIOPEN_FIND_ENFORCE",
    "MIOPEN_LOG_LEVEL",
    "TMPDIR",
    "HF_TOKEN",
    "PYTORCH_INDEX_PASSWORD",
];

fn environments() -> impl Strategy<Value = Environment> {
    let typed = "[ \t\r\"'#]{0,3}(10\\.3|gfx90a|11\\.0\\.0|fast|default|SEARCH|2|0, 1|/tmp|)[ \t\r\"'#,]{0,4}";
    let value = prop_oneof![4 => typed.prop_map(OsString::from), 1 => any::<Vec<u8>>().prop_map(OsString::from_vec)];
    btree_map(select(&NAMES[..]).prop_map(OsString::from), value, 0..8)
        .prop_map(Environment::from_iter)
}

fn repaired(environment: &Environment) -> (Environment, Findings) {
    let (mut environment, mut findings) = (
        Environment {
            changes: Vec::new(),
            ..environment.clone()
        },
        Findings::quiet(),
    );
    repair(
        &mut environment,
        &FindMode::parse("FAST").unwrap(),
        &mut findings,
    );
    (environment, findings)
}

proptest! {
    #![proptest_config(crate::base::property_config())]

    #[test]
    fn a_second_repair_changes_and_says_nothing(given in environments()) {
        let (again, findings) = repaired(&repaired(&given).0);
        prop_assert!(again.changes.is_empty() && findings.all.is_empty(), "{:?} {:?}", again.changes, findings.all);
    }

    #[test]
    fn secrets_never_change_and_each_change_is_recorded_once(given in environments()) {
        let (after, _) = repaired(&given);
        for name in NAMES {
            let has_changed = given.get(name) != after.get(name);
            prop_assert!(!has_changed || !SECRETS.contains(&name));
            prop_assert_eq!(after.changes.iter().filter(|change| change.name == name).count(), usize::from(has_changed));
        }
    }

    #[test]
    fn a_mask_is_never_removed_and_a_find_mode_is_always_valid(given in environments()) {
        let (after, _) = repaired(&given);
        prop_assert_eq!(given.get("HIP_VISIBLE_DEVICES").is_some(), after.get("HIP_VISIBLE_DEVICES").is_some());
        // All that the values above can mean.
        let mode = after.text("MIOPEN_FIND_MODE").unwrap();
        prop_assert!(["FAST", "fast", "DYNAMIC_HYBRID", "1", "2", "3", "4", "5", "6", "7"].contains(&mode.as_str()), "{mode:?}");
    }
}

fn environment_of(pairs: &[(&str, &str)]) -> Environment {
    let pairs = pairs
        .iter()
        .map(|(name, value)| (name.into(), value.into()));
    pairs.collect()
}

#[test]
fn an_empty_cache_variable_is_unset_unless_that_switches_the_cache_off() {
    let given = environment_of(&[("TRITON_CACHE_DIR", ""), ("JAX_COMPILATION_CACHE_DIR", "")]);
    let (after, _) = repaired(&given);
    assert_eq!(after.text("TRITON_CACHE_DIR"), None);
    assert_eq!(after.text("JAX_COMPILATION_CACHE_DIR").unwrap(), "");
}

/// Stored records are named after these variables, so one more would repeat their work.
#[test]
fn nothing_that_is_set_for_a_cache_affects_kernels() {
    let mut pairs = vec![("HSA_XNACK", "1"), ("GPU_PINNED_MIN_XFER_SIZE", "4096")];
    for cache in table::CACHES {
        pairs.push((cache.variable, "/cache"));
        pairs.extend(cache.companion);
    }
    let affecting = table::affecting_kernels(&environment_of(&pairs));
    assert_eq!(affecting, ["HSA_XNACK=1"]);
}
