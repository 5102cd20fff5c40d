use super::{Environment, FindMode, is_gpu_variable, repair};
use crate::base::findings::Findings;
use crate::base::word::Word;
use proptest::prelude::*;
use proptest::{collection::btree_map, sample::select};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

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
    fn only_gpu_variables_change_and_each_change_is_recorded_once(given in environments()) {
        let (after, _) = repaired(&given);
        for name in NAMES {
            let has_changed = given.get(name) != after.get(name);
            prop_assert!(!has_changed || is_gpu_variable(name));
            prop_assert_eq!(after.changes.iter().filter(|change| change.name == name).count(), usize::from(has_changed));
        }
    }

    #[test]
    fn a_mask_is_never_removed_and_a_find_mode_is_always_valid(given in environments()) {
        let (after, _) = repaired(&given);
        prop_assert_eq!(given.get("HIP_VISIBLE_DEVICES").is_some(), after.get("HIP_VISIBLE_DEVICES").is_some());
        prop_assert!(FindMode::parse(&after.text("MIOPEN_FIND_MODE").unwrap()).is_ok());
    }
}
