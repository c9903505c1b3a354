//! The processes that clean up after agents' commands, even if this one is killed.
//!
//! They are further copies of this program, which [`init`] diverts at the start of `main`. Without
//! them, commands are still confined, and their process group still ends with the agent.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::OnceLock;
use std::{env, io};

use tokio::signal::unix::{SignalKind, signal};

use crate::{messages, setup, shell};

/// The hidden subcommand. Its one argument is a role.
pub(crate) const SUBCOMMAND: &str = "__fanout-supervisor";

static PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// Lets the tools start this program as their supervisor. In a copy that they started, it does that
/// work and exits.
///
/// Call it first in `main`, before any thread or runtime starts.
pub fn init() {
    // On Linux, the very file that is running, even if an upgrade or an agent has replaced it.
    let own =
        if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { env::current_exe() };
    own.into_iter().for_each(set_program);
    let mut arguments = env::args_os().skip(1);
    if arguments.next().is_some_and(|first| first == SUBCOMMAND) {
        if let Err(error) = run_role(&arguments.next().unwrap_or_default().to_string_lossy()) {
            // Nobody may be left to tell.
            let _ = messages::send(io::stdout(), &Err::<(), _>(error.to_string()));
        }
        process::exit(0);
    }
}

/// Names another program as the supervisor, by an absolute path that agents cannot write to. It
/// must call [`init`] from the same version of this crate, as `fanout-supervisor` does.
///
/// Only the first call of this or of [`init`] counts.
pub fn set_program(program: PathBuf) {
    PROGRAM.get_or_init(|| program);
}

fn run_role(role: &str) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let _context = runtime.enter();
    // Catch the signals that end the run, so that this helper can finish. Unlike ignoring them,
    // that is not inherited by children.
    let pipe = SignalKind::pipe();
    for kind in [SignalKind::hangup(), SignalKind::interrupt(), SignalKind::terminate(), pipe] {
        drop(signal(kind)?);
    }
    // No Ctrl-C reaches a session without a terminal, and no prompt for a password suspends it.
    let detach = || rustix::process::setsid().map_err(io::Error::from);
    match role {
        "supervisor" => detach().and_then(|_| shell::supervise()),
        "launcher" => runtime.block_on(shell::launch()),
        "probe" => shell::probe(),
        "watchdog" => detach().and_then(|_| setup::run_watchdog(io::stdin().lock(), io::stdout())),
        _ => Err(io::ErrorKind::InvalidInput.into()),
    }
}

pub(crate) fn program() -> Option<&'static Path> {
    PROGRAM.get().map(PathBuf::as_path)
}

/// What starts a process in this role, if there is a supervisor.
pub(crate) fn command(role: &str) -> Option<Command> {
    let mut command = Command::new(program()?);
    command.arg0(role).args([SUBCOMMAND, role]).current_dir("/");
    Some(command)
}
