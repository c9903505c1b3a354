//! The shell. [`Shell::run`] is the only way to it, and always asks the guard first.

mod cargo;
mod confine;
mod credentials;
mod environment;
mod group;
mod identity;
mod launcher;
mod mounts;
mod scratch;
mod supervisor;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use fanout_guard::{Footprint, Guard, Intent};
use tempfile::TempDir;
use tokio::process::Command;
use tokio::sync::OnceCell;

use self::confine::Confinement;
use self::credentials::Credentials;
use self::environment::Variables;
pub(crate) use self::environment::{GIT_LOCATIONS, search_path};
pub(crate) use self::launcher::launch;
use self::launcher::{Job, Outcome};
pub(crate) use self::mounts::{Mounts, can_mount, probe};
use self::scratch::Scratch;
use self::supervisor::Supervisor;
pub(crate) use self::supervisor::supervise;
use crate::files::{FileLocks, Files, Folder, PastCommand};
use crate::{Settings, ToolError, blocking, lock};

/// How far the times of files may lag behind the clock.
const TICK: Duration = Duration::from_millis(10);
const SETTINGS_ARE_READ_ONLY: &str = "[the user's git settings are read-only; you already have an \
    identity to commit with, and `git -c KEY=VALUE` sets anything else for one command]\n";

/// What all the shells of a run share. Nothing is made on disk until a command needs it.
#[derive(Default)]
pub(crate) struct Host {
    settings: Settings,
    can_confine: bool,
    scratch: OnceCell<Scratch>,
    cargo_home: OnceCell<Variables>,
    credentials: OnceCell<Credentials>,
    identity: OnceCell<Variables>,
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

    async fn credentials(&self) -> io::Result<&Credentials> {
        let scratch = self.scratch().await?;
        let listed = [&self.settings.readable[..], &self.settings.writable].concat();
        let find = move || Credentials::find(&listed, &scratch);
        Ok(self.credentials.get_or_init(|| blocking(find)).await)
    }

    async fn confinement(
        &self,
        writable: &[PathBuf],
        mounts: Option<Mounts>,
    ) -> io::Result<Confinement> {
        let names = |paths: &[PathBuf]| paths.iter().map(OsString::from).collect();
        let hidden = names(&self.credentials().await?.hidden);
        Ok(Confinement {
            writable: names(writable),
            readable: names(&self.settings.readable),
            hidden,
            mounts,
        })
    }

    async fn identity(&self, folder: &Path) -> Variables {
        let folder = folder.to_owned();
        self.identity
            .get_or_init(|| blocking(move || identity::missing_identity(&folder)))
            .await
            .clone()
    }

    /// If none can be made, Cargo still builds from what the user has downloaded.
    async fn cargo_home(&self, caches: &Path) -> Variables {
        let (caches, writable) = (caches.to_owned(), self.settings.writable.clone());
        let make = move || cargo::private_home(&caches, &writable).unwrap_or_default();
        self.cargo_home.get_or_init(|| blocking(make)).await.clone()
    }
}

/// A script of our own, in a new process group, whose input is a pipe from this process.
fn system_script(script: &str, name: &str) -> Command {
    // It is not confined, and an agent may be able to write in a folder of the user's `PATH`.
    let path = format!("/usr/bin:/bin:{}", std::env::var("PATH").unwrap_or_default());
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, name]).env_clear().env("PATH", path).current_dir("/");
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    command
}

pub(crate) fn is_off() -> ToolError {
    let why = "the shell is off, as this system cannot confine it; `unconfined_shell` turns it on";
    ToolError::Failed(why.to_owned())
}

/// One agent's shell. What it leaves in the background runs until it is dropped.
pub(crate) struct Shell {
    host: Arc<Host>,
    folder: Arc<Folder>,
    files: Arc<Mutex<Files>>,
    /// Keeps the watchdog running until all of the agent's processes have ended.
    pub keep_alive: Option<OwnedFd>,
    /// What protects git's hooks and settings, if this system allows mounts.
    pub mounts: Option<Mounts>,
    /// The folders that hold the agent's work; none for a read-only agent.
    work: Vec<PathBuf>,
    supervisor: Option<Supervisor>,
    temporary: Option<TempDir>,
}

impl Shell {
    pub fn new(
        host: Arc<Host>,
        folder: Arc<Folder>,
        files: Arc<Mutex<Files>>,
        work: Vec<PathBuf>,
    ) -> Self {
        Self {
            host,
            folder,
            files,
            work,
            keep_alive: None,
            mounts: None,
            supervisor: None,
            temporary: None,
        }
    }

    pub async fn run(&mut self, script: &str, limit: Duration) -> Result<String, ToolError> {
        let confined = (self.host.confines(self.work.is_empty())).ok_or_else(is_off)?;
        let failed = ToolError::io("bash");
        let (variables, writable) = self.prepare(script, confined).await.map_err(&failed)?;
        let writable = confined.then_some(&writable[..]);
        let (_locks, footprint) = self.lock_files(self.guard(&variables, writable), script).await?;
        let overwritten = footprint.overwritten.clone();
        let (files, folder) = (self.files.clone(), self.folder.clone());
        blocking(move || lock(&files).check_overwrites(&folder, &overwritten)).await?;

        let (folder, variables) = (self.folder.root().into(), variables.into_iter().collect());
        let job = Job { script: script.to_owned(), folder, variables, limit };
        let began = SystemTime::now() - TICK;
        let (status, mut output) = self.run_supervised(&job, writable).await.map_err(failed)?;
        let time = began..=SystemTime::now();
        lock(&self.files).commands.push(PastCommand { footprint, time, output: output.clone() });
        if self.mounts.is_some() && output.contains("could not write config file") {
            output += SETTINGS_ARE_READ_ONLY;
        }
        match (status.map(ExitStatus::from_raw), output) {
            (Some(status), output) if status.success() => Ok(output),
            (Some(status), output) => Err(ToolError::Failed(format!("{output}\n[{status}]"))),
            (None, output) => Err(ToolError::Failed(format!(
                "{output}\n[timed out after {limit:?} and was stopped; `timeout` allows longer]"
            ))),
        }
    }

    /// Whether the guard is sure that the command changes no file.
    pub fn is_read_only(&self, script: &str) -> bool {
        let guard = self.guard(&environment::inherited(&self.host.settings.secrets), None);
        guard.footprint(script).is_ok_and(|footprint| !footprint.may_write)
    }

    /// Has the guard judge the command, and waits for the files that it names.
    async fn lock_files(
        &self,
        guard: Guard,
        script: &str,
    ) -> Result<(FileLocks, Footprint), ToolError> {
        let most = if self.work.is_empty() { Intent::Read } else { Intent::Write };
        let (question, mut wanted) = (Arc::new((guard, script.to_owned())), BTreeMap::new());
        // The guard looks at the disk, where another command may have moved a file away for a
        // moment. So it is asked again under the locks, until it names nothing more.
        loop {
            let (locks, question) = (FileLocks::acquire(wanted.clone()).await?, question.clone());
            let footprint = blocking(move || question.0.footprint(&question.1)).await?;
            let missing =
                footprint.files.iter().map(|(file, intent)| (file.clone(), most.min(*intent)));
            let missing: Vec<_> =
                missing.filter(|(file, intent)| wanted.get(file) < Some(intent)).collect();
            if missing.is_empty() {
                return Ok((locks, footprint));
            }
            wanted.extend(missing);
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
        variables
            .extend(self.host.identity(self.folder.mirrors().unwrap_or(self.folder.root())).await);
        if confined {
            if script.contains("cargo") || self.folder.dir().exists("Cargo.toml") {
                variables.extend(self.host.cargo_home(&caches).await);
            }
            variables.extend(environment::caches(&caches));
            variables.extend(self.host.credentials().await?.variables.clone());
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

    async fn run_supervised(
        &mut self,
        job: &Job,
        writable: Option<&[PathBuf]>,
    ) -> io::Result<Outcome> {
        let keep_alive = self.keep_alive.take();
        // Owned here while the command runs, so that dropping this future ends every process.
        let mut supervisor = match (self.supervisor.take_if(Supervisor::is_alive), writable) {
            (Some(supervisor), _) => supervisor,
            (None, Some(writable)) => {
                Supervisor::start(
                    job,
                    Some(self.host.confinement(writable, self.mounts.clone()).await?),
                    keep_alive,
                )
                .await?
            }
            (None, None) => Supervisor::start(job, None, keep_alive).await?,
        };
        let outcome = supervisor.run(job).await;
        match outcome {
            Ok((Some(_), _)) => self.supervisor = Some(supervisor),
            _ => supervisor.end().await?,
        }
        outcome
    }
}
