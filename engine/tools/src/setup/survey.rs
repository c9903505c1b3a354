//! Finding the files that git and fanout obey, and telling which changes to them are plain.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, io};

use fanout_guard::{is_plain_setting, real_path};
use ignore::{WalkBuilder, WalkState};

use crate::lock;
use crate::worktree::git::Git;

pub(super) const PENDING_REBASE: &str = "rebase-merge/git-rebase-todo";
const IN_GIT_FOLDER: [&str; 5] =
    ["config", "config.worktree", "commondir", "hooks", PENDING_REBASE];

#[derive(Clone, PartialEq)]
pub(super) enum Entry {
    File(Vec<u8>, Permissions),
    Link(PathBuf),
}

#[derive(Default)]
pub(super) struct Survey {
    pub roots: Vec<PathBuf>,
    pub exempt: Option<PathBuf>,
    pub git_folders: BTreeSet<PathBuf>,
    /// Files, and folders of hooks. They need not exist.
    pub places: BTreeSet<PathBuf>,
    /// Those of the places that settings or links name.
    pub named: BTreeSet<PathBuf>,
    accepted: BTreeMap<PathBuf, Entry>,
    /// The inode of each folder of hooks that only the user can change.
    mounted: BTreeMap<PathBuf, u64>,
}

impl Survey {
    pub fn take(roots: Vec<PathBuf>, is_users: bool, exempt: Option<PathBuf>) -> Self {
        let mut survey = Self { roots, exempt, ..Self::default() };
        survey.find_repositories();
        // Links are followed only now, while they are all the user's.
        let links = survey.entries().into_iter().filter(|(_, it)| matches!(it, Entry::Link(_)));
        let named = if is_users { named_places(&survey.roots[0]) } else { Vec::new() };
        let real = links.filter_map(|(link, _)| real_path(&link).ok()).chain(named);
        let is_writable = |place: &PathBuf| survey.roots.iter().any(|root| place.starts_with(root));
        survey.named = real.filter(is_writable).collect();
        survey.places.extend(survey.named.clone());
        survey.accepted = survey.entries();
        survey
    }

    /// Stops watching the folders among these, for as long as each is the one that agents' commands
    /// have read-only. Files stay watched, as git saves one by replacing it, which ends its mount.
    pub fn leave_to_mounts<'a>(&mut self, read_only: impl Iterator<Item = &'a Path>) {
        let folders = read_only.filter(|path| path.is_dir());
        self.mounted.extend(folders.filter_map(|folder| Some((folder.to_owned(), inode(folder)?))));
    }

    fn is_mounted(&self, folder: &Path) -> bool {
        self.mounted.get(folder).is_some_and(|&mounted| inode(folder) == Some(mounted))
    }

    /// Git enters nested repositories, submodules and bare ones alike, ignored or not.
    pub fn find_repositories(&mut self) {
        let (mut walker, marks) = (WalkBuilder::new(&self.roots[0]), Mutex::new(Vec::new()));
        for root in &self.roots[1..] {
            walker.add(root);
        }
        let exempt = self.exempt.clone();
        walker.standard_filters(false).filter_entry(move |entry| match entry.file_type() {
            Some(kind) if kind.is_dir() => Some(entry.path()) != exempt.as_deref(),
            _ => is_mark(entry.path()),
        });
        walker.build_parallel().run(|| {
            Box::new(|entry| {
                let mark = entry.ok().map(ignore::DirEntry::into_path).filter(|it| is_mark(it));
                lock(&marks).extend(mark);
                WalkState::Continue
            })
        });
        for mark in lock(&marks).drain(..) {
            if mark.ends_with(".git") {
                self.places.insert(mark);
            } else if let Some(folder) = mark.parent().filter(|folder| is_git_folder(folder)) {
                self.places.extend(IN_GIT_FOLDER.map(|name| folder.join(name)));
                self.git_folders.insert(folder.to_owned());
            }
        }
    }

    /// What has changed and could run a program, each with what it was.
    pub fn dangers(&mut self) -> Vec<(PathBuf, Option<Entry>)> {
        let mut dangers = Vec::new();
        for (path, now) in self.entries() {
            let old = self.accepted.get(&path);
            if old == Some(&now) || self.is_plain(&path, &now) {
                continue;
            }
            if self.has_plain_settings(&path, old, &now).unwrap_or(false) {
                self.accepted.insert(path, now);
            } else {
                dangers.push((path, old.cloned()));
            }
        }
        dangers
    }

    fn entries(&self) -> BTreeMap<PathBuf, Entry> {
        let is_real = |path: &Path| path.canonicalize().is_ok_and(|real| real == path);
        let places = self.places.iter().filter(|place| place.parent().is_some_and(is_real));
        let files = places.filter(|place| !self.is_mounted(place)).flat_map(|place| {
            match fs::read_dir(place) {
                Ok(hooks) if is_real(place) && !place.ends_with(".git") => {
                    hooks.flatten().map(|hook| hook.path()).collect()
                }
                _ => vec![place.clone()],
            }
        });
        let is_inert =
            |file: &Path| file.extension().is_some_and(|it| it == "sample" || it == "refused");
        let entry = |file: PathBuf| match file.symlink_metadata().ok()? {
            found if found.is_file() => {
                let bytes = fs::read(&file).unwrap_or_default();
                Some((file, Entry::File(bytes, found.permissions())))
            }
            _ => fs::read_link(&file).ok().map(|target| (file, Entry::Link(target))),
        };
        files.filter(|file| !is_inert(file)).filter_map(entry).collect()
    }

    /// A pointer to a git folder that is itself watched, or a rebase with no commands to run.
    fn is_plain(&self, path: &Path, now: &Entry) -> bool {
        let Entry::File(bytes, _) = now else {
            return false;
        };
        let text = String::from_utf8_lossy(bytes);
        if path.ends_with(PENDING_REBASE) {
            return !text
                .lines()
                .any(|line| matches!(line.split_whitespace().next(), Some("x" | "exec")));
        }
        let target = text.strip_prefix("gitdir: ").unwrap_or(&text).trim_end_matches(['\r', '\n']);
        (path.ends_with(".git") || path.ends_with("commondir"))
            && real_path(&path.with_file_name(target))
                .is_ok_and(|it| self.git_folders.contains(&it))
    }

    /// Whether it is a repository's settings, and gained only such as `git checkout --track` adds.
    fn has_plain_settings(
        &self,
        path: &Path,
        old: Option<&Entry>,
        now: &Entry,
    ) -> io::Result<bool> {
        let settings = |entry: Option<&Entry>| match entry {
            None => Ok(Vec::new()),
            Some(Entry::Link(_)) => Err(io::ErrorKind::InvalidData.into()),
            Some(Entry::File(bytes, _)) => list(Path::new("/"), &["--file", "-"], bytes),
        };
        // A submodule's settings name its tree.
        let names_own_tree = |tree: &str| {
            let pointer = real_path(&path.with_file_name(tree).join(".git"));
            pointer.is_ok_and(|pointer| self.places.contains(&pointer))
        };
        let is_settings = path.file_stem().is_some_and(|stem| stem == "config")
            && path.parent().is_some_and(|folder| self.git_folders.contains(folder));
        let before = settings(old)?;
        let is_plain = |setting: &String| match setting.split_once('\n') {
            Some(("core.worktree", tree)) => names_own_tree(tree),
            pair => is_plain_setting(pair.map_or(setting, |(key, _)| key)),
        };
        Ok(is_settings && settings(Some(now))?.iter().all(|it| before.contains(it) || is_plain(it)))
    }
}

fn inode(path: &Path) -> Option<u64> {
    path.symlink_metadata().ok().map(|found| found.ino())
}

fn is_mark(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name == "HEAD" || name == ".git")
}

pub(super) fn is_git_folder(folder: &Path) -> bool {
    let has = |name| folder.join(name).symlink_metadata().is_ok();
    has("HEAD") && (has("objects") || has("commondir"))
}

fn config_home(home: &Path) -> PathBuf {
    env::var_os("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from)
}

/// Where the user's `fanout.toml` may be.
pub(crate) fn own_settings(home: &Path) -> [PathBuf; 2] {
    [config_home(home), home.join("Library/Application Support")]
        .map(|it| it.join("fanout/fanout.toml"))
}

/// The real paths of the user's own settings, and of the hooks and further settings that git's name.
pub(crate) fn named_places(folder: &Path) -> Vec<PathBuf> {
    let home = env::home_dir().unwrap_or_default();
    let mut places = vec![home.join(".gitconfig"), config_home(&home).join("git/config")];
    places.extend(own_settings(&home));
    let top = folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(folder);
    for [origin, setting] in list(top, &["--show-origin"], b"").unwrap_or_default().as_chunks().0 {
        let (key, value) = setting.split_once('\n').unwrap_or_default();
        let value = value.strip_prefix("~/").map_or(value.into(), |rest| home.join(rest));
        if key == "core.hookspath" {
            places.push(top.join(value));
        } else if key.starts_with("include") {
            places.push(top.join(origin.trim_start_matches("file:")).with_file_name(value));
        }
    }
    places.iter().filter_map(|place| real_path(place).ok()).collect()
}

/// Git's own reading of settings: each is a key, a line break and a value.
fn list(folder: &Path, options: &[&str], input: &[u8]) -> io::Result<Vec<String>> {
    let listed = Git::new(folder).bytes(&[&["config", "--list", "-z"], options].concat(), input)?;
    Ok(String::from_utf8_lossy(&listed).split_terminator('\0').map(str::to_owned).collect())
}
