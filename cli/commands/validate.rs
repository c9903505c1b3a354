//! `fanout validate`

use std::path::PathBuf;

use fanout_core::plan::Plan;
use fanout_core::source::{printable, quoted};
use fanout_lab::Workload;
use fanout_lab::words::counted;
use fanout_script::ScriptError;
use serde_json::json;

use crate::output::{self, GOOD};
use crate::setup::{scenario::ScenarioFlags, script};
use crate::{Exit, Outcome};

#[derive(clap::Args)]
pub struct Args {
    /// A plan (.json), a scenario (.toml), a script (.js) or a saved workflow's name
    input: PathBuf,
    /// Print the result, errors included, as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scenario: ScenarioFlags,
}

pub fn run(args: &Args) -> Outcome {
    let loaded = args.scenario.load(Some(&args.input));
    if let (Err(errors), true) = (&loaded, args.json) {
        output::print_json(&json!({"valid": false, "errors": errors}))?;
    }
    let scenario = loaded?;
    let (agents, outline) = match &scenario.workload {
        Workload::Plan(plan) => (Some(plan.agents().count()), outline(plan)),
        Workload::Script(job) => {
            (None, format!("the script {}", quoted(&job.script().meta().name)))
        }
    };
    let failure = script::failure(&scenario).map(|ScriptError { diagnostic, .. }| {
        let message = format!("on stand-in answers the script fails: {}", diagnostic.message());
        diagnostic.reworded(message).with_help("if it needs arguments, pass --args")
    });
    let failure = failure.or_else(|| script::early_return(&scenario).cloned());
    failure.iter().for_each(|failure| output::note(failure.styled_warning()));
    let found = script::dry_run(&scenario).into_iter().flat_map(|it| it.warnings());
    let warnings: Vec<_> = found.chain(failure).collect();
    if args.json {
        output::print_json(
            &json!({"valid": true, "errors": [], "warnings": warnings, "agents": agents}),
        )?;
    } else {
        output::print(format_args!(
            "{GOOD}valid{GOOD:#} {}: {outline}",
            printable(scenario.source.name())
        ))?;
    }
    Ok(Exit::Success)
}

fn outline(plan: &Plan) -> String {
    match (plan.phases.len(), plan.tasks.len()) {
        (0, 0) => "a goal, which is planned when it is run".to_owned(),
        (0, tasks) => counted(tasks, "task"),
        (phases, _) => {
            format!("{} in {}", counted(plan.agents().count(), "agent"), counted(phases, "phase"))
        }
    }
}
