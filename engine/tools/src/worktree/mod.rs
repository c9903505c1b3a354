//! Isolation: each agent works in a temporary git worktree, and its changes are merged back.

mod checkout;
pub(crate) mod git;
mod held;
mod overlay;
mod record;
mod repository;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, io};

use self::checkout::{Checkout, ORIGIN};
pub use self::held::Held;
use self::record::{Origin, Receipt};
use self::repository::Repository;
use crate::files::Files;
use crate::{Access, Session, Workspace, blocking, lock};

const TREES: &str = "worktrees";
const LEFTOVER_AGE: Duration = Duration::from_secs(24 * 60 * 60);

/// Why an agent could not be isolated, or its changes did not arrive.
#[derive(Debug, thiserror::Error)]
pub enum WorktreeError {
    /// No worktree was made.
    #[error("cannot isolate agents in worktrees: {0}")]
    Setup(#[source] io::Error),
    /// The changes conflict or could not be written. The user's tree is as it was.
    #[error("its changes were not applied ({cause}); they are saved in {}", patch.display())]
    Rescued {
        /// Why not.
        cause: io::Error,
        /// A patch for `git apply`, from the repository's root.
        patch: PathBuf,
    },
    /// The changes could not even be saved, so their only copy was kept.
    #[error("its changes could not be saved ({cause}); they are kept in {place}")]
    Kept {
        /// Why not.
        cause: io::Error,
        /// The worktree's path, or the ref that holds the changes if it is gone.
        place: String,
    },
}

/// The worktrees of one workspace. Clones are handles to the same ones.
///
/// For each agent: ask [`pending`](Self::pending) whether an earlier process already did its
/// work; if not, [`create`](Self::create) a worktree, run the agent and
/// [`capture`](Worktree::capture). Then [`merge`](Changes::merge), store the agent's result,
/// and only then [`forget`](Self::forget). A crash between any two steps applies nothing twice.
#[derive(Clone)]
pub struct Worktrees(Arc<Shared>);

struct Shared {
    workspace: Workspace,
    repository: Repository,
    /// The working folder's place within the repository.
    prefix: PathBuf,
    home: PathBuf,
}

impl Worktrees {
    /// Checks that agents can be isolated, with all of the user's uncommitted work.
    /// Worktrees and rescue patches will be kept under `home`.
    pub async fn open(workspace: &Workspace, home: &Path) -> Result<Self, WorktreeError> {
        let (workspace, home) = (workspace.clone(), home.to_owned());
        let shared = blocking(move || {
            let shared = Shared::open(workspace, &home)?;
            shared.repository.check_carriable().map(|()| shared)
        })
        .await;
        Ok(Self(Arc::new(shared.map_err(WorktreeError::Setup)?)))
    }

    /// Makes a worktree that holds the user's files as they are now. `label` goes in its name.
    pub async fn create(&self, label: &str) -> Result<Worktree, WorktreeError> {
        let (shared, label) = (self.0.clone(), label.to_owned());
        let create = move || {
            let checkout = Checkout::create(&shared, &label)?;
            let workspace = shared.workspace.mirrored(&checkout.git.tree, &shared.prefix)?;
            Ok(Worktree { shared, checkout, workspace, files: Arc::default() })
        };
        blocking(create).await.map_err(WorktreeError::Setup)
    }

    /// The changes captured under `key` and not yet forgotten, merged or not.
    pub fn pending(&self, key: &str) -> Option<Changes> {
        let file = self.0.receipt(key);
        let receipt = record::load(&file).ok()?;
        Some(Changes { shared: self.0.clone(), receipt, file, checkout: None })
    }

    /// Drops the record of `key`'s changes, once the agent's result is safely stored.
    pub fn forget(&self, key: &str) {
        // There is none if the agent failed.
        let _ = fs::remove_file(self.0.receipt(key));
    }

    /// Removes this repository's abandoned worktrees that are over a day old, once their changes
    /// are saved. Returns the patch of each that had any, or why it was kept.
    pub async fn clear_leftovers(
        workspace: &Workspace,
        home: &Path,
    ) -> Vec<Result<PathBuf, WorktreeError>> {
        let folders = fs::read_dir(home.join(TREES)).into_iter().flatten().flatten();
        let old: Vec<_> = folders
            .map(|folder| folder.path())
            .filter(|folder| folder.is_dir() && is_old(folder))
            .collect();
        if old.is_empty() {
            return Vec::new();
        }
        let (workspace, home) = (workspace.clone(), home.to_owned());
        blocking(move || {
            // Outside a repository, none of them is ours.
            let Ok(shared) = Shared::open(workspace, &home) else {
                return Vec::new();
            };
            (old.iter().filter_map(|folder| shared.leftover(folder)))
                .filter_map(|checkout| shared.set_aside(checkout, &[]).transpose())
                .collect()
        })
        .await
    }
}

/// One agent's worktree. If it is dropped, it stays on disk until a later run clears it.
pub struct Worktree {
    shared: Arc<Shared>,
    checkout: Checkout,
    workspace: Workspace,
    files: Arc<Mutex<Files>>,
}

impl Worktree {
    /// The agent's working folder.
    pub fn path(&self) -> &Path {
        self.workspace.path()
    }

    /// Starts the agent's session. Drop it before the worktree is captured or abandoned.
    pub fn session(&self, access: &Access) -> Session {
        let writable = self.checkout.writable();
        self.workspace.session_writing(access, writable, self.files.clone())
    }

    /// Records all that the agent did, with a `note` such as its answer, under `key`: a file
    /// name that is this agent's and this run's alone.
    pub async fn capture(self, key: &str, note: String) -> Result<Changes, WorktreeError> {
        let file = self.shared.receipt(key);
        blocking(move || {
            let written = self.written();
            let Self { shared, checkout, .. } = self;
            let receipt =
                checkout.capture(&shared, &written).map(|receipt| Receipt { note, ..receipt });
            match receipt.and_then(|receipt| record::save(&file, &receipt).map(|()| receipt)) {
                Ok(receipt) => Ok(Changes { shared, receipt, file, checkout: Some(checkout) }),
                Err(cause) => Err(kept(cause, &checkout)),
            }
        })
        .await
    }

    /// Removes the worktree of an agent that did not succeed. Its changes are not merged; if
    /// there are any, this returns the patch that holds them.
    pub async fn abandon(self) -> Result<Option<PathBuf>, WorktreeError> {
        blocking(move || {
            let written = self.written();
            self.shared.set_aside(self.checkout, &written)
        })
        .await
    }

    fn written(&self) -> Vec<PathBuf> {
        let files = lock(&self.files);
        files.written.iter().map(|file| self.shared.prefix.join(file)).collect()
    }
}

/// A finished agent's changes, pinned to a ref and ready to merge.
pub struct Changes {
    shared: Arc<Shared>,
    receipt: Receipt,
    file: PathBuf,
    checkout: Option<Checkout>,
}

/// What a merge brought back.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Merged {
    /// The files that the agent changed, from the repository's root.
    pub files: Vec<String>,
    /// The branches, tags and branchless commits that it made, by their names in the repository.
    pub branches: Vec<String>,
    /// Ignored files and folders that its commands made, caches aside.
    pub left_out: Vec<String>,
}

impl Changes {
    /// The note that they were captured with.
    pub fn note(&self) -> &str {
        &self.receipt.note
    }

    /// Merges them into the user's tree, unless that is already done, and removes the worktree.
    pub async fn merge(mut self) -> Result<Merged, WorktreeError> {
        blocking(move || {
            let outcome = self.apply().or_else(|cause| self.rescue(cause));
            if !matches!(outcome, Err(WorktreeError::Kept { .. })) {
                self.shared.clear(&self.receipt, self.checkout);
            }
            outcome
        })
        .await
    }

    fn apply(&mut self) -> io::Result<Merged> {
        let (receipt, repository) = (&mut self.receipt, &self.shared.repository);
        if !receipt.merged && !receipt.brings.files.is_empty() {
            let _turn = self.shared.workspace.take_turn();
            repository.check_inert(&receipt.brings.files)?;
            repository.merge(receipt)?;
            receipt.merged = true;
            // Even unrecorded, a second merge finds the same change on both sides.
            let _ = record::save(&self.file, receipt);
        }
        Ok(receipt.brings.clone())
    }

    fn rescue(&self, cause: io::Error) -> Result<Merged, WorktreeError> {
        // The agent has failed, so a resumed run starts it again.
        let _ = fs::remove_file(&self.file);
        Err(match (self.shared.save_patch(&self.receipt), &self.checkout) {
            (Ok(patch), _) => WorktreeError::Rescued { cause, patch },
            (Err(cause), Some(checkout)) => kept(cause, checkout),
            (Err(cause), None) => WorktreeError::Kept { cause, place: pin(&self.receipt.name) },
        })
    }
}

impl Shared {
    fn open(workspace: Workspace, home: &Path) -> io::Result<Self> {
        let repository = Repository::discover(workspace.path())?;
        let prefix =
            (workspace.path().strip_prefix(&repository.git.tree)).map_err(io::Error::other)?;
        if repository.ignores(workspace.path())? {
            return Err(io::Error::other("git ignores the working folder"));
        }
        // In case `home` lies within a repository.
        record::write_whole(&home.join(TREES).join(".gitignore"), b"*\n")?;
        let (prefix, home) = (prefix.to_owned(), home.canonicalize()?);
        workspace.setup.exempt.get_or_init(|| home.join(TREES));
        Ok(Self { workspace, repository, prefix, home })
    }

    fn trees(&self) -> PathBuf {
        self.home.join(TREES)
    }

    fn receipt(&self, key: &str) -> PathBuf {
        self.trees().join(format!("{key}.json"))
    }

    /// The worktree in `folder`, if it is this repository's and no run is using it.
    fn leftover(&self, folder: &Path) -> Option<Checkout> {
        if !folder.join(ORIGIN).exists() {
            // It was never handed to an agent, or was being removed: it holds no work.
            let _ = fs::remove_dir_all(folder);
        }
        let origin: Origin = record::load(&folder.join(ORIGIN)).ok()?;
        (origin.repository == self.repository.git.tree)
            .then(|| Checkout::open(self, folder, origin).ok())?
    }

    fn set_aside(
        &self,
        checkout: Checkout,
        written: &[PathBuf],
    ) -> Result<Option<PathBuf>, WorktreeError> {
        let receipt = checkout.capture(self, written).map_err(|cause| kept(cause, &checkout))?;
        let patch = (!receipt.brings.files.is_empty()).then(|| self.save_patch(&receipt));
        let patch = patch.transpose().map_err(|cause| kept(cause, &checkout))?;
        self.clear(&receipt, Some(checkout));
        Ok(patch)
    }

    fn save_patch(&self, receipt: &Receipt) -> io::Result<PathBuf> {
        let diff =
            ["diff-tree", "--patch", "--binary", "--find-renames", &receipt.base, &receipt.commit];
        let path = self.home.join("patches").join(format!("{}.patch", receipt.name));
        record::write_whole(&path, &self.repository.git.bytes(&diff, b"")?)?;
        fs::File::open(&path)?.sync_all()?;
        Ok(path)
    }

    /// The changes are safe elsewhere by now, so what cannot be removed costs only space.
    fn clear(&self, receipt: &Receipt, checkout: Option<Checkout>) {
        self.repository.unpin(&receipt.name);
        let folder = self.trees().join(&receipt.name);
        let reopen = || Checkout::open(self, &folder, record::load(&folder.join(ORIGIN))?);
        let _ = checkout.map_or_else(reopen, Ok).and_then(|checkout| checkout.remove(self));
    }
}

fn is_old(folder: &Path) -> bool {
    let record = folder.join(ORIGIN).metadata().or_else(|_| folder.metadata());
    let made = record.and_then(|record| record.modified());
    made.is_ok_and(|made| made.elapsed().is_ok_and(|age| age > LEFTOVER_AGE))
}

fn kept(cause: io::Error, checkout: &Checkout) -> WorktreeError {
    WorktreeError::Kept { cause, place: checkout.git.tree.display().to_string() }
}

/// The ref that keeps a worktree's captured changes from git's garbage collection.
fn pin(name: &str) -> String {
    format!("refs/fanout/{name}")
}
