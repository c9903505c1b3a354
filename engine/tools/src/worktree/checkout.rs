//! One temporary worktree on disk: making it, capturing what changed in it, and removing it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::Receipt;
use super::git::{Difference, Git};
use super::overlay::Overlay;
use super::record::{self, Origin};
use super::repository::mode_of;
use super::{Merged, Shared};

pub(super) const ORIGIN: &str = "origin.json";

pub(super) struct Checkout {
    pub name: String,
    origin: Origin,
    pub git: Git,
    overlay: Overlay,
}

impl Checkout {
    /// Also gives its folder, locked.
    pub fn create(shared: &Shared, label: &str) -> io::Result<(Self, File)> {
        let (repository, prefix) = (&shared.repository, plain_name(label) + &shared.mark);
        let made = tempfile::Builder::new().prefix(&prefix).tempdir_in(shared.folder(""))?;
        let in_use = File::open(&made)?;
        in_use.try_lock()?;
        let name = file_name(made.path());
        let tree = made.path().join(&name);
        let start = {
            // Git's list of worktrees is not safe to change from two processes at once.
            let _folder_lock = shared.workspace.lock_for_git();
            let start = repository.snapshot(made.path())?;
            let path = tree.to_string_lossy();
            (repository.git).text(&[
                "worktree",
                "add",
                "--detach",
                "--no-checkout",
                &path,
                &start.commit,
            ])?;
            start
        };
        let origin = Origin { repository: repository.git.tree.clone(), start };
        let checkout = Self::open(shared, &name, origin).fill(shared);
        match checkout {
            Ok(_) => drop(made.keep()),
            Err(_) => shared.remove_checkout(&name),
        }
        Ok((checkout?, in_use))
    }

    pub fn open(shared: &Shared, name: &str, origin: Origin) -> Self {
        let tree = shared.folder(name).join(name);
        let git = shared.repository.git.at(&tree, &shared.admin(name), &shared.repository.common);
        Self { name: name.to_owned(), origin, overlay: Overlay::beside(&git), git }
    }

    fn fill(self, shared: &Shared) -> io::Result<Self> {
        self.git.text(&["read-tree", "--reset", "-u", "HEAD"])?;
        let index = shared.admin(&self.name).join("index");
        self.overlay.create(&shared.repository, &self.origin.start.commit, &index)?;
        fs::create_dir_all(self.git.tree.join(&shared.prefix))?;
        for folder in shared.prefix.ancestors() {
            self.link_packages(&self.origin.repository, &folder.join("node_modules"))?;
        }
        record::save(&shared.folder(&self.name).join(ORIGIN), &self.origin)?;
        Ok(self)
    }

    /// Links the user's installed packages, which git ignores and tests need. The folder itself
    /// is real, so that ignore rules match it and tools can keep caches in it.
    fn link_packages(&self, users: &Path, packages: &Path) -> io::Result<()> {
        let (from, to) = (users.join(packages), self.git.tree.join(packages));
        if !from.is_dir() || to.exists() {
            return Ok(());
        }
        fs::create_dir(&to)?;
        fs::read_dir(&from)?.try_for_each(|entry| {
            let name = entry?.file_name();
            match name.as_encoded_bytes() {
                [b'@', ..] => self.link_packages(users, &packages.join(&name)),
                [b'.', ..] if name != ".bin" => Ok(()),
                _ => symlink(self.package(users, from.join(&name)), to.join(&name)),
            }
        })
    }

    /// A workspace's own package is a link into the user's tree. Tests must get the agent's copy.
    fn package(&self, users: &Path, installed: PathBuf) -> PathBuf {
        let own = || {
            let real = installed.canonicalize().ok()?;
            Some(self.git.tree.join(real.strip_prefix(users).ok()?))
        };
        let is_source = |own: &PathBuf| own.exists() && own.iter().all(|it| it != "node_modules");
        own().filter(is_source).unwrap_or(installed)
    }

    /// What a shell must be able to write in order to work and commit here.
    pub fn writable(&self) -> Vec<PathBuf> {
        vec![self.git.tree.clone(), self.overlay.folder.clone()]
    }

    /// Commits everything that differs from the start, and pins it to a ref. `written` are the
    /// files that the agent wrote on purpose, which count even if git ignores them.
    pub fn capture(&self, shared: &Shared, written: &[PathBuf]) -> io::Result<Receipt> {
        let index = shared.admin(&self.name).join("index");
        let scratch = self.git.scratch(Some(&index), &shared.folder(&self.name))?;
        let git = &scratch.git;
        self.overlay.configure(&shared.repository, &self.origin.start.commit)?;
        let added = self.overlay.tracked_but_ignored()?;
        let wanted: Vec<_> = written.iter().chain(&added).map(PathBuf::as_path).collect();
        let tree = git.stage(&wanted)?;
        let base = self.base()?;
        let changed = git.differences(&base, &tree)?;
        check_no_nested_work(git, &changed)?;
        let commit = git.commit(&tree, Some(&base), &self.name)?;
        shared.repository.git.text(&["update-ref", &super::pin(&self.name), &commit])?;
        let ignored = git.names(&[
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
            "--no-empty-directory",
        ])?;
        let left_out = (ignored.iter().filter(|path| !is_cache(&git.tree.join(path))))
            .map(|path| path.display().to_string());
        Ok(Receipt {
            name: self.name.clone(),
            base,
            commit,
            brings: Merged {
                files: changed.iter().map(|file| file.path.display().to_string()).collect(),
                branches: self.overlay.export(
                    &shared.repository,
                    &self.name,
                    &self.origin.start.commit,
                )?,
                left_out: left_out.collect(),
            },
            private: private_modes(&git.tree, &changed),
            merged: false,
        })
    }

    /// An agent that moves off the snapshot, as by `git reset --hard main`, loses sight of the
    /// user's uncommitted work, and of their commits if it checks out an older one. Neither must
    /// come back as a deletion.
    fn base(&self) -> io::Result<String> {
        let start = &self.origin.start;
        let last = start.parent.as_ref().unwrap_or(&start.commit);
        for commit in [&start.commit, last] {
            if self.overlay.descends_from(commit)? {
                return Ok(commit.clone());
            }
        }
        Ok(self.overlay.old_head()?.unwrap_or_else(|| last.clone()))
    }
}

/// A commit holds only the id of a nested repository, so work inside one would be lost.
fn check_no_nested_work(git: &Git, changed: &[Difference]) -> io::Result<()> {
    let submodules = git.submodules()?;
    let touched = submodules.iter().filter(|path| !is_untouched(&git.tree.join(path)));
    let moved = changed.iter().filter(|file| file.is_repository);
    match moved.map(|file| &file.path).chain(touched).next() {
        None => Ok(()),
        Some(path) => Err(io::Error::other(format!(
            "`{}` is a repository of its own, which a merge cannot carry",
            path.display()
        ))),
    }
}

fn private_modes(tree: &Path, changed: &[Difference]) -> Vec<(String, u32)> {
    let private = |file: &Difference| {
        let mode = mode_of(&tree.join(&file.path)).filter(|mode| mode & 0o004 == 0)?;
        Some((file.path.to_str()?.to_owned(), mode))
    };
    let added = changed.iter().filter(|file| file.added);
    added.filter_map(private).collect()
}

/// Whether an ignored folder is one that tools make again when they need it.
fn is_cache(folder: &Path) -> bool {
    ["node_modules", "__pycache__"].iter().any(|name| folder.ends_with(name))
        || folder.join("CACHEDIR.TAG").exists()
}

fn is_untouched(submodule: &Path) -> bool {
    if !submodule.join(".git").exists() {
        return !fs::read_dir(submodule).is_ok_and(|mut entries| entries.next().is_some());
    }
    (Git::new(submodule).text(&["status", "--porcelain"])).is_ok_and(|changes| changes.is_empty())
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// A label made fit for a file name and a ref.
fn plain_name(label: &str) -> String {
    let plain =
        label.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' });
    plain.take(40).collect()
}
