//! Chooses the GPUs and their overrides. It reads and changes only the environment.

use super::Code;
use super::topology::Gpu;
use super::{Gfx, OVERRIDE, masks, overrides};
use crate::base::findings::{Advice, Findings};
use crate::base::text;
use crate::environment::Environment;
use crate::settings::OverrideMode;

/// What the plan needs to know about the image.
pub trait Support {
    /// `None` if the layout is unknown.
    fn has(&self, gfx: Gfx) -> Option<bool>;
    fn takes_overrides_per_node(&self) -> bool;
}

/// A GPU that the server will see.
#[derive(Clone, Debug)]
pub struct Choice<'survey> {
    pub gpu: &'survey Gpu,
    /// ROCr's index for it.
    index: usize,
    pub runs_as: Option<Gfx>,
    /// Whether the image has kernels for `runs_as`.
    pub has_kernels: Option<bool>,
    /// The user's variable that sets `runs_as`.
    pub users_override: Option<String>,
}

#[derive(Default)]
pub struct Plan<'survey> {
    /// In HIP's order.
    pub visible: Vec<Choice<'survey>>,
    pub hidden: Vec<Choice<'survey>>,
    /// The user set no mask, so rocm-init may.
    pub may_select: bool,
}

impl Choice<'_> {
    pub fn needs_our_override(&self) -> bool {
        self.users_override.is_none() && self.runs_as != self.gpu.gfx
    }

    fn is_supported(&self) -> bool {
        self.has_kernels == Some(true)
    }

    /// "gfx1201", or "gfx1031 as gfx1030".
    pub fn name(&self) -> String {
        match self.runs_as.filter(|_| self.runs_as != self.gpu.gfx) {
            Some(target) => format!("{} as {target}", self.gpu.name()),
            None => self.gpu.name(),
        }
    }
}

pub fn plan<'survey>(
    gpus: &'survey [Gpu],
    image: &dyn Support,
    mode: OverrideMode,
    environment: &mut Environment,
    findings: &mut Findings,
) -> Plan<'survey> {
    let indices = masks::visible(environment, gpus);
    overrides::warn_of_strays(environment, gpus, findings);
    if mode != OverrideMode::Trust {
        overrides::remove_dangerous(
            environment,
            &indices
                .iter()
                .map(|&index| &gpus[index])
                .collect::<Vec<_>>(),
            findings,
        );
    }
    let mut plan = Plan {
        may_select: masks::given(environment).is_empty(),
        ..Plan::default()
    };
    for &index in &indices {
        let gpu = &gpus[index];
        let users = overrides::applying(environment, gpu);
        let twin = plan.visible.iter().find(|earlier| {
            users.is_none() && earlier.users_override.is_none() && earlier.gpu.gfx == gpu.gfx
        });
        let choice = twin.map_or_else(
            || choose(gpu, index, users, image, mode),
            |twin| Choice {
                gpu,
                index,
                ..twin.clone()
            },
        );
        plan.visible.push(choice);
    }
    if mode != OverrideMode::Trust {
        plan.hide_misfits(findings);
    }
    plan.hide_unsupported();
    plan.set_overrides(gpus, image, environment);
    // Again, for a GPU whose override this runtime could not take.
    plan.hide_unsupported();
    if plan.may_select {
        // Most servers use only device 0, so the best GPU goes there.
        if plan.visible.iter().any(Choice::is_supported) {
            plan.visible
                .sort_by_key(|choice| (!choice.is_supported(), choice.gpu.integrated));
        }
        if plan.indices() != indices {
            plan.select(environment);
        }
    }
    plan.warn_of_needless_overrides(image, findings);
    plan
}

fn choose<'survey>(
    gpu: &'survey Gpu,
    index: usize,
    users: Option<(String, Gfx)>,
    image: &dyn Support,
    mode: OverrideMode,
) -> Choice<'survey> {
    let mut runs_as = users.as_ref().map(|(_, target)| *target).or(gpu.gfx);
    let mut has_kernels = runs_as.and_then(|target| image.has(target));
    if users.is_none()
        && has_kernels == Some(false)
        && mode != OverrideMode::Off
        && let Some(target) = runs_as
            .and_then(Gfx::safe_override)
            .filter(|&target| image.has(target) == Some(true))
    {
        (runs_as, has_kernels) = (Some(target), Some(true));
    }
    Choice {
        gpu,
        index,
        runs_as,
        has_kernels,
        users_override: users.map(|(name, _)| name),
    }
}

/// A discrete GPU that works as it is, and that one override for all would spoil.
fn is_rival(choice: &Choice<'_>, target: Gfx) -> bool {
    choice.is_supported()
        && !choice.gpu.integrated
        && !choice.needs_our_override()
        && choice.runs_as != Some(target)
}

impl<'survey> Plan<'survey> {
    fn indices(&self) -> Vec<usize> {
        self.visible.iter().map(|choice| choice.index).collect()
    }

    pub fn select(&self, environment: &mut Environment) {
        masks::select(environment, &self.indices(), "the usable GPUs, best first");
    }

    pub fn hide(&mut self, unwanted: impl Fn(&Choice<'survey>) -> bool) {
        self.hidden
            .extend(self.visible.extract_if(.., |choice| unwanted(choice)));
    }

    /// The user's override fits only some of the GPUs.
    fn hide_misfits(&mut self, findings: &mut Findings) {
        let is_misfit = |choice: &Choice<'_>| {
            choice
                .runs_as
                .is_some_and(|target| !overrides::fits(choice.gpu, target))
        };
        let misfits = text::tally(
            self.visible
                .iter()
                .filter(|choice| is_misfit(choice))
                .map(|choice| choice.gpu.name()),
        );
        if misfits.is_empty() {
            return;
        }
        let cause = format!("{OVERRIDE} is of another generation than {misfits}");
        if self.may_select {
            findings.warning(
                Code::OverrideMisfit,
                Advice::new(
                    format!("{cause}, so the server does not get that GPU"),
                    "remove the variable to use every GPU",
                ),
            );
            self.hide(is_misfit);
        } else {
            let message =
                format!("{cause}, which your mask selects; using it can crash the host's kernel");
            findings.problem(
                Code::OverrideMisfit,
                Advice::new(
                    message,
                    "remove the variable, or take that GPU out of the mask",
                ),
            );
        }
    }

    fn hide_unsupported(&mut self) {
        if self.may_select
            && self
                .visible
                .iter()
                .any(|choice| choice.is_supported() && !choice.gpu.integrated)
        {
            self.hide(|choice| {
                choice.has_kernels == Some(false)
                    || (choice.gpu.integrated && choice.needs_our_override())
            });
        }
    }

    fn set_overrides(&mut self, gpus: &[Gpu], image: &dyn Support, environment: &mut Environment) {
        const REASON: &str = "the image has kernels only for this close relative";
        let needy = self
            .visible
            .iter()
            .filter(|choice| choice.needs_our_override());
        let Some(target) = needy
            .min_by_key(|choice| choice.gpu.integrated)
            .and_then(|choice| choice.runs_as)
        else {
            return;
        };
        let all_agree = self
            .visible
            .iter()
            .all(|choice| choice.runs_as == Some(target));
        // The plain variable also reaches hidden GPUs, which ROCr still opens.
        let is_harmless = gpus.iter().all(|gpu| overrides::fits(gpu, target));
        if !(all_agree && is_harmless) && image.takes_overrides_per_node() {
            for choice in self
                .visible
                .iter()
                .filter(|choice| choice.needs_our_override())
            {
                environment.set(
                    &overrides::per_node_name(choice.gpu),
                    choice.runs_as.unwrap_or(target).version(),
                    REASON,
                );
            }
        } else if all_agree
            || (self.may_select && !self.visible.iter().any(|choice| is_rival(choice, target)))
        {
            self.hide(|choice| choice.runs_as != Some(target));
            environment.set(OVERRIDE, target.version(), REASON);
        } else {
            for choice in self
                .visible
                .iter_mut()
                .filter(|choice| choice.needs_our_override())
            {
                (choice.runs_as, choice.has_kernels) = (choice.gpu.gfx, Some(false));
            }
        }
    }

    fn warn_of_needless_overrides(&self, image: &dyn Support, findings: &mut Findings) {
        let is_native =
            |choice: &Choice<'_>| choice.gpu.gfx.and_then(|gfx| image.has(gfx)) == Some(true);
        let mut names: Vec<_> = self
            .visible
            .iter()
            .filter_map(|choice| choice.users_override.as_ref())
            .collect();
        names.sort();
        names.dedup();
        for name in names {
            let overridden = self
                .visible
                .iter()
                .filter(|choice| choice.users_override.as_ref() == Some(name));
            if overridden.clone().all(is_native) {
                let chips = text::tally(overridden.map(|choice| choice.gpu.name()));
                findings.warning(
                    Code::OverrideNeedless,
                    Advice::new(
                        format!("{name} is needless: the image has kernels for {chips}"),
                        "remove the variable",
                    ),
                );
            }
        }
    }
}
