use super::{Id, MAX_ID, UserSpec, umask};
use crate::base::word::Word;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn side() -> impl Strategy<Value = Option<Id>> {
    let name = "[0-9]{0,2}[a-zA-Z_][a-z0-9_.$-]{0,12}".prop_map(Id::Name);
    proptest::option::of(prop_oneof![(0..=MAX_ID).prop_map(Id::Number), name])
}

fn written(side: &Option<Id>) -> String {
    match side {
        Some(Id::Number(id)) => id.to_string(),
        Some(Id::Name(name)) => name.clone(),
        None => String::new(),
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_written_spec_reads_back(user in side(), group in side(), space in " {0,2}") {
        let word = format!("{}{space}:{space}{}", written(&user), written(&group));
        prop_assert_eq!(UserSpec::parse(&written(&user)), Ok(UserSpec { user: user.clone(), group: None }));
        prop_assert_eq!(UserSpec::parse(&word), Ok(UserSpec { user, group }));
    }

    #[test]
    fn an_id_out_of_range_never_wraps(low in 0..3i128, wraps in prop_oneof![-3..0i128, 1..1i128 << 40]) {
        let id = low + (wraps << 31);
        for word in [format!("{id}"), format!("{id}:1"), format!("1:{id}")] {
            prop_assert!(UserSpec::parse(&word).is_err(), "{}", word);
        }
    }

    #[test]
    fn any_text_is_refused_or_taken_as_written(word in "[0-9:+ a\n\0é-]{0,12}") {
        let Ok(spec) = UserSpec::parse(&word) else { return Ok(()) };
        let (user, group) = word.split_once(':').unwrap_or((&word, ""));
        for (side, text) in [(spec.user, user.trim()), (spec.group, group.trim())] {
            match side {
                Some(Id::Number(id)) => prop_assert_eq!(text.parse(), Ok(i128::from(id))),
                Some(Id::Name(name)) => prop_assert!(name == text && !name.contains([':', '\n', '\0'])),
                None => prop_assert_eq!(text, ""),
            }
        }
    }

    #[test]
    fn a_mask_is_octal_and_has_nine_bits(mask in 0..0o2000u32) {
        prop_assert_eq!(umask(&format!("{mask:04o}")).ok(), (mask <= 0o777).then_some(mask));
    }
}
