//! The guard: reads a shell command as the shell would, and refuses disasters.
//!
//! It stops mistakes. It is no sandbox: it does not look inside script files or other languages'
//! programs, and lets through values that only running would reveal.

mod expand;
mod field;
mod footprint;
mod git;
mod launchers;
mod pattern;
mod places;
mod read_only;
mod rules;
mod syntax;
mod walk;

use std::collections::HashMap;
use std::path::PathBuf;

pub use footprint::{Footprint, Intent};
pub use git::is_plain_setting;
pub use pattern::PathPattern;
pub use places::real_path;

/// Linux takes no longer argument for `bash -c`.
const MAX_COMMAND_BYTES: usize = 128_000;

/// Why the guard refused a command. Messages tell the agent what to do instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// It deletes, moves or re-owns the whole of a folder that matters.
    #[error("it would destroy {0}; name only the files that you mean")]
    Destroys(String),
    /// It writes to a device.
    #[error("it writes directly to the device {0}")]
    RawDisk(String),
    /// It starts processes without bound.
    #[error("it starts processes without end, as a fork bomb does")]
    ForkBomb,
    /// It stops the machine, or every process of the user.
    #[error("it would stop the machine or all of the user's programs")]
    Halts,
    /// It overwrites or deletes history on a remote.
    #[error("it is a forced push, which overwrites or deletes history on the remote")]
    ForcedPush,
    /// It discards uncommitted work in a tree that others use.
    #[error(
        "`git {0}` discards uncommitted work, and this tree also holds the user's and other \
         agents'; undo your own changes by editing"
    )]
    Discards(String),
    /// It changes the stash from a worktree.
    #[error("stashed changes would not come back from this worktree; commit them instead")]
    SharedStash,
    /// It changes a file's mode, owner or times where the shell may not write.
    #[error("it changes the mode, owner or times of `{0}`, where you may not write")]
    Unwritable(String),
    /// It changes the hooks or settings through which the user's git runs programs.
    #[error("it changes `{0}`, which the user's own git would obey; for one command, use `git -c`")]
    GitSetup(String),
    /// It feeds a shell with text that only running would reveal.
    #[error("it pipes text that cannot be checked into a shell; write the commands out")]
    Unseen,
    /// It is not valid shell syntax.
    #[error("it could not be parsed: {0}")]
    Unparsed(String),
    /// It is past the limits of length, nesting or expansion.
    #[error("it is too long or too deeply nested to check; split it up")]
    TooComplex,
}

/// Judges the commands that would run in one folder. It never runs anything.
#[derive(Clone, Debug)]
pub struct Guard {
    /// The real path of the folder.
    pub folder: PathBuf,
    /// The real path of the user's tree: `folder` itself, unless that is an agent's own worktree.
    pub shared: PathBuf,
    /// The variables that a command will see. Others count as unset.
    pub variables: HashMap<String, String>,
    /// The only folders that a confined shell may write in. Landlock does not cover modes, owners
    /// and times, so the guard refuses to change those anywhere else.
    pub writable: Option<Vec<PathBuf>>,
}

impl Guard {
    /// Passes the command, or says why not.
    pub fn check(&self, command: &str) -> Result<(), Refusal> {
        self.footprint(command).map(drop)
    }

    /// Like [`check`](Self::check), and gives the files that the command names.
    pub fn footprint(&self, command: &str) -> Result<Footprint, Refusal> {
        if command.len() > MAX_COMMAND_BYTES {
            return Err(Refusal::TooComplex);
        }
        let mut walk = walk::Walk::new(self);
        walk.source(command).map(|_| walk.footprint.finish())
    }
}
