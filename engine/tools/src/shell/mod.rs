//! The shell. [`Shell::run`] is the only way to it, and always asks the guard first.

mod cargo;
mod confine;
mod environment;
mod process;
mod scratch;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fanout_guard::Guard;
use tempfile::TempDir;
use tokio::process::Command;
use tokio::sync::OnceCell;

use self::environment::Variables;
pub(crate) use self::environment::{GIT_LOCATIONS, search_path};
use self::process::Group;
use self::scratch::Scratch;
use crate::files::Folder;
use crate::{Settings, ToolError, blocking};

/// What all the shells of a run share. Nothing is made on disk until a command needs it.
#[derive(Default)]
pub(crate) struct Host {
    settings: Settings,
    can_confine: bool,
    scratch: OnceCell<Scratch>,
    cargo_home: OnceCell<Variables>,
}

impl Host {
    pub fn new(settings: Settings) -> Self {
        Self { settings, can_confine: confine::available(), ..Self::default() }
    }

    /// Whether a shell is confined, or `None` if it is off. Only confinement can keep a shell
    /// read-only, so no setting lifts it for one.
    pub fn confines(&self, read_only: bool) -> Option<bool> {
        if self.settings.unconfined_shell && !read_only {
            Some(false)
        } else {
            self.can_confine.then_some(true)
        }
    }

    async fn scratch(&self) -> io::Result<PathBuf> {
        let create = || async { Scratch::create() };
        self.scratch.get_or_try_init(create).await?.path()
    }

    /// If none can be made, Cargo still builds from what the user has downloaded.
    async fn cargo_home(&self, caches: &Path) -> Variables {
        let (caches, writable) = (caches.to_owned(), self.settings.writable.clone());
        let make = move || cargo::private_home(&caches, &writable).unwrap_or_default();
        self.cargo_home.get_or_init(|| blocking(make)).await.clone()
    }
}

pub(crate) fn is_off() -> ToolError {
    let why = "the shell is off, as this system cannot confine it; `unconfined_shell` turns it on";
    ToolError::Failed(why.to_owned())
}

/// One agent's shell. What it leaves in the background runs until it is dropped.
pub(crate) struct Shell {
    host: Arc<Host>,
    folder: Arc<Folder>,
    /// The folders that hold the agent's work; none for a read-only agent.
    work: Vec<PathBuf>,
    group: Option<Group>,
    temporary: Option<TempDir>,
}

impl Shell {
    pub fn new(host: Arc<Host>, folder: Arc<Folder>, work: Vec<PathBuf>) -> Self {
        Self { host, folder, work, group: None, temporary: None }
    }

    pub async fn run(&mut self, script: &str, limit: Duration) -> Result<String, ToolError> {
        let confined = (self.host.confines(self.work.is_empty())).ok_or_else(is_off)?;
        let failed = ToolError::io("bash");
        let (variables, writable) = self.prepare(script, confined).await.map_err(&failed)?;
        let writable = confined.then_some(&writable[..]);
        let (guard, judged) = (self.guard(&variables, writable), script.to_owned());
        blocking(move || guard.check(&judged)).await?;

        let mut command = match writable {
            Some(writable) => confine::command("bash", writable),
            None => Command::new("bash"),
        };
        command.args(["-c", "--", script]).current_dir(self.folder.root());
        command.env_clear().envs(variables);
        match self.supervise(command, writable, limit).await.map_err(failed)? {
            (Some(status), output) if status.success() => Ok(output),
            (Some(status), output) => Err(ToolError::Failed(format!("{output}\n[{status}]"))),
            (None, output) => Err(ToolError::Failed(format!(
                "{output}\n[timed out after {limit:?} and was stopped; `timeout` allows longer]"
            ))),
        }
    }

    /// The command's variables, and the folders it may write in.
    async fn prepare(
        &mut self,
        script: &str,
        confined: bool,
    ) -> io::Result<(Variables, Vec<PathBuf>)> {
        let scratch = self.host.scratch().await?;
        let temporary = match &mut self.temporary {
            Some(made) => made,
            unmade => unmade.insert(tempfile::tempdir_in(&scratch)?),
        };
        let (temporary, caches) = (temporary.path().to_owned(), scratch.join("caches"));
        std::fs::create_dir_all(&caches)?;

        let mut variables = environment::inherited(&self.host.settings.secrets);
        let mut set = |name: &str, path: &Path| variables.insert(name.into(), path.into());
        set("PWD", self.folder.root());
        for name in ["TMPDIR", "TMP", "TEMP"] {
            set(name, &temporary);
        }
        if self.work.is_empty() {
            set("CARGO_TARGET_DIR", &temporary.join("target"));
        }
        if confined {
            if script.contains("cargo") || self.folder.dir().exists("Cargo.toml") {
                variables.extend(self.host.cargo_home(&caches).await);
            }
            variables.extend(environment::caches(&caches));
        }

        let mut writable = [&self.work[..], &[temporary, caches]].concat();
        if !self.work.is_empty() {
            writable.extend_from_slice(&self.host.settings.writable);
        }
        Ok((variables, writable))
    }

    fn guard(&self, variables: &Variables, writable: Option<&[PathBuf]>) -> Guard {
        let text = |(name, value): (&OsString, &OsString)| {
            Some((name.to_str()?.to_owned(), value.to_str()?.to_owned()))
        };
        Guard {
            folder: self.folder.root().to_owned(),
            shared: self.folder.mirrors().unwrap_or(self.folder.root()).to_owned(),
            variables: variables.iter().filter_map(text).collect(),
            writable: writable.map(Vec::from),
        }
    }

    async fn supervise(
        &mut self,
        mut command: Command,
        writable: Option<&[PathBuf]>,
        limit: Duration,
    ) -> io::Result<(Option<std::process::ExitStatus>, String)> {
        // Held here while the command runs, so that dropping this future ends the group.
        let alive = self.group.take_if(Group::is_alive);
        let group = alive.map_or_else(Group::start, Ok)?;
        let pipe = group.enrol(&mut command)?;
        let child = match writable {
            Some(writable) => confine::spawn(&mut command, writable)?,
            None => command.spawn()?,
        };
        // The command holds the pipe's other end.
        drop(command);
        let (status, output) = process::watch(child, pipe, limit).await?;
        match status {
            Some(_) => self.group = Some(group),
            None => group.end().await?,
        }
        Ok((status, output))
    }
}
