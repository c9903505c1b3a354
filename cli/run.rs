//! `fanout run`

use std::path::PathBuf;
use std::sync::Arc;

use fanout_core::source::Source;
use fanout_lab::{Defaults, Overrides, Scenario, Workload};
use fanout_live::{Config, Report, Run, RunError};

use crate::exit::{Error, Outcome};
use crate::forecast::{defaults, list_price};
use crate::input;
use crate::live::{self, RunFlags, Setup};
use crate::script::{self, ScriptFlags};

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
    if let Some(events) = &args.flags.events {
        crate::output::check_target(events, Some(&args.input))?;
    }
    let (mut setup, scenario) = load(args)?;
    script::warn_of_null_crashes(&scenario);
    setup.config.engine.pilot = args.pilot;
    setup.pilot = args.pilot.map(|_| scenario.clone());
    live::execute(setup, async |run| execute(run, &scenario).await)
}

/// Runs a scenario's plan or script.
pub async fn execute(run: Run<'_>, scenario: &Scenario) -> Result<Report, RunError> {
    // Whatever keeps an agent from being measured also stops the run, which reports it.
    match scenario.rehearsal(|agent| run.preamble_tokens(agent).unwrap_or_default()) {
        Workload::Plan(plan) => run.execute(plan).await,
        Workload::Script(job) => {
            // Not the files as a rehearsal read them: an agent may write a child workflow first.
            let mut options = job.options().clone();
            options.library = Arc::new(script::new_library());
            run.execute_script(job.script(), options).await
        }
    }
}

fn load(args: &Args) -> Result<(Setup, Scenario), Error> {
    let source = input::read(&args.input)?;
    let kind = source.kind()?;
    let mut setup = args.flags.load_over(Defaults::of(kind).settings)?;
    let overrides = Overrides { engine: args.flags.engine(), ..args.script.overrides() };
    let scenario = read_job(&source, &mut setup.config, overrides)?;
    args.script.check(&scenario)?;
    Ok((setup, scenario))
}

/// Reads a job as a forecast does, and gives `config` its roles and settings, so that both agree.
pub fn read_job(
    source: &Source,
    config: &mut Config,
    overrides: Overrides,
) -> Result<Scenario, Error> {
    let overrides = Overrides { defaults: Some(defaults(config.clone())), ..overrides };
    let scenario = Scenario::parse(source, &overrides)?;

    config.engine = scenario.settings.clone();
    config.limits = scenario.limits;
    config.roles = scenario.environment.roles();
    if config.model.as_deref().and_then(list_price).is_none() {
        config.price.insert(0, scenario.stated_price());
    }
    Ok(scenario)
}
