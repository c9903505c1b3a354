//! The `[expect]` table, which makes a forecast a check.

use fanout_core::Usd;
use fanout_core::source::{Amount, Dollars, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Row;
use crate::words::{cost, mean_count};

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
}

impl Expect {
    /// Holds the time's 95th percentile, and the mean of everything else, to the thresholds.
    pub fn check(&self, row: &Row) -> Vec<Check> {
        let time = self.time.map(|Time(limit)| {
            let (found, met) = (row.elapsed.p95.to_string(), row.elapsed.p95 <= limit);
            Check { key: "time", limit: limit.to_string(), found, met }
        });
        let spend = self.cost_usd.map(Usd::from).map(|limit| {
            let met = row.cost_usd.is_some_and(|found| found <= limit);
            Check { key: "cost_usd", limit: limit.to_string(), found: cost(row.cost_usd), met }
        });
        let count = |key, limit: Option<Amount>, found: f64| {
            let (Amount(limit), met) = (limit?, found <= limit?.0);
            Some(Check { key, limit: mean_count(limit), found: mean_count(found), met })
        };
        let lost = count("agents_lost", self.agents_lost, row.agents_lost);
        let throttled = count("throttled", self.throttled, row.throttled);
        [time, spend, lost, throttled].into_iter().flatten().collect()
    }
}
