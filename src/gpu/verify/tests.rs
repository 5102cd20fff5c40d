use super::{Check, Outcome};
use crate::cache::state::{decode, tests::survives_storage_but_not_damage};
use proptest::prelude::*;
use proptest::sample::{Index, select};

const STORED: [(&str, Outcome); 6] = [
    ("passed", Outcome::Passed),
    ("failed", Outcome::Failed),
    ("wrong-result", Outcome::WrongResult),
    ("timed-out", Outcome::TimedOut),
    ("gpu-full", Outcome::GpuFull),
    ("unloadable", Outcome::Unloadable),
];

proptest! {
    #![proptest_config(crate::base::property_config())]

    #[test]
    fn a_check_loads_whole_or_not_at_all(
        (_, outcome) in select(&STORED[..]),
        (detail, boot_id) in ("(?s).*", ".*"),
        shortage_fix: Option<String>,
        cut: Index,
    ) {
        survives_storage_but_not_damage(Check { outcome, detail, shortage_fix, boot_id, backoff: None }, cut)?;
    }
}

#[test]
fn version_1_checks_still_load() {
    for (name, outcome) in STORED {
        let text = format!(
            r#"{{"version":1,"record":{{"outcome":"{name}","detail":"d","boot_id":"b","timeout":{{"secs":30,"nanos":0}}}}}}"#
        );
        assert_eq!(
            decode(&text),
            Some(Check {
                outcome,
                detail: "d".into(),
                boot_id: "b".into(),
                shortage_fix: None,
                backoff: None
            })
        );
    }
}
