//! The `[expect]` table, which makes a forecast a check.

use fanout_core::Usd;
use fanout_core::source::{Amount, Dollars, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Row;
use crate::words::{cost, mean_count};

/// The share of its agents that a job may lose and still count as whole, unless `agents_lost` allows
/// more.
const TOLERATED_LOSS: f64 = 0.1;

/// The most that a setting may take, cost, lose and be refused.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Expect {
    time: Option<Time>,
    cost_usd: Option<Dollars>,
    agents_lost: Option<Amount>,
    throttled: Option<Amount>,
}

/// One threshold, held against a forecast.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Check {
    /// Its key in `[expect]`.
    pub key: &'static str,
    /// The threshold.
    pub limit: String,
    /// The forecast.
    pub found: String,
    /// Whether the forecast is within it.
    pub met: bool,
    /// Why the forecast is not that of the whole job, if it is not. The threshold is then missed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unfinished: Option<String>,
}

impl Expect {
    /// Holds the time's 95th percentile, and the mean of everything else, to the thresholds.
    /// Work left undone takes no time and costs nothing, so an unfinished job meets neither.
    pub fn check(&self, row: &Row) -> Vec<Check> {
        let of_whole_job = |key, limit, found, is_within: bool| {
            let unfinished = self.why_unfinished(row);
            Check { key, limit, found, met: is_within && unfinished.is_none(), unfinished }
        };
        let time = self.time.map(|Time(limit)| {
            let found = row.elapsed.p95;
            of_whole_job("time", limit.to_string(), found.to_string(), found <= limit)
        });
        let spend = self.cost_usd.map(Usd::from).map(|limit| {
            let is_within = row.cost_usd.is_some_and(|found| found <= limit);
            of_whole_job("cost_usd", limit.to_string(), cost(row.cost_usd), is_within)
        });
        let count = |key, limit: Option<Amount>, found: f64| {
            let (Amount(limit), met) = (limit?, found <= limit?.0);
            let (limit, found) = (mean_count(limit), mean_count(found));
            Some(Check { key, limit, found, met, unfinished: None })
        };
        let lost = count("agents_lost", self.agents_lost, row.agents_lost);
        let throttled = count("throttled", self.throttled, row.throttled);
        [time, spend, lost, throttled].into_iter().flatten().collect()
    }

    fn why_unfinished(&self, row: &Row) -> Option<String> {
        let allowed = self.agents_lost.map_or(0.0, |Amount(limit)| limit);
        match row.early_stops().max_by_key(|&(_, count)| count) {
            Some((reason, _)) => Some(format!("the job stops early ({reason})")),
            None if row.finishes_no_agent() => Some("no agent finishes".to_owned()),
            None => (row.agents_lost > allowed.max(TOLERATED_LOSS * row.agents.mean)).then(|| {
                let [lost, all] = [row.agents_lost, row.agents.mean].map(mean_count);
                format!("{lost} of {all} agents are lost, which agents_lost does not allow")
            }),
        }
    }
}
