//! The ways in which a limit may charge for a call. Gateways do not say which they use.

use crate::{Demand, Dimension, Ended};

/// What a limit charges for a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChargingRule {
    /// One for each call.
    Requests,
    /// Its tokens.
    Tokens(InputRule, OutputRule),
}

/// What a limit charges for a call's input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputRule {
    /// Nothing.
    Free,
    /// All of it.
    All,
    /// The part that is not cached.
    Uncached,
}

/// What a limit charges for a call's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputRule {
    /// Nothing.
    Free,
    /// The real output, when the call ends.
    Actual,
    /// The cap on arrival, and the unused part back at the end.
    Refunded,
    /// The cap on arrival.
    Kept,
}

use InputRule::{All, Uncached};
use OutputRule::{Actual, Kept, Refunded};

/// Ties go to the earlier. The cheaper of two comes first where only trying can tell them apart.
const TOKEN_RULES: [ChargingRule; 11] = [
    ChargingRule::Tokens(All, Actual),
    ChargingRule::Tokens(All, Refunded),
    ChargingRule::Tokens(All, Kept),
    ChargingRule::Tokens(Uncached, Actual),
    ChargingRule::Tokens(Uncached, Refunded),
    ChargingRule::Tokens(Uncached, Kept),
    ChargingRule::Tokens(Uncached, OutputRule::Free),
    ChargingRule::Tokens(All, OutputRule::Free),
    ChargingRule::Tokens(InputRule::Free, Actual),
    ChargingRule::Tokens(InputRule::Free, Refunded),
    ChargingRule::Tokens(InputRule::Free, Kept),
];

impl ChargingRule {
    /// What a limit of this name may charge. A header that says only
    /// "tokens" may stand for any token limit.
    pub(crate) fn candidates(dimension: Dimension) -> &'static [Self] {
        match dimension {
            Dimension::Requests => &[Self::Requests],
            Dimension::InputTokens => &TOKEN_RULES[6..8],
            Dimension::OutputTokens => &TOKEN_RULES[8..],
            Dimension::Tokens => &TOKEN_RULES,
        }
    }

    /// What a limit of this name charges at face value.
    pub(crate) fn plain(dimension: Dimension) -> Self {
        match dimension {
            Dimension::InputTokens => Self::Tokens(All, OutputRule::Free),
            _ => Self::candidates(dimension)[0],
        }
    }

    /// What a call is charged as it arrives.
    #[inline]
    pub fn on_arrival(self, demand: &Demand) -> f64 {
        let Self::Tokens(input, output) = self else {
            return 1.0;
        };
        let input = match input {
            InputRule::Free => 0,
            All => demand.input,
            Uncached => demand.input - demand.cached,
        };
        (input + if matches!(output, Refunded | Kept) { demand.max_tokens } else { 0 }) as f64
    }

    /// The room that a call needs. Even one that is charged nothing needs some.
    #[inline]
    pub(crate) fn room_needed(self, demand: &Demand) -> f64 {
        self.on_arrival(demand).max(1.0)
    }

    /// What a call's end adds to its charge; negative for a refund.
    #[inline]
    pub fn at_end(self, ended: &Ended) -> f64 {
        let Self::Tokens(input, output) = self else {
            return 0.0;
        };
        let for_output = match output {
            Actual => ended.output as f64,
            Refunded => -(ended.max_tokens.saturating_sub(ended.output) as f64),
            OutputRule::Free | Kept => 0.0,
        };
        for_output + if input == InputRule::Free { 0.0 } else { ended.unforeseen_input }
    }
}

/// A running average of recent calls.
#[derive(Debug, Default)]
pub(crate) struct AverageCall {
    demand: Demand,
    output: u64,
    pub seconds: f64,
}

impl AverageCall {
    #[inline]
    pub fn observe(&mut self, demand: &Demand, output: u64, seconds: f64) {
        let weight = if self.seconds == 0.0 { 1 } else { 8 };
        let blend = |mean: u64, value: u64| mean - mean / weight + value / weight;
        self.demand = Demand {
            input: blend(self.demand.input, demand.input),
            cached: blend(self.demand.cached, demand.cached),
            ..*demand
        };
        self.demand.cached = self.demand.cached.min(self.demand.input);
        self.output = blend(self.output, output);
        self.seconds += (seconds - self.seconds) / weight as f64;
    }

    /// What it takes from a limit in the end.
    pub fn charge(&self, rule: ChargingRule) -> f64 {
        let (max_tokens, output) = (self.demand.max_tokens, self.output);
        let at_end = rule.at_end(&Ended { max_tokens, output, ..Ended::default() });
        (rule.on_arrival(&self.demand) + at_end).max(1.0)
    }
}
