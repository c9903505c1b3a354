//! Isolation: each agent works in a temporary git worktree, and its changes are merged back.

mod checkout;
mod finished;
pub(crate) mod git;
mod overlay;
mod pending;
mod record;
pub(crate) mod repository;

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, io};

use fanout_toolspec::{Claim, Merged, Receipt, WorktreeError};

use self::checkout::{Checkout, ORIGIN};
pub use self::pending::{merge_pending, release_pending};
use self::record::Origin;
use self::repository::Repository;
use crate::files::Files;
use crate::{Access, Session, Workspace, blocking, lock};

const TREES: &str = "worktrees";
const LEFTOVER_AGE: Duration = Duration::from_secs(24 * 60 * 60);

/// The worktrees of one run. Clones are handles to the same ones.
///
/// For each agent: [`create`](Self::create) a worktree, run the agent, and store the
/// [`claim`](Worktree::claim) on its changes. Then [`merge`](Self::merge), store the agent's
/// result, and only then [`forget`](Self::forget). A crash at any point applies nothing twice.
#[derive(Clone)]
pub struct Worktrees(Arc<Shared>);

struct Shared {
    workspace: Workspace,
    repository: Repository,
    /// The working folder's place within the repository.
    prefix: PathBuf,
    home: PathBuf,
    /// Is in the name of each of the run's worktrees.
    mark: String,
}

impl Worktrees {
    /// Checks that agents can be isolated, with all of the user's uncommitted work.
    /// Worktrees and rescue patches will be kept under `home`. Every try of a run, and no other
    /// run, has the same `owner`.
    pub async fn open(
        workspace: &Workspace,
        home: &Path,
        owner: u32,
    ) -> Result<Self, WorktreeError> {
        let (workspace, home) = (workspace.clone(), home.to_owned());
        let shared = blocking(move || {
            let shared = Shared::open(workspace, &home, owner)?;
            shared.repository.check_carriable().map(|()| shared)
        })
        .await;
        Ok(Self(Arc::new(shared.map_err(WorktreeError::Setup)?)))
    }

    /// Makes a worktree that holds the user's files as they are now. `label` goes in its name.
    pub async fn create(&self, label: &str) -> Result<Worktree, WorktreeError> {
        let (shared, label) = (self.0.clone(), label.to_owned());
        let create = move || {
            let (checkout, _in_use) = Checkout::create(&shared, &label)?;
            let workspace = shared.workspace.mirrored(&checkout.git.tree, &shared.prefix)?;
            Ok(Worktree { checkout, _in_use, workspace, files: Arc::default() })
        };
        blocking(create).await.map_err(WorktreeError::Setup)
    }

    /// Makes the changes that were set aside under `claim` again, in `worktree`. If they are not
    /// on this machine or no longer apply, it fails and changes nothing.
    pub async fn carry_over(&self, claim: &Claim, worktree: &Worktree) -> io::Result<()> {
        let (patch, git) = (self.0.patch(&claim.name), worktree.checkout.git.clone());
        blocking(move || git.bytes(&["apply", "--whitespace=nowarn"], &fs::read(patch)?)).await?;
        lock(&worktree.files).written.extend(claim.written.iter().map(PathBuf::from));
        Ok(())
    }

    /// Removes what the `owner`'s earlier tries left, but for the names to `keep`, and this
    /// repository's other abandoned worktrees once they are a day old. Their changes are saved
    /// first. Returns the patch of each that had any, or why it was kept.
    pub async fn clear_leftovers(
        workspace: &Workspace,
        home: &Path,
        owner: u32,
        keep: &[&str],
    ) -> Vec<Result<PathBuf, WorktreeError>> {
        let entries = fs::read_dir(home.join(TREES)).into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| {
            let path = entry.path();
            let name = path.file_stem()?.to_str()?;
            let is_due = name.contains(&mark(owner)) || path.is_dir() && is_old(&path);
            (is_due && !keep.contains(&name)).then(|| name.to_owned())
        });
        let names: BTreeSet<_> = names.collect();
        if names.is_empty() {
            return Vec::new();
        }
        let (workspace, home) = (workspace.clone(), home.to_owned());
        blocking(move || {
            // Outside a repository, none of them is ours.
            let Ok(shared) = Shared::open(workspace, &home, owner) else {
                return Vec::new();
            };
            names.into_iter().filter_map(|name| shared.clear_leftover(name).transpose()).collect()
        })
        .await
    }
}

/// One agent's worktree. If it is dropped, it stays on disk until a later try or run clears it.
pub struct Worktree {
    checkout: Checkout,
    /// The locked folder, which tells other runs that this is no leftover.
    _in_use: File,
    workspace: Workspace,
    files: Arc<Mutex<Files>>,
}

impl Worktree {
    /// The agent's working folder.
    pub fn path(&self) -> &Path {
        self.workspace.path()
    }

    /// Starts the agent's session. Drop it before the worktree is finished.
    pub fn session(&self, access: &Access) -> Session {
        let writable = self.checkout.writable();
        self.workspace.session_writing(access, writable, self.files.clone())
    }

    /// Names the agent's changes so far. Drop the worktree before they are merged or set aside.
    pub fn claim(&self) -> Claim {
        let files = lock(&self.files);
        let written = files.written.iter().map(|file| file.to_string_lossy().into_owned());
        Claim { name: self.checkout.name.clone(), written: written.collect() }
    }
}

impl Shared {
    fn open(workspace: Workspace, home: &Path, owner: u32) -> io::Result<Self> {
        repository::require_version(&git::Git::new(workspace.path()).text(&["version"])?)?;
        let repository = Repository::discover(workspace.path())?;
        let prefix =
            (workspace.path().strip_prefix(&repository.git.tree)).map_err(io::Error::other)?;
        if repository.ignores(workspace.path())? {
            return Err(io::Error::other("git ignores the working folder"));
        }
        // In case `home` lies within a repository.
        record::write_whole(&home.join(TREES).join(".gitignore"), b"*\n")?;
        let (prefix, home) = (prefix.to_owned(), home.canonicalize()?);
        workspace.setup.exempt.get_or_init(|| home.join(TREES).into());
        Ok(Self { workspace, repository, prefix, home, mark: mark(owner) })
    }

    /// The folder that holds a worktree's record of origin and, beside it, the tree.
    fn folder(&self, name: &str) -> PathBuf {
        self.home.join(TREES).join(name)
    }

    fn receipt(&self, name: &str) -> PathBuf {
        self.folder(name).with_extension("json")
    }

    fn patch(&self, name: &str) -> PathBuf {
        self.home.join("patches").join(format!("{name}.patch"))
    }

    /// Git's own folder for a worktree.
    fn admin(&self, name: &str) -> PathBuf {
        self.repository.common.join("worktrees").join(name)
    }

    fn clear_leftover(&self, name: String) -> Result<Option<PathBuf>, WorktreeError> {
        let folder = self.folder(&name);
        if !folder.join(ORIGIN).exists() {
            // It was never handed to an agent, or its changes are safe elsewhere. Another run's
            // may still wait for a person, on their ref.
            self.remove_checkout(&name);
            if name.contains(&self.mark) {
                self.repository.unpin(&name);
                self.forget(&name);
            }
            return Ok(None);
        }
        let origin = record::load::<Origin>(&folder.join(ORIGIN));
        let is_here = origin.is_ok_and(|origin| origin.repository == self.repository.git.tree);
        match File::open(&folder) {
            Ok(opened) if is_here && opened.try_lock().is_ok() => {
                self.set_aside(&Claim { name, written: Vec::new() })
            }
            _ => Ok(None),
        }
    }
}

fn mark(owner: u32) -> String {
    format!("-{owner:08x}-")
}

fn is_old(folder: &Path) -> bool {
    let record = folder.join(ORIGIN).metadata().or_else(|_| folder.metadata());
    let made = record.and_then(|record| record.modified());
    made.is_ok_and(|made| made.elapsed().is_ok_and(|age| age > LEFTOVER_AGE))
}

/// The ref that keeps a worktree's captured changes from git's garbage collection.
fn pin(name: &str) -> String {
    format!("refs/fanout/{name}")
}
