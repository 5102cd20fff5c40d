//! What the files and the probe say about each model of GPU that the plan chose.

use super::plan::{Choice, Plan};
use super::support::Support;
use super::verify::{Check, Outcome, Verifier, Witness};
use super::{Model, Survey};
use crate::base::findings::{Advice, Code};
use crate::environment::Environment;

pub struct Evidence<'survey> {
    pub model: Model,
    /// The first GPU of the model.
    pub choice: Choice<'survey>,
    pub test: Test,
}

pub enum Test {
    /// The server's own kernels cannot run here, for this reason, so the test kernel would prove nothing.
    Refused(String),
    Kernel(Check),
}

/// With a `stale_node`, no earlier result counts.
pub fn gather<'survey>(
    survey: &Survey<'_>,
    plan: &Plan<'survey>,
    stale_node: Option<&Advice>,
    verifier: &Verifier<'_>,
    environment: &Environment,
) -> Vec<Evidence<'survey>> {
    let mut all: Vec<Evidence<'_>> = Vec::new();
    for (device, choice) in plan.visible.iter().enumerate() {
        if all.iter().any(|earlier| earlier.covers(choice)) {
            continue;
        }
        let (name, units) = (choice.name(), choice.gpu.compute_units);
        let mut model = Model {
            key: format!("{name} with {units} units"),
            name,
            device,
            can_warm: true,
        };
        let mut tested = model.clone();
        if let Some(stale_node) = stale_node {
            tested.key += &stale_node.cause;
        }
        let test = run(survey, choice, &tested, verifier, environment);
        model.can_warm = match &test {
            Test::Refused(_) => false,
            Test::Kernel(check) => !matches!(check.outcome, Outcome::Failed | Outcome::TimedOut),
        };
        let choice = choice.clone();
        all.push(Evidence {
            model,
            choice,
            test,
        });
    }
    all
}

fn run(
    survey: &Survey<'_>,
    choice: &Choice<'_>,
    model: &Model,
    verifier: &Verifier<'_>,
    environment: &Environment,
) -> Test {
    if choice.lacks_kernels() {
        if let Some(refuser) = choice
            .runs_as
            .and_then(|target| survey.server.refuser(target))
        {
            return Test::Refused(format!("{refuser} refuses that target"));
        }
        if let Witness::Refuses(detail) = verifier.load_code(environment, model) {
            return Test::Refused(detail);
        }
    }
    let stack = survey.image.stack().zip(choice.runs_as);
    let in_rocblas = stack.and_then(|(stack, target)| stack.targets.has(target));
    Test::Kernel(verifier.check(environment, model, in_rocblas))
}

impl Evidence<'_> {
    /// Whether that GPU is of this model.
    pub fn covers(&self, other: &Choice<'_>) -> bool {
        let kind = |choice: &Choice<'_>| (choice.gpu.gfx, choice.runs_as, choice.gpu.compute_units);
        kind(&self.choice) == kind(other)
    }

    /// How the test kernel ended, unless a refusal came first.
    pub fn outcome(&self) -> Option<Outcome> {
        match &self.test {
            Test::Refused(_) => None,
            Test::Kernel(check) => Some(check.outcome),
        }
    }

    /// The runtime's word against this GPU.
    pub fn failed_in_practice(&self) -> bool {
        match &self.test {
            Test::Refused(_) => true,
            Test::Kernel(check) => check.blames_gpu(),
        }
    }

    /// The files' word against it. Under a wrong override of the user's, the chip itself must be missing too.
    pub fn is_missing_from_files(&self, survey: &Survey<'_>) -> bool {
        let chip = self.choice.gpu.gfx;
        self.choice.lacks_kernels() && chip.and_then(|chip| survey.server.has(chip)) == Some(false)
    }
}

/// Something that would keep the server from every GPU.
pub struct Fault {
    pub code: Code,
    pub advice: Advice,
    /// False behind a script, which may yet mend it.
    pub is_certain: bool,
}

impl Fault {
    pub fn find(survey: &Survey<'_>, stale_node: Option<Advice>) -> Option<Self> {
        if let Some(advice) = stale_node {
            return Some(Self {
                code: Code::NodeStale,
                advice,
                is_certain: true,
            });
        }
        let obstacle = survey.image.loading_fault()?;
        Some(Self {
            code: obstacle.code(),
            advice: obstacle.advice(),
            is_certain: obstacle.is_certain(),
        })
    }
}
