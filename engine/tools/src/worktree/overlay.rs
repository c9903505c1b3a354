//! The git folder that an isolated agent's own commands use.
//!
//! A plain worktree commits into the user's `.git`, which would have to be writable, hooks and
//! branches included. This folder borrows the user's objects and settings and starts with a copy
//! of their refs, so all of git works in the worktree and none of it reaches the repository.

use std::collections::HashSet;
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
    pub fn beside(own: &Git) -> Self {
        let (tree, folder) = (&own.tree, own.tree.with_file_name("git"));
        Self {
            git: own.at(tree, &folder, &folder),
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
             [core]\nrepositoryformatversion = 1\nbare = false\nlogallrefupdates = true\n\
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
        Ok(self.new_commits(&["-1", &head])?.is_empty().then_some(head))
    }

    /// What `rev-list` gives, less the commits that the user's refs held at the start.
    fn new_commits(&self, arguments: &[&str]) -> io::Result<String> {
        let first = self.first_refs()?;
        let commits = first.lines().filter_map(|line| line.split(' ').next());
        let known: String = commits.map(|commit| format!("^{commit}\n")).collect();
        let list = [&["rev-list", "--ignore-missing", "--stdin"], arguments].concat();
        Ok(String::from_utf8_lossy(&self.git.bytes(&list, known.as_bytes())?).into_owned())
    }

    fn first_refs(&self) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(&self.first_refs)?).into_owned())
    }

    /// Files that the agent's git tracks although they match an ignore rule.
    pub fn tracked_but_ignored(&self) -> io::Result<Vec<PathBuf>> {
        self.git.names(&["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"])
    }

    /// Copies what the agent made or moved to the repository, and names it. A branch or a tag
    /// whose name is taken there goes under `fanout/<worktree>/`.
    pub fn export(
        &self,
        users: &Repository,
        worktree: &str,
        start: &str,
    ) -> io::Result<Vec<String>> {
        let first = self.first_refs()?;
        let first: HashSet<_> = first.lines().collect();
        let now = self.git.text(&["for-each-ref", REF_FORMAT, "refs/heads", "refs/tags"])?;
        let made = now.lines().filter(|line| !first.contains(line));
        let made: Vec<_> = made.filter_map(|line| line.split_once(' ')).collect();
        let loose = self.branchless_commits(start)?;
        let objects = made.iter().map(|(object, _)| *object).chain(loose.iter().map(|it| &**it));
        self.send(users, objects.collect())?;

        let set = |name: &str, object: &str| users.git.text(&["update-ref", name, object]);
        let mut names = Vec::new();
        for (object, wanted) in made {
            let (kind, name) = wanted["refs/".len()..].split_once('/').unwrap_or_default();
            let mut name = name.to_owned();
            if users.git.text(&["update-ref", wanted, object, ""]).is_err() {
                name = format!("fanout/{worktree}/{name}");
                set(&format!("refs/{kind}/{name}"), object)?;
            }
            names.push(name);
        }
        for (number, commit) in (1..).zip(loose) {
            let name = format!("fanout-commits/{worktree}/{number}");
            set(&format!("refs/{name}"), &commit)?;
            names.push(name);
        }
        Ok(names)
    }

    /// The last of each line of commits that the agent left on no branch or tag.
    fn branchless_commits(&self, start: &str) -> io::Result<Vec<String>> {
        let unnamed =
            ["--parents", "--reflog", "HEAD", "--not", "--branches", "--tags", "--remotes", start];
        let listed = self.new_commits(&unnamed)?;
        let parents: HashSet<_> = listed.lines().flat_map(|line| line.split(' ').skip(1)).collect();
        let commits = listed.lines().filter_map(|line| line.split(' ').next());
        Ok(commits.filter(|commit| !parents.contains(commit)).map(str::to_owned).collect())
    }

    fn send(&self, users: &Repository, objects: Vec<&str>) -> io::Result<()> {
        if objects.is_empty() {
            return Ok(());
        }
        let source = self.folder.to_string_lossy();
        let fetch = [
            "-c",
            "protocol.version=2",
            "fetch",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-auto-gc",
            &source,
        ];
        users.git.text(&[&fetch[..], &objects].concat()).map(drop)
    }
}
