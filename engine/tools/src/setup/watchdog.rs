//! The watchdog: a process or thread that records git's hooks and settings, and undoes changes to them.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{mem, thread};

use cap_std::fs::{Dir, Permissions};
use serde::{Deserialize, Serialize};

use super::protection::Protection;
use super::survey::{Entry, PENDING_REBASE, Survey};
use crate::{lock, messages};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Why the watchdog checks.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Trigger {
    /// Its own timer. What it undoes is reported after the next call.
    Poll,
    /// fanout is about to run git. This too is reported after the next call.
    Git,
    /// A file tool has written.
    Write,
    /// A command has ended. Only then does it search for new repositories.
    Command,
}

/// What the watchdog is told as it starts.
#[derive(Serialize, Deserialize)]
pub(super) struct WatchdogConfig {
    pub roots: Vec<OsString>,
    pub is_users: bool,
    /// The folder to pass over.
    pub exempt: Option<OsString>,
    pub can_mount: bool,
    /// The git folders to protect, if an earlier survey chose them.
    pub git_folders: Option<Vec<OsString>>,
}

/// Why to check, and the folder to pass over, which may be known only after the start.
type Request = (Trigger, Option<OsString>);

struct Watchdog {
    survey: Survey,
    unreported: BTreeSet<String>,
}

/// The watchdog's `main`. Its input closes once fanout and all of the agents' processes
/// are gone.
pub(crate) fn run_watchdog(mut input: impl BufRead, mut output: impl Write) -> io::Result<()> {
    let WatchdogConfig { roots, is_users, exempt, can_mount, git_folders } =
        messages::receive(&mut input)?;
    let roots = roots.into_iter().map(PathBuf::from).collect();
    let mut survey = Survey::take(roots, is_users, exempt.map(PathBuf::from));
    let protection = if is_users {
        Protection::of(&survey, git_folders, can_mount)
    } else {
        Protection::default()
    };
    survey.leave_to_mounts(
        protection.mounts.iter().flat_map(|mounts| &mounts.read_only).map(Path::new),
    );
    let watchdog = &Mutex::new(Watchdog { survey, unreported: BTreeSet::new() });
    thread::scope(|scope| {
        let (_running, stop) = mpsc::channel();
        if is_users {
            scope.spawn(move || poll(watchdog, &stop));
        }
        // A reply fails as soon as fanout is gone, which is too early to stop.
        let _ = messages::reply(&mut output, &protection);
        // This pipe is also the supervisors' standard error, so other text may arrive too.
        let lines = input.split(b'\n').map_while(Result::ok);
        for (trigger, exempt) in lines.flat_map(|line| serde_json::from_slice::<Request>(&line)) {
            let mut watchdog = lock(watchdog);
            watchdog.survey.exempt = exempt.map(PathBuf::from);
            watchdog.restore(trigger);
            let report = (trigger != Trigger::Git).then(|| mem::take(&mut watchdog.unreported));
            let _ = messages::reply(&mut output, &report.unwrap_or_default());
        }
    });
    lock(watchdog).restore(Trigger::Command);
    Ok(())
}

/// The user, or their editor, may run git at any time. Many repositories are visited less often.
fn poll(watchdog: &Mutex<Watchdog>, stop: &Receiver<()>) {
    let mut pause = Duration::ZERO;
    while stop.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        let mut watchdog = lock(watchdog);
        let began = Instant::now();
        watchdog.restore(Trigger::Poll);
        pause = (began.elapsed() * 20).clamp(POLL_INTERVAL, POLL_INTERVAL * 20);
    }
}

impl Watchdog {
    /// Undoes every change that could run a program, and notes what it did with each.
    fn restore(&mut self, trigger: Trigger) {
        if trigger == Trigger::Command {
            self.survey.find_repositories();
        }
        for (path, old) in self.survey.dangers() {
            // An agent's own `rebase --exec` may be under way.
            if trigger == Trigger::Poll && path.ends_with(PENDING_REBASE) {
                continue;
            }
            self.unreported.insert(match put_back(&self.survey.roots, &path, old) {
                Ok(aside) => format!("moved to `{}`", aside.display()),
                Err(error) => format!("`{}` could not be put back: {error}", path.display()),
            });
        }
    }
}

/// The new version is kept, as it may be the user's. Going through a capability, a symlink
/// swapped in meanwhile cannot turn this against files outside.
fn put_back(roots: &[PathBuf], path: &Path, old: Option<Entry>) -> io::Result<PathBuf> {
    let within = |root| Some((root, path.strip_prefix(root).ok()?));
    let (root, path) = roots.iter().find_map(within).ok_or(io::ErrorKind::NotFound)?;
    let dir = Dir::open_ambient_dir(root, cap_std::ambient_authority())?;
    let names = (1..).map(|number| path.with_added_extension(format!("{number}.refused")));
    let aside = { names }.find(|name| dir.symlink_metadata(name).is_err()).unwrap_or_default();
    dir.rename(path, &dir, &aside)?;
    match old {
        Some(Entry::Link(target)) => dir.symlink_contents(target, path)?,
        Some(Entry::File(bytes, mode)) => {
            dir.write(path, bytes)?;
            dir.set_permissions(path, Permissions::from_std(mode))?;
        }
        None => {}
    }
    Ok(aside)
}
