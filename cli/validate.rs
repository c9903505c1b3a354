//! `fanout validate`

use std::path::PathBuf;

use fanout_core::Settings;
use fanout_core::plan::{Plan, Roles};
use fanout_core::source::printable;

use crate::exit::{Error, Exit, Outcome};
use crate::flags::EngineFlags;
use crate::input::{self, Kind};
use crate::output::{self, GOOD, counted};

#[derive(clap::Args)]
pub struct Args {
    /// A plan (.json)
    input: PathBuf,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    engine: EngineFlags,
}

pub fn run(args: &Args) -> Outcome {
    let (Kind::Plan, source) = input::open(&args.input)? else {
        return Err(Error::invalid("only plans can be validated"));
    };
    let mut settings = Settings::default();
    args.engine.table().apply(&mut settings);
    let plan = Plan::parse(&source, &Roles::default(), settings.max_agents as usize)?;
    let agents = plan.agents().count();
    if args.json {
        output::print_json(&serde_json::json!({"valid": true, "agents": agents}))?;
    } else {
        output::print(format_args!(
            "{GOOD}valid{GOOD:#} {}: {}",
            printable(source.name()),
            counted(agents, "agent")
        ))?;
    }
    Ok(Exit::Success)
}
