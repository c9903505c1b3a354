//! Decides which answers from earlier tries of a run still hold, and in what order to give them.
//!
//! Agents can depend on each other through files, which no prompt shows. So a call may depend on
//! every answer that the script had seen when it made the call, and its recorded answer holds only
//! if the script has seen nothing newer this time. Answers are given back in their recorded order,
//! ahead of any live one. An unchanged script therefore retraces its steps exactly, and after an
//! edit the branches that do not wait for a changed call still replay.

use std::collections::{BTreeMap, HashMap};

use fanout_core::Tally;

/// An agent's answer or failure, or a timer's expiry, from an earlier try of the run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recorded {
    /// The call's or the timer's key.
    pub key: String,
    /// The key of the agent that it came [`after`](fanout_core::AgentSpec::after).
    pub after: Option<String>,
    /// The [`fingerprint`](crate::Cast::fingerprint) that it was cast with.
    pub fingerprint: String,
    /// The answer: text, or JSON for a call with a schema. There is none if the agent failed.
    pub text: Option<String>,
    /// What it used.
    pub tally: Tally,
}

/// Recorded answers, and those of them that are due to the `Waiter`s who asked.
pub(crate) struct Replayer<Waiter> {
    records: Vec<Recorded>,
    /// Each key's latest record.
    positions: HashMap<String, usize>,
    due: BTreeMap<usize, Waiter>,
    /// The position of the newest answer that the script has seen. A live one is newer than all.
    newest_seen: Option<usize>,
}

impl<Waiter> Replayer<Waiter> {
    pub fn new(records: Vec<Recorded>) -> Self {
        let positions =
            records.iter().enumerate().map(|(at, record)| (record.key.clone(), at)).collect();
        Self { records, positions, due: BTreeMap::new(), newest_seen: None }
    }

    /// Makes the answer to `key` due to `waiter`, if there is one that still holds.
    pub fn claim(&mut self, key: &str, fingerprint: &str, waiter: Waiter) -> Option<&Recorded> {
        let at = *self.positions.get(key)?;
        let record = &self.records[at];
        let seen_then = match &record.after {
            None => None,
            Some(after) => Some(self.positions.get(after).map_or(at, |&after| after.min(at))),
        };
        let is_answer = record.text.is_some() && record.fingerprint == fingerprint;
        (is_answer && self.newest_seen <= seen_then).then(|| {
            self.due.insert(at, waiter);
            record
        })
    }

    /// Makes a timer due at once, if it expired before and the script is still retracing its steps.
    pub fn claim_timer(&mut self, key: &str, waiter: Waiter) -> bool {
        let at = self.positions.get(key).filter(|&&at| self.newest_seen < Some(at));
        at.map(|&at| self.due.insert(at, waiter)).is_some()
    }

    /// The oldest record that is due, and its position.
    pub fn next_due(&mut self) -> Option<(usize, Waiter, &Recorded)> {
        self.due.pop_first().map(|(at, waiter)| (at, waiter, &self.records[at]))
    }

    pub fn saw_recorded(&mut self, position: usize) {
        self.newest_seen = Some(position);
    }

    /// A call that fails as it did before tells the script nothing new.
    pub fn saw_live(&mut self, key: &str, failed: bool) {
        let failed_before =
            self.positions.get(key).is_some_and(|&at| self.records[at].text.is_none());
        if !(failed && failed_before) {
            self.newest_seen = Some(usize::MAX);
        }
    }
}
