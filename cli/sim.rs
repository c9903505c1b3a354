//! `fanout sim`

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use fanout_core::source::printable;
use fanout_core::{Concurrency, Event, Policy, set};
use fanout_lab::words::{compact, cost, counted, mean_count};
use fanout_lab::{
    Forecaster, Row, Scenario, Setting, Simulation, bottleneck_in_words, early_stops, simulate,
};
use fanout_script::ErrorKind;
use serde::Serialize;

use crate::exit::{Error, Outcome};
use crate::forecast::{self, MAX_SEEDS, Progress, ScenarioFlags, view};
use crate::output::{self, DIM};
use crate::script;
use crate::tree::View;

/// How long `--watch` takes to play a long run.
const PLAY_SECONDS: f64 = 20.0;

#[derive(clap::Args)]
pub struct Args {
    /// A scenario (.toml), a plan (.json) or a script (.js)
    input: PathBuf,
    /// paced, or a baseline: classic, sdk, backoff or aimd [default: paced]
    #[arg(long)]
    policy: Option<Policy>,
    /// How many agents run at once [default: 10]
    #[arg(long, short, value_name = "N|auto")]
    concurrency: Option<Concurrency>,
    /// The first seed
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(..=u64::MAX - MAX_SEEDS))]
    seed: u64,
    /// How many seeds to run
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=MAX_SEEDS))]
    seeds: u64,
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
}

pub fn run(args: &Args) -> Outcome {
    let mut scenario = args.scenario.load(Some(&args.input))?;
    set(&mut scenario.settings.policy, args.policy);
    set(&mut scenario.settings.concurrency, args.concurrency);
    // A script that threw still has a result to show. One that ran away would only do so again.
    if let Some(failure) =
        script::failure(&scenario).filter(|failure| failure.kind != ErrorKind::Threw)
    {
        return Err(failure.into());
    }
    let job = scenario.forecaster()?;
    if let Some(path) = &args.events {
        output::check_target(path, Some(&args.input))?;
        save_lines(path, &job.record(&scenario.settings, args.seed).1)?;
    }

    if args.watch {
        play(&scenario.name, &job.record(&scenario.settings, args.seed).1, args.speed);
    }

    let progress = Progress::new(args.seeds);
    let runs = simulate(&*job, &scenario.settings, args.seed..args.seed + args.seeds, &|| {
        progress.advance()
    });
    drop(progress);
    let row = Row::of(Setting::from(&scenario.settings), &runs);
    forecast::mention_unseen_load(&scenario, &*job, &row);
    if args.json {
        scenario.assumptions().iter().for_each(|line| output::note(format_args!("assumed {line}")));
        write_lines(io::stdout().lock(), &runs)?;
    } else {
        print_result(&scenario, &*job, &row, &runs)?;
    }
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
    let usual = if output::can_redraw() { (length / PLAY_SECONDS).max(1.0) } else { f64::INFINITY };
    let speed = speed.unwrap_or(usual);
    let (mut view, start) = (View::new(title, speed), Instant::now());
    for event in events {
        thread::sleep(Duration::from(event.at.scaled(1.0 / speed)).saturating_sub(start.elapsed()));
        view.observe(event);
    }
}

fn save_lines(path: &Path, lines: &[impl Serialize]) -> Result<(), Error> {
    File::create(path)
        .and_then(|file| write_lines(file, lines))
        .map_err(|cause| Error::unwritable(path, &cause))
}

fn write_lines(target: impl Write, lines: &[impl Serialize]) -> io::Result<()> {
    let mut target = BufWriter::with_capacity(1 << 16, target);
    for line in lines {
        serde_json::to_writer(&mut target, line)?;
        target.write_all(b"\n")?;
    }
    target.flush()
}

fn print_result(
    scenario: &Scenario,
    job: &dyn Forecaster,
    row: &Row,
    runs: &[Simulation],
) -> io::Result<()> {
    view::print_heading(scenario, row)?;
    for (name, text) in figures(scenario, job, row, runs) {
        output::print(format_args!("{DIM}{name:>10}{DIM:#}  {text}"))?;
    }
    early_stops(row).iter().try_for_each(|warning| output::print(format_args!("\n{warning}")))
}

/// What the runs of one setting came to, in words, each with its name.
pub fn figures(
    scenario: &Scenario,
    job: &dyn Forecaster,
    row: &Row,
    runs: &[Simulation],
) -> Vec<(&'static str, String)> {
    let mean = |figure: fn(&Simulation) -> u64| {
        runs.iter().map(|run| figure(run) as f64).sum::<f64>() / runs.len() as f64
    };
    let count = |figure| mean_count(mean(figure));
    let tokens = |figure| compact(mean(figure) as u64);
    let (seeds, mut time) = match runs {
        [run] => (format!("seed {}", run.seed), row.elapsed.p50.to_string()),
        _ => (
            format!("means of {}", counted(runs.len(), "seed")),
            format!("{} (median; {} at p95)", row.elapsed.p50, row.elapsed.p95),
        ),
    };
    if let Some(times) = row.over_bound {
        time += &format!(", {times:.2} times the lower bound of {}", row.lower_bound);
    }
    let mut figures = vec![
        (
            "setting",
            format!("{}, concurrency {}, {seeds}", row.setting.policy, row.setting.concurrency),
        ),
        ("time", time),
    ];
    // Where no call was served, nothing set the time.
    figures.extend(row.over_bound.map(|_| {
        let words = bottleneck_in_words(row.bottleneck, job, &scenario.environment);
        ("bottleneck", words)
    }));
    figures.extend([
        (
            "agents",
            format!(
                "{} done, {} failed, {} skipped",
                count(|run| run.summary.agents.done.into()),
                count(|run| run.summary.agents.failed.into()),
                count(|run| run.summary.agents.skipped.into())
            ),
        ),
        (
            "calls",
            format!(
                "{} ok, {} throttled, {} failed",
                count(|run| run.summary.calls.ok),
                count(|run| run.summary.calls.throttled),
                count(|run| run.summary.calls.failed)
            ),
        ),
        (
            "tokens",
            format!(
                "{} in ({} cached), {} out",
                tokens(|run| run.summary.total_tokens_in),
                tokens(|run| run.summary.total_tokens_cached),
                tokens(|run| run.summary.total_tokens_out)
            ),
        ),
        ("cost", cost(row.cost_usd)),
    ]);
    let failure = row.usual_failure.as_ref();
    figures.extend(failure.map(|cause| ("failure", printable(&cause.message).into_owned())));
    figures
}
