//! Money and tokens: what is spent, and what is reserved for calls in flight.

use std::iter::Sum;
use std::ops::{Add, Sub};

use crate::{Budget, Price, Usage, Usd};

/// An amount of both things that a budget limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    /// Dollars, as far as prices are known.
    pub usd: Usd,
    /// Output tokens.
    pub tokens: u64,
}

impl Amount {
    /// What a call came to.
    pub(crate) fn billed(price: Option<&Price>, usage: Usage) -> Self {
        Self { usd: price.map_or(Usd::ZERO, |price| price.cost(usage)), tokens: usage.output }
    }

    /// The most that a call of this size can come to.
    pub(crate) fn at_worst(price: Option<&Price>, input: u64, output: u64) -> Self {
        Self {
            usd: price.map_or(Usd::ZERO, |price| price.worst_cost(input, output)),
            tokens: output,
        }
    }

    /// The same tokens at `markup` times the cost.
    pub(crate) fn marked_up(self, markup: f64) -> Self {
        if markup == 1.0 { self } else { Self { usd: self.scaled(markup).usd, ..self } }
    }

    pub(crate) fn scaled(self, factor: f64) -> Self {
        Self {
            usd: Usd((self.usd.0 as f64 * factor) as u128),
            tokens: (self.tokens as f64 * factor) as u64,
        }
    }

    pub(crate) fn covers(self, other: Self) -> bool {
        self.usd >= other.usd && self.tokens >= other.tokens
    }

    pub(crate) fn larger_of_each(self, other: Self) -> Self {
        Self { usd: self.usd.max(other.usd), tokens: self.tokens.max(other.tokens) }
    }

    pub(crate) fn smaller_of_each(self, other: Self) -> Self {
        Self { usd: self.usd.min(other.usd), tokens: self.tokens.min(other.tokens) }
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { usd: self.usd + other.usd, tokens: self.tokens.saturating_add(other.tokens) }
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::default(), Add::add)
    }
}

impl Sub for Amount {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { usd: self.usd - other.usd, tokens: self.tokens.saturating_sub(other.tokens) }
    }
}

/// One budget: the run's, or a phase's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Account {
    pub limit: Amount,
    pub spent: Amount,
    pub reserved: Amount,
}

impl Account {
    pub fn new(budget: Budget, spent: Amount) -> Self {
        let limit = Amount {
            usd: budget.usd.unwrap_or(Usd(u128::MAX)),
            tokens: budget.tokens.unwrap_or(u64::MAX),
        };
        Self { limit, spent, reserved: Amount::default() }
    }

    pub fn unspent(&self) -> Amount {
        self.limit - self.spent
    }

    pub fn reserve(&mut self, amount: Amount) {
        self.reserved = self.reserved + amount;
    }

    /// Swaps a call's reservation for its bill.
    pub fn settle(&mut self, reserved: Amount, billed: Amount) {
        self.reserved = self.reserved - reserved;
        self.spent = self.spent + billed;
    }
}
