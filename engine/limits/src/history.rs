//! The pacer's recent calls, in order.
//!
//! News of a call comes late: its headers with its first token, a refusal after a round trip.
//! Keeping the record lets a model go back to that moment and replay what has happened since.

use std::collections::VecDeque;

use crate::{Demand, Ended};

/// Enough to learn a limiter from, and more than can happen while one call waits for its headers.
const LENGTH: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    /// Seconds since the run began.
    pub at: f64,
    pub kind: EntryKind,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum EntryKind {
    Arrival(Demand, Admission),
    End(Ended),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Admission {
    /// No refusal has come.
    Admitted,
    /// Turned away for a known reason: a limit in its headers, its size, an outage.
    Explained,
    /// Refused, with no sign of why; perhaps with a wait hint, in seconds.
    Unexplained { hint: Option<f64> },
}

/// Entries are numbered from the start of the run, and only the latest are kept.
#[derive(Debug, Default)]
pub(crate) struct History {
    entries: VecDeque<Entry>,
    first: u64,
    in_flight_at_first: u32,
}

impl History {
    /// Returns the entry's number.
    #[inline]
    pub fn push(&mut self, entry: Entry) -> u64 {
        if self.entries.len() == LENGTH {
            let oldest = self.entries.pop_front();
            self.in_flight_at_first =
                oldest.map_or(0, |oldest| oldest.in_flight_after(self.in_flight_at_first));
            self.first += 1;
        }
        self.entries.push_back(entry);
        self.end() - 1
    }

    pub fn first(&self) -> u64 {
        self.first
    }

    /// The number that the next entry will get.
    #[inline]
    pub fn end(&self) -> u64 {
        self.first + self.entries.len() as u64
    }

    pub fn in_flight_at_first(&self) -> u32 {
        self.in_flight_at_first
    }

    #[inline]
    pub fn get(&self, number: u64) -> Option<&Entry> {
        self.entries.get(number.checked_sub(self.first)? as usize)
    }

    /// The entries from `from` to before `to` that are still kept.
    #[inline]
    pub fn between(&self, from: u64, to: u64) -> impl DoubleEndedIterator<Item = &Entry> + Clone {
        self.entries
            .range(from.saturating_sub(self.first) as usize..to.saturating_sub(self.first) as usize)
    }

    /// Marks the refusals since the last admission as having had nothing to do with a limit.
    pub fn discount_latest_refusals(&mut self) {
        for entry in self.entries.iter_mut().rev() {
            match &mut entry.kind {
                EntryKind::Arrival(_, Admission::Admitted) => break,
                EntryKind::Arrival(_, admission) => *admission = Admission::Explained,
                EntryKind::End(_) => {}
            }
        }
    }

    pub fn set_admission(&mut self, number: u64, admission: Admission) {
        match number.checked_sub(self.first).map(|index| &mut self.entries[index as usize].kind) {
            Some(EntryKind::Arrival(_, recorded)) => *recorded = admission,
            _ => self.in_flight_at_first = self.in_flight_at_first.saturating_sub(1),
        }
    }
}

impl Entry {
    pub fn hint(&self) -> Option<f64> {
        match self.kind {
            EntryKind::Arrival(_, Admission::Unexplained { hint }) => hint,
            _ => None,
        }
    }

    #[inline]
    pub fn in_flight_after(&self, before: u32) -> u32 {
        match self.kind {
            EntryKind::Arrival(_, admission) => {
                before + u32::from(admission == Admission::Admitted)
            }
            EntryKind::End(_) => before.saturating_sub(1),
        }
    }
}
