use std::io;
use std::time::Duration;

use fanout_guard::Refusal;

/// Why a tool call did not succeed. The message is written for the model that made the call.
#[derive(Debug, thiserror::Error)]
pub enum ToolError {
    /// The call names a tool that this agent does not have.
    #[error("there is no tool `{name}` here; your tools are: {available}")]
    UnknownTool {
        /// The name in the call.
        name: String,
        /// The names that would have worked.
        available: String,
    },
    /// The arguments are malformed, or ask for something that cannot be done.
    #[error("{0}")]
    BadCall(String),
    /// The path leads out of the working folder.
    #[error("`{0}` is outside the working folder; use a path inside it")]
    Outside(String),
    /// Writing would discard a change that this agent has not seen.
    #[error("`{0}` has changed since you read it; nothing was written: read it again, then retry")]
    Changed(String),
    /// Writing would replace a file that this agent has never seen.
    #[error("`{0}` already exists and you have not read it; nothing was written: read it first")]
    Unread(String),
    /// The guard refused the command.
    #[error("the guard refused this command, and none of it ran: {0}")]
    Refused(#[from] Refusal),
    /// Hooks or settings changed during the call, and were put back.
    #[error("{output}\n[{notice}]")]
    Undone {
        /// Which, and where the new versions are.
        notice: String,
        /// What the call gave.
        output: String,
    },
    /// The system cannot confine a shell, and the user has not accepted an unconfined one.
    #[error(
        "the shell is off, as this system cannot confine it; the user can turn it on with \
         `unconfined_shell`, except for read-only agents"
    )]
    ShellOff,
    /// The command ended with a failure status.
    #[error("{output}\n[{status}]")]
    Failed {
        /// The exit code or the signal.
        status: std::process::ExitStatus,
        /// What the command printed, bounded.
        output: String,
    },
    /// The command ran out of time.
    #[error("{output}\n[timed out after {limit:?} and was stopped; `timeout` allows longer]")]
    TimedOut {
        /// The time it was given.
        limit: Duration,
        /// What the command printed, bounded.
        output: String,
    },
    /// The operating system refused.
    #[error("`{subject}`: {source}")]
    Io {
        /// The file or program concerned.
        subject: String,
        /// What the system said.
        source: io::Error,
    },
}

impl ToolError {
    /// What the user should hear of, if the call was refused or undone for their safety.
    pub fn refusal(&self) -> Option<String> {
        match self {
            Self::Refused(refusal) => Some(refusal.to_string()),
            Self::Undone { notice, .. } => Some(notice.clone()),
            _ => None,
        }
    }

    /// For `map_err`: names what an I/O error was about.
    pub(crate) fn io(subject: &str) -> impl Fn(io::Error) -> Self {
        move |source| Self::Io { subject: subject.to_owned(), source }
    }
}
