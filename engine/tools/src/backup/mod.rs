//! Keeps the user's uncommitted work under a git ref before agents write, and finds out afterwards
//! whether any of it was destroyed.
//!
//! Each try of a run that writes has refs of its own, `refs/fanout/uncommitted/RUN/N/...`. They
//! are all the record there is, so a resumed run also answers for a try that was killed.

mod loss;
mod snapshot;
mod status;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io};

use self::loss::{Fate, Version};
use self::snapshot::Snapshot;
use crate::lock;
use crate::worktree::git::Git;
use crate::worktree::repository::Repository;

/// The last part of the ref for the files in the working tree.
const FILES: &str = "files";
/// The last part of the ref for staged versions that differ from those files.
const STAGED: &str = "staged";

/// Uncommitted work that was deleted or replaced while agents worked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LostFiles {
    /// Their paths, from the repository's root.
    pub files: Vec<String>,
    /// A shell command that brings back these files, and changes no others.
    pub restore: String,
}

/// The backups of one run.
pub(crate) struct Backup {
    folder: PathBuf,
    /// Fit for a ref and a file name.
    run: String,
    is_taken: Mutex<bool>,
}

impl Backup {
    pub fn new(folder: &Path, run: &str) -> Self {
        let plain = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '-' };
        let run = run.chars().map(plain).collect();
        Self { folder: folder.to_owned(), run, is_taken: Mutex::default() }
    }

    pub fn is_taken(&self) -> bool {
        *lock(&self.is_taken)
    }

    /// Saves the work, unless this try already has.
    pub fn take(&self) -> io::Result<()> {
        let mut is_taken = lock(&self.is_taken);
        if !*is_taken {
            self.in_repository(|repository, scratch| self.save(repository, scratch)).map_err(
                |cause| io::Error::other(format!("cannot back up uncommitted work first: {cause}")),
            )?;
            *is_taken = true;
        }
        Ok(())
    }

    /// What every try's backup has and the working tree lacks, the latest try first. Backups that
    /// are no longer needed are dropped.
    pub fn find_losses(&self) -> io::Result<Vec<LostFiles>> {
        self.in_repository(|repository, scratch| {
            let (mut losses, mut reported) = (Vec::new(), HashSet::new());
            for saved in self.refs(&repository.git)? {
                losses.extend(self.examine(repository, &saved, scratch, &mut reported)?);
            }
            losses.reverse();
            Ok(losses)
        })
    }

    /// Outside a repository there is nothing to do.
    fn in_repository<T: Default>(
        &self,
        work: impl FnOnce(&Repository, &Path) -> io::Result<T>,
    ) -> io::Result<T> {
        let Ok(repository) = Repository::discover(&self.folder) else {
            return Ok(T::default());
        };
        let scratch = repository.common.join(format!("fanout-{}", self.run));
        let result = work(&repository, &scratch);
        // What stays is cleared by the next try.
        let _ = fs::remove_dir_all(scratch);
        result
    }

    fn save(&self, repository: &Repository, scratch: &Path) -> io::Result<()> {
        let git = &repository.git;
        let Some(snapshot) = Snapshot::take(repository, &self.folder, &[], scratch)? else {
            return Ok(());
        };
        let number = |name: &String| name.rsplit('/').nth(1)?.parse::<u32>().ok();
        let number = self.refs(git)?.iter().filter_map(number).max().unwrap_or(0) + 1;
        let parent = git.commit(&snapshot.committed, snapshot.head.as_deref(), "Committed work")?;
        for (kind, tree) in [(FILES, Some(snapshot.files)), (STAGED, snapshot.staged)] {
            if let Some(tree) = tree {
                let commit = git.commit(&tree, Some(&parent), "Uncommitted changes")?;
                git.text(&["update-ref", &format!("{}/{number}/{kind}", self.prefix()), &commit])?;
            }
        }
        Ok(())
    }

    fn prefix(&self) -> String {
        format!("refs/fanout/uncommitted/{}", self.run)
    }

    /// Oldest first.
    fn refs(&self, git: &Git) -> io::Result<Vec<String>> {
        let list =
            ["for-each-ref", "--sort=version:refname", "--format=%(refname)", &self.prefix()];
        let is_backup = |name: &&str| name.ends_with(FILES) || name.ends_with(STAGED);
        Ok(git.text(&list)?.lines().filter(is_backup).map(str::to_owned).collect())
    }

    /// Holds one backup against the working tree. What it lost goes under a ref of its own, so that
    /// the command to restore it is short however many files there are.
    fn examine(
        &self,
        repository: &Repository,
        saved: &str,
        scratch: &Path,
        reported: &mut HashSet<Version>,
    ) -> io::Result<Option<LostFiles>> {
        let (git, is_staged) = (&repository.git, saved.ends_with(STAGED));
        let mut work = loss::work_in(git, saved)?;
        if is_staged {
            let unstaged =
                git.names(&["diff-index", "--cached", "--name-only", "-z", saved, "--"])?;
            work.retain(|file| unstaged.contains(&file.saved.path));
        }
        // A file that git has come to ignore is still there.
        let paths: Vec<_> = work.iter().map(|file| file.saved.path.as_path()).collect();
        let now = Snapshot::take(repository, &self.folder, &paths, scratch)?;
        let fates = loss::fates(git, &work, saved, now.as_ref().map_or("HEAD", |now| &now.files))?;

        let lost = work.into_iter().zip(&fates).filter(|(_, fate)| **fate == Fate::Lost);
        let lost: Vec<_> =
            lost.map(|(file, _)| file.saved).filter(|file| reported.insert(file.clone())).collect();
        let source = format!("{saved}-lost");
        if lost.is_empty() {
            git.text(&["update-ref", "-d", &source])?;
            if fates.iter().all(|fate| *fate == Fate::Intact) {
                git.text(&["update-ref", "-d", saved])?;
            }
            return Ok(None);
        }
        let index = git.scratch(None, scratch)?;
        snapshot::put(&index.git, &lost)?;
        let commit =
            git.commit(&index.git.text(&["write-tree"])?, None, "Lost uncommitted work")?;
        git.text(&["update-ref", &source, &commit])?;

        let (tree, place) =
            (git.tree.to_string_lossy(), if is_staged { "--staged" } else { "--worktree" });
        // With no attributes, git neither converts line endings nor runs filters.
        let no_attributes = format!("attr.tree={}", git.text(&["mktree"])?);
        let raw_git = ["git", "-C", &tree, "-c", "core.autocrlf=false", "-c", &no_attributes];
        let words =
            raw_git.into_iter().chain(["restore", "--overlay", place, "--source", &source, "."]);
        Ok(Some(LostFiles {
            files: lost.iter().map(|file| file.path.display().to_string()).collect(),
            restore: shlex::try_join(words).map_err(io::Error::other)?,
        }))
    }
}
