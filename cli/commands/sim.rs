//! `fanout sim`

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use fanout_core::source::Diagnostic;
use fanout_core::{Event, StopReason, set};
use fanout_lab::{Remedy, Row, Simulation, SweepSetting, simulate};
use fanout_script::ErrorKind;
use schemars::JsonSchema;
use serde::Serialize;

use crate::output::{self, DIM};
use crate::setup::scenario::{ScenarioFlags, SeedFlag, parse_seeds, run_command};
use crate::setup::{SettingFlags, script};
use crate::views::tree::{Clock, View};
use crate::views::{forecast, with_progress};
use crate::{Error, Outcome};

/// How long `--watch` takes to play a long run.
const PLAY_SECONDS: f64 = 20.0;

#[derive(clap::Args)]
pub struct Args {
    /// A plan (.json), a scenario (.toml), a script (.js) or a saved workflow's name
    input: PathBuf,
    /// How many seeds to run
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = parse_seeds)]
    seeds: u64,
    #[command(flatten)]
    first: SeedFlag,
    /// Write the first seed's events to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    events: Option<PathBuf>,
    /// Play the first seed in the live tree
    #[arg(long)]
    watch: bool,
    /// How many times faster than real time to play it [default: enough to take 20 seconds]
    #[arg(long, value_name = "X", requires = "watch", value_parser = parse_speed)]
    speed: Option<f64>,
    /// Print one line of JSON for each seed
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scenario: ScenarioFlags,
    #[command(flatten)]
    setting: SettingFlags,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SimResult<'a> {
    #[serde(flatten)]
    run: &'a Simulation,
    /// If it stopped at a limit that a flag can raise: what it takes for all the seeds to finish.
    #[serde(skip_serializing_if = "Option::is_none")]
    to_finish: Option<&'a Remedy>,
    /// If its script started no agent: what the script returned and logged.
    #[serde(skip_serializing_if = "Option::is_none")]
    no_agents: Option<&'a str>,
}

pub fn run(args: &Args) -> Outcome {
    let mut scenario = args.scenario.load(Some(&args.input))?;
    set(&mut scenario.settings.policy, args.setting.policy);
    set(&mut scenario.settings.concurrency, args.setting.concurrency);
    // A script that threw still has a result to show. One that ran away would only do so again.
    if let Some(failure) =
        script::failure(&scenario).filter(|failure| failure.kind != ErrorKind::Threw)
    {
        return Err(failure.into());
    }
    let job = scenario.forecaster();
    let (settings, seed) = (&scenario.settings, args.first.seed);
    if let Some(path) = &args.events {
        output::check_target(path, Some(&args.input))?;
        let written =
            File::create(path).and_then(|file| write_lines(file, &job.record(settings, seed).1));
        written.map_err(|cause| Error::unwritable(path, &cause))?;
    }
    if args.watch {
        play(&scenario.name, &job.record(settings, seed).1, args.speed);
    }

    let seeds = seed..seed + args.seeds;
    let runs = with_progress(args.seeds, |on_run| simulate(&*job, settings, seeds, on_run));
    let row = Row::of(SweepSetting::from(&scenario.settings), &runs);
    let remedy = Remedy::find(&*job, &row, &[]);
    let unfinished = forecast::unfinished(&row, remedy.as_ref());
    let early_return = script::early_return(&scenario);
    early_return.iter().for_each(|reason| output::note(reason.styled_warning()));
    if args.json {
        scenario.assumptions().iter().for_each(|line| output::note(format_args!("assumed {line}")));
        unfinished.iter().for_each(output::note);
        let results = runs.iter().map(|run| SimResult {
            run,
            to_finish: remedy.as_ref().filter(|_| run.summary.stop_reason != StopReason::Done),
            no_agents: early_return.map(Diagnostic::message),
        });
        write_lines(io::stdout().lock(), results)?;
    } else if row.agents.mean > 0.0 || row.is_cut_off() {
        forecast::print_heading(&scenario, &row)?;
        for (name, text) in forecast::figures(&scenario, &*job, &row, &runs) {
            output::print(format_args!("{DIM}{name:>10}{DIM:#}  {text}"))?;
        }
        if !unfinished.is_empty() {
            output::print(format_args!("\n{}", unfinished.join("\n")))?;
        } else if let Some(range) = scenario.size_range(settings) {
            output::print(format_args!(
                "\n{}",
                range.in_words(&run_command(&args.input.to_string_lossy(), &scenario))
            ))?;
        }
    }
    forecast::mention_unseen_load(&scenario, &*job, &row);
    let exit = forecast::judge(&scenario.expect.check(&row));
    let thrown = runs.into_iter().find_map(|run| run.script_error);
    let usual = |error| script::failure(&scenario).unwrap_or(error);
    thrown.map_or(Ok(exit), |error| Err(usual(error).into()))
}

fn parse_speed(text: &str) -> Result<f64, &'static str> {
    let speed = text.trim_end_matches(['x', '×']).parse().ok();
    speed.filter(|speed| (0.01..=1e9).contains(speed)).ok_or("expected a number from 0.01")
}

/// Shows each event when it is due. Off a terminal no one watches, so by default none waits.
fn play(title: &str, events: &[Event], speed: Option<f64>) {
    let length = events.last().map_or(0.0, |last| last.at.as_secs_f64());
    let speed = speed.or_else(|| output::can_redraw().then(|| (length / PLAY_SECONDS).max(1.0)));
    let mut view = View::new(title, speed.map_or(Clock::Instant, Clock::Played));
    let start = Instant::now();
    for event in events {
        let due = speed.map_or(Duration::ZERO, |speed| event.at.scaled(1.0 / speed).into());
        thread::sleep(due.saturating_sub(start.elapsed()));
        view.observe(event);
    }
}

fn write_lines(target: impl Write, lines: impl IntoIterator<Item: Serialize>) -> io::Result<()> {
    let mut target = BufWriter::with_capacity(1 << 16, target);
    for line in lines {
        serde_json::to_writer(&mut target, &line)?;
        target.write_all(b"\n")?;
    }
    target.flush()
}
