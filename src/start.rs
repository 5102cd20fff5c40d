//! The order of a start. The subcommands take the same steps, so they see what the server sees.

use crate::context::Context;
use crate::identity::Identity;
use crate::program::Program;
use crate::settings::Action;
use crate::sys::signals::Inherited;
use crate::warmup::Warmup;
use crate::{cache, doctor, environment, gpu, init, volume};
use anyhow::Result;

pub fn run(mut context: Context, signals: Inherited) -> Result<i32> {
    let context = &mut context;

    // Plan. Nothing has changed when one of these fails.
    let nodes = gpu::device_nodes();
    let identity = Identity::plan(context, &nodes)?;
    environment::repair(
        &mut context.environment,
        &context.settings.find_mode,
        &mut context.findings,
    );

    // The only steps that use root's power.
    let ownership = volume::repair(context, &identity, cache::claims(context, &identity));
    identity.assume(context)?;

    // As the final user.
    let volumes = ownership.check(context, &identity);
    let mut folders = cache::Folders::new(context, &identity, ownership.promised.clone());
    folders.settle_home_and_temp(context, &identity);
    let program = Program::of(context);
    let survey = gpu::Survey::take(context, &nodes, &program);
    let caches = folders.settle_caches(context, survey.stack_of_a_start());
    let mut verdict = gpu::judge(context, &identity, &survey, &caches, &program);
    verdict.announce(context, &identity)?;
    let warmup = Warmup::plan(context, &survey, &caches, &program, &verdict);
    let is_warm = warmup.before_the_server(context, &mut verdict)?;

    match context.line.action {
        Action::Doctor => doctor::report(
            context,
            &identity,
            &volumes,
            &ownership.promised,
            &survey,
            &caches,
            &verdict,
        ),
        Action::Health => doctor::health(&verdict),
        Action::Warm => Ok(i32::from(!is_warm)),
        _ => init::run(context, signals, warmup.beside_the_server()),
    }
}
