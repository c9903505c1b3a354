//! `fanout tune`

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use fanout_core::source::printable;
use fanout_core::{Concurrency, Policy};
use fanout_lab::words::counted;
use fanout_lab::{Check, Remedy, Row, SizeRange, SweepSetting, Verdict, sweep};
use fanout_report::TuneReport;
use schemars::JsonSchema;
use serde::Serialize;

use crate::output::{self, DIM};
use crate::setup::scenario::{ScenarioFlags, SeedFlag, parse_seeds, run_command};
use crate::views::{forecast, with_progress};
use crate::{Outcome, hint, setup::script};

/// The most concurrencies in one sweep.
const MAX_LEVELS: usize = 1000;
const POLICIES: &str = "paced,classic,sdk,backoff,aimd";

#[derive(clap::Args)]
pub struct Args {
    /// A plan (.json), a scenario (.toml), a script (.js) or a saved workflow's name [default: a built-in 200-agent job]
    input: Option<PathBuf>,
    /// The concurrencies to try: numbers, ranges and `auto`
    #[arg(long, short, value_name = "LIST", default_value = "5..15,auto")]
    concurrency: Levels,
    /// The policies to try
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = POLICIES)]
    policy: Vec<Policy>,
    /// How many seeds to run for each setting
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = parse_seeds)]
    seeds: u64,
    #[command(flatten)]
    first: SeedFlag,
    /// Where to write the HTML report [default: reports/NAME.html]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scenario: ScenarioFlags,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TuneResult<'a> {
    /// The setting to use, with the flags of `toFinish` if there are any. Null if none finishes.
    recommended: Option<SweepSetting>,
    /// Whether the job gets to its end with its limits as they are.
    finishes: bool,
    /// What finishing takes, if the job stops at a limit that a flag can raise.
    #[serde(skip_serializing_if = "Option::is_none")]
    to_finish: Option<&'a Remedy>,
    /// The path of the HTML report.
    report: &'a str,
    /// The best setting with a fixed concurrency, if any was tried and the job finishes.
    best_fixed: Option<SweepSetting>,
    bottleneck: &'a str,
    assumptions: Vec<String>,
    /// What the assumed sizes leave in doubt, if any were assumed.
    #[serde(skip_serializing_if = "Option::is_none")]
    size_range: Option<SizeRange>,
    expect: &'a [Check],
    rows: &'a [Row],
}

pub fn run(args: &Args) -> Outcome {
    let scenario = &args.scenario.load(args.input.as_deref())?;
    script::require_work(scenario)?;
    let job = &*scenario.forecaster();
    let path = args.out.clone().unwrap_or_else(|| default_path(&scenario.name));
    output::check_target(&path, args.input.as_deref())?;
    let policies: Vec<Policy> =
        Policy::ALL.into_iter().filter(|policy| args.policy.contains(policy)).collect();
    let grid = SweepSetting::grid(&policies, &args.concurrency.0);

    let seeds = args.first.seed..args.first.seed + args.seeds;
    let runs = grid.len() as u64 * args.seeds;
    let rows = &with_progress(runs, |on_run| sweep(job, &scenario.settings, &grid, seeds, on_run));
    let mut verdict = Verdict::new(rows, job, &scenario.environment);
    let finished = verdict.remedy.as_ref().map_or(verdict.recommended, |remedy| &remedy.row);
    let size_range = verdict.setting().and_then(|_| scenario.size_range(&finished.settings));
    let input = args.input.as_deref().map(Path::to_string_lossy).unwrap_or_default();
    let run = run_command(&input, scenario);
    verdict.doubt = size_range.as_ref().map(|range| range.in_words(&run));
    let verdict = &verdict;
    output::save(
        &path,
        TuneReport { scenario, job, rows, verdict, command: &hint::repeat() }.html(),
    )?;

    let (checks, report) = (scenario.expect.check(verdict.recommended), &path.to_string_lossy());
    if args.json {
        output::print_json(&TuneResult {
            recommended: verdict.setting(),
            finishes: verdict.finishes,
            to_finish: verdict.remedy.as_ref(),
            report,
            best_fixed: verdict.best_fixed.map(|row| row.setting),
            bottleneck: &verdict.bottleneck,
            assumptions: scenario.assumptions(),
            size_range,
            expect: &checks,
            rows,
        })?;
    } else {
        forecast::print_verdict(scenario, rows, verdict)?;
        let (seeds, path) = (counted(args.seeds, "seed"), printable(report));
        output::print(format_args!("\n{DIM}{seeds} for each setting. Report:{DIM:#} {path}"))?;
    }
    forecast::mention_unseen_load(scenario, job, verdict.recommended);
    Ok(forecast::judge(&checks))
}

/// A scenario's name may be any text, and must not lead out of the folder.
fn default_path(name: &str) -> PathBuf {
    let words = name.split(|c: char| !c.is_alphanumeric() && c != '_');
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    let stem: String = words.join("-").chars().take(60).collect();
    Path::new("reports").join(if stem.is_empty() { "tune" } else { &stem }).with_extension("html")
}

/// Concurrencies in order, as in `5..15,20,auto`. A range includes both its ends.
#[derive(Clone, Debug)]
struct Levels(Vec<Concurrency>);

impl FromStr for Levels {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let level = |text: &str| text.parse::<Concurrency>().map_err(|error| error.to_string());
        let mut levels = BTreeSet::new();
        for item in list.split(',') {
            let range = ["..=", "..", "-"].into_iter().find_map(|dash| item.split_once(dash));
            let (first, last) =
                range.filter(|(first, _)| !first.is_empty()).unwrap_or((item, item));
            match (level(first)?, level(last)?) {
                (Concurrency::Auto, Concurrency::Auto) => levels.extend([Concurrency::Auto]),
                (Concurrency::Fixed(first), Concurrency::Fixed(last)) if first <= last => {
                    levels.extend((first..=last).take(MAX_LEVELS + 1).map(Concurrency::Fixed));
                }
                _ => return Err("a range goes from one number up to another, as in 5..15".into()),
            }
            if levels.len() > MAX_LEVELS {
                return Err(format!("one sweep tries at most {MAX_LEVELS} concurrencies"));
            }
        }
        Ok(Self(levels.into_iter().collect()))
    }
}
