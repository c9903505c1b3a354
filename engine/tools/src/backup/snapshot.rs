//! Writes the uncommitted work in one folder as git trees.
//!
//! Unlike a worktree's snapshot, it must work in any repository. So it passes over what git cannot
//! add, such as nested repositories and unreadable files, and takes a conflict as it stands.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::loss::Version;
use crate::worktree::git::Git;
use crate::worktree::repository::Repository;

/// Larger files are data, and copying them could fill the disk.
const MAX_FILE_BYTES: u64 = 100 << 20;

pub(super) struct Snapshot {
    /// The commit checked out, if there is one.
    pub head: Option<String>,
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
        let status = status(&git.scratch(Some(&repository.index), scratch)?.git, folder)?;
        let outputs = own_outputs();
        let entries = status.iter().filter_map(|it| parse(it));
        let (changed, staged): (Vec<_>, Vec<_>) =
            entries.filter(|(path, _)| !outputs.contains(&git.tree.join(path))).unzip();
        if changed.is_empty() && also.is_empty() {
            return Ok(None);
        }
        let head = git.head().map(|(commit, _)| commit);
        let tree_with = |change: &dyn Fn(&Git) -> io::Result<()>| {
            let index = git.scratch(None, scratch)?;
            index.git.text(&["read-tree", head.as_deref().unwrap_or("--empty")])?;
            change(&index.git)?;
            index.git.text(&["write-tree"])
        };
        let files = tree_with(&|git| {
            let add = || add(git, &[&changed, also].concat());
            // It fails if a file vanishes as it is read, as editors' and builds' drafts do.
            add().or_else(|_| add())
        })?;
        let staged: Vec<_> = staged.into_iter().flatten().collect();
        let staged =
            (!staged.is_empty()).then(|| tree_with(&|git| put(git, &staged))).transpose()?;
        Ok(Some(Self { head, files, staged }))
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

fn status(git: &Git, folder: &Path) -> io::Result<Vec<PathBuf>> {
    git.notice_hidden_edits()?;
    let query =
        "status --porcelain=v2 -z --no-renames --untracked-files=all --ignore-submodules=all";
    let query: Vec<_> = query.split(' ').map(OsStr::new).chain([folder.as_os_str()]).collect();
    git.names(&query)
}

/// The path in an entry of `git status`, and its staged version if that exists nowhere else.
fn parse(entry: &Path) -> Option<(&Path, Option<Version>)> {
    let entry = entry.as_os_str().as_bytes();
    let count = match entry.first()? {
        b'?' => 2,
        b'1' => 9,
        b'u' => 11,
        _ => return None,
    };
    let fields: Vec<_> = entry.splitn(count, |&byte| byte == b' ').collect();
    let path = Path::new(OsStr::from_bytes(fields.last()?));
    let text = |field| String::from_utf8_lossy(field).into_owned();
    let staged = match fields[..] {
        [b"1", [b'A' | b'M' | b'T', b'M' | b'T' | b'D'], _, _, mode, _, _, blob, _] => {
            Some(Version { path: path.to_owned(), mode: text(mode), blob: text(blob) })
        }
        _ => None,
    };
    Some((path, staged))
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
    git.on_paths(&["update-index", "--add", "--replace", "-z", "--stdin"], &present)
}
