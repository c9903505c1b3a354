//! The journal: what a run must remember to resume, as JSON Lines that are only ever appended.

mod history;
mod record;
mod writer;

pub use history::{History, JournalError};
pub use record::{Answer, FORMAT, Heading, Record};
pub(crate) use writer::{StoreNews, Writer};

pub(crate) fn unix_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
