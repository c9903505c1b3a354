//! Keeps agents from changing what git and fanout obey when they later run unconfined.
//!
//! Landlock cannot take a subfolder out of a writable one. Read-only mounts need privileges on
//! many systems, and would miss repositories made later. So hooks and settings are recorded when
//! the first agent starts to write, and put back after every call, whoever changed them. A record
//! for each call would take one agent's hook, written as another's call began, for the user's own.

mod survey;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use cap_std::fs::{Dir, Permissions};

pub(crate) use self::survey::named_places;
use self::survey::{Entry, Survey};
use crate::lock;

/// The hooks and settings within some writable folders.
pub(crate) struct Setup {
    /// The working folder, then any git folder that the user has made writable.
    roots: Vec<PathBuf>,
    is_users: bool,
    /// Where fanout itself makes repositories.
    pub exempt: OnceLock<PathBuf>,
    /// How many agents are writing, and what there was before the first of them.
    watched: Mutex<Option<(usize, Survey)>>,
}

/// Held by an agent from its first call that may write. Between such agents, the user's own
/// changes stand.
pub(crate) struct Watch(Arc<Setup>);

impl Setup {
    /// In a worktree, the files that the user's settings name are harmless copies.
    pub fn new(folder: &Path, writable: &[PathBuf], is_users: bool) -> Arc<Self> {
        let listed = writable.iter().filter(|listed| survey::is_git_folder(listed));
        let roots = [folder.to_owned()].into_iter().chain(listed.cloned()).collect();
        Arc::new(Self { roots, is_users, exempt: OnceLock::new(), watched: Mutex::default() })
    }

    pub fn watch(self: Arc<Self>) -> Watch {
        lock(&self.watched).get_or_insert_with(|| (0, Survey::take(&self))).0 += 1;
        Watch(self)
    }

    /// Undoes every change that could run a program, and says what it did with each.
    /// It looks for new repositories only if it is `thorough`.
    pub fn restore(&self, thorough: bool) -> Vec<String> {
        let mut watched = lock(&self.watched);
        let Some((_, survey)) = &mut *watched else {
            return Vec::new();
        };
        if thorough {
            survey.find_repositories(self);
        }
        let undo = |(path, old): (PathBuf, Option<Entry>)| match self.put_back(&path, old) {
            Ok(aside) => format!("moved to `{}`", aside.display()),
            Err(error) => format!("`{}` could not be put back: {error}", path.display()),
        };
        survey.dangers().into_iter().map(undo).collect()
    }

    /// The new version is kept, as it may be the user's. Going through a capability, a symlink
    /// swapped in meanwhile cannot turn this against files outside.
    fn put_back(&self, path: &Path, old: Option<Entry>) -> io::Result<PathBuf> {
        let within = |root| Some((root, path.strip_prefix(root).ok()?));
        let (root, path) = self.roots.iter().find_map(within).ok_or(io::ErrorKind::NotFound)?;
        let dir = Dir::open_ambient_dir(root, cap_std::ambient_authority())?;
        let names = (1..).map(|number| path.with_added_extension(format!("{number}.refused")));
        let aside = { names }.find(|name| dir.symlink_metadata(name).is_err()).unwrap_or_default();
        dir.rename(path, &dir, &aside)?;
        match old {
            Some(Entry::Link(target)) => dir.symlink_contents(target, path)?,
            Some(Entry::File(bytes, mode)) => {
                dir.write(path, bytes)?;
                dir.set_permissions(path, Permissions::from_std(mode))?;
            }
            None => {}
        }
        Ok(aside)
    }
}

/// A call that is cancelled, or what it left in the background, is caught here.
impl Drop for Watch {
    fn drop(&mut self) {
        let mut watched = lock(&self.0.watched);
        if let Some((writers @ 2.., _)) = &mut *watched {
            *writers -= 1;
            return;
        }
        drop(watched);
        self.0.restore(true);
        lock(&self.0.watched).take_if(|(writers, _)| {
            *writers -= 1;
            *writers == 0
        });
    }
}
