//! How far a forecast moves if the sizes that it assumed are wrong.

use fanout_core::{Micros, Settings, Usd};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Scenario, Workload};
use crate::words::cost;
use crate::{Row, SweepSetting, simulate};

/// How far a typical size may be from a job's own, either way.
const FACTOR: f64 = 3.0;
/// The least ratio of a range's ends that is worth telling.
const NOTICEABLE: f64 = 1.05;
const SEEDS: u64 = 5;
const MAX_PILOT: u32 = 10;

/// A job's time and cost with every assumed size at a third, and at three times, its typical value.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SizeRange {
    /// The least and the most time, as medians.
    #[serde(rename = "elapsedMs")]
    pub elapsed: [Micros; 2],
    /// The least and the most cost, as means.
    pub cost_usd: [Option<Usd>; 2],
    /// Whether the job gets to its end at the larger sizes. If not, finishing takes more.
    pub finishes: bool,
    /// How many agents a pilot should run to measure the sizes, unless the job has only one.
    pub pilot: Option<u32>,
}

impl Scenario {
    /// The range that assumed sizes leave under `settings`. There is none if every size is stated,
    /// if the sizes hardly matter, or if the agents have no prompts for a pilot to try.
    pub fn size_range(&self, settings: &Settings) -> Option<SizeRange> {
        let is_load_test = matches!(&self.workload, Workload::Plan(plan) if plan.agents().any(|it| it.prompt.is_empty()));
        if is_load_test || self.assumed_sizes(&self.groups()).is_empty() {
            return None;
        }
        let [small, large] = [1.0 / FACTOR, FACTOR].map(|factor| {
            let mut scenario = self.clone();
            scenario.environment.doubt = Some(factor);
            let runs = simulate(&*scenario.forecaster(), settings, 1..1 + SEEDS, &|| {});
            Row::of(SweepSetting::from(settings), &runs)
        });
        let (mut elapsed, mut cost_usd) =
            ([small.elapsed.p50, large.elapsed.p50], [small.cost_usd, large.cost_usd]);
        // A run that is cut off sooner can take less, although its agents are larger.
        elapsed.sort();
        cost_usd.sort();
        let pilot = Some((small.agents.mean as u32 / 2).min(MAX_PILOT)).filter(|&it| it > 0);
        let [least, most] = cost_usd.map(|cost| cost.map_or(0.0, Usd::dollars));
        let matters = elapsed[1] > elapsed[0].scaled(NOTICEABLE) || most > least * NOTICEABLE;
        matters.then_some(SizeRange { elapsed, cost_usd, finishes: !large.is_cut_off(), pilot })
    }
}

impl SizeRange {
    /// The range in two sentences. `run` is the command that would run the job.
    pub fn in_words(&self, run: &str) -> String {
        let ([shortest, longest], [least, most]) = (self.elapsed, self.cost_usd.map(cost));
        let stop = if self.finishes { "" } else { ", and at the top it stops unfinished" };
        let pilot = self.pilot.map(|size| format!(" To measure them, run `{run} --pilot {size}`."));
        format!(
            "If the assumed sizes are out by {FACTOR} times either way, the job takes {shortest} to \
             {longest} and costs {least} to {most}{stop}.{}",
            pilot.unwrap_or_default()
        )
    }
}
