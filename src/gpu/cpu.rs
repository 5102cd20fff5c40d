//! Makes "runs on the CPU" true for JAX, which ends the server when a back end finds no GPU.

use super::{Code, State, Verdict};
use crate::base::findings::{Advice, Findings};
use crate::base::text;
use crate::environment::Environment;
use crate::host::nodes;

const PLATFORMS: &str = "JAX_PLATFORMS";
/// The older variable, which only chooses among the platforms that started.
const PLATFORM_NAME: &str = "JAX_PLATFORM_NAME";
const REASON: &str = "JAX stops if it looks for a GPU and finds none";

pub fn keep_server_working(
    verdict: &Verdict,
    environment: &mut Environment,
    findings: &mut Findings,
) {
    if verdict.state != State::Off && nodes::has_nvidia_gpu() {
        return;
    }
    for name in [PLATFORMS, PLATFORM_NAME] {
        let given = environment.text(name).unwrap_or_default();
        let is_gpu = |platform| ["rocm", "gpu"].contains(&platform);
        if given.to_ascii_lowercase().split(',').any(is_gpu) {
            environment.set(name, "cpu", REASON);
            let cause = format!(
                "changed {name} from {:?} to cpu, because {REASON}",
                text::excerpt(&given)
            );
            findings.warning(Code::CpuForced, Advice::new(cause, "remove the variable"));
        }
    }
    if environment.text(PLATFORMS).unwrap_or_default().is_empty() {
        environment.set(PLATFORMS, "cpu", REASON);
    }
}
