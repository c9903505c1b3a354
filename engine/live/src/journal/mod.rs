//! The journal: what a run must remember to resume, as JSON Lines that are only ever appended.

mod bills;
mod history;
mod notices;
mod provenance;
mod record;
mod reuse;
mod setbacks;
mod submissions;
mod writer;

pub use history::{History, JournalError};
pub use record::{Answer, Decision, StoredScript};
pub(crate) use record::{Record, Rounds, Undoing};
pub(crate) use setbacks::Carried;
pub(crate) use writer::{StoreNews, Writer};

pub(crate) fn unix_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
