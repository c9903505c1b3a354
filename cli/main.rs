//! The `fanout` command: one file for each subcommand, and the views that they share.

mod abort;
mod ask;
mod calibrate;
mod exit;
mod flags;
mod forecast;
mod gateway;
mod goal;
mod history;
mod init;
mod input;
mod live;
mod mcp;
mod output;
mod plan;
mod presets;
mod remove;
mod report;
mod review;
mod run;
mod runs;
mod schema;
mod script;
mod show;
mod sim;
mod table;
mod tree;
mod tune;
mod validate;
mod watch;
mod workflows;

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
    /// Find the concurrency to use: sweep, recommend, and write an HTML report
    Tune(tune::Args),
    /// Simulate one setting
    Sim(sim::Args),
    /// Run a plan or a script for real, in the current folder; the same --id resumes
    Run(Box<run::Args>),
    /// Fit a scenario to stored runs or to logs, for use as --gateway
    Calibrate(calibrate::Args),
    /// Have a model write a plan for a goal, for you to read, forecast and run
    Plan(Box<plan::Args>),
    /// Get an answer to a goal, from one agent or a planned team
    Ask(Box<ask::Args>),
    /// Show the work that waits for you in a run, and approve or reject it
    Review(review::Args),
    /// Follow a run full-screen, or look through a finished one
    Watch(watch::Args),
    /// Cancel a run that another process is running
    Abort(abort::Args),
    /// List and search the stored runs
    Runs(runs::Args),
    /// Print or export a run, or one agent's timeline
    Show(show::Args),
    /// Write a run's HTML report
    Report(report::Args),
    /// Delete stored runs, by id or by age
    Remove(remove::Args),
    /// Write commented plans and a scenario to start from
    Init(init::Args),
    /// Check a scenario, a plan or a script, and call nothing
    Validate(validate::Args),
    /// Serve the simulated gateway on 127.0.0.1, for any OpenAI or Anthropic client
    Gateway(gateway::Args),
    /// Serve workflows and forecasts to a coding agent, as an MCP server on stdio
    Mcp(mcp::Args),
    /// List the built-in gateways, with their sources
    Presets(presets::Args),
    /// List the saved workflow scripts, which other commands take by name
    Workflows(workflows::Args),
    /// Print the JSON Schema of plans, scenarios or results
    Schema(schema::Args),
}

fn main() -> ExitCode {
    exit::conclude(match Cli::parse().command {
        Command::Tune(args) => tune::run(&args),
        Command::Sim(args) => sim::run(&args),
        Command::Run(args) => run::run(&args),
        Command::Calibrate(args) => calibrate::run(&args),
        Command::Plan(args) => plan::run(&args),
        Command::Ask(args) => ask::run(&args),
        Command::Review(args) => review::run(&args),
        Command::Watch(args) => watch::run(&args),
        Command::Abort(args) => abort::run(&args),
        Command::Runs(args) => runs::run(&args),
        Command::Show(args) => show::run(&args),
        Command::Report(args) => report::run(&args),
        Command::Remove(args) => remove::run(&args),
        Command::Init(args) => init::run(&args),
        Command::Validate(args) => validate::run(&args),
        Command::Gateway(args) => gateway::run(&args),
        Command::Schema(args) => schema::run(&args),
        Command::Mcp(args) => mcp::run(&args),
        Command::Presets(args) => presets::run(&args),
        Command::Workflows(args) => workflows::run(&args),
    })
}
