//! The journal: what a run must remember to resume, as JSON Lines that are only ever appended.

mod bills;
mod history;
mod notices;
mod provenance;
mod record;
mod reuse;
mod setbacks;
mod submissions;
mod turns;

pub use history::{History, JournalError};
pub use record::{Answer, Decision, Record, Rounds, StoredScript, Undoing};
pub(crate) use setbacks::Carried;
pub use turns::{SavedTurns, Turns};
