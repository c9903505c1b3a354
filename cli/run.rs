//! `fanout run`

use std::path::PathBuf;

use fanout_core::plan::Plan;

use crate::exit::{Error, Outcome};
use crate::input::{self, Kind};
use crate::live::{self, RunFlags};

#[derive(clap::Args)]
pub struct Args {
    /// A plan (.json)
    input: PathBuf,
    #[command(flatten)]
    flags: RunFlags,
}

pub fn run(args: &Args) -> Outcome {
    let (Kind::Plan, source) = input::open(&args.input)? else {
        return Err(Error::invalid("only plans can be run"));
    };
    let setup = args.flags.load()?;
    let plan = Plan::parse(
        &source,
        &setup.config.roles,
        setup.config.engine.max_agents as usize,
    )?;
    live::execute(setup, async |run| run.execute(plan).await)
}
