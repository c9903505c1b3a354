//! One file for each command: its flags, and the calls that carry it out.

mod abort;
mod ask;
mod calibrate;
mod gateway;
mod init;
mod mcp;
mod plan;
mod presets;
mod remove;
mod report;
mod review;
mod run;
mod runs;
mod schema;
mod show;
mod sim;
mod tune;
mod validate;
mod watch;
mod workflows;

use clap::{CommandFactory, Parser};

use crate::live::block_on;
use crate::output::{self, BOLD};
use crate::{Exit, Outcome, exit};

/// Forecast the time, cost and losses of a many-agent LLM job, then run it as forecast.
#[derive(Parser)]
#[command(name = "fanout", version, after_help = example("tune") + "\n\n" + exit::HELP)]
pub enum Command {
    /// Find the concurrency to use: sweep, recommend, and write an HTML report
    #[command(after_help = example("tune plan.json --gateway anthropic-tier-2 -c 5..20,auto"))]
    Tune(tune::Args),
    /// Simulate one setting
    #[command(after_help = example("sim plan.json --concurrency 8 --seeds 20"))]
    Sim(sim::Args),
    /// Run a plan or a script for real, in the current folder; the same --id resumes
    #[command(after_help = example("run plan.json --model sonnet --id audit --budget-usd 5") + LOCAL)]
    Run(Box<run::Args>),
    /// Fit a scenario to stored runs or to logs, for use as --gateway
    #[command(after_help = example("calibrate audit logs/ --out measured.toml"))]
    Calibrate(calibrate::Args),
    /// Have a model write a plan for a goal, for you to read, forecast and run
    #[command(after_help = example("plan 'Audit the parser' --model sonnet --out audit.json"))]
    Plan(Box<plan::Args>),
    /// Get an answer to a goal, from one agent or a planned team
    #[command(after_help = example("ask 'Audit the parser' --model sonnet --mode ultra"))]
    Ask(Box<ask::Args>),
    /// Show the work that waits for you in a run, and approve or reject it
    #[command(after_help = example("review audit --task notes --reject 'Name the authors'"))]
    Review(review::Args),
    /// Follow a run full-screen, or look through a finished one
    #[command(after_help = example("watch audit"))]
    Watch(watch::Args),
    /// Cancel a run that another process is running
    #[command(after_help = example("abort audit"))]
    Abort(abort::Args),
    /// List and search the stored runs
    #[command(after_help = example("runs --search 'race condition'"))]
    Runs(runs::Args),
    /// Print or export a run, or one agent's timeline
    #[command(after_help = example("show audit --agent parser --out parser.md"))]
    Show(show::Args),
    /// Write a run's HTML report
    #[command(after_help = example("report audit --out audit.html"))]
    Report(report::Args),
    /// Delete stored runs, by id or by age
    #[command(after_help = example("remove --older-than 30d --dry-run"))]
    Remove(remove::Args),
    /// Write commented plans and a scenario to start from
    #[command(after_help = example("init verify scenario --dir jobs"))]
    Init(init::Args),
    /// Check a scenario, a plan or a script, and call nothing
    #[command(after_help = example(r#"validate review.js --args '{"files": ["a.rs"]}'"#))]
    Validate(validate::Args),
    /// Serve the simulated gateway on 127.0.0.1, for any OpenAI or Anthropic client
    #[command(after_help = example("gateway openai-build --port 8787"))]
    Gateway(gateway::Args),
    /// Serve workflows and forecasts to a coding agent, as an MCP server on stdio
    #[command(after_help = example("mcp --model sonnet --budget-usd 10"))]
    Mcp(mcp::Args),
    /// List the built-in gateways, with their sources
    #[command(after_help = example("presets --json"))]
    Presets(presets::Args),
    /// List the saved workflow scripts, which other commands take by name
    #[command(after_help = example("workflows --json"))]
    Workflows(workflows::Args),
    /// Print the JSON Schema of plans, scenarios or results
    #[command(after_help = example("schema plan > plan.schema.json"))]
    Schema(schema::Args),
    /// Print the script that completes these commands in a shell
    #[command(after_help = example("completions fish > ~/.config/fish/completions/fanout.fish"))]
    Completions { shell: clap_complete::Shell },
}

const LOCAL: &str = "\n  fanout run plan.json --model qwen3:8b --base-url http://127.0.0.1:11434";

fn example(words: &str) -> String {
    let heading = BOLD.underline();
    format!("{heading}Example:{heading:#}\n  fanout {words}")
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Self::Tune(args) => tune::run(&args),
            Self::Sim(args) => sim::run(&args),
            Self::Run(args) => run::run(&args),
            Self::Calibrate(args) => calibrate::run(&args),
            Self::Plan(args) => plan::run(&args),
            Self::Ask(args) => ask::run(&args),
            Self::Review(args) => block_on(review::run(&args)),
            Self::Watch(args) => block_on(watch::run(&args)),
            Self::Abort(args) => block_on(abort::run(&args)),
            Self::Runs(args) => block_on(runs::run(&args)),
            Self::Show(args) => block_on(show::run(&args)),
            Self::Report(args) => block_on(report::run(&args)),
            Self::Remove(args) => block_on(remove::run(&args)),
            Self::Init(args) => init::run(&args),
            Self::Validate(args) => validate::run(&args),
            Self::Gateway(args) => block_on(gateway::run(&args)),
            Self::Mcp(args) => block_on(mcp::run(args)),
            Self::Presets(args) => presets::run(&args),
            Self::Workflows(args) => workflows::run(&args),
            Self::Schema(args) => schema::run(&args),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "fanout", &mut script);
                output::print(String::from_utf8_lossy(&script))?;
                Ok(Exit::Success)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_an_example_that_parses() {
        for command in Command::command().get_subcommands() {
            let help = command.get_after_help().expect("an example").to_string();
            for line in help.lines().skip(1) {
                let words = shlex::split(line.split(" > ").next().unwrap()).unwrap();
                assert_eq!(words[1], command.get_name());
                Command::try_parse_from(words).unwrap_or_else(|error| panic!("{line}\n{error}"));
            }
        }
    }

    #[test]
    fn a_flag_is_written_the_same_in_every_command() {
        let (all, mut forms) = (Command::command(), std::collections::HashMap::new());
        for flag in all.get_subcommands().flat_map(|command| command.get_arguments()) {
            let form = (flag.get_short(), flag.get_value_names());
            // Where the others take one value, `tune` takes a list.
            if let Some(name) = flag.get_long().filter(|_| form.1.is_none_or(|it| it[0] != "LIST"))
            {
                assert_eq!(*forms.entry(name).or_insert(form), form, "--{name}");
            }
        }
    }
}
