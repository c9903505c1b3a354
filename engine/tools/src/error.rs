use std::io;

use fanout_guard::Refusal;

/// Why a tool call did not succeed. The message is written for the model that made the call.
#[derive(Debug, thiserror::Error)]
pub enum ToolError {
    /// The arguments are malformed, or ask for something that cannot be done.
    #[error("{0}")]
    BadCall(String),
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
    /// The command failed or ran out of time, or the operating system refused.
    #[error("{0}")]
    Failed(String),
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

    pub(crate) fn about(path: &str, why: &str) -> Self {
        Self::BadCall(format!("`{path}` {why}"))
    }

    /// For `map_err`: names what an I/O error was about.
    pub(crate) fn io(subject: &str) -> impl Fn(io::Error) -> Self {
        move |source| Self::Failed(format!("`{subject}`: {source}"))
    }
}
