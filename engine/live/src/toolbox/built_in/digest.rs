//! Tells whether agents changed any file, by names, sizes and times, as `make` and git do.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::{DirEntry, WalkDir};

/// What shows a commit or a switch. The rest of `.git` changes even under `git status`.
const GIT_STATE: [&str; 3] = [".git/HEAD", ".git/refs/heads", ".git/refs/tags"];

/// The files that agents share, ignored ones included.
pub(crate) struct SharedFiles {
    roots: Vec<PathBuf>,
    /// The device and inode of what fanout itself writes, such as its store and its output.
    own: HashSet<(u64, u64)>,
}

impl SharedFiles {
    /// The working `folder` and the other `writable` ones, less `own` and all that is open now.
    pub fn new<'a>(
        folder: &Path,
        writable: &[PathBuf],
        own: impl Iterator<Item = &'a Path>,
    ) -> Arc<Self> {
        let inner = writable.iter().map(PathBuf::as_path).chain(GIT_STATE.map(Path::new));
        let roots = inner.map(|path| folder.join(path)).chain([folder.to_owned()]).collect();
        let open = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
        let open = open.flat_map(|entry| fs::metadata(entry.path())).filter(Metadata::is_file);
        let own = own.flat_map(fs::metadata).chain(open).map(|it| identity(&it)).collect();
        Arc::new(Self { roots, own })
    }

    /// Differs after a file is made, changed or removed.
    pub async fn digest(self: &Arc<Self>) -> u64 {
        let files = self.clone();
        let walk = tokio::task::spawn_blocking(move || files.walk());
        walk.await.expect("walking does not panic")
    }

    fn walk(&self) -> u64 {
        let is_own =
            |entry: &DirEntry| entry.metadata().is_ok_and(|it| self.own.contains(&identity(&it)));
        let is_shared =
            |entry: &DirEntry| entry.depth() == 0 || entry.file_name() != ".git" && !is_own(entry);
        let entries = self
            .roots
            .iter()
            .flat_map(|root| WalkDir::new(root).into_iter().filter_entry(is_shared));
        entries.flatten().map(|entry| digest_of(&entry)).fold(0, u64::wrapping_add)
    }
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

/// A folder's own time is left out, as a temporary file moves it.
fn digest_of(entry: &DirEntry) -> u64 {
    let file = entry.metadata().ok().filter(|it| !it.is_dir());
    let mut hasher = DefaultHasher::new();
    (entry.path(), file.map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec())))
        .hash(&mut hasher);
    hasher.finish()
}
