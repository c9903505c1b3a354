//! The journal: what a run must remember to resume, as JSON Lines that are only ever appended.

mod bills;
mod failures;
mod history;
mod notices;
mod provenance;
mod record;
mod reuse;
mod submissions;
mod turns;

pub(crate) use failures::Carried;
pub use history::{History, JournalError};
pub use record::{Answer, Decision, Record, Rounds, StoredScript, Undoing};
pub use turns::{SavedTurns, Turns};
