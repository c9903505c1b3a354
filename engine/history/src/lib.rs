//! Reads runs back, while they go on or long after.
//!
//! An [`Archive`] lists, finds and searches the runs of a store. An [`Overview`] folds a run's
//! events into where each agent stands, and a [`Timeline`] folds one agent's into what it did.
//! All text that they give out has been through [`shown`].
//!
//! A driver keeps what they read by appending every event to the log of events, under a [`bounded`] hold.

mod agent;
mod archive;
mod bounds;
mod calls;
mod causes;
mod follow;
mod logs;
mod overview;
mod record;
mod search;
mod shown;
mod timeline;
mod transcripts;

pub use agent::{Agent, Status};
pub use archive::{Archive, HistoryError, RunStatus, StoredRun};
pub use bounds::{Bounds, bounded};
pub use calls::{CallRecord, CallTracker};
pub use causes::{CauseGroup, group_by_cause, message_pattern};
pub use follow::{Follower, NewLines};
pub use logs::{FORMAT, Heading, IndexLine, Output, stored_pieces};
pub use overview::{Overview, Phase, Totals};
pub use record::RunRecord;
pub use search::{Found, Hit, Place};
pub use shown::{shown, shown_event, shown_line, without_credentials};
pub use timeline::{Entry, EntryKind, Timeline};
pub use transcripts::TranscriptFollower;
