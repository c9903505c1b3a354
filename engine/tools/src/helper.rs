//! Work that must go on if this process is killed, done by further copies of the same program.
//!
//! A library has no executable of its own, and cannot change its host's `main`. So a copy reads its
//! role from a variable, and carries it out before `main` would begin. Messages are JSON lines.

use std::io::{self, BufRead, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, Command};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::signal::unix::{SignalKind, signal};

use crate::{setup, shell};

pub(crate) const ROLE: &str = "FANOUT_HELPER";

#[expect(unsafe_code, reason = "a function that the loader calls before `main`")]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
#[used]
static BEFORE_MAIN: extern "C" fn() = enter;

extern "C" fn enter() {
    let Ok(role) = std::env::var(ROLE) else {
        return;
    };
    if let Err(error) = run_role(&role) {
        // Nobody may be left to tell.
        let _ = send(io::stdout(), &Err::<(), _>(error.to_string()));
    }
    process::exit(0);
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
        "watchdog" => detach().and_then(|_| setup::run_watchdog()),
        _ => Err(io::ErrorKind::InvalidInput.into()),
    }
}

/// On Linux, the very file that is running, even if an upgrade or an agent has replaced it.
pub(crate) fn program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

pub(crate) fn command(role: &str) -> io::Result<Command> {
    let mut command = Command::new(program()?);
    command.arg0(role).env(ROLE, role).current_dir("/");
    Ok(command)
}

pub(crate) fn line(message: &impl Serialize) -> io::Result<String> {
    Ok(serde_json::to_string(message)? + "\n")
}

pub(crate) fn send(mut to: impl Write, message: &impl Serialize) -> io::Result<()> {
    to.write_all(line(message)?.as_bytes())
}

/// Fails at the end of the input.
pub(crate) fn receive<T: DeserializeOwned>(from: impl BufRead) -> io::Result<T> {
    let line = from.lines().next().ok_or_else(|| io::Error::other("a helper process has ended"));
    Ok(serde_json::from_str(&line??)?)
}

pub(crate) fn reply(answer: &impl Serialize) -> io::Result<()> {
    send(io::stdout(), &Ok::<_, ()>(answer))
}

/// What a helper gave to [`reply`], or the error that ended it.
pub(crate) fn answer<T: DeserializeOwned>(from: impl BufRead) -> io::Result<T> {
    receive::<Result<T, String>>(from)?.map_err(io::Error::other)
}
