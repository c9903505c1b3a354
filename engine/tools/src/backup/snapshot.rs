//! Writes the uncommitted work in one folder as git trees.
//!
//! Unlike a worktree's snapshot, it must work in any repository. So it passes over what git cannot
//! add, such as unreadable files, and takes a conflict as it stands. Files are stored byte for byte,
//! whatever git's attributes say.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::loss::Version;
use super::status::{Uncommitted, uncommitted};
use crate::worktree::git::Git;
use crate::worktree::repository::Repository;

/// Larger files are data, and copying them could fill the disk.
const MAX_FILE_BYTES: u64 = 100 << 20;
/// Keeps a command line short enough for any system.
const PATHS_PER_COMMAND: usize = 200;

pub(super) struct Snapshot {
    /// The commit checked out, if there is one.
    pub head: Option<String>,
    /// Its tree, with what nested repositories have committed of their modified files.
    pub committed: String,
    /// Its tree, with the folder's files as they are on disk.
    pub files: String,
    /// Its tree with the staged versions that are neither committed nor on disk, if there are any.
    pub staged: Option<String>,
}

impl Snapshot {
    /// `None` if nothing in `folder` is uncommitted. The paths in `also` count even if ignored.
    pub fn take(
        repository: &Repository,
        folder: &Path,
        also: &[&Path],
        scratch: &Path,
    ) -> io::Result<Option<Self>> {
        let git = &repository.git;
        let (mut changed, outputs) = (uncommitted(repository, folder, scratch)?, own_outputs());
        changed.retain(|file| !outputs.contains(&git.tree.join(&file.path)));
        if changed.is_empty() && also.is_empty() {
            return Ok(None);
        }
        let paths: Vec<_> =
            changed.iter().map(|file| &*file.path).chain(also.iter().copied()).collect();
        let head = git.head().map(|(commit, _)| commit);
        let tree_with = |change: &dyn Fn(&Git) -> io::Result<()>| {
            let index = git.scratch(None, scratch)?;
            index.git.text(&["read-tree", head.as_deref().unwrap_or("--empty")])?;
            change(&index.git)?;
            index.git.text(&["write-tree"])
        };
        let files = tree_with(&|git| {
            let add = || add(git, &paths);
            // It fails if a file vanishes as it is read, as editors' and builds' drafts do.
            add().or_else(|_| add())
        })?;
        let committed = tree_with(&|git| put(git, &copy_committed(git, &changed)))?;
        let staged: Vec<_> = changed.iter().filter_map(|file| file.staged.clone()).collect();
        let staged =
            (!staged.is_empty()).then(|| tree_with(&|git| put(git, &staged))).transpose()?;
        Ok(Some(Self { head, committed, files, staged }))
    }
}

/// Sets these versions in `git`'s index.
pub(super) fn put(git: &Git, versions: &[Version]) -> io::Result<()> {
    let entry = |Version { path, mode, blob }: &Version| {
        [format!("{mode} {blob}\t").as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat()
    };
    let entries: Vec<_> = versions.iter().flat_map(entry).collect();
    git.bytes(&["update-index", "--replace", "-z", "--index-info"], &entries).map(drop)
}

/// The files that this process has open for writing, such as its events or its redirected output.
/// They are no work of the user's, and the next try replaces them.
fn own_outputs() -> Vec<PathBuf> {
    let open = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let written = open.filter(|link| link.metadata().is_ok_and(|it| !it.permissions().readonly()));
    written.filter_map(|link| fs::read_link(link.path()).ok()).collect()
}

/// Copies into `git` the committed versions of nested repositories' files. Without its own, all of a
/// file counts as uncommitted, so a failure loses nothing.
fn copy_committed(git: &Git, files: &[Uncommitted]) -> Vec<Version> {
    let copy = |file: &Uncommitted| {
        let (nested, blob) = (file.nested.as_ref()?, file.committed.as_ref()?);
        let blob = store(git, &nested.bytes(&["cat-file", "blob", blob], b"").ok()?).ok()?;
        Some(Version { path: file.path.clone(), mode: "100644".to_owned(), blob })
    };
    files.iter().filter_map(copy).collect()
}

fn store(git: &Git, contents: &[u8]) -> io::Result<String> {
    let id = git.bytes(&["hash-object", "-w", "--stdin"], contents)?;
    Ok(String::from_utf8_lossy(id.trim_ascii()).into_owned())
}

/// Makes `git`'s index say what is on disk at these paths.
fn add(git: &Git, paths: &[&Path]) -> io::Result<()> {
    let can_add = |path: &&Path| {
        let file = git.tree.join(path);
        let is_real = |folder: &Path| folder.canonicalize().is_ok_and(|real| real == folder);
        let is_readable = || File::open(&file).is_ok();
        file.parent().is_some_and(is_real)
            && file.symlink_metadata().is_ok_and(|found| {
                found.is_symlink()
                    || found.is_file() && found.len() <= MAX_FILE_BYTES && is_readable()
            })
    };
    let (present, absent): (Vec<&Path>, Vec<&Path>) = paths.iter().copied().partition(can_add);
    git.on_paths(&["update-index", "--force-remove", "-z", "--stdin"], &absent)?;
    let (links, files): (Vec<_>, Vec<_>) =
        present.into_iter().partition(|path| git.tree.join(path).is_symlink());
    let mut versions = Vec::new();
    for path in links {
        let blob = store(git, git.tree.join(path).read_link()?.as_os_str().as_bytes())?;
        versions.push(Version { path: path.to_owned(), mode: "120000".to_owned(), blob });
    }
    for batch in files.chunks(PATHS_PER_COMMAND) {
        let command = ["hash-object", "-w", "--no-filters", "--"].map(OsStr::new).into_iter();
        let command: Vec<_> = command.chain(batch.iter().map(|path| path.as_os_str())).collect();
        let blobs = git.bytes(&command, b"")?;
        for (&path, blob) in batch.iter().zip(String::from_utf8_lossy(&blobs).lines()) {
            let is_executable = git.tree.join(path).metadata()?.permissions().mode() & 0o100 != 0;
            let mode = if is_executable { "100755" } else { "100644" }.to_owned();
            versions.push(Version { path: path.to_owned(), mode, blob: blob.to_owned() });
        }
    }
    put(git, &versions)
}
