//! The steps after the drop that several subcommands share.

use crate::base::findings::Findings;
use crate::cache::bundles::BundleRecords;
use crate::cache::{Caches, Opening};
use crate::environment::Environment;
use crate::folders::{Folders, Writes};
use crate::gpu::{self, Probing, Survey, Verdict, Verifier};
use crate::image::Image;
use crate::init;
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
    pub budget: Budget,
    command: Vec<OsString>,
    folders: Folders<'start>,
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
        let mut image = Image::new(user, command, settings, environment);
        let caches = Caches::settle(&mut folders, &image, settings, environment, findings);
        image.memory = Some(Box::new(BundleRecords {
            folder: caches.state(),
            may_write: folders.creates(),
        }));
        folders.report(findings);
        let budget = Budget::new(settings.warmup_timeout.0);
        Self {
            user,
            settings,
            image,
            caches,
            budget,
            command: command.to_vec(),
            folders,
        }
    }

    pub fn survey(&self) -> Survey<'_> {
        Survey::take(self.user, &self.image, self.settings)
    }

    /// Chooses the server's GPUs, and sets the masks, overrides and caches that follow.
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
            ..
        } = self;
        let verifier = Verifier::new(user, image, caches, settings, probing, budget);
        let verdict = gpu::judge(&self.survey(), &verifier, settings, environment, findings);
        let opening = Opening {
            folders: &self.folders,
            image,
            command: &self.command,
            gpus: verdict.models.iter().map(|model| &*model.key).collect(),
        };
        caches.open(&opening, environment, findings);
        if !init::stays(settings, &self.command) {
            caches.hold_across_exec();
        }
        verdict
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
            ..
        } = self;
        Warmup::plan(user, image, caches, verdict, settings, environment, budget)
    }
}
