//! The journal: what a run must remember to resume, as JSON Lines that are only ever appended.

mod bills;
mod history;
mod record;
mod setbacks;
mod writer;

pub use fanout_history::{FORMAT, Heading};
pub use history::{History, JournalError};
pub use record::{Answer, Decision, Record, Rounds, StoredScript, Undoing};
pub(crate) use setbacks::Carried;
pub(crate) use writer::{StoreNews, Writer};

pub(crate) fn unix_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
