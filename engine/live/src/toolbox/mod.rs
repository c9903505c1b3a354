//! The tools of a run: its working folder, and its agents' worktrees.

mod digest;
mod session;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use fanout_core::random;
use fanout_job::Toolset;
use fanout_provider::{Secrets, ToolSpec};
use fanout_store::RunId;
use fanout_tools::{
    Access, Claim, LostFiles, Settings, Tool, Workspace, Worktree, WorktreeError, Worktrees,
};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use self::digest::SharedFiles;
pub(crate) use self::session::ToolSession;
use crate::journal::History;
use crate::{Config, CustomTool, LostWork, RunError, Unmerged};

pub(crate) struct Toolbox {
    /// Tells this run's worktrees from those of any other.
    owner: u32,
    /// `None` if the run has no working folder.
    workspace: Option<Workspace>,
    data_folder: Option<PathBuf>,
    pub secrets: Secrets,
    pub files: Arc<SharedFiles>,
    worktrees: OnceCell<Worktrees>,
    /// By the names of the tools.
    specs: Mutex<HashMap<Vec<String>, Arc<[ToolSpec]>>>,
    has_warned_of_shell: AtomicBool,
}

impl Toolbox {
    pub fn open(
        Config { tools: config, store, .. }: &Config,
        run: &RunId,
    ) -> Result<Self, RunError> {
        let folder = config.folder.as_deref().unwrap_or(Path::new("")).to_string_lossy();
        let identity = [run.as_str(), &folder, store.as_ref().map_or("", |place| &place.0)];
        let expand = |folder: &PathBuf| match (folder.strip_prefix("~"), &config.user_folder) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => folder.clone(),
        };
        let settings = Settings {
            writable: config.writable.iter().map(expand).collect(),
            readable: config.readable.iter().map(expand).collect(),
            unconfined_shell: config.unconfined_shell,
            secrets: config.secrets.iter().map(|it| it.0.clone()).collect(),
        };
        let own =
            store.iter().map(|place| Path::new(&*place.0)).chain(config.data_folder.as_deref());
        let files = SharedFiles::new(Path::new(&*folder), &settings.writable, own);
        let owner = random::key_of(&identity.join("\0")) as u32;
        let open = |folder: &Path| {
            let workspace = Workspace::open(folder, settings).map_err(RunError::Workspace);
            workspace.map(|it| it.with_backup(&format!("{run}-{owner:08x}")))
        };
        Ok(Self {
            owner,
            workspace: config.folder.as_deref().map(open).transpose()?,
            data_folder: config.data_folder.clone(),
            secrets: config.masked(),
            files,
            worktrees: OnceCell::new(),
            specs: Mutex::default(),
            has_warned_of_shell: AtomicBool::new(false),
        })
    }

    /// `text` fit to show. Only the run's own process can know the user's keys, whatever their shape.
    pub fn shown(&self, text: &str) -> String {
        fanout_history::shown(&self.secrets.mask(text))
    }

    /// `text` fit to store and to send again: as it is, but for keys and credentials.
    pub fn masked(&self, text: &str) -> String {
        fanout_history::without_credentials(&self.secrets.mask(text)).into_owned()
    }

    /// What a model is told of those of its tools that can be used here.
    pub fn specs(&self, toolset: &Toolset) -> Arc<[ToolSpec]> {
        let built_in = self.workspace.as_ref().map_or(Vec::new(), |it| it.offers(&toolset.access));
        let custom = toolset.custom.iter().map(CustomTool::name);
        let names = built_in.iter().map(|tool| tool.name()).chain(custom).map(String::from);
        let mut known = self.specs.lock();
        known.entry(names.collect()).or_insert_with(|| toolset.specs(&built_in).into()).clone()
    }

    /// A session in the agent's worktree, or else in the shared folder. `None` if it has no tools.
    pub fn session(&self, toolset: &Toolset, own: Option<&Worktree>) -> Option<ToolSession> {
        let Toolset { access, custom } = toolset;
        let shared = self.workspace.as_ref().filter(|_| !access.tools.is_empty());
        let built_in =
            shared.map(|it| own.map_or_else(|| it.session(access), |own| own.session(access)));
        (built_in.is_some() || !custom.is_empty())
            .then(|| ToolSession::new(built_in, custom.clone(), self.secrets.clone()))
    }

    /// Runs a command of the plan's in the shared folder, under the guard and the confinement.
    pub async fn run_command(&self, command: &str, limit: Duration) -> Result<(), String> {
        let workspace = self.workspace.as_ref().ok_or("the run has no working folder")?;
        let result = workspace.run_command(command, limit).await;
        result.map(drop).map_err(|error| self.secrets.mask(&error.to_string()).into())
    }

    /// See [`Workspace::lost_files`].
    pub async fn lost_work(&self, is_resumed: bool) -> io::Result<Vec<LostWork>> {
        let Some(workspace) = &self.workspace else {
            return Ok(Vec::new());
        };
        let lost = workspace.lost_files(is_resumed).await?.into_iter();
        Ok(lost.map(|LostFiles { files, restore }| LostWork { files, restore }).collect())
    }

    /// The first call checks that agents can be isolated at all.
    pub async fn worktrees(&self) -> Result<&Worktrees, WorktreeError> {
        let open = || async {
            let missing = |why| WorktreeError::Setup(io::Error::other(why));
            let workspace = (self.workspace.as_ref())
                .ok_or_else(|| missing("the run has no working folder"))?;
            let home = (self.data_folder.as_ref())
                .ok_or_else(|| missing("there is no folder to keep them in: set FANOUT_HOME"))?;
            Worktrees::open(workspace, home, self.owner).await
        };
        self.worktrees.get_or_try_init(open).await
    }

    /// Drops from `history` the answers whose changes are not on this machine, and clears away the
    /// worktrees that no answer claims. Gives the patches of those.
    pub async fn recover_worktrees(
        &self,
        history: &mut History,
    ) -> Result<Vec<Unmerged>, WorktreeError> {
        if history.claims().next().is_some() {
            let worktrees = self.worktrees().await?;
            history.retain_claims(|claim| worktrees.has(claim));
        }
        let mut saved = Vec::new();
        // Only its claim names the ignored files that a stopped agent wrote on purpose.
        for claim in history.unfinished_claims().cloned().collect::<Vec<_>>() {
            if let Ok(worktrees) = self.worktrees().await
                && worktrees.has(&claim)
            {
                saved.extend(worktrees.set_aside(claim).await.transpose());
            }
        }
        let Some((workspace, home)) = self.workspace.as_ref().zip(self.data_folder.as_ref()) else {
            return Ok(Vec::new());
        };
        let keep: Vec<_> = history.claims().chain(history.pending_review()).collect();
        saved.extend(Worktrees::clear_leftovers(workspace, home, self.owner, &keep).await);
        Ok(saved.into_iter().filter_map(|saved| Unmerged::of(None, saved)).collect())
    }

    /// To be called once the answers with these claims are safely in the journal.
    pub fn forget(&self, claims: &[Claim]) {
        if let Some(worktrees) = self.worktrees.get() {
            claims.iter().for_each(|claim| worktrees.forget(claim));
        }
    }

    /// Saves changes as a patch. With `is_kept`, a later try can still merge them.
    pub async fn set_aside(&self, key: Arc<str>, claim: Claim, is_kept: bool) -> Option<Unmerged> {
        let worktrees = self.worktrees().await.ok()?;
        let saved = match is_kept {
            true => worktrees.keep_pending(claim).await.map(|it| it.map(|it| it.patch.into())),
            false => worktrees.set_aside(claim).await,
        };
        Unmerged::of(Some(key), saved.transpose()?)
    }

    /// What to say, once, if `access` lists a shell that this system cannot give.
    pub fn shell_warning(&self, access: &Access) -> Option<&'static str> {
        let lacks = |workspace: &Workspace| !workspace.offers(access).contains(&Tool::Bash);
        let is_withheld =
            access.tools.contains(&Tool::Bash) && self.workspace.as_ref().is_some_and(lacks);
        (is_withheld && !self.has_warned_of_shell.swap(true, Relaxed)).then_some(
            "this system cannot confine a shell, so agents have none; --unconfined-shell turns it on",
        )
    }
}
