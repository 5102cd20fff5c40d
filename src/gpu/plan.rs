//! Chooses the GPUs and their overrides. It reads and changes only the environment.

use super::support::Support;
use super::topology::Gpu;
use super::{Gfx, OVERRIDE, masks, overrides};
use crate::base::findings::{Advice, Code, Findings};
use crate::base::text;
use crate::environment::Environment;
use crate::settings::OverrideMode;

const OVERRIDE_REASON: &str = "the image has kernels only for this close relative";

/// A GPU, and the target that it would run as.
#[derive(Clone, Debug)]
pub struct Choice<'survey> {
    pub gpu: &'survey Gpu,
    /// ROCr's index for it.
    index: usize,
    pub runs_as: Option<Gfx>,
    /// Whether the server has kernels for `runs_as`.
    pub has_kernels: Option<bool>,
    /// The user's variable that sets `runs_as`.
    pub users_override: Option<String>,
}

pub struct Plan<'survey> {
    /// In HIP's order.
    pub visible: Vec<Choice<'survey>>,
    pub hidden: Vec<Choice<'survey>>,
    /// The user set no mask, so rocm-init may.
    pub may_select: bool,
}

pub fn plan<'survey>(
    gpus: &'survey [Gpu],
    server: &dyn Support,
    mode: OverrideMode,
    environment: &mut Environment,
    findings: &mut Findings,
) -> Plan<'survey> {
    let indices = masks::visible(environment, gpus);
    overrides::warn_of_strays(environment, gpus, findings);
    if mode != OverrideMode::Trust {
        let visible: Vec<_> = indices.iter().map(|&index| &gpus[index]).collect();
        overrides::remove_dangerous(environment, &visible, findings);
    }

    let choose = |&index: &usize| Choice::new(&gpus[index], index, server, mode, environment);
    let mut plan = Plan {
        visible: indices.iter().map(choose).collect(),
        hidden: Vec::new(),
        may_select: masks::given(environment).is_empty(),
    };
    if mode != OverrideMode::Trust {
        plan.hide_misfits(findings);
    }
    plan.hide_behind_card();
    plan.set_overrides(gpus, server, environment);
    // Again, for a GPU whose override this runtime could not take.
    plan.hide_behind_card();
    plan.put_best_first();
    if plan.indices() != indices {
        plan.select(server, environment);
    }
    overrides::warn_of_needless(&plan.visible, server, findings);
    plan
}

impl<'survey> Choice<'survey> {
    fn new(
        gpu: &'survey Gpu,
        index: usize,
        server: &dyn Support,
        mode: OverrideMode,
        environment: &Environment,
    ) -> Self {
        let (users_override, target) = overrides::applying(environment, gpu).unzip();
        let runs_as = target.or(gpu.gfx);
        let mut choice = Self {
            gpu,
            index,
            runs_as,
            has_kernels: runs_as.and_then(|target| server.has(target)),
            users_override,
        };
        let may_override = choice.users_override.is_none() && mode != OverrideMode::Off;
        if may_override
            && choice.lacks_kernels()
            && let Some(relative) = runs_as.and_then(Gfx::safe_override)
            && server.has(relative) == Some(true)
        {
            choice.runs_as = Some(relative);
            choice.has_kernels = Some(true);
        }
        choice
    }

    /// The target that it runs as, if that is not the chip itself.
    pub fn relative(&self) -> Option<Gfx> {
        self.runs_as.filter(|_| self.runs_as != self.gpu.gfx)
    }

    pub fn needs_our_override(&self) -> bool {
        self.users_override.is_none() && self.relative().is_some()
    }

    pub fn lacks_kernels(&self) -> bool {
        self.has_kernels == Some(false)
    }

    fn is_supported(&self) -> bool {
        self.has_kernels == Some(true)
    }

    fn is_supported_card(&self) -> bool {
        self.is_supported() && !self.gpu.integrated
    }

    /// Whether it would run as a target of another generation.
    fn is_misfit(&self) -> bool {
        self.runs_as
            .is_some_and(|target| !overrides::fits(self.gpu, target))
    }

    /// "gfx1201", or "gfx1031 as gfx1030".
    pub fn name(&self) -> String {
        match self.relative() {
            Some(target) => format!("{} as {target}", self.gpu.name()),
            None => self.gpu.name(),
        }
    }
}

impl<'survey> Plan<'survey> {
    fn indices(&self) -> Vec<usize> {
        self.visible.iter().map(|choice| choice.index).collect()
    }

    pub fn hide(&mut self, is_unwanted: impl Fn(&Choice<'survey>) -> bool) {
        let unwanted = self.visible.extract_if(.., |choice| is_unwanted(choice));
        self.hidden.extend(unwanted);
    }

    /// Sets the masks.
    pub fn select(&self, server: &dyn Support, environment: &mut Environment) {
        let indices = self.indices();
        let mut hide_from_rocr = false;
        for choice in self.visible.iter().chain(&self.hidden) {
            let chip = choice.gpu.gfx;
            // HIP leaves a chip that it does not know out of its numbers, and ROCr does not.
            let may_be_unknown = chip.and_then(|chip| server.has(chip)) != Some(true);
            let may_shift = may_be_unknown && indices.iter().any(|&index| index > choice.index);
            // A start script's own HIP mask must not uncover a GPU that can crash the host.
            let applying = overrides::applying(environment, choice.gpu);
            let is_dangerous =
                applying.is_some_and(|(_, target)| !overrides::fits(choice.gpu, target));
            hide_from_rocr |= may_shift || is_dangerous;
        }
        // A ROCR mask from an earlier call would renumber a lone HIP mask.
        hide_from_rocr |= environment.get(masks::ROCR).is_some();
        masks::select(environment, &indices, server.mask_reader(), hide_from_rocr);
    }

    /// The user's override fits only some of the GPUs.
    fn hide_misfits(&mut self, findings: &mut Findings) {
        let misfits = self.visible.iter().filter(|choice| choice.is_misfit());
        let misfits = text::tally(misfits.map(|choice| choice.gpu.name()));
        if misfits.is_empty() {
            return;
        }
        let cause = format!("{OVERRIDE} is of another generation than {misfits}");
        if self.may_select {
            self.hide(Choice::is_misfit);
            let cause = format!("{cause}, so the server does not get that GPU");
            let fix = "remove the variable to use every GPU";
            findings.warning(Code::OverrideMisfit, Advice::new(cause, fix));
        } else {
            let cause =
                format!("{cause}, which your mask selects; using it can crash the host's kernel");
            let fix = "remove the variable, or take that GPU out of the mask";
            findings.problem(Code::OverrideMisfit, Advice::new(cause, fix));
        }
    }

    /// Some servers spread over every GPU that they see, and then crash or run at the slowest one's pace.
    fn hide_behind_card(&mut self) {
        if self.may_select && self.visible.iter().any(Choice::is_supported_card) {
            self.hide(|choice| choice.lacks_kernels() || choice.gpu.is_small_apu);
        }
    }

    /// Most servers use only device 0.
    fn put_best_first(&mut self) {
        if self.may_select && self.visible.iter().any(Choice::is_supported) {
            self.visible
                .sort_by_key(|choice| (!choice.is_supported(), choice.gpu.integrated));
        }
    }

    fn set_overrides(&mut self, gpus: &[Gpu], server: &dyn Support, environment: &mut Environment) {
        // If only one override is possible, a card's comes before an APU's.
        let needy = self
            .visible
            .iter()
            .filter(|choice| choice.needs_our_override());
        let first = needy.min_by_key(|choice| choice.gpu.integrated);
        let Some(target) = first.and_then(Choice::relative) else {
            return;
        };
        let is_other = |choice: &Choice<'_>| choice.runs_as != Some(target);
        let suits_visible = !self.visible.iter().any(is_other);
        // The plain variable also reaches hidden GPUs, which ROCr still opens.
        let suits_all = suits_visible && gpus.iter().all(|gpu| overrides::fits(gpu, target));
        let works_as_it_is =
            |choice: &Choice<'_>| choice.is_supported_card() && !choice.needs_our_override();
        let spoils_a_card = self
            .visible
            .iter()
            .any(|choice| is_other(choice) && works_as_it_is(choice));

        if !suits_all && server.takes_overrides_per_node() {
            self.override_each(environment);
        } else if suits_visible || (self.may_select && !spoils_a_card) {
            self.hide(is_other);
            environment.set(OVERRIDE, target.version(), OVERRIDE_REASON);
        } else {
            self.give_up_overrides();
        }
    }

    fn override_each(&self, environment: &mut Environment) {
        for choice in &self.visible {
            if let (None, Some(target)) = (&choice.users_override, choice.relative()) {
                let name = overrides::per_node_name(choice.gpu);
                environment.set(&name, target.version(), OVERRIDE_REASON);
            }
        }
    }

    fn give_up_overrides(&mut self) {
        for choice in &mut self.visible {
            if choice.needs_our_override() {
                choice.runs_as = choice.gpu.gfx;
                choice.has_kernels = Some(false);
            }
        }
    }
}
