//! How a command ends: its exit code, and the message if it failed.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::process::ExitCode;

use fanout_core::source::{Diagnostics, printable};
use fanout_script::ScriptError;

use crate::output::{self, BAD};

pub const HELP: &str = "\
Exit codes:
  0    success
  1    agents failed, the run stopped early, a script threw, or an [expect] was missed
  2    invalid input; nothing was sent
  3    suspended or escalated; the same --id resumes
  130  cancelled";

/// What every command returns.
pub type Outcome = Result<Exit, Error>;

/// The exit codes, as [`HELP`] describes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Failed = 1,
    Invalid = 2,
    Suspended = 3,
    Cancelled = 130,
}

/// Why a command could not do its job.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Mistakes in a file.
    #[error(transparent)]
    Diagnostics(#[from] Diagnostics),
    /// Anything else that is wrong with what the user asked for.
    #[error("{0}")]
    Invalid(String),
    /// A script ended without a result.
    #[error(transparent)]
    Script(#[from] ScriptError),
    /// Something went wrong after the work began.
    #[error("{0}")]
    Failed(String),
    /// Standard output could not be written.
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
}

impl Error {
    pub fn unwritable(path: &Path, cause: &io::Error) -> Self {
        Self::Invalid(format!("cannot write {}: {cause}", path.display()))
    }

    pub fn unreadable(path: &Path, cause: &io::Error) -> Self {
        Self::Invalid(format!("cannot read {}: {cause}", path.display()))
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::Invalid(message.to_string())
    }

    pub fn failed(message: impl Display) -> Self {
        Self::Failed(message.to_string())
    }
}

/// Reports a command's error, if any, and gives the process's exit code.
pub fn conclude(outcome: Outcome) -> ExitCode {
    ExitCode::from(outcome.unwrap_or_else(|error| report(&error)) as u8)
}

fn report(error: &Error) -> Exit {
    match error {
        // The reader, such as `head`, has all that it wants.
        Error::Output(cause) if cause.kind() == io::ErrorKind::BrokenPipe => return Exit::Success,
        Error::Diagnostics(diagnostics) => output::note(diagnostics.styled()),
        Error::Script(error) => output::note(Diagnostics::from(error.diagnostic.clone()).styled()),
        _ => {
            let lines: Vec<String> =
                error.to_string().lines().map(|line| printable(line).into_owned()).collect();
            output::note(format_args!("{BAD}error{BAD:#}: {}", lines.join("\n")));
        }
    }
    match error {
        Error::Diagnostics(_) | Error::Invalid(_) => Exit::Invalid,
        Error::Script(_) | Error::Failed(_) | Error::Output(_) => Exit::Failed,
    }
}
