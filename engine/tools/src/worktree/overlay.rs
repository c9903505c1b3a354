//! The git folder that an isolated agent's own commands use.
//!
//! A plain worktree commits into the user's `.git`, which would have to be writable, hooks and
//! branches included. This folder borrows the user's objects and settings and starts with a copy
//! of their refs, so all of git works in the worktree and none of it reaches the repository.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::git::{self, Git};
use super::repository::Repository;

const REF_FORMAT: &str = "--format=%(objectname) %(refname)";

pub(super) struct Overlay {
    pub folder: PathBuf,
    /// The refs that it started with, out of the agent's reach.
    first_refs: PathBuf,
    git: Git,
}

impl Overlay {
    pub fn beside(tree: &Path) -> Self {
        let folder = tree.with_file_name("git");
        Self {
            git: Git::at(tree, &folder, &folder),
            first_refs: tree.with_file_name("refs"),
            folder,
        }
    }

    /// Makes the folder, at `commit` and with a copy of `index`, and points the tree at it.
    pub fn create(&self, users: &Repository, commit: &str, index: &Path) -> io::Result<()> {
        let inside = |name: &str| self.folder.join(name);
        fs::create_dir_all(inside("objects/info"))?;
        fs::create_dir(inside("refs"))?;
        fs::create_dir(inside("info"))?;
        fs::write(inside("HEAD"), format!("{commit}\n"))?;
        let objects = users.common.join("objects");
        fs::write(inside("objects/info/alternates"), format!("{}\n", objects.display()))?;
        let listing = ["for-each-ref", REF_FORMAT, "refs/heads", "refs/remotes", "refs/tags"];
        fs::write(&self.first_refs, users.git.bytes(&listing, b"")?)?;
        fs::copy(&self.first_refs, inside("packed-refs"))?;
        for name in ["hooks", "info/exclude", "info/attributes", "shallow"] {
            if users.common.join(name).exists() {
                std::os::unix::fs::symlink(users.common.join(name), inside(name))?;
            }
        }
        git::copy_index(index, &inside("index"))?;
        self.configure(users, commit)?;
        fs::write(self.git.tree.join(".git"), format!("gitdir: {}\n", self.folder.display()))
    }

    /// Writes the settings afresh. They can name programs, so this must come before we run git
    /// here, unconfined, after the agent.
    pub fn configure(&self, users: &Repository, commit: &str) -> io::Result<()> {
        let settings = users.common.join("config").display().to_string();
        let settings = settings.replace('\\', r"\\").replace('"', "\\\"");
        let hash = if commit.len() == 40 { "sha1" } else { "sha256" };
        let config = format!(
            "[include]\npath = \"{settings}\"\n\
             [core]\nrepositoryformatversion = 1\nbare = false\n\
             [extensions]\nobjectformat = {hash}\n"
        );
        super::record::write_whole(&self.folder.join("config"), config.as_bytes())
    }

    pub fn descends_from(&self, commit: &str) -> io::Result<bool> {
        let check = self.git.attempt(&["merge-base", "--is-ancestor", commit, "HEAD"], b"")?;
        Ok(check.status.success())
    }

    /// The commit checked out, if the agent did not make it.
    pub fn old_head(&self) -> io::Result<Option<String>> {
        let Some((head, _)) = self.git.head() else {
            return Ok(None);
        };
        let first = String::from_utf8_lossy(&fs::read(&self.first_refs)?).into_owned();
        let commits = first.lines().filter_map(|line| line.split(' ').next());
        let known: String = commits.map(|commit| format!("^{commit}\n")).collect();
        let newer = ["rev-list", "-1", "--ignore-missing", &head, "--stdin"];
        let is_old = self.git.bytes(&newer, known.as_bytes())?.is_empty();
        Ok(is_old.then_some(head))
    }

    /// Files that the agent's git tracks although they match an ignore rule.
    pub fn tracked_but_ignored(&self) -> io::Result<Vec<PathBuf>> {
        self.git.names(&["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"])
    }

    /// Copies the branches that the agent made or moved to the repository, and names them.
    /// One whose name is taken there goes under `fanout/<worktree>/`.
    pub fn export_branches(&self, users: &Repository, worktree: &str) -> io::Result<Vec<String>> {
        let first = String::from_utf8_lossy(&fs::read(&self.first_refs)?).into_owned();
        let first: std::collections::HashSet<_> = first.lines().collect();
        let now = self.git.text(&["for-each-ref", REF_FORMAT, "refs/heads"])?;
        let export = |(commit, branch): (&str, &str)| {
            let (source, wanted) = (self.folder.to_string_lossy(), format!("refs/heads/{branch}"));
            let fetch =
                ["fetch", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", &source, &wanted];
            users.git.text(&fetch)?;
            if users.git.text(&["update-ref", &wanted, commit, ""]).is_ok() {
                return Ok(branch.to_owned());
            }
            let renamed = format!("fanout/{worktree}/{branch}");
            users.git.text(&["update-ref", &format!("refs/heads/{renamed}"), commit])?;
            Ok(renamed)
        };
        (now.lines().filter(|line| !first.contains(line)))
            .filter_map(|line| line.split_once(" refs/heads/"))
            .map(export)
            .collect()
    }
}
