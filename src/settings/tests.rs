use super::sources::{Sources, Spec};
use super::table::TABLE;
use super::values::{Folder, Rewrite, SignalNumber, Span};
use super::{Settings, file};
use crate::base::text;
use crate::base::word::Word;
use proptest::prelude::*;
use proptest::sample::select;
use std::path::Path;
use std::time::Duration;

const WORD: &str = "[-+]?[0-9]{1,22}(\\.[0-9]{1,22})?(ns|s|m|y)?|(RTMIN|RTMAX)[-+][0-9]{1,11}|[/a.:, ]{1,9}|\\PC{1,9}";

/// The words of a setting, if all the settings are valid.
fn outcome(sources: &Sources, key: &str) -> Option<Vec<String>> {
    Settings::resolve(sources)
        .and_then(|_| sources.all(key))
        .ok()
}

/// A valid value for a setting.
fn example(spec: &Spec) -> &'static str {
    match spec.value {
        _ if !spec.default.is_empty() => spec.default,
        "DIR" | "PATH" => "/a/b",
        "URL" | "REQUEST" => "http://localhost:1/a,b",
        "CHIP" => "gfx1100",
        "FROM:TO" => "1:2",
        _ => "15",
    }
}

#[test]
fn a_word_that_fits_no_setting_is_refused_by_each_with_its_origin() {
    for spec in TABLE.iter().filter(|spec| spec.value != "COMMAND") {
        let mut sources = Sources::default();
        sources.add_flag(spec, "~:~:~".as_ref()).unwrap();
        let error = Settings::resolve(&sources)
            .err()
            .expect(spec.key)
            .to_string();
        assert!(
            error.starts_with(&format!("bad value \"~:~:~\" in {}: ", spec.flag())),
            "{error}"
        );
    }
}

proptest! {
    #![proptest_config(crate::base::property_config())]

    #[test]
    fn a_flag_a_variable_and_a_key_mean_the_same(index in 0..TABLE.len(), junk in "[a-z]{1,3}") {
        let spec = &TABLE[index];
        let valid = example(spec);
        for word in [valid, &junk] {
            let [mut flag, mut variable, mut key] = <[Sources; 3]>::default();
            flag.add_flag(spec, word.as_ref()).unwrap();
            let typed = [(spec.variable().into(), format!(" \"{word}\"\r").into())];
            variable.add_variables(&typed.into_iter().collect()).unwrap();
            let yaml = format!("{}: {word}", spec.key);
            file::parse(&mut key, yaml.as_bytes(), Path::new("file")).unwrap();
            let expected = if word == valid { Some(vec![valid.to_owned()]) } else { outcome(&flag, spec.key) };
            for sources in [flag, variable, key] {
                prop_assert_eq!(&outcome(&sources, spec.key), &expected);
            }
        }
    }

    #[test]
    fn any_word_is_taken_or_refused_with_its_origin(index in 0..TABLE.len(), word in WORD) {
        let mut sources = Sources::default();
        let read = sources.add_flag(&TABLE[index], word.as_ref()).and_then(|()| Settings::resolve(&sources));
        prop_assert!(read.err().is_none_or(|error| error.to_string().contains(&TABLE[index].flag())));
    }

    #[test]
    fn a_time_is_what_its_unit_says(count in 0..168u64, unit in select(&[("", 1000), ("ms", 1), (" S", 1000), ("M", 60_000), ("h", 3_600_000)][..])) {
        prop_assert_eq!(Span::parse(&format!("{count}{}", unit.0)).unwrap().0, Duration::from_millis(count * unit.1));
    }

    #[test]
    fn a_number_is_taken_exactly_where_it_is_in_range(number in prop_oneof![0..70u64, 604_790..604_810u64, any::<u64>()]) {
        let is_signal = (1..=64).contains(&number);
        prop_assert_eq!(Span::parse(&number.to_string()).is_ok(), number <= 7 * 24 * 3600);
        prop_assert_eq!(SignalNumber::parse(&number.to_string()).is_ok(), is_signal);
        // KILL, CHLD and STOP.
        let is_forwarded = is_signal && ![9, 17, 19].contains(&number);
        prop_assert_eq!(Rewrite::parse(&format!("{number}:0")).is_ok(), is_forwarded);
    }

    #[test]
    fn no_spelling_of_a_volume_names_a_system_folder(word in "(/{1,2}(\\.|\\.\\.|etc|usr|data|)){1,4}") {
        let parts: Vec<_> = word.split('/').filter(|part| !["", "."].contains(part)).collect();
        let is_refused = parts.contains(&"..") || matches!(parts[..], [] | ["usr"] | ["etc", ..]);
        let expected = (!is_refused).then(|| format!("/{}", parts.join("/")));
        let taken = Folder::parse(&word).ok().map(|folder| folder.0.display().to_string());
        prop_assert_eq!(taken, expected);
    }

    #[test]
    fn cleaning_twice_is_cleaning_once(value in "[ \r\u{feff}\"'“”a]{0,8}") {
        prop_assert_eq!(text::clean(text::clean(&value)), text::clean(&value));
    }
}
