//! Tells which files an agent changed, by names, sizes and times, as `make` and git do.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use walkdir::{DirEntry, WalkDir};

/// What shows a commit or a switch. The rest of `.git` changes even under `git status`.
const GIT_STATE: [&str; 3] = [".git/HEAD", ".git/refs/heads", ".git/refs/tags"];
/// How long a file that grew is watched for further growth, and how often.
const LOG_CHECKS: u32 = 20;
const LOG_CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// Every shared file and folder at one moment. A folder has no stamp, as a temporary file moves its time.
pub(crate) struct Listing(HashMap<Arc<Path>, Option<Stamp>>);

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    fn of(file: Metadata) -> Option<Self> {
        let changed = (file.ctime(), file.ctime_nsec());
        (!file.is_dir()).then(|| Self { inode: file.ino(), size: file.len(), changed })
    }

    fn grew_from(self, earlier: Self) -> bool {
        self.inode == earlier.inode && self.size > earlier.size
    }
}

/// The files that agents share, ignored ones included.
pub(crate) struct SharedFiles {
    folder: PathBuf,
    roots: Vec<PathBuf>,
    /// Every path seen, so that many agents' listings share one copy of each.
    paths: Mutex<HashSet<Arc<Path>>>,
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
        Arc::new(Self { folder: folder.to_owned(), roots, paths: Mutex::default(), own })
    }

    pub async fn list(self: &Arc<Self>) -> Listing {
        let files = self.clone();
        let walk = tokio::task::spawn_blocking(move || files.walk());
        walk.await.expect("walking does not panic")
    }

    /// What an agent's `calls` made, changed or removed since `before`, in order of name.
    ///
    /// A file that they do not name, that only grew, and that goes on growing now that they have ended,
    /// is another process's log.
    pub async fn changed_since(self: &Arc<Self>, before: Listing, calls: &[String]) -> Vec<String> {
        let (Listing(before), Listing(after)) = (before, self.list().await);
        let removed = before.keys().filter(|path| !after.contains_key(*path));
        let changed = after.keys().filter(|path| before.get(*path) != after.get(*path));
        let is_named = |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            calls.iter().any(|call| call.contains(&*name))
        };
        let stamp = |listing: &HashMap<_, Option<Stamp>>, path: &Arc<Path>| *listing.get(path)?;
        let grew = |from: Option<Stamp>, to: Option<Stamp>| {
            from.zip(to).is_some_and(|(from, to)| to.grew_from(from))
        };
        let (mut grown, mut own): (Vec<_>, Vec<_>) = (changed.chain(removed))
            .partition(|path| grew(stamp(&before, path), stamp(&after, path)) && !is_named(path));
        if own.is_empty() {
            for _ in 0..LOG_CHECKS {
                if grown.is_empty() {
                    break;
                }
                tokio::time::sleep(LOG_CHECK_INTERVAL).await;
                grown.retain(|path| {
                    !grew(stamp(&after, path), path.metadata().ok().and_then(Stamp::of))
                });
            }
            own = grown;
        }
        own.sort();
        let name =
            |path: &Path| path.strip_prefix(&self.folder).unwrap_or(path).display().to_string();
        own.into_iter().map(|path| name(path)).collect()
    }

    fn walk(&self) -> Listing {
        let is_own =
            |entry: &DirEntry| entry.metadata().is_ok_and(|it| self.own.contains(&identity(&it)));
        let is_shared =
            |entry: &DirEntry| entry.depth() == 0 || entry.file_name() != ".git" && !is_own(entry);
        let entries = self
            .roots
            .iter()
            .flat_map(|root| WalkDir::new(root).into_iter().filter_entry(is_shared));
        let stamped = |entry: DirEntry| {
            (self.intern(entry.path()), entry.metadata().ok().and_then(Stamp::of))
        };
        Listing(entries.flatten().map(stamped).collect())
    }

    fn intern(&self, path: &Path) -> Arc<Path> {
        let mut paths = self.paths.lock();
        let shared = paths.get(path).cloned().unwrap_or_else(|| path.into());
        paths.insert(shared.clone());
        shared
    }
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}
