//! Finds the uncommitted work in a folder, and in the repositories nested in it.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::loss::Version;
use crate::worktree::git::Git;
use crate::worktree::repository::Repository;

/// A file that differs from the last commit of its repository.
pub(super) struct Uncommitted {
    /// From the outermost repository's root.
    pub path: PathBuf,
    /// Its staged version, if that exists nowhere else.
    pub staged: Option<Version>,
    /// Its committed blob, if it has one.
    pub committed: Option<String>,
    /// The nested repository that it belongs to, if any.
    pub nested: Option<Git>,
}

pub(super) fn uncommitted(
    repository: &Repository,
    folder: &Path,
    scratch: &Path,
) -> io::Result<Vec<Uncommitted>> {
    let index = repository.git.scratch(Some(&repository.index), scratch)?;
    let git = &index.git;
    git.notice_hidden_edits()?;
    let query =
        "status --porcelain=v2 -z --no-renames --untracked-files=all --ignore-submodules=all";
    let query: Vec<_> = query.split(' ').map(OsStr::new).chain([folder.as_os_str()]).collect();
    // Git lists a nested repository as a folder, and nothing else.
    let (folders, mut files): (Vec<_>, Vec<_>) =
        (git.names(&query)?.iter().filter_map(|entry| parse(entry)))
            .partition(|it| it.path.as_os_str().as_bytes().ends_with(b"/"));
    for place in folders.into_iter().map(|it| it.path).chain(git.gitlinks()?) {
        let tree = git.tree.join(&place);
        if tree.starts_with(folder)
            && let Ok(inner) = Repository::discover(&tree)
            && inner.git.tree == tree
            // One that git cannot read must not cost the rest its backup.
            && let Ok(found) = uncommitted(&inner, &tree, scratch)
        {
            files.extend(found.into_iter().map(|file| Uncommitted {
                path: place.join(file.path),
                staged: None,
                committed: file.committed,
                nested: file.nested.or_else(|| Some(inner.git.clone())),
            }));
        }
    }
    Ok(files)
}

/// Reads an entry of `git status`.
fn parse(entry: &Path) -> Option<Uncommitted> {
    let entry = entry.as_os_str().as_bytes();
    let count = match entry.first()? {
        b'?' => 2,
        b'1' => 9,
        b'u' => 11,
        _ => return None,
    };
    let fields: Vec<_> = entry.splitn(count, |&byte| byte == b' ').collect();
    let path = PathBuf::from(OsStr::from_bytes(fields.last()?));
    let text = |field| String::from_utf8_lossy(field).into_owned();
    let staged = match fields[..] {
        [b"1", [b'A' | b'M' | b'T', b'M' | b'T' | b'D'], _, _, mode, _, _, blob, _] => {
            Some(Version { path: path.clone(), mode: text(mode), blob: text(blob) })
        }
        _ => None,
    };
    let committed = match fields[..] {
        [b"1", _, _, b"100644" | b"100755", _, _, blob, _, _] => Some(text(blob)),
        _ => None,
    };
    Some(Uncommitted { path, staged, committed, nested: None })
}
