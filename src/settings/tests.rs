use super::sources::Sources;
use super::table::TABLE;
use super::values::{Folder, Rewrite, SignalNumber, Span};
use super::{Settings, file};
use crate::base::text;
use crate::base::word::Word;
use crate::host;
use proptest::prelude::*;
use proptest::sample::select;
use std::path::{Component, Path};
use std::time::Duration;

const WORD: &str = "[-+]?[0-9]{1,22}(\\.[0-9]{1,22})?(ns|s|m|y)?|(RTMIN|RTMAX)[-+][0-9]{1,11}|[/a.:, ]{1,9}|\\PC{1,9}";

/// The words of a setting, if all the settings are valid.
fn outcome(sources: &Sources, key: &str) -> Option<Vec<String>> {
    Settings::resolve(sources)
        .and_then(|_| sources.all(key))
        .ok()
}

proptest! {
    #![proptest_config(crate::base::property_config())]

    #[test]
    fn a_flag_a_variable_and_a_key_mean_the_same(index in 0..TABLE.len(), word in "on|OFF|auto|/a/b|15|1:2|5m|[a-z]{1,3}") {
        let (spec, [mut flag, mut variable, mut key]) = (&TABLE[index], <[Sources; 3]>::default());
        flag.add_flag(spec, word.as_ref()).unwrap();
        variable.add_variables(&[(spec.variable().into(), format!(" \"{word}\"\r").into())].into_iter().collect()).unwrap();
        file::parse(&mut key, format!("{}: {word}", spec.key).as_bytes(), Path::new("file")).unwrap();
        prop_assert_eq!(outcome(&flag, spec.key), outcome(&variable, spec.key));
        prop_assert_eq!(outcome(&flag, spec.key), outcome(&key, spec.key));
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
    fn what_is_taken_is_in_range(word in WORD) {
        prop_assert!(Span::parse(&word).ok().is_none_or(|span| span.0.as_secs() <= 7 * 24 * 3600));
        prop_assert!(SignalNumber::parse(&word).ok().is_none_or(|signal| (1..=64).contains(&signal.0)));
        prop_assert!(Rewrite::parse(&(word + ":0")).ok().is_none_or(|rewrite| rewrite.from != libc::SIGKILL));
    }

    #[test]
    fn no_spelling_of_a_volume_names_a_system_folder(word in "(/{1,2}(\\.|\\.\\.|etc|usr|data|)){1,4}") {
        if let Ok(Folder(path)) = Folder::parse(&word) {
            let parts = word.split('/').filter(|part| !["", "."].contains(part));
            prop_assert_eq!(path.to_str().unwrap(), format!("/{}", text::join(parts, "/")));
            prop_assert!(!host::is_system_folder(&path) && path.components().all(|part| part != Component::ParentDir));
        }
    }

    #[test]
    fn cleaning_twice_is_cleaning_once(value in "[ \r\u{feff}\"'“”a]{0,8}") {
        prop_assert_eq!(text::clean(text::clean(&value)), text::clean(&value));
    }
}
