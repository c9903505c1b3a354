//! The `fanout` command: one file for each subcommand, and the views that they share.

mod exit;
mod flags;
mod input;
mod output;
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
    /// Check a scenario, a plan or a script, and call nothing
    Validate(validate::Args),
}

fn main() -> ExitCode {
    exit::conclude(match Cli::parse().command {
        Command::Validate(args) => validate::run(&args),
    })
}
