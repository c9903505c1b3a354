//! Many runs on all cores, summed in an order that no thread count changes.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use fanout_core::{Cause, Concurrency, Event, Micros, ModelId, Policy, Settings, StopReason, Usd};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use crate::experiment::usual_cause;
use crate::guardrail::Guardrail;
use crate::words::{cost, mean_count};
use crate::{Bottleneck, Experiment, Simulation};

/// A job that can be simulated under any settings and seed.
pub trait Forecaster: Sync {
    /// Simulates one run.
    fn run(&self, settings: &Settings, seed: u64) -> Simulation;
    /// Simulates the same run, and keeps its events.
    fn record(&self, settings: &Settings, seed: u64) -> (Simulation, Vec<Event>);
    /// The name of the model in a [`Bottleneck`].
    fn model_name(&self, model: ModelId) -> Arc<str>;
}

impl Forecaster for Experiment {
    fn run(&self, settings: &Settings, seed: u64) -> Simulation {
        Experiment::run(self, settings, seed)
    }

    fn record(&self, settings: &Settings, seed: u64) -> (Simulation, Vec<Event>) {
        Experiment::record(self, settings, seed)
    }

    fn model_name(&self, model: ModelId) -> Arc<str> {
        self.graph[model].name.clone()
    }
}

/// What a sweep varies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[schemars(rename = "Setting")]
pub struct SweepSetting {
    /// The policy.
    pub policy: Policy,
    /// The concurrency.
    pub concurrency: Concurrency,
}

impl SweepSetting {
    /// Every pairing of these policies and concurrencies.
    pub fn grid(policies: &[Policy], concurrencies: &[Concurrency]) -> Vec<Self> {
        let of =
            |&policy| concurrencies.iter().map(move |&concurrency| Self { policy, concurrency });
        policies.iter().flat_map(of).collect()
    }

    /// `base` with this policy and concurrency.
    pub fn over(self, base: &Settings) -> Settings {
        Settings { policy: self.policy, concurrency: self.concurrency, ..base.clone() }
    }
}

impl From<&Settings> for SweepSetting {
    fn from(settings: &Settings) -> Self {
        Self { policy: settings.policy, concurrency: settings.concurrency }
    }
}

/// Past this many runs, a sweep takes fewer settings at a time.
const MAX_RUNS_HELD: usize = 10_000;

/// One run for each seed, in order. `on_run` is called as each ends, from any thread.
pub fn simulate(
    job: &dyn Forecaster,
    settings: &Settings,
    seeds: Range<u64>,
    on_run: &(dyn Fn() + Sync),
) -> Vec<Simulation> {
    simulate_each(job, std::slice::from_ref(settings), seeds, on_run).remove(0)
}

/// The runs of each of `settings`. They go seed by seed, so that a thread meets one script's
/// answers many times running.
fn simulate_each(
    job: &dyn Forecaster,
    settings: &[Settings],
    seeds: Range<u64>,
    on_run: &(dyn Fn() + Sync),
) -> Vec<Vec<Simulation>> {
    let width = settings.len();
    let run = |index: usize| {
        let simulation = job.run(&settings[index % width], seeds.start + (index / width) as u64);
        on_run();
        simulation
    };
    let runs = match seeds.clone().count() * width {
        // One run is not worth starting threads for.
        1 => vec![run(0)],
        count => (0..count).into_par_iter().map(run).collect(),
    };
    let mut columns = vec![Vec::new(); width];
    runs.into_iter().enumerate().for_each(|(index, run)| columns[index % width].push(run));
    columns
}

/// One row for each setting. Every setting meets the same seeds, and so the same workloads.
pub fn sweep(
    job: &dyn Forecaster,
    base: &Settings,
    grid: &[SweepSetting],
    seeds: Range<u64>,
    on_run: &(dyn Fn() + Sync),
) -> Vec<Row> {
    let settings: Vec<_> = grid.iter().map(|setting| setting.over(base)).collect();
    let groups = settings.chunks((MAX_RUNS_HELD / seeds.clone().count().max(1)).max(1));
    let columns = groups.flat_map(|group| simulate_each(job, group, seeds.clone(), on_run));
    grid.iter().zip(columns).map(|(&setting, runs)| Row::of(setting, &runs)).collect()
}

/// How one setting fared over many seeds. Plain figures are means.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    /// The setting.
    #[serde(flatten)]
    pub setting: SweepSetting,
    /// The time of a run.
    #[serde(rename = "elapsedMs")]
    pub elapsed: Spread<Micros>,
    /// Its cost, if every price is known.
    pub cost_usd: Option<Usd>,
    /// Its agents without an accepted answer.
    pub agents_lost: f64,
    /// Its calls that a limit refused.
    pub throttled: f64,
    /// Its lower bound.
    #[serde(rename = "lowerBoundMs")]
    pub lower_bound: Micros,
    /// Its time as a multiple of its lower bound. A run in which no call was served has none.
    pub over_bound: Option<f64>,
    /// Its agents, whose number varies only under a script.
    pub agents: Spread<f64>,
    /// Finished agents per minute.
    pub agents_per_minute: Spread<f64>,
    /// How many runs ended for each reason.
    pub stop_reasons: BTreeMap<StopReason, usize>,
    /// An example of why most failed agents failed.
    #[serde(skip)]
    pub usual_failure: Option<Cause>,
    /// An example of why runs were suspended.
    #[serde(skip)]
    pub suspension: Option<Arc<str>>,
    /// The settings that its runs had, guardrails included.
    #[serde(skip)]
    pub settings: Settings,
    /// The commonest bottleneck.
    #[serde(skip)]
    pub bottleneck: Bottleneck,
    /// Each seed, with the time of its run.
    #[serde(skip)]
    pub times: Vec<(u64, Micros)>,
}

impl Row {
    /// Sums up at least one run.
    pub fn of(setting: SweepSetting, runs: &[Simulation]) -> Self {
        let spread = |figure: fn(&Simulation) -> f64| Spread::of(runs.iter().map(figure).collect());
        let mean = |figure: fn(&Simulation) -> f64| {
            runs.iter().map(figure).sum::<f64>() / runs.len() as f64
        };
        let costs: Option<Usd> = runs.iter().map(|run| run.summary.total_cost_usd).sum();
        let bounded = runs.iter().filter(|run| run.lower_bound > Micros::ZERO);
        let over_bound = |run: &Simulation| run.summary.elapsed.0 as f64 / run.lower_bound.0 as f64;
        let over_bounds: Vec<f64> = bounded.map(over_bound).collect();
        let bottlenecks = tally(runs.iter().map(|run| run.bottleneck)).into_iter();
        let (bottleneck, _) = bottlenecks.max_by_key(|(_, count)| *count).expect("a row has a run");
        let suspended = runs.iter().find(|run| run.summary.stop_reason == StopReason::Suspended);
        Self {
            setting,
            elapsed: spread(|run| run.summary.elapsed.as_millis_f64()).map(Micros::from),
            cost_usd: costs.map(|total| Usd(total.0 / runs.len() as u128)),
            agents_lost: mean(|run| run.summary.agents.lost().into()),
            throttled: mean(|run| run.summary.calls.throttled as f64),
            lower_bound: mean(|run| run.lower_bound.as_millis_f64()).into(),
            over_bound: (!over_bounds.is_empty()).then(|| Spread::of(over_bounds).mean),
            agents: spread(|run| run.summary.agents.total.into()),
            agents_per_minute: spread(|run| {
                f64::from(run.summary.agents.done) * 60e6 / run.summary.elapsed.0.max(1) as f64
            }),
            stop_reasons: tally(runs.iter().map(|run| run.summary.stop_reason)),
            usual_failure: usual_cause(runs.iter().flat_map(|run| &run.usual_failure)),
            suspension: suspended.and_then(|run| run.summary.stop_detail.clone()),
            settings: runs[0].settings.clone(),
            bottleneck,
            times: runs.iter().map(|run| (run.seed, run.summary.elapsed)).collect(),
        }
    }

    /// As tables show it: median, p95, cost, lost agents, 429s, and time over the lower bound.
    pub fn figures(&self) -> [String; 6] {
        [
            self.elapsed.p50.to_string(),
            self.elapsed.p95.to_string(),
            cost(self.cost_usd),
            mean_count(self.agents_lost),
            mean_count(self.throttled),
            self.over_bound.map_or("-".to_owned(), |times| format!("{times:.2}")),
        ]
    }

    /// Each reason for which runs stopped before their work was done, and how many did.
    pub(crate) fn early_stops(&self) -> impl Iterator<Item = (StopReason, usize)> {
        let stops = self.stop_reasons.iter().map(|(&reason, &count)| (reason, count));
        stops.filter(|&(reason, _)| reason != StopReason::Done)
    }

    /// Whether any run was suspended, or met its timeout, a budget, `max_agents` or `max_rounds`.
    pub fn is_cut_off(&self) -> bool {
        self.early_stops().any(|(reason, _)| Guardrail::ALL.iter().any(|it| it.may_cause(reason)))
    }

    /// The guardrails that may have stopped a run, each with its value.
    pub(crate) fn guardrails_met(&self) -> Vec<(Guardrail, f64)> {
        let is_met = |it: &Guardrail| self.early_stops().any(|(reason, _)| it.may_cause(reason));
        let met = Guardrail::ALL.into_iter().filter(is_met);
        met.filter_map(|guardrail| Some((guardrail, guardrail.get(&self.settings)?))).collect()
    }

    /// Whether no agent gave an accepted answer in any run.
    pub(crate) fn finishes_no_agent(&self) -> bool {
        self.agents_per_minute.mean == 0.0
    }

    /// The seed whose time is the median.
    pub fn typical_seed(&self) -> u64 {
        let distance = |(_, time): &&(u64, Micros)| time.0.abs_diff(self.elapsed.p50.0);
        self.times.iter().min_by_key(distance).expect("a row has a run").0
    }
}

fn tally<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

/// How a figure varies between seeds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Spread{T}")]
pub struct Spread<T> {
    /// The mean.
    pub mean: T,
    /// The 5th percentile.
    pub p5: T,
    /// The median.
    pub p50: T,
    /// The 95th percentile.
    pub p95: T,
}

impl Spread<f64> {
    /// The spread of at least one value, with percentiles interpolated between neighbours.
    pub fn of(mut values: Vec<f64>) -> Self {
        values.sort_by(f64::total_cmp);
        let percentile = |share: f64| {
            let rank = share * (values.len() - 1) as f64;
            let (below, above) = (values[rank.floor() as usize], values[rank.ceil() as usize]);
            below + (above - below) * rank.fract()
        };
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        Self { mean, p5: percentile(0.05), p50: percentile(0.5), p95: percentile(0.95) }
    }
}

impl<T> Spread<T> {
    /// The same in another unit.
    pub fn map<U>(self, convert: impl Fn(T) -> U) -> Spread<U> {
        let [mean, p5, p50, p95] = [self.mean, self.p5, self.p50, self.p95].map(convert);
        Spread { mean, p5, p50, p95 }
    }
}
