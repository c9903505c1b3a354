//! The `fanout` command: one file for each subcommand, and the views that they share.

mod exit;
mod flags;
mod input;
mod live;
mod output;
mod run;
mod validate;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Forecast the time, cost and losses of a many-agent LLM job, then run it as forecast.
#[derive(Parser)]
#[command(version, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a plan for real, in the current folder; the same --id resumes
    Run(Box<run::Args>),
    /// Check a scenario, a plan or a script, and call nothing
    Validate(validate::Args),
}

fn main() -> ExitCode {
    exit::conclude(match Cli::parse().command {
        Command::Run(args) => run::run(&args),
        Command::Validate(args) => validate::run(&args),
    })
}
