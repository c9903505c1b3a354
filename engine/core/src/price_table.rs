//! The `[price]` table, as scenarios and `fanout.toml` write it.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::source::Dollars;
use crate::{Price, Usd};

/// One layer of a [`Price`], in dollars per million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PriceTable {
    /// Input that is neither read from the cache nor written to it.
    pub input: Option<Dollars>,
    /// Input read from the cache.
    pub cached: Option<Dollars>,
    /// Input written to the cache.
    pub cache_write: Option<Dollars>,
    /// Output.
    pub output: Option<Dollars>,
}

/// What the prompt cache costs, in multiples of the price of plain input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CacheRates {
    /// Reading from it.
    pub read: f64,
    /// Writing to it.
    pub write: f64,
}

impl PriceTable {
    /// Overwrites the prices of a real model that this layer gives. If it gives `input` alone, the
    /// cache keeps its ratios to that: those of `price`, or else the `usual` ones.
    pub fn apply(&self, price: &mut Option<Price>, usual: CacheRates) {
        let rates = price.filter(|known| known.input > Usd::ZERO).map_or(usual, |known| {
            let rate = |part: Usd| part.0 as f64 / known.input.0 as f64;
            CacheRates { read: rate(known.cached), write: rate(known.cache_write) }
        });
        let scaled = |rate: f64| self.input.map(|input| Dollars(input.0 * rate));
        let cached = self.cached.or(scaled(rates.read));
        let cache_write = self.cache_write.or(scaled(rates.write));
        *price = Self { cached, cache_write, ..*self }.over(*price);
    }

    /// `known` with the prices that this layer gives; its `input` is also its default for the cache.
    /// A price stays unknown until both its input and its output are known.
    pub fn over(&self, known: Option<Price>) -> Option<Price> {
        let pick = |given: Option<Dollars>, part: fn(Price) -> Usd| {
            given.map(|dollars| Usd::per_million(dollars.0)).or(known.map(part))
        };
        Some(Price {
            input: pick(self.input, |price| price.input)?,
            cached: pick(self.cached.or(self.input), |price| price.cached)?,
            cache_write: pick(self.cache_write.or(self.input), |price| price.cache_write)?,
            output: pick(self.output, |price| price.output)?,
            long_context: known.and_then(|price| price.long_context),
        })
    }
}
