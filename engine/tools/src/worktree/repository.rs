//! The user's repository: taking a snapshot of its working tree, and merging into it.
//!
//! Merges are worked out among git's objects, where a conflict harms nothing. Only a clean
//! result reaches the working tree, and the user's index and branch are never written.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::Receipt;
use super::git::{self, Difference, Git};

pub(crate) struct Repository {
    pub git: Git,
    /// The folder that all worktrees of the repository share.
    pub common: PathBuf,
    pub index: PathBuf,
}

/// The user's working tree at one moment.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) struct Snapshot {
    pub commit: String,
    /// The user's last commit, if the snapshot adds uncommitted work to it.
    pub parent: Option<String>,
}

impl Repository {
    pub fn discover(folder: &Path) -> io::Result<Self> {
        let git = Git::new(folder);
        let query = [
            "rev-parse",
            "--path-format=absolute",
            "--show-toplevel",
            "--git-common-dir",
            "--git-dir",
        ];
        match git.text(&query)?.lines().collect::<Vec<_>>()[..] {
            [top, common, own] => Ok(Self {
                git: Git::new(Path::new(top)),
                common: common.into(),
                index: Path::new(own).join("index"),
            }),
            _ => Err(io::Error::other("the repository's path holds a line break")),
        }
    }

    pub fn ignores(&self, folder: &Path) -> io::Result<bool> {
        let ignored = || {
            Git::new(folder)
                .attempt(&["--no-literal-pathspecs", "check-ignore", "--quiet", "."], b"")
        };
        Ok(folder != self.git.tree && ignored()?.status.success())
    }

    /// Commits the working tree as it is, untracked files included, on no branch.
    pub(super) fn snapshot(&self, scratch: &Path) -> io::Result<Snapshot> {
        let tree = self.git.scratch(Some(&self.index), scratch)?.git.stage(&[])?;
        let parent = match self.git.head() {
            Some((commit, same)) if same == tree => {
                return Ok(Snapshot { commit, parent: None });
            }
            head => head.map(|(commit, _)| commit),
        };
        let commit = self.git.commit(&tree, parent.as_deref(), "Uncommitted changes")?;
        Ok(Snapshot { commit, parent })
    }

    /// Fails if there is uncommitted work that a snapshot would miss.
    pub fn check_carriable(&self) -> io::Result<()> {
        let query = [
            "status",
            "--porcelain=v2",
            "-z",
            "--no-renames",
            "--untracked-files=all",
            "--ignore-submodules=none",
        ];
        for entry in self.git.names(&query)? {
            let entry = entry.to_string_lossy();
            let after = |fields: usize| entry.splitn(fields + 1, ' ').last().unwrap_or_default();
            let obstacle = match entry.split(' ').collect::<Vec<_>>()[..] {
                ["u", ..] => format!("`{}` has an unresolved conflict", after(10)),
                ["1", _, state, ..] if state.contains(['M', 'U']) => {
                    format!("the submodule `{}` has uncommitted changes", after(8))
                }
                ["?", ..] if entry.ends_with('/') => {
                    format!(
                        "`{}` is a repository of its own, neither ignored nor a submodule",
                        after(1)
                    )
                }
                _ => continue,
            };
            return Err(io::Error::other(obstacle));
        }
        Ok(())
    }

    /// Fails if one of the files is a hook or settings, which git would obey before any review.
    pub fn check_inert(&self, files: &[String]) -> io::Result<()> {
        let places = crate::setup::named_places(&self.git.tree);
        let is_obeyed = |file: &&String| {
            let file = self.git.tree.join(file);
            places.iter().any(|place| file.ancestors().take(2).any(|above| above == place))
        };
        match files.iter().find(is_obeyed) {
            Some(file) => Err(io::Error::other(format!("your git would obey `{file}` unconfined"))),
            None => Ok(()),
        }
    }

    /// Merges captured changes into the working tree: whole or not at all.
    pub(super) fn merge(&self, receipt: &Receipt, scratch: &Path) -> io::Result<()> {
        let Receipt { base, commit, .. } = receipt;
        let changed = self.git.differences(base, commit)?;
        let scratch = self.git.scratch(Some(&self.index), scratch)?;
        let git = &scratch.git;
        // Git would overwrite an ignored file without a word. Staged, it conflicts.
        let in_the_way: Vec<_> = changed.iter().filter_map(|file| self.occupant(file)).collect();
        let ours = git.stage(&in_the_way)?;
        let merged = three_way(git, &git.commit(&ours, Some(base), "The working tree")?, commit)?;
        // Fails, having touched nothing, if the user has saved one of the files since.
        let update = ["read-tree", "-m", "-u", "--no-sparse-checkout", &ours, &merged];
        git.text(&[&update[..], &["--dry-run"]].concat())?;
        let private = receipt.private.iter();
        let private = private.map(|(path, mode)| (self.git.tree.join(path), *mode));
        let modes: Vec<_> = private.chain(self.modes(&changed)).collect();
        let applied = git.attempt(&update, b"")?;
        // A file that cannot be removed is only a warning to git.
        let is_whole = applied.status.success()
            && !String::from_utf8_lossy(&applied.stderr).contains("unable to unlink");
        if !is_whole {
            self.roll_back(git, &ours, &merged)?;
        }
        modes.iter().for_each(|(path, mode)| restore_mode(path, *mode));
        is_whole.then_some(()).ok_or_else(|| git::error_of(&applied))
    }

    /// Lets git collect changes that are safe elsewhere.
    pub fn unpin(&self, name: &str) {
        // A ref that stays costs only space.
        let _ = self.git.text(&["update-ref", "-d", &super::pin(name)]);
    }

    fn modes(&self, files: &[Difference]) -> Vec<(PathBuf, u32)> {
        let paths = files.iter().map(|file| self.git.tree.join(&file.path));
        paths.filter_map(|path| mode_of(&path).map(|mode| (path, mode))).collect()
    }

    /// What the user has at a changed file's place, or as a file where it needs a folder.
    fn occupant<'a>(&self, file: &'a Difference) -> Option<&'a Path> {
        let paths: Vec<_> = file.path.ancestors().collect();
        paths.into_iter().rev().skip(1).find(|path| {
            let found = self.git.tree.join(path).symlink_metadata();
            found.is_ok_and(|found| !found.is_dir() || *path == file.path)
        })
    }

    fn roll_back(&self, git: &Git, ours: &str, merged: &str) -> io::Result<()> {
        let changed = git.differences(ours, merged)?;
        let (added, others): (Vec<_>, Vec<_>) = changed.iter().partition(|file| file.added);
        for file in added {
            // It is absent if the merge stopped before it.
            let _ = fs::remove_file(git.tree.join(&file.path));
        }
        git.text(&["read-tree", ours])?;
        git.text(&["update-index", "-q", "--refresh"])?;
        let others: Vec<_> = others.iter().map(|file| file.path.as_path()).collect();
        git.on_paths(&["checkout-index", "--force", "-z", "--stdin"], &others).map_err(|error| {
            io::Error::other(format!("a part was written, and could not be undone: {error}"))
        })
    }
}

pub(super) fn mode_of(file: &Path) -> Option<u32> {
    let found = file.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
    Some(found.permissions().mode())
}

/// Git writes files anew and knows only whether they are programs, so a private file would
/// become readable by all.
fn restore_mode(file: &Path, old: u32) {
    const EXECUTE: u32 = 0o111;
    let mode = match mode_of(file) {
        None => return,
        Some(new) if new & EXECUTE == 0 => old & !EXECUTE,
        Some(_) if old & EXECUTE == 0 => old | (old & 0o444) >> 2,
        Some(_) => old,
    };
    // Some file systems have no modes.
    let _ = fs::set_permissions(file, fs::Permissions::from_mode(mode));
}

fn three_way(git: &Git, ours: &str, theirs: &str) -> io::Result<String> {
    let merge = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs];
    let output = git.attempt(&merge, b"")?;
    let mut names = git::names(&output.stdout).map(|name| name.display().to_string());
    match (output.status.code(), names.next()) {
        (Some(0), Some(tree)) => Ok(tree),
        (Some(1), Some(_)) => {
            let files: Vec<_> = names.take(10).collect();
            Err(io::Error::other(format!("merge conflict in {}", files.join(", "))))
        }
        _ => Err(git::error_of(&output)),
    }
}

pub(super) fn require_version(version: &str) -> io::Result<()> {
    let numbers = version.split([' ', '.']).filter_map(|number| number.parse::<u32>().ok());
    match numbers.ge([2, 38]) {
        true => Ok(()),
        false => {
            Err(io::Error::other(format!("git 2.38 or later is needed, and this is {version}")))
        }
    }
}
