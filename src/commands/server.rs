//! The steps after the drop that several subcommands share.

use crate::base::findings::Findings;
use crate::cache::Caches;
use crate::environment::Environment;
use crate::folders::{Folders, Writes};
use crate::gpu::{self, Probing, Survey, Verdict, Verifier};
use crate::image::Image;
use crate::probe::Budget;
use crate::root::User;
use crate::settings::Settings;
use crate::warmup::Warmup;
use std::ffi::OsString;

/// What the server will be and find: its user, its libraries and its caches.
pub struct Server<'start> {
    pub user: &'start User,
    pub settings: &'start Settings,
    pub image: Image<'start>,
    pub caches: Caches,
    budget: Budget,
}

impl<'start> Server<'start> {
    /// Gives the server a home, a temp folder and its caches.
    pub fn settle(
        user: &'start User,
        settings: &'start Settings,
        command: &[OsString],
        writes: Writes,
        environment: &mut Environment,
        findings: &mut Findings,
    ) -> Self {
        let mut folders = Folders::new(user, settings, environment, writes);
        folders.settle_home_and_temp(settings, environment, findings);
        let image = Image::new(user, command, settings, environment);
        let caches = Caches::settle(&mut folders, &image, settings, environment, findings);
        folders.report(findings);
        let budget = Budget::new(settings.warmup_timeout.0);
        Self {
            user,
            settings,
            image,
            caches,
            budget,
        }
    }

    pub fn survey(&self) -> Survey<'_> {
        Survey::take(self.user, &self.image, self.settings)
    }

    /// Chooses the server's GPUs, and sets the masks and overrides that follow.
    pub fn judge(
        &self,
        probing: Probing,
        environment: &mut Environment,
        findings: &mut Findings,
    ) -> Verdict {
        let Self {
            user,
            settings,
            image,
            caches,
            budget,
        } = self;
        let verifier = Verifier::new(user, image, caches, settings, probing, budget);
        gpu::judge(&self.survey(), &verifier, settings, environment, findings)
    }

    pub fn warmup<'plan>(
        &'plan self,
        verdict: &Verdict,
        environment: &'plan Environment,
    ) -> Warmup<'plan> {
        let Self {
            user,
            settings,
            image,
            caches,
            budget,
        } = self;
        Warmup::plan(user, image, caches, verdict, settings, environment, budget)
    }
}
