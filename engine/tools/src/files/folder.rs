//! The working folder. File tools reach the disk only through it.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};

use cap_std::fs::{Dir, Metadata, MetadataExt, OpenOptions};
use fanout_guard::real_path;

use crate::{ToolError, lock};

/// Files above this size are left to `grep` and the shell.
pub(super) const MAX_FILE_BYTES: u64 = 64 << 20;
const OUTSIDE: &str = "is outside the working folder; use a path inside it";

/// Paths are resolved first, so that each file has one name, and then opened through a
/// capability, so that a symlink swapped in between still cannot lead outside.
pub(crate) struct Folder {
    root: PathBuf,
    dir: Dir,
    /// The user's folder that a worktree mirrors. Prompts name files by their paths there.
    mirrors: Option<PathBuf>,
    changes: Mutex<()>,
}

/// A lock on the whole folder, against other file tools, merges and other fanout processes.
pub(crate) struct FolderLock<'a> {
    _processes: Option<File>,
    _threads: MutexGuard<'a, ()>,
}

/// Tells a file's contents from its earlier ones.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Version(u64);

impl Version {
    /// Hashes the contents, as two writes can fall in one tick of the file system's clock. Past the
    /// first MiB, the size and the time stand in for them. Leaves the file at its start.
    pub fn of(mut file: &File) -> io::Result<Self> {
        const HASHED_BYTES: u64 = 1 << 20;
        let (found, mut start, mut hasher) = (file.metadata()?, Vec::new(), DefaultHasher::new());
        file.take(HASHED_BYTES).read_to_end(&mut start)?;
        file.rewind()?;
        hasher.write(&start);
        if found.len() > HASHED_BYTES {
            (found.len(), found.modified()?).hash(&mut hasher);
        }
        Ok(Self(hasher.finish()))
    }
}

impl Folder {
    pub fn open(path: &Path, mirrors: Option<&Path>) -> io::Result<Self> {
        let root = path.canonicalize()?;
        Ok(Self {
            dir: Dir::open_ambient_dir(&root, cap_std::ambient_authority())?,
            root,
            mirrors: mirrors.map(Path::to_owned),
            changes: Mutex::default(),
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn dir(&self) -> &Dir {
        &self.dir
    }

    pub fn mirrors(&self) -> Option<&Path> {
        self.mirrors.as_deref()
    }

    pub fn lock(&self) -> FolderLock<'_> {
        let threads = lock(&self.changes);
        FolderLock {
            // Some network file systems cannot lock a folder.
            _processes: (File::open(&self.root).ok()).filter(|folder| folder.lock().is_ok()),
            _threads: threads,
        }
    }

    /// The one name, relative to the root, of a path that need not exist yet.
    pub fn resolve(&self, path: &str) -> Result<PathBuf, ToolError> {
        let given = match (Path::new(path).strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.root.join(path),
        };
        let real = real_path(&given).map_err(ToolError::io(path))?;
        let inside = ([Some(self.root()), self.mirrors()].into_iter().flatten())
            .find_map(|root| real.strip_prefix(root).ok())
            .ok_or_else(|| ToolError::about(path, OUTSIDE))?;
        Ok(Path::new(".").join(inside))
    }

    /// The file and its version, or `None` if there is no such file.
    pub(super) fn open_file(&self, file: &Path) -> io::Result<Option<(File, Version)>> {
        match self.metadata(file)? {
            None => Ok(None),
            Some(found) if found.is_dir() => Err(io::Error::other("it is a folder; use `ls`")),
            Some(found) if !found.is_file() => Err(io::Error::other("it is not a regular file")),
            Some(found) if found.len() > MAX_FILE_BYTES => {
                Err(io::Error::other("it is larger than 64 MiB; use `grep` or the shell"))
            }
            Some(_) => {
                let opened = self.dir.open(file)?.into_std();
                Version::of(&opened).map(|version| Some((opened, version)))
            }
        }
    }

    /// Replaces the file in one step, keeping its mode and owner.
    pub(super) fn replace(
        &self,
        _folder_lock: &FolderLock<'_>,
        file: &Path,
        bytes: &[u8],
    ) -> io::Result<Version> {
        static DRAFTS: AtomicU64 = AtomicU64::new(0);
        let old = self.metadata(file)?;
        if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
            return Err(io::Error::other("it is marked read-only"));
        }
        let number = DRAFTS.fetch_add(1, Ordering::Relaxed);
        let draft = file.with_file_name(format!(".fanout-{}-{number}", std::process::id()));
        if let Some(parent) = file.parent() {
            self.dir.create_dir_all(parent)?;
        }
        (self.write_new(&draft, bytes, old))
            .and_then(|version| self.dir.rename(&draft, &self.dir, file).map(|()| version))
            .inspect_err(|_| drop(self.dir.remove_file(&draft)))
    }

    fn write_new(&self, path: &Path, bytes: &[u8], like: Option<Metadata>) -> io::Result<Version> {
        let mut file = (self.dir)
            .open_with(path, OpenOptions::new().read(true).write(true).create_new(true))?;
        if let Some(old) = like {
            // Only root may give a file away, and only root needs to.
            let _ = std::os::unix::fs::fchown(&file, Some(old.uid()), Some(old.gid()));
            file.set_permissions(old.permissions())?;
        }
        file.write_all(bytes)?;
        file.rewind()?;
        Version::of(&file.into_std())
    }

    fn metadata(&self, file: &Path) -> io::Result<Option<Metadata>> {
        match self.dir.metadata(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            other => other.map(Some),
        }
    }
}
