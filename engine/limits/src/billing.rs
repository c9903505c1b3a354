//! What a call used, and what else is known of its bill.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Usd;

/// The tokens of one call, or the sum over several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// All input, `cached` and `cache_write` included.
    #[serde(rename = "tokensIn")]
    pub input: u64,
    /// The part of the input that was read from the prompt cache.
    #[serde(rename = "tokensCached")]
    pub cached: u64,
    /// The part of the input that was written to the prompt cache.
    #[serde(rename = "tokensCacheWrite")]
    pub cache_write: u64,
    /// All output, reasoning included.
    #[serde(rename = "tokensOut")]
    pub output: u64,
}

impl AddAssign for Usage {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cached = self.cached.saturating_add(other.cached);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.output = self.output.saturating_add(other.output);
    }
}

/// What a server said of a call's bill, and what it left unsaid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Billing {
    /// The cost that the server itself named, as routers do. It is preferred to the list price.
    pub reported_cost: Option<Usd>,
    /// How much more than its usage the call may be billed for.
    pub doubt: Doubt,
}

/// How much more than its usage a call may be billed for. Budgets count all of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Doubt {
    /// Nothing: the server counted the call, or never served it.
    #[default]
    None,
    /// The bill is for this much at most.
    UpTo(Usage),
    /// The server may have read the whole request, and written up to the output cap.
    WorstCase,
}

impl From<Doubt> for Billing {
    fn from(doubt: Doubt) -> Self {
        Self { reported_cost: None, doubt }
    }
}
