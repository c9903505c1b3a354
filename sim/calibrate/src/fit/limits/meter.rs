//! What a limiter of some design would have counted as each call arrived.
//!
//! That depends only on the calls that were admitted, and not on the limit's size. So one replay
//! serves every size: the right one parts the counts at refusals from those at admissions.

use fanout_core::Dimension;
use fanout_gateway::{GatewayConfig, MaxTokensCharge};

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
}

/// What is counted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct ChargingRule {
    pub dimension: Dimension,
    pub max_tokens_charge: MaxTokensCharge,
    pub cached_input_counts: bool,
}

impl ChargingRule {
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
    pub fn new(rule: ChargingRule, calls: &[TimedCall]) -> Self {
        let rules =
            GatewayConfig { max_tokens_charge: rule.max_tokens_charge, ..GatewayConfig::default() };
        let origin = calls.first().map_or(0.0, |call| call.start);
        let mut entries = Vec::new();
        for &TimedCall { start, end, usage, max_tokens, is_admitted, .. } in calls {
            let input = usage.input
                - if rule.cached_input_counts { 0 } else { usage.cached.min(usage.input) };
            let amount = rules.charge_on_arrival(rule.dimension, input, max_tokens) as f64;
            let net = rules.net_charge(rule.dimension, input, max_tokens, usage.output) as f64;
            entries.push(Entry {
                at: start - origin,
                amount,
                kind: EntryKind::Arrival { is_admitted },
            });
            if is_admitted && net != amount {
                entries.push(Entry {
                    at: end - origin,
                    amount: net - amount,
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
        let (mut count, mut as_of, mut opened) = (0.0_f64, 0.0, 0.0);
        let mut counts = Vec::with_capacity(self.entries.len());
        for &Entry { at, amount, ref kind } in &self.entries {
            match recovery {
                Recovery::Bucket { rate } => count = (count - rate * (at - as_of)).max(0.0),
                Recovery::Window { period, lead } => {
                    let opens = match (lead, kind) {
                        (Some(lead), _) => ((at + lead) / period).floor() * period - lead,
                        (None, EntryKind::Arrival { .. }) if at >= opened + period => at,
                        (None, _) => opened,
                    };
                    if opens > opened {
                        (count, opened) = (0.0, opens);
                    }
                }
            }
            as_of = at;
            match *kind {
                EntryKind::Arrival { is_admitted } => {
                    counts.push(count + amount);
                    count += if is_admitted { amount } else { 0.0 };
                }
                // A window that has reset owes nothing.
                EntryKind::Settlement { arrived } if amount < 0.0 && arrived < opened => {}
                EntryKind::Settlement { .. } => count = (count + amount).max(0.0),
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
