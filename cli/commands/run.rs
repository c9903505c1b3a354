//! `fanout run`

use std::path::PathBuf;
use std::sync::Arc;

use fanout_lab::{Overrides, Scenario, Workload};
use fanout_live::{Report, Run, RunError};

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
    let mut config = args.flags.load()?;
    let overrides = Overrides { engine: args.flags.live.engine(), ..Overrides::default() };
    let job = scenario::for_run(&source, &mut config, args.script.over(overrides))?;
    args.script.check(&job)?;
    let crashes = script::dry_run(&job).into_iter().flat_map(|it| &it.null_crashes);
    crashes.for_each(|crash| output::note(crash.styled_warning()));
    config.engine.pilot = args.pilot;
    let (workload, scope) = (Job::Workload(&job.workload), ForecastScope::Rest(&job));
    args.flags.execute(&config, workload, scope, async |run| execute(run, &job).await)
}

/// Runs a scenario's plan or script.
pub async fn execute(run: Run<'_>, scenario: &Scenario) -> Result<Report, RunError> {
    // Whatever keeps an agent from being measured also stops the run, which reports it.
    match scenario.with_filler(|agent| run.preamble_tokens(agent).unwrap_or_default()) {
        Workload::Plan(plan) => run.execute(plan).await,
        Workload::Script(job) => {
            // Not the files as the dry run read them: an agent may write a child workflow first.
            let mut options = job.options().clone();
            options.library = Arc::new(script::new_library());
            run.execute_script(job.script(), options).await
        }
    }
}
