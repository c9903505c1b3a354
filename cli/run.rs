//! `fanout run`

use std::path::PathBuf;

use fanout_lab::{Defaults, Overrides, Scenario, Workload};

use crate::exit::{Error, Outcome};
use crate::forecast::list_price;
use crate::input;
use crate::live::{self, RunFlags, Setup};
use crate::script::ScriptFlags;

#[derive(clap::Args)]
pub struct Args {
    /// A plan (.json), a script (.js) or a saved workflow's name, or a scenario (.toml)
    input: PathBuf,
    /// Run only N agents, spread over the roles, then forecast the rest and stop
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pilot: Option<u32>,
    #[command(flatten)]
    script: ScriptFlags,
    #[command(flatten)]
    flags: RunFlags,
}

pub fn run(args: &Args) -> Outcome {
    let (mut setup, scenario) = load(args)?;
    setup.config.engine.pilot = args.pilot;
    setup.pilot = args.pilot.map(|_| scenario.clone());
    match scenario.rehearsal() {
        Workload::Plan(plan) => live::execute(setup, async |run| run.execute(plan).await),
        Workload::Script(job) => live::execute(setup, async |run| {
            run.execute_script(job.script(), job.options().clone())
                .await
        }),
    }
}

/// Reads INPUT as a forecast does, so that both have the same job, roles and settings.
fn load(args: &Args) -> Result<(Setup, Scenario), Error> {
    let source = input::read(&args.input)?;
    let kind = source.kind()?;
    let mut setup = args.flags.load_over(Defaults::of(kind).settings)?;
    let config = &mut setup.config;
    let defaults = Defaults {
        settings: config.engine.clone(),
        limits: config.limits,
        roles: config.roles.clone(),
    };
    let overrides = Overrides {
        engine: args.flags.engine(),
        defaults: Some(defaults),
        ..args.script.overrides()
    };
    let scenario = Scenario::parse(&source, &overrides)?;
    args.script.check(&scenario)?;

    config.engine = scenario.settings.clone();
    config.limits = scenario.limits;
    config.roles = scenario.environment.roles();
    if config.model.as_deref().and_then(list_price).is_none() {
        config.price.insert(0, scenario.stated_price());
    }
    Ok((setup, scenario))
}
