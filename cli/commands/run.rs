//! `fanout run`

use std::path::PathBuf;

use fanout_lab::{Overrides, Scenario};

use crate::live::{ForecastScope, Job, RunFlags};
use crate::setup::scenario;
use crate::setup::script::{self, ScriptFlags};
use crate::{Outcome, output};

#[derive(clap::Args)]
pub struct Args {
    /// A plan (.json), a scenario (.toml), a script (.js) or a saved workflow's name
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
        output::check_target(events, Some(&args.input))?;
    }
    let source = scenario::read(&args.input)?;
    let overrides = Overrides {
        config: Some(args.flags.load()?),
        gateway: None,
        engine: args.flags.live.engine(),
        args: args.script.args.clone(),
    };
    let job = Scenario::parse(&source, &overrides)?;
    args.script.check(&job)?;
    let crashes = script::dry_run(&job).into_iter().flat_map(|it| &it.null_crashes);
    crashes.for_each(|crash| output::note(crash.styled_warning()));
    let mut config = job.config();
    config.engine.pilot = args.pilot;
    let (workload, scope) = (Job::Workload(&job.workload), ForecastScope::Rest(&job));
    args.flags.execute(&config, workload, scope, async |run| fanout::execute(run, &job).await)
}
