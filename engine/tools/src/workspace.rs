//! A run's working folder, and each agent's session in it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use fanout_guard::{Intent, PathPattern};
use serde_json::{Value, json};

use crate::arguments::Arguments;
use crate::backup::{Backup, LostFiles};
use crate::files::{self, FileLocks, Files, Folder, FolderLock, search};
use crate::setup::{GitSetup, Trigger, Watch};
use crate::shell::{self, Host, Shell};
use crate::{Access, Tool, ToolError, blocking, lock};

const DEFAULT_TIMEOUT_SECONDS: f64 = 120.0;
const MAX_TIMEOUT_SECONDS: f64 = 3_600.0;
const OBEYED: &str = "is a hook or settings that would later run unconfined, so it is read-only";

/// The user's choices about the shell. None of them touches the guard.
#[derive(Clone, Default)]
pub struct Settings {
    /// More folders that the shell may write in.
    pub writable: Vec<PathBuf>,
    /// Stores of credentials that the shell may read after all.
    pub readable: Vec<PathBuf>,
    /// Run the shell without confinement, except for read-only agents.
    pub unconfined_shell: bool,
    /// Keys and passwords. No variable that holds one reaches a command.
    pub secrets: Vec<String>,
}

/// The folder that a run's agents share. Clones are handles to the same one.
#[derive(Clone)]
pub struct Workspace {
    pub(crate) folder: Arc<Folder>,
    host: Arc<Host>,
    pub(crate) setup: Arc<GitSetup>,
    backup: Option<Arc<Backup>>,
}

impl Workspace {
    /// Opens `folder`. Fails if it, or a folder listed as writable, does not exist.
    pub fn open(folder: &Path, mut settings: Settings) -> io::Result<Self> {
        for listed in &mut settings.writable {
            *listed = folder.join(&listed).canonicalize().map_err(about("writable", listed))?;
        }
        let folder = Arc::new(Folder::open(folder, None).map_err(about("working", folder))?);
        for listed in &mut settings.readable {
            *listed = fanout_guard::real_path(&folder.root().join(&listed))
                .map_err(about("readable", listed))?;
        }
        settings.readable.push(folder.root().to_owned());
        let setup = GitSetup::new(folder.root(), &settings.writable, true);
        Ok(Self { folder, setup, host: Arc::new(Host::new(settings)), backup: None })
    }

    /// Keeps the user's uncommitted work under a git ref, before the first call or merge that may
    /// write. Every try of a run, and no other run, has the same `name`.
    pub fn with_backup(self, name: &str) -> Self {
        Self { backup: Some(Arc::new(Backup::new(self.path(), name))), ..self }
    }

    /// The uncommitted work that was [kept](Self::with_backup) and has since been deleted or
    /// replaced. Unless the run `is_resumed` or something may have written, git is not even asked.
    pub async fn lost_files(&self, is_resumed: bool) -> io::Result<Vec<LostFiles>> {
        let Some(backup) = self.backup.clone().filter(|it| is_resumed || it.is_taken()) else {
            return Ok(Vec::new());
        };
        let workspace = self.clone();
        blocking(move || {
            let _folder_lock = workspace.lock_for_git();
            backup.find_losses()
        })
        .await
    }

    pub(crate) fn back_up(&self) -> io::Result<()> {
        self.backup.as_deref().map_or(Ok(()), Backup::take)
    }

    /// A worktree's copy of the folder, at `place` within `tree`.
    pub(crate) fn mirrored(&self, tree: &Path, place: &Path) -> io::Result<Self> {
        let folder = Arc::new(Folder::open(&tree.join(place), Some(self.path()))?);
        Ok(Self {
            folder,
            setup: GitSetup::new(tree, &[], false),
            host: self.host.clone(),
            backup: None,
        })
    }

    /// Locks the folder and undoes any planted hooks, so that git can run here unconfined.
    pub(crate) fn lock_for_git(&self) -> FolderLock<'_> {
        let folder_lock = self.folder.lock();
        // This fails only if the watchdog has ended, and then no agent can write any more.
        let _ = self.setup.restore(Trigger::Git);
        folder_lock
    }

    /// The folder's real path.
    pub fn path(&self) -> &Path {
        self.folder.root()
    }

    /// The tools to offer a model: those of `access` that can be used here.
    pub fn offers(&self, access: &Access) -> Vec<Tool> {
        let has_shell = || self.host.confines(access.read_only).is_some();
        access.permitted().filter(|&tool| tool != Tool::Bash || has_shell()).collect()
    }

    /// Starts a session for one agent.
    pub fn session(&self, access: &Access) -> Session {
        let session = self.session_writing(access, vec![self.path().to_owned()], Arc::default());
        lock(&session.files).began = Some(SystemTime::now());
        session
    }

    /// Runs one command under the guard and the confinement, and returns what it printed.
    /// Whatever it leaves running is ended.
    pub async fn run_command(&self, command: &str, limit: Duration) -> Result<String, ToolError> {
        self.host.confines(false).ok_or_else(shell::is_off)?;
        let arguments =
            json!({"command": command, "timeout": limit.as_secs_f64().min(MAX_TIMEOUT_SECONDS)});
        let work = vec![self.path().to_owned()];
        let mut session = self.session_writing(&Access::full(), work, Arc::default());
        let result = session.call("bash", &arguments).await;
        session.close().await;
        result
    }

    pub(crate) fn session_writing(
        &self,
        access: &Access,
        work: Vec<PathBuf>,
        files: Arc<Mutex<Files>>,
    ) -> Session {
        let work = if access.read_only { Vec::new() } else { work };
        Session {
            tools: self.offers(access),
            read_only: access.read_only,
            folder: self.folder.clone(),
            shell: Shell::new(self.host.clone(), self.folder.clone(), files.clone(), work),
            files,
            setup: (self.host.confines(access.read_only) != Some(false))
                .then(|| self.setup.clone()),
            watch: None,
            backup: self.backup.clone(),
        }
    }
}

/// One agent's use of the tools. Dropping it ends every process that the agent started.
pub struct Session {
    read_only: bool,
    tools: Vec<Tool>,
    folder: Arc<Folder>,
    files: Arc<Mutex<Files>>,
    shell: Shell,
    /// None if the user has lifted the confinement.
    setup: Option<Arc<GitSetup>>,
    /// Dropped after the shell, whose processes have been told to end by then.
    watch: Option<Watch>,
    /// `None` once it is taken.
    backup: Option<Arc<Backup>>,
}

impl Session {
    /// The tools that it may call.
    pub fn tools(&self) -> &[Tool] {
        &self.tools
    }

    /// Whether this call could change something. A command that only reads cannot.
    pub fn call_may_change(&self, tool: Tool, arguments: &Value) -> bool {
        let only_reads = || {
            let arguments = Arguments(arguments.clone());
            arguments.text("command").is_ok_and(|command| self.shell.is_read_only(command))
        };
        self.may_change(tool) && !(tool == Tool::Bash && only_reads())
    }

    /// Whether any call to `tool` could change something.
    fn may_change(&self, tool: Tool) -> bool {
        !self.read_only && self.tools.contains(&tool) && (tool.writes() || tool == Tool::Bash)
    }

    /// Runs one call.
    ///
    /// Dropping the future cancels it: a command is stopped, and a write happens whole or not
    /// at all.
    pub async fn call(&mut self, name: &str, arguments: &Value) -> Result<String, ToolError> {
        let (tool, arguments) = (self.tool(name)?, Arguments(arguments.clone()));
        let failed = ToolError::io(tool.name());
        if let Some(backup) = self.backup.clone().filter(|_| self.may_change(tool)) {
            blocking(move || backup.take()).await.map_err(&failed)?;
            self.backup = None;
        }
        let Some(setup) = self.setup.clone().filter(|_| self.may_change(tool)) else {
            return self.run(tool, arguments).await;
        };
        let (first, second) = (setup.clone(), setup.clone());
        if self.watch.is_none() {
            let watch = blocking(|| first.watch()).await.map_err(&failed)?;
            self.shell.mounts = watch.protection.mounts.clone();
            self.watch = Some(watch);
        }
        let keep_alive = blocking(move || second.keep_alive()).await.map_err(&failed)?;
        self.shell.keep_alive = (tool == Tool::Bash).then_some(keep_alive);
        let result = self.run(tool, arguments).await;
        let trigger = if tool == Tool::Bash { Trigger::Command } else { Trigger::Write };
        let undone = blocking(move || setup.restore(trigger)).await.map_err(failed)?;
        if undone.is_empty() {
            return result;
        }
        let notice = format!(
            "during or before this call, something changed hooks or settings that would later run \
             unconfined; that was undone, and the new versions set aside: {}",
            undone.join(", ")
        );
        Err(ToolError::Undone { notice, output: result.unwrap_or_else(|error| error.to_string()) })
    }

    /// Drops the session without holding up other tasks while its processes end.
    pub async fn close(self) {
        blocking(move || drop(self)).await;
    }

    async fn run(&mut self, tool: Tool, arguments: Arguments) -> Result<String, ToolError> {
        // A search stops once nobody awaits it.
        let awaited = Arc::new(());
        let (folder, wanted) = (self.folder.clone(), Arc::downgrade(&awaited));
        match tool {
            Tool::Read => self.on_file(Intent::Read, Files::read, arguments).await,
            Tool::Write => self.on_file(Intent::Write, Files::write, arguments).await,
            Tool::Edit => self.on_file(Intent::Write, Files::edit, arguments).await,
            Tool::Ls => blocking(move || files::list(&folder, &arguments)).await,
            Tool::Find => blocking(move || search::find(&folder, &arguments, &wanted)).await,
            Tool::Grep => blocking(move || search::grep(&folder, &arguments, &wanted)).await,
            Tool::Bash => self.bash(&arguments).await,
        }
    }

    /// Runs a file tool when its file is free.
    async fn on_file(
        &mut self,
        intent: Intent,
        tool: fn(&mut Files, &Folder, &Arguments) -> Result<String, ToolError>,
        arguments: Arguments,
    ) -> Result<String, ToolError> {
        let (files, folder) = (self.files.clone(), self.folder.clone());
        let path = arguments.text("path")?;
        let file = folder.root().join(folder.resolve(path)?);
        if intent == Intent::Write
            && self.watch.as_ref().is_some_and(|it| it.protection.covers(&file))
        {
            return Err(ToolError::about(path, OBEYED));
        }
        let locks = FileLocks::acquire([(PathPattern::file(&file), intent)].into()).await?;
        blocking(move || {
            let _locks = locks;
            tool(&mut lock(&files), &folder, &arguments)
        })
        .await
    }

    fn tool(&self, name: &str) -> Result<Tool, ToolError> {
        let offered = name.parse().ok().filter(|tool| self.tools.contains(tool));
        let names: Vec<_> = self.tools.iter().map(|tool| tool.name()).collect();
        offered.ok_or_else(|| ToolError::BadCall(fanout_toolspec::not_offered(name, &names)))
    }

    async fn bash(&mut self, arguments: &Arguments) -> Result<String, ToolError> {
        let seconds = match arguments.number("timeout")? {
            None => DEFAULT_TIMEOUT_SECONDS,
            // Models that know Claude Code count in milliseconds.
            Some(milliseconds) if milliseconds > MAX_TIMEOUT_SECONDS => milliseconds / 1_000.0,
            Some(seconds) => seconds,
        };
        let limit = Duration::from_secs_f64(seconds.min(MAX_TIMEOUT_SECONDS));
        let output = self.shell.run(arguments.text("command")?, limit).await?;
        Ok(if output.is_empty() { "[no output]".to_owned() } else { output })
    }
}

fn about(kind: &str, folder: &Path) -> impl FnOnce(io::Error) -> io::Error + use<> {
    let subject = format!("{kind} folder {}", folder.display());
    move |error| io::Error::new(error.kind(), format!("{subject}: {error}"))
}
