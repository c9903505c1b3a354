//! Virtual time: things to do later, in order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fanout_core::Micros;

/// A queue of timed entries, each naming a subject by number. Those due at the same instant come
/// out in the order in which they went in, so a run never depends on how a heap breaks ties.
#[derive(Debug, Default)]
pub struct Agenda {
    /// Time, serial number and subject, packed so that one comparison orders them.
    heap: BinaryHeap<Reverse<u128>>,
    serial: u32,
}

/// An entry of an [`Agenda`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Due {
    /// When it is due.
    pub at: Micros,
    /// What [`Agenda::add`] returned for it, by which a cancelled entry can be known.
    pub serial: u32,
    /// What it is about.
    pub subject: u32,
}

impl Agenda {
    /// Adds an entry, and returns its serial number, which is never 0.
    #[inline]
    pub fn add(&mut self, at: Micros, subject: u32) -> u32 {
        self.serial += 1;
        self.heap.push(Reverse(
            u128::from(at.0) << 64 | u128::from(self.serial) << 32 | u128::from(subject),
        ));
        self.serial
    }

    /// Takes the earliest entry, if it is due by `deadline`.
    #[inline]
    pub fn next_by(&mut self, deadline: Micros) -> Option<Due> {
        let &Reverse(packed) = self.heap.peek()?;
        let due = Due {
            at: Micros((packed >> 64) as u64),
            serial: (packed >> 32) as u32,
            subject: packed as u32,
        };
        (due.at <= deadline).then(|| {
            self.heap.pop();
            due
        })
    }
}
