//! What the calls of earlier tries came to.

use std::collections::BTreeMap;
use std::sync::Arc;

use fanout_core::{Amount, Usd};

/// Spending by node's key.
#[derive(Debug, Default)]
pub struct Bills {
    /// What budgets count, doubtful amounts included.
    pub spent: BTreeMap<Arc<str>, Amount>,
    /// The part of all that which is known to have been billed.
    pub known_cost: Usd,
    /// The reservations of calls whose end has not been read yet.
    pub held: BTreeMap<Arc<str>, Amount>,
    /// How many calls were in flight when the latest try died.
    lost_calls: usize,
}

impl Bills {
    pub fn settle(&mut self, agent: Arc<str>, billed: Amount, doubtful: Amount) {
        self.known_cost += billed.usd;
        self.held.remove(&agent);
        let spent = self.spent.entry(agent).or_default();
        *spent = *spent + billed + doubtful;
    }

    pub fn lost_calls_in_words(&self) -> Option<String> {
        (self.lost_calls > 0).then(|| {
            format!(
                "the last try died with calls in flight ({}); budgets count each at the most that \
                 it could have cost",
                self.lost_calls
            )
        })
    }

    /// A server may finish and bill a call whose client has died, so each counts at its worst.
    pub fn end_try(&mut self) {
        self.lost_calls = self.held.len();
        while let Some((agent, at_worst)) = self.held.pop_first() {
            self.settle(agent, Amount::default(), at_worst);
        }
    }
}
