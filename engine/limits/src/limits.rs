//! Rate limits, as a gateway reports them and as a user states them.

use std::fmt;
use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use crate::Micros;

/// What a rate limit counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dimension {
    /// Requests (`rpm`).
    Requests,
    /// Input tokens (`input_tpm`).
    InputTokens,
    /// Output tokens (`output_tpm`).
    OutputTokens,
    /// Input and output tokens together (`tpm`).
    Tokens,
}

impl Dimension {
    /// Every dimension.
    pub const ALL: [Self; 4] =
        [Self::Requests, Self::InputTokens, Self::OutputTokens, Self::Tokens];

    /// Whether a limit of this kind counts output.
    #[inline]
    pub fn counts_output(self) -> bool {
        matches!(self, Self::OutputTokens | Self::Tokens)
    }

    /// The key that sets this limit in a scenario or in settings.
    pub fn key(self) -> &'static str {
        ["rpm", "input_tpm", "output_tpm", "tpm"][self as usize]
    }
}

impl fmt::Display for Dimension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["requests", "input tokens", "output tokens", "tokens"][*self as usize])
    }
}

/// A value for each dimension that has one, indexed by [`Dimension`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PerDimension<T> {
    /// For requests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests: Option<T>,
    /// For input tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_tokens: Option<T>,
    /// For output tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<T>,
    /// For input and output tokens together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<T>,
}

impl<T> PerDimension<T> {
    /// The dimensions that have a value, with it.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (Dimension, &T)> {
        (0..4).filter_map(|at| Some((Dimension::ALL[at], self.slots()[at].as_ref()?)))
    }

    /// Whether no dimension has a value.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.slots().iter().all(|slot| slot.is_none())
    }

    /// In the order of [`Dimension::ALL`]. A `match` would be a jump that is hard to predict.
    #[inline]
    fn slots(&self) -> [&Option<T>; 4] {
        [&self.requests, &self.input_tokens, &self.output_tokens, &self.tokens]
    }
}

impl<T> Default for PerDimension<T> {
    #[inline]
    fn default() -> Self {
        Self { requests: None, input_tokens: None, output_tokens: None, tokens: None }
    }
}

impl<T> Index<Dimension> for PerDimension<T> {
    type Output = Option<T>;

    #[inline]
    fn index(&self, dimension: Dimension) -> &Option<T> {
        self.slots()[dimension as usize]
    }
}

impl<T> IndexMut<Dimension> for PerDimension<T> {
    #[inline]
    fn index_mut(&mut self, dimension: Dimension) -> &mut Option<T> {
        match dimension {
            Dimension::Requests => &mut self.requests,
            Dimension::InputTokens => &mut self.input_tokens,
            Dimension::OutputTokens => &mut self.output_tokens,
            Dimension::Tokens => &mut self.tokens,
        }
    }
}

/// One limit as a reply's headers give it: as it stood when the call was admitted or refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LimitReading {
    /// The limit's stated size, usually per minute.
    pub limit: u64,
    /// What was left, perhaps rounded.
    pub remaining: u64,
    /// How long from then until the limit is whole again.
    #[serde(rename = "resetMs", skip_serializing_if = "Option::is_none")]
    pub reset: Option<Micros>,
}

impl LimitReading {
    /// The part of a limit by which a gateway's own estimate of tokens may differ from ours.
    pub const ESTIMATE_ERROR: f64 = 0.1;
}

/// Whether a hint to wait this many seconds tells anything: any short wait rounds up to one.
pub fn is_telling_wait(seconds: f64) -> bool {
    seconds > 1.0
}

/// All the limits in one reply's headers; empty if it had none.
pub type LimitReport = PerDimension<LimitReading>;

impl LimitReport {
    /// The limit, with its size, of which a refusal says only that it is used up.
    pub fn spent(&self) -> Option<(Dimension, u64)> {
        let is_bare = self.iter().all(|(_, reading)| reading.reset.is_none());
        let spent = self.iter().find(|(_, reading)| is_bare && reading.remaining == 0);
        spent.map(|(dimension, reading)| (dimension, reading.limit))
    }
}

/// Limits that users typed into their own settings. The pacer keeps under them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StatedLimits {
    /// Limits per minute.
    pub per_minute: PerDimension<u64>,
    /// The most calls at once.
    pub max_in_flight: Option<u32>,
}
