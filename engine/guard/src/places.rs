//! Where a path leads, and which places must not be destroyed.

use std::io;
use std::path::{Component, Path, PathBuf};

use globset::GlobBuilder;

use crate::field::{Field, GLOB, Reach, UNKNOWN, among};
use crate::walk::Walk;
use crate::{Guard, Refusal};

const MAX_PATH_BYTES: usize = 4_096;
const SYSTEM_FOLDERS: &str = "/bin /boot /dev /etc /home /lib /lib64 /opt /proc /root /sbin /srv \
    /sys /usr /usr/bin /usr/lib /usr/local /var /var/lib /Applications /Library /System /Users";
const HARMLESS_DEVICES: &str =
    "null zero full random urandom stdin stdout stderr tty fd pts shm tcp udp";

/// An absolute path with its symlinks and `..` resolved. Its last parts need not exist.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    if path.as_os_str().len() > MAX_PATH_BYTES {
        return Err(io::ErrorKind::InvalidFilename.into());
    }
    let mut real = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = real.pop(),
            _ => real.push(part),
        }
        if real.is_symlink() {
            real = real.canonicalize()?;
        }
    }
    Ok(real)
}

fn resolved(path: &Path) -> PathBuf {
    real_path(path).unwrap_or_else(|_| path.to_owned())
}

impl Guard {
    pub(crate) fn temporary(&self) -> Option<PathBuf> {
        self.variables.get("TMPDIR").map(|path| resolved(Path::new(path)))
    }

    /// Whether only this agent has work there.
    pub(crate) fn is_private(&self, path: &Path) -> bool {
        let temporary = self.temporary().is_some_and(|own| path.starts_with(own));
        self.in_own_worktree(path) || (temporary && !path.starts_with(&self.shared))
    }

    pub(crate) fn in_own_worktree(&self, path: &Path) -> bool {
        self.folder != self.shared && path.starts_with(&self.folder)
    }

    /// What must survive, each with its description.
    fn protected(&self) -> impl Iterator<Item = (PathBuf, &'static str)> {
        let home = self.variables.get("HOME").map(|home| resolved(Path::new(home)));
        let system = SYSTEM_FOLDERS.split(' ').map(|path| (path.into(), "a system folder"));
        [(PathBuf::from("/"), "the root folder")]
            .into_iter()
            .chain(home.map(|home| (home, "the home folder")))
            .chain([
                (self.folder.clone(), "the working folder"),
                (self.shared.clone(), "the user's folder"),
                (self.folder.join(".git"), "the repository's history"),
                (self.shared.join(".git"), "the repository's history"),
            ])
            .chain(system)
    }
}

impl Walk<'_> {
    pub(crate) fn locate(&self, path: &str) -> PathBuf {
        resolved(&self.scope.here.join(path))
    }

    pub(crate) fn will_exist(&self, folder: &Path) -> bool {
        folder == self.guard.folder
            || folder.is_dir()
            || folder.to_string_lossy().contains(UNKNOWN)
            || self.made.iter().any(|made| made.starts_with(folder))
    }

    /// Refuses a target that is, holds or empties a protected folder.
    pub(crate) fn protect_folders(&self, target: &Field) -> Result<(), Refusal> {
        if target.text.is_empty() {
            return Ok(());
        }
        let is_glob = target.reach != Reach::Itself;
        let mut path = self.entry(&target.text);
        while is_glob && path.file_name().is_some_and(|name| matches_all(&name.to_string_lossy())) {
            path.pop();
        }
        let text = path.to_string_lossy();
        let glob = GlobBuilder::new(&text).literal_separator(true).build().ok();
        let glob = glob.filter(|_| is_glob && text.contains(GLOB)).map(|it| it.compile_matcher());
        let hit =
            |place: &Path| place == path || glob.as_ref().is_some_and(|glob| glob.is_match(place));
        let other_home =
            ["/home", "/Users"].iter().any(|homes| path.parent() == Some(Path::new(homes)));
        match self.guard.protected().find(|(place, _)| place.ancestors().any(hit)) {
            Some((place, what)) => Err(Refusal::Destroys(format!("{what} ({})", place.display()))),
            None if other_home => Err(Refusal::Destroys(format!("a home folder ({text})"))),
            None => Ok(()),
        }
    }

    pub(crate) fn protect_unwritable(&self, target: &Field) -> Result<(), Refusal> {
        let path = self.locate(&target.text);
        let is_there = path.exists() || target.reach != Reach::Itself;
        match &self.guard.writable {
            Some(folders) if is_there && !folders.iter().any(|folder| path.starts_with(folder)) => {
                Err(Refusal::Unwritable(target.text.clone()))
            }
            _ => Ok(()),
        }
    }

    /// Landlock cannot take these out of the working folder, and git obeys them unconfined.
    pub(crate) fn protect_git_setup(&self, target: &Field) -> Result<(), Refusal> {
        let path = self.entry(&target.text);
        let is_setup = |part: &Path| part.ends_with(".git/hooks") || part.ends_with(".git/config");
        match path.ancestors().any(is_setup) && !self.guard.is_private(&path) {
            true => Err(Refusal::GitSetup(target.text.clone())),
            false => Ok(()),
        }
    }

    /// Like `locate`, but a symlink named without a final slash is itself the target.
    fn entry(&self, path: &str) -> PathBuf {
        let (parent, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        match name {
            "" | "." | ".." => self.locate(path),
            _ => self.locate(parent).join(name),
        }
    }

    pub(crate) fn protect_devices(&self, target: &Field) -> Result<(), Refusal> {
        let named = self.entry(&target.text);
        let device = |path: &Path| {
            let name = path.strip_prefix("/dev").ok()?.iter().next()?;
            Some(!among(&name.to_string_lossy(), HARMLESS_DEVICES))
        };
        match device(&named).or_else(|| device(&resolved(&named))) {
            Some(true) => Err(Refusal::RawDisk(target.text.clone())),
            _ => Ok(()),
        }
    }
}

/// Globs such as `*`, `.*`, `*.*` and `.[!.]*`, which leave next to nothing.
fn matches_all(name: &str) -> bool {
    name.contains('*') && name.chars().all(|letter| "*?.[]!^".contains(letter))
}
