//! The built-in tools of a run: its working folder, and its agents' worktrees.

mod changes;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use fanout_core::random;
use fanout_run::journal::SavedTurns;
use fanout_run::{Attempt, Delivery};
use fanout_store::RunId;
use fanout_tools::{
    Access, Claim, LostFiles, Settings, Tool, ToolError, Workspace, WorktreeError, Worktrees,
};
pub(crate) use fanout_tools::{Session, Worktree, merge_pending, release_pending};
use tokio::sync::OnceCell;

use self::changes::SharedFiles;
use super::session::ToolFailure;
use crate::journal::History;
use crate::{Config, LostWork, RunError, Unmerged};

pub(crate) struct BuiltInTools {
    /// Tells this run's worktrees from those of any other.
    owner: u32,
    /// `None` if the run has no working folder.
    workspace: Option<Workspace>,
    data_folder: Option<PathBuf>,
    files: Arc<SharedFiles>,
    worktrees: OnceCell<Worktrees>,
    has_warned_of_shell: AtomicBool,
}

impl BuiltInTools {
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
            files,
            worktrees: OnceCell::new(),
            has_warned_of_shell: AtomicBool::new(false),
        })
    }

    /// Those of the tools of `access` that can be used here.
    pub fn offers(&self, access: &Access) -> Vec<Tool> {
        self.workspace.as_ref().map_or(Vec::new(), |workspace| workspace.offers(access))
    }

    /// A session in the agent's worktree, or else in the shared folder. `None` if it has no tools.
    pub fn session(&self, access: &Access, own: Option<&Worktree>) -> Option<Session> {
        let shared = self.workspace.as_ref().filter(|_| !access.tools.is_empty())?;
        Some(own.map_or_else(|| shared.session(access), |own| own.session(access)))
    }

    /// Does the `work` of an agent's `calls`, and names the shared files that it changed.
    pub async fn watch_files<T>(
        &self,
        calls: &[String],
        work: impl Future<Output = T>,
    ) -> (T, Vec<String>) {
        let before = self.files.list().await;
        let output = work.await;
        (output, self.files.changed_since(before, calls).await)
    }

    /// Runs a command of the plan's in the shared folder, under the guard and the confinement.
    pub async fn run_command(&self, command: &str, limit: Duration) -> Result<(), String> {
        let workspace = self.workspace.as_ref().ok_or("the run has no working folder")?;
        let result = workspace.run_command(command, limit).await;
        result.map(drop).map_err(|error| error.to_string())
    }

    /// See [`Workspace::lost_files`].
    pub async fn lost_work(&self, is_resumed: bool) -> io::Result<Vec<LostWork>> {
        let Some(workspace) = &self.workspace else {
            return Ok(Vec::new());
        };
        let lost = workspace.lost_files(is_resumed).await?.into_iter();
        Ok(lost.map(|LostFiles { files, restore }| LostWork { files, restore }).collect())
    }

    /// Fails if agents cannot have worktrees.
    pub async fn check_isolation(&self) -> Result<(), WorktreeError> {
        self.worktrees().await.map(drop)
    }

    /// Makes the agent's worktree, if it needs one. Its saved turns are dropped unless the changes
    /// that they made can be carried over.
    pub async fn isolate(
        &self,
        attempt: &mut Attempt,
    ) -> Result<Option<Box<Worktree>>, WorktreeError> {
        if !attempt.instructions.isolated || attempt.system.is_some() {
            return Ok(None);
        }
        let worktrees = self.worktrees().await?;
        let worktree = worktrees.create(&attempt.label).await?;
        if let Some(SavedTurns { worktree: earlier, has_effects: true, .. }) = &attempt.saved {
            let is_carried = match earlier {
                Some(claim) => worktrees.carry_over(claim, &worktree).await.is_ok(),
                None => false,
            };
            attempt.saved.take_if(|_| !is_carried);
        }
        Ok(Some(Box::new(worktree)))
    }

    /// Merges changes or keeps them for review. Also says where they are, if not in the user's tree.
    pub async fn deliver(
        &self,
        key: Arc<str>,
        claim: Claim,
        is_for_review: bool,
    ) -> (Delivery, Option<Unmerged>) {
        let delivery = async {
            let worktrees = self.worktrees().await?;
            Ok::<_, WorktreeError>(match is_for_review {
                true => Delivery::Pending(worktrees.keep_pending(claim).await?),
                false => Delivery::Merged(worktrees.merge(claim).await?),
            })
        };
        match delivery.await {
            Ok(Delivery::Pending(Some(changes))) => {
                let unmerged = Unmerged::of(Some(key), Ok(changes.patch.clone().into()));
                (Delivery::Pending(Some(changes)), unmerged)
            }
            Ok(delivery) => (delivery, None),
            Err(error) => {
                (Delivery::Failed(error.to_string()), Unmerged::of(Some(key), Err(error)))
            }
        }
    }

    async fn worktrees(&self) -> Result<&Worktrees, WorktreeError> {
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

impl From<ToolError> for ToolFailure {
    fn from(error: ToolError) -> Self {
        Self { message: error.to_string(), refusal: error.refusal() }
    }
}
