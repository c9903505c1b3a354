//! What a call costs.

use serde::Deserialize;

use crate::{Usage, Usd};

/// A model's price for one token of each kind; see [`Usd::per_million`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Price {
    /// Input that is neither read from the cache nor written to it.
    pub input: Usd,
    /// Input read from the cache.
    pub cached: Usd,
    /// Input written to the cache.
    pub cache_write: Usd,
    /// Output.
    pub output: Usd,
    /// Higher prices for long requests, if the model has them.
    pub long_context: Option<LongContext>,
}

/// A surcharge on the whole of any call whose input passes a threshold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct LongContext {
    /// The threshold, in input tokens.
    pub above: u64,
    /// What input of every kind then costs, as a percentage of its usual price.
    pub input_percent: u64,
    /// What output then costs, as a percentage of its usual price.
    pub output_percent: u64,
}

impl Price {
    /// The bill for one call.
    #[inline]
    pub fn cost(&self, usage: Usage) -> Usd {
        let plain = usage.input.saturating_sub(usage.cached.saturating_add(usage.cache_write));
        let input =
            self.input * plain + self.cached * usage.cached + self.cache_write * usage.cache_write;
        self.with_surcharge(usage.input, input, self.output * usage.output)
    }

    /// The most that a call of this size can cost, whatever the cache does.
    pub(crate) fn worst_cost(&self, input: u64, output: u64) -> Usd {
        let dearest = self.input.max(self.cached).max(self.cache_write);
        self.with_surcharge(input, dearest * input, self.output * output)
    }

    #[inline]
    fn with_surcharge(&self, input_tokens: u64, input: Usd, output: Usd) -> Usd {
        match self.long_context {
            Some(long) if input_tokens > long.above => {
                Usd((input * long.input_percent + output * long.output_percent).0 / 100)
            }
            _ => input + output,
        }
    }
}
