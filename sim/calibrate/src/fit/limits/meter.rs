//! What a limiter of some design would have counted as each call arrived.
//!
//! That depends only on the calls that were admitted, and not on the limit's size. So one replay
//! serves every size: the right one parts the counts at refusals from those at admissions.

use fanout_core::{Dimension, Usage};
use fanout_gateway::MaxTokensCharge;
use fanout_limits::{ChargingRule, Demand, Ended, InputRule, LimiterKind, Load, OutputRule};

use crate::fit::timeline::TimedCall;

/// Windows that gateways have, in seconds, the usual one first.
pub(super) const PERIODS: [f64; 8] = [60.0, 10.0, 1.0, 30.0, 20.0, 15.0, 5.0, 2.0];
/// The places in a window at which a run is supposed to have begun.
const PHASES: u32 = 60;

/// How a count falls again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Recovery {
    /// Steadily, by this much a second.
    Bucket { rate: f64 },
    /// To nothing, every `period` seconds. The first call is `lead` seconds into a window or,
    /// without a lead, each window opens with a call.
    Window { period: f64, lead: Option<f64> },
}

impl Recovery {
    /// Every window of this length.
    pub fn windows(period: f64) -> impl Iterator<Item = Self> {
        let leads =
            (0..PHASES).map(move |phase| Some(period * f64::from(phase) / f64::from(PHASES)));
        [None].into_iter().chain(leads).map(move |lead| Self::Window { period, lead })
    }

    fn kind(self) -> LimiterKind {
        match self {
            Self::Bucket { rate } => LimiterKind::Bucket { rate },
            Self::Window { period, lead: Some(lead) } => {
                LimiterKind::Window { period, edge: -lead }
            }
            Self::Window { period, lead: None } => LimiterKind::opened_by_call(period),
        }
    }
}

/// What is counted, in the keys of a scenario's gateway.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct ChargeKeys {
    pub dimension: Dimension,
    pub max_tokens_charge: MaxTokensCharge,
    pub cached_input_counts: bool,
}

impl ChargeKeys {
    /// Every way to count `dimension` that these calls can tell apart, the plainest first.
    pub fn all(dimension: Dimension, calls: &[TimedCall]) -> Vec<Self> {
        use MaxTokensCharge::{Kept, None, Refunded};
        let has_caps = dimension.counts_output() && calls.iter().any(|call| call.max_tokens > 0);
        let has_cache = matches!(dimension, Dimension::InputTokens | Dimension::Tokens)
            && calls.iter().any(|call| call.usage.cached > 0);
        let charges = [None, Refunded, Kept].into_iter().take(if has_caps { 3 } else { 1 });
        let of = |max_tokens_charge| {
            let caches = [true, false].into_iter().take(if has_cache { 2 } else { 1 });
            caches.map(move |cached_input_counts| Self {
                dimension,
                max_tokens_charge,
                cached_input_counts,
            })
        };
        charges.flat_map(of).collect()
    }

    /// The rule for a call with this output cap, which is 0 if its log gave none.
    fn rule(self, max_tokens: u64) -> ChargingRule {
        let input = match self.dimension {
            Dimension::Requests => return ChargingRule::Requests,
            Dimension::OutputTokens => InputRule::Free,
            _ if self.cached_input_counts => InputRule::All,
            _ => InputRule::Uncached,
        };
        let output = match self.max_tokens_charge {
            _ if !self.dimension.counts_output() => OutputRule::Free,
            MaxTokensCharge::Kept => OutputRule::Kept,
            MaxTokensCharge::Refunded if max_tokens > 0 => OutputRule::Refunded,
            _ => OutputRule::Actual,
        };
        ChargingRule::Tokens(input, output)
    }
}

/// The charges of some calls under one rule, in order of time.
pub(super) struct Meter {
    entries: Vec<Entry>,
}

struct Entry {
    at: f64,
    amount: f64,
    kind: EntryKind,
}

enum EntryKind {
    Arrival {
        is_admitted: bool,
    },
    /// The call that arrived at this time has ended.
    Settlement {
        arrived: f64,
    },
}

impl Meter {
    pub fn new(keys: ChargeKeys, calls: &[TimedCall]) -> Self {
        let origin = calls.first().map_or(0.0, |call| call.start);
        let mut entries = Vec::new();
        for &TimedCall { start, end, usage, max_tokens, is_admitted, .. } in calls {
            let (rule, Usage { input, cached, output, .. }) = (keys.rule(max_tokens), usage);
            let demand = Demand { input, cached: cached.min(input), max_tokens, yields_to: 0 };
            let amount = rule.on_arrival(&demand);
            let change = rule.at_end(&Ended { max_tokens, output, ..Ended::default() });
            entries.push(Entry {
                at: start - origin,
                amount,
                kind: EntryKind::Arrival { is_admitted },
            });
            if is_admitted && change != 0.0 {
                entries.push(Entry {
                    at: end - origin,
                    amount: change,
                    kind: EntryKind::Settlement { arrived: start - origin },
                });
            }
        }
        entries.sort_by(|a, b| a.at.total_cmp(&b.at));
        Self { entries }
    }

    /// What the admitted calls took in all.
    pub fn total(&self) -> f64 {
        let charged = self
            .entries
            .iter()
            .filter(|entry| !matches!(entry.kind, EntryKind::Arrival { is_admitted: false }));
        charged.map(|entry| entry.amount).sum()
    }

    /// For each call, what the count would be with it.
    pub fn counts(&self, recovery: Recovery) -> Vec<f64> {
        let (mut limiter, mut load) = (recovery.kind(), Load::default());
        let mut counts = Vec::with_capacity(self.entries.len());
        for &Entry { at, amount, ref kind } in &self.entries {
            match *kind {
                EntryKind::Arrival { is_admitted } => {
                    counts.push(load.at(limiter, at) + amount);
                    load.charge(limiter, at, if is_admitted { amount } else { 0.0 });
                    limiter.open_window(at);
                }
                EntryKind::Settlement { arrived } if limiter.counts_at_end(arrived, at, amount) => {
                    load.charge(limiter, at, amount);
                }
                EntryKind::Settlement { .. } => {}
            }
        }
        counts
    }
}

/// For each call, how many would be in flight with it.
pub(super) fn in_flight(calls: &[TimedCall]) -> Vec<f64> {
    let mut ends = Vec::new();
    let count = |call: &TimedCall| {
        ends.retain(|&end| end > call.start);
        let count = ends.len() + 1;
        ends.extend(call.is_admitted.then_some(call.end));
        count as f64
    };
    calls.iter().map(count).collect()
}
