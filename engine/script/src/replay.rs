//! Gives a script the answers of earlier tries in their recorded order, ahead of any live one, so
//! that an unchanged script retraces its steps exactly. The driver decides which of them hold.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use fanout_core::Tally;

/// An agent's answer, or a timer's expiry, from an earlier try of the run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recorded {
    /// The call's or the timer's key.
    pub key: String,
    /// The answer: text, or JSON for a call with a schema.
    pub text: Arc<str>,
    /// What it used.
    pub tally: Tally,
}

/// Recorded answers, and those of them that are due to the `Waiter`s who asked.
pub(crate) struct Replayer<Waiter> {
    records: Vec<Recorded>,
    /// Each key's latest record.
    positions: HashMap<String, usize>,
    due: BTreeMap<usize, Waiter>,
    /// The position of the last answer that the script has seen. A live one is after all.
    last_seen: Option<usize>,
}

impl<Waiter> Replayer<Waiter> {
    pub fn new(records: Vec<Recorded>) -> Self {
        let positions =
            records.iter().enumerate().map(|(at, record)| (record.key.clone(), at)).collect();
        Self { records, positions, due: BTreeMap::new(), last_seen: None }
    }

    /// Makes the answer to `key` due to `waiter`, if there is one.
    pub fn claim(&mut self, key: &str, waiter: Waiter) -> Option<&Recorded> {
        let at = *self.positions.get(key)?;
        self.due.insert(at, waiter);
        Some(&self.records[at])
    }

    /// Makes a timer due at once, if it expired before and the script is still retracing its steps.
    pub fn claim_timer(&mut self, key: &str, waiter: Waiter) -> bool {
        let at = self.positions.get(key).filter(|&&at| self.last_seen < Some(at));
        at.map(|&at| self.due.insert(at, waiter)).is_some()
    }

    /// The oldest record that is due, and its position.
    pub fn next_due(&mut self) -> Option<(usize, Waiter, &Recorded)> {
        self.due.pop_first().map(|(at, waiter)| (at, waiter, &self.records[at]))
    }

    pub fn saw_recorded(&mut self, position: usize) {
        self.last_seen = Some(position);
    }

    pub fn saw_live(&mut self) {
        self.last_seen = Some(usize::MAX);
    }
}
