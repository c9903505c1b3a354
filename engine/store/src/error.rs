use std::io;
use std::path::PathBuf;

use crate::RunId;

/// Why a store could not do what was asked. No message holds a password.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// Another process holds the run.
    #[error("run {0} is in use by another process")]
    Held(RunId),
    /// The store has no such run.
    #[error("there is no run {0}")]
    NotFound(RunId),
    /// The hold is gone for good, and nothing more can be written through it.
    #[error("this process no longer holds run {0}: it was taken over, or the store lost it")]
    HoldLost(RunId),
    /// The server cannot be reached now. The same call may succeed later.
    #[error("cannot reach {place}: {cause}")]
    Unavailable {
        /// The server, without credentials.
        place: String,
        /// What the client library reported.
        cause: String,
    },
    /// The server or its address is unusable, and trying again will not help.
    #[error("cannot use {place}: {cause}")]
    Refused {
        /// The server, without credentials.
        place: String,
        /// What the client library reported.
        cause: String,
    },
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file or folder.
        path: PathBuf,
        /// What the system reported.
        cause: io::Error,
    },
    /// The place is of no kind that a back end serves. It may hold a password, so it is not shown.
    #[error(
        "unknown store: give a folder such as ./runs, `memory`, or a postgres:// or redis:// URL"
    )]
    UnknownPlace,
}

impl StoreError {
    /// Whether the same call may succeed later without anyone's help.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Unavailable { .. })
    }
}
