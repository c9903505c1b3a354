//! `fanout plan`

use std::path::PathBuf;

use fanout_core::{EventKind, StopReason};
use fanout_lab::words::counted;
use fanout_live::Draft;
use fanout_live::config::Layer;

use crate::output::{self, GOOD, note};
use crate::setup::goal::{self, PlanningFlags};
use crate::setup::{EngineFlags, ModelFlags};
use crate::{Error, Exit, Outcome, hint, live};

#[derive(clap::Args)]
pub struct Args {
    /// What you want done, or `-` to read it from standard input
    goal: String,
    /// Write the plan to this file, in place of standard output
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print the plan on one line, even with --out
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    planning: PlanningFlags,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    engine: EngineFlags,
}

pub fn run(args: &Args) -> Outcome {
    let goal = goal::read(&args.goal)?;
    let flags = Layer { engine: args.engine.table(), ..Layer::default() };
    let config = args.model.load(flags)?;
    let preview = args.planning.preview(&config)?;
    if let Some(path) = &args.out {
        output::check_target(path, None)?;
        if path.exists() {
            let message =
                format!("{} already exists: remove it, or name another file", path.display());
            return Err(Error::Invalid(message));
        }
    }
    let form = args.planning.form();
    let run = live::new_run(&config, None).on_event(|event| {
        if matches!(event.kind, EventKind::RunStart { .. }) {
            note("planning...");
        }
    });
    let Draft { plan, fallback, summary } =
        live::drive(run, async |run| run.draft(&goal, form).await)?;
    if summary.stop_reason == StopReason::Cancelled {
        return Ok(Exit::Cancelled);
    }

    if let Some(cause) = fallback {
        output::warn(format_args!(
            "the planner gave no valid plan, so one worker takes the goal: {cause}"
        ));
    }
    let calls = counted(summary.calls.sent, "call");
    let spent = summary.total_cost_usd.map(|usd| format!(", for {usd}")).unwrap_or_default();
    note(format_args!("planning took {} and {calls}{spent}", summary.elapsed));
    preview.show(&plan);
    let text = serde_json::to_string_pretty(&plan).map_err(Error::failed)?;
    if let Some(path) = &args.out {
        output::save(path, format!("{text}\n"))?;
        let run = hint::command(&["run", &path.to_string_lossy()], hint::MODEL);
        note(format_args!("{GOOD}wrote{GOOD:#} the plan: read it, then `{run}`"));
    }
    match (args.json, &args.out) {
        (true, _) => output::print_json(&plan)?,
        (false, None) => output::print(text)?,
        (false, Some(_)) => {}
    }
    Ok(Exit::Success)
}
