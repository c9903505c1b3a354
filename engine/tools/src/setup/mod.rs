//! Keeps agents from changing what git and fanout obey when they later run unconfined.
//!
//! Hooks and settings are surveyed when the first agent starts to write, and mounted read-only for
//! agents' commands. A mount cannot cover a file that does not exist yet, it falls off a file that
//! the user replaces, and some systems allow none. Changes there are undone, whoever made them, by a
//! watchdog. A survey for each call would take one agent's hook, written as another's call
//! began, for the user's own.

mod protection;
mod survey;
mod watchdog;

use std::ffi::OsString;
use std::io::{self, BufReader, PipeReader, PipeWriter};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::protection::Protection;
pub(crate) use self::survey::{named_places, own_settings};
use self::watchdog::WatchdogConfig;
pub(crate) use self::watchdog::{Trigger, run_watchdog};
use crate::{lock, messages, shell, supervisor};

/// The hooks and settings within some writable folders.
pub(crate) struct GitSetup {
    /// The working folder, then any git folder that the user has made writable.
    roots: Vec<OsString>,
    /// Whether the working folder is the user's own, not a worktree.
    is_users: bool,
    /// Where fanout itself makes repositories.
    pub exempt: OnceLock<OsString>,
    watched: Mutex<Option<Watched>>,
    can_mount: OnceLock<bool>,
    /// The git folders of the first survey. Later ones are the agents' own, which they may remove.
    first_git_folders: OnceLock<Vec<OsString>>,
}

struct Watched {
    writers: usize,
    /// Ends when the watchdog does.
    watchdog: JoinHandle<io::Result<()>>,
    input: PipeWriter,
    output: PipeReader,
    /// When the latest search for new repositories began.
    searched: Instant,
    protection: Arc<Protection>,
}

/// An agent has one from its first call that may write. While no agent has one, nothing is
/// watched, and the user's own changes stand.
pub(crate) struct Watch {
    setup: Arc<GitSetup>,
    pub protection: Arc<Protection>,
}

impl GitSetup {
    /// In a worktree, the files that the user's settings name are harmless copies.
    pub fn new(folder: &Path, writable: &[PathBuf], is_users: bool) -> Arc<Self> {
        let listed = writable.iter().filter(|listed| survey::is_git_folder(listed));
        let roots = [folder.into()].into_iter().chain(listed.map(OsString::from)).collect();
        Arc::new(Self {
            roots,
            is_users,
            exempt: OnceLock::new(),
            watched: Mutex::default(),
            can_mount: OnceLock::new(),
            first_git_folders: OnceLock::new(),
        })
    }

    pub fn watch(self: Arc<Self>) -> io::Result<Watch> {
        let mut watched = lock(&self.watched);
        let watched = match &mut *watched {
            Some(watched) => watched,
            unwatched => unwatched.insert(Watched::start(&WatchdogConfig {
                roots: self.roots.clone(),
                is_users: self.is_users,
                exempt: self.exempt.get().cloned(),
                can_mount: self.is_users && *self.can_mount.get_or_init(shell::can_mount),
                git_folders: self.first_git_folders.get().cloned(),
            })?),
        };
        watched.writers += 1;
        self.first_git_folders.get_or_init(|| watched.protection.git_folders.clone());
        Ok(Watch { setup: self.clone(), protection: watched.protection.clone() })
    }

    /// A descriptor that delays the watchdog's last check until it is closed. Fails if the watchdog
    /// has already ended.
    pub fn keep_alive(&self) -> io::Result<OwnedFd> {
        let mut watched = lock(&self.watched);
        let watched = watched.as_mut().ok_or(io::ErrorKind::NotFound)?;
        match watched.watchdog.is_finished() {
            false => Ok(watched.input.try_clone()?.into()),
            true => Err(io::Error::other("the watch on git's hooks and settings has ended")),
        }
    }

    /// Undoes every change that could run a program, and says what became of each.
    pub fn restore(&self, mut trigger: Trigger) -> io::Result<Vec<String>> {
        let asked = Instant::now();
        let ask = |watched: &mut Watched| {
            // A large folder takes long to search, so all the commands that wait share one search.
            match trigger {
                Trigger::Command if asked < watched.searched => trigger = Trigger::Write,
                Trigger::Command => watched.searched = Instant::now(),
                _ => {}
            }
            watched.ask(&(trigger, self.exempt.get()))
        };
        lock(&self.watched).as_mut().map_or(Ok(Vec::new()), ask)
    }
}

impl Watched {
    fn start(config: &WatchdogConfig) -> io::Result<Self> {
        let ((requests, input), (output, replies)) = (io::pipe()?, io::pipe()?);
        let thread = thread::Builder::new();
        // Only a process can make its last check after this one is killed.
        let watchdog = match supervisor::command("watchdog") {
            Some(mut command) => {
                let mut child =
                    command.stdin(requests).stdout(replies).stderr(Stdio::null()).spawn()?;
                thread.spawn(move || child.wait().map(drop))?
            }
            None => thread.spawn(|| run_watchdog(BufReader::new(requests), replies))?,
        };
        let mut watched = Self {
            writers: 0,
            watchdog,
            input,
            output,
            searched: Instant::now(),
            protection: Arc::default(),
        };
        watched.protection = watched.ask(config)?;
        Ok(watched)
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &impl Serialize) -> io::Result<T> {
        messages::send(&self.input, request)?;
        messages::answer(BufReader::new(&self.output))
    }
}

/// What a cancelled call or a background process leaves is caught by the watchdog's last check.
impl Drop for Watch {
    fn drop(&mut self) {
        let mut watched = lock(&self.setup.watched);
        let is_last = |watched: &mut Watched| {
            watched.writers -= 1;
            watched.writers == 0
        };
        if let Some(Watched { watchdog, input, .. }) = watched.take_if(is_last) {
            drop(input);
            let _ = watchdog.join();
        }
    }
}
