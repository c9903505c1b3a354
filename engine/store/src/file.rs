//! Runs in a folder: one subfolder for each run, one JSON Lines file for each log.
//!
//! A hold is the system's lock on a file, which is freed the moment its process dies.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::{Hold, Listing, Log, Renewal, RunId, Store, StoreError, whole_lines};

/// Locked by the holder. Its presence is also what tells a run from any other folder.
const LOCK_FILE: &str = "run.lock";
const STOP_FILE: &str = "stop";
/// A listing probes each lock for an instant, which must not turn a would-be holder away.
const LOCK_TRIES: u32 = 10;
const LOCK_PAUSE: Duration = Duration::from_millis(10);

/// A store in a folder, which is created when the first run is. Only the owner can read its runs.
#[derive(Clone, Debug)]
pub struct FileStore {
    root: PathBuf,
}

impl FileStore {
    /// A store in the folder `root`.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    fn existing_run(&self, id: &RunId) -> Result<PathBuf, StoreError> {
        let folder = self.root.join(id.as_str());
        match folder.join(LOCK_FILE).try_exists().map_err(at(&folder))? {
            true => Ok(folder),
            false => Err(StoreError::NotFound(id.clone())),
        }
    }

    fn listings(&self) -> Result<Vec<Listing>, StoreError> {
        let Some(entries) = if_present(fs::read_dir(&self.root)).map_err(at(&self.root))? else {
            return Ok(Vec::new());
        };
        let mut listings = Vec::new();
        for entry in entries {
            let entry = entry.map_err(at(&self.root))?;
            let folder = entry.path();
            let id = entry.file_name().to_string_lossy().parse();
            if let (Ok(id), Ok(lock)) = (id, File::open(folder.join(LOCK_FILE))) {
                let held = lock.try_lock_shared().is_err();
                drop(lock);
                let summary = read_lines(&log_path(&folder, Log::Summary), 0..u64::MAX)?;
                listings.push(Listing { id, held, summary });
            }
        }
        listings.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(listings)
    }
}

#[async_trait]
impl Store for FileStore {
    async fn hold(&self, id: &RunId) -> Result<Box<dyn Hold>, StoreError> {
        let folder = self.root.join(id.as_str());
        claim_folder(&folder).map_err(at(&folder))?;
        let lock = lock(&folder, id).await?;
        if_present(fs::remove_file(folder.join(STOP_FILE))).map_err(at(&folder))?;
        let lengths = HashMap::new();
        Ok(Box::new(FileHold { folder, _lock: lock, lengths, unsynced: false, syncing: None }))
    }

    async fn read(&self, id: &RunId, log: Log, from: u64) -> Result<String, StoreError> {
        self.read_range(id, log, from..u64::MAX).await
    }

    async fn read_range(
        &self,
        id: &RunId,
        log: Log,
        bytes: Range<u64>,
    ) -> Result<String, StoreError> {
        let path = log_path(&self.existing_run(id)?, log);
        joined(spawn_blocking(move || read_lines(&path, bytes))).await
    }

    async fn list(&self) -> Result<Vec<Listing>, StoreError> {
        let store = self.clone();
        joined(spawn_blocking(move || store.listings())).await
    }

    async fn remove(&self, id: &RunId) -> Result<(), StoreError> {
        let folder = self.existing_run(id)?;
        let _lock = lock(&folder, id).await?;
        joined(spawn_blocking(move || fs::remove_dir_all(&folder).map_err(at(&folder)))).await
    }

    async fn request_stop(&self, id: &RunId) -> Result<(), StoreError> {
        let path = self.existing_run(id)?.join(STOP_FILE);
        open_private(&path).map(drop).map_err(at(&path))
    }
}

struct FileHold {
    folder: PathBuf,
    _lock: File,
    /// Where each log's last whole write ended. Whatever lies beyond is a torn write.
    lengths: HashMap<Log, u64>,
    unsynced: bool,
    syncing: Option<JoinHandle<Result<(), StoreError>>>,
}

impl FileHold {
    fn write_at_end(&mut self, log: Log, path: &Path, lines: &str) -> io::Result<()> {
        let mut file = open_private(path)?;
        let length = match self.lengths.get(&log) {
            Some(&length) => length,
            None => whole_lines(&fs::read(path)?) as u64,
        };
        self.lengths.insert(log, length);
        if file.seek(SeekFrom::End(0))? > length {
            file.set_len(length)?;
            file.seek(SeekFrom::Start(length))?;
        }
        file.write_all(lines.as_bytes())?;
        self.lengths.insert(log, length + lines.len() as u64);
        Ok(())
    }

    /// Waits for the sync that is under way, if any, and begins the next if one is due.
    async fn next_sync(&mut self) -> Result<(), StoreError> {
        if let Some(sync) = self.syncing.take() {
            joined(sync).await?;
        }
        if std::mem::take(&mut self.unsynced) {
            let path = log_path(&self.folder, Log::Journal);
            let sync = move || open_private(&path).and_then(|f| f.sync_data()).map_err(at(&path));
            self.syncing = Some(spawn_blocking(sync));
        }
        Ok(())
    }
}

#[async_trait]
impl Hold for FileHold {
    // A write only reaches the page cache, which is quicker than handing it to another thread.
    async fn append(&mut self, log: Log, lines: &str) -> Result<(), StoreError> {
        let path = log_path(&self.folder, log);
        self.unsynced |= log == Log::Journal;
        self.write_at_end(log, &path, lines).map_err(at(&path))
    }

    async fn replace(&mut self, log: Log, lines: &str) -> Result<(), StoreError> {
        let path = log_path(&self.folder, log);
        replace_file(&path, lines).map_err(at(&path))?;
        self.lengths.insert(log, lines.len() as u64);
        Ok(())
    }

    fn size(&self, log: Log) -> Option<u64> {
        Some(log_path(&self.folder, log).metadata().map_or(0, |file| file.len()))
    }

    async fn renew(&mut self) -> Result<Renewal, StoreError> {
        // A busy disk can take a second to sync, and calls wait for the appends that follow.
        if self.syncing.as_ref().is_none_or(JoinHandle::is_finished) {
            self.next_sync().await?;
        }
        Ok(Renewal { stop_requested: self.folder.join(STOP_FILE).exists() })
    }

    async fn release(mut self: Box<Self>) -> Result<(), StoreError> {
        while self.unsynced || self.syncing.is_some() {
            self.next_sync().await?;
        }
        Ok(())
    }
}

/// Creates a run's folder. One that holds the user's own files is refused, as removing the run
/// would delete them.
fn claim_folder(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    if fs::read_dir(folder)?.next().is_some() && !folder.join(LOCK_FILE).exists() {
        return Err(io::Error::other("this folder is not a run: choose another id or store"));
    }
    Ok(())
}

async fn lock(folder: &Path, id: &RunId) -> Result<File, StoreError> {
    let path = folder.join(LOCK_FILE);
    let file = open_private(&path).map_err(at(&path))?;
    for _ in 0..LOCK_TRIES {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_PAUSE).await,
            Err(TryLockError::Error(cause)) => return Err(StoreError::File { path, cause }),
        }
    }
    Err(StoreError::Held(id.clone()))
}

fn log_path(folder: &Path, log: Log) -> PathBuf {
    folder.join(format!("{log}.jsonl"))
}

fn open_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(false).open(path)
}

fn replace_file(path: &Path, text: &str) -> io::Result<()> {
    let draft = path.with_extension("draft");
    if_present(fs::remove_file(&draft))?;
    open_private(&draft)?.write_all(text.as_bytes())?;
    fs::rename(draft, path)
}

fn read_lines(path: &Path, range: Range<u64>) -> Result<String, StoreError> {
    let read = || {
        let mut file = File::open(path)?;
        let length = file.metadata()?.len().min(range.end).saturating_sub(range.start);
        let mut bytes = Vec::with_capacity(length as usize);
        file.seek(SeekFrom::Start(range.start))?;
        file.take(length).read_to_end(&mut bytes)?;
        bytes.truncate(whole_lines(&bytes));
        String::from_utf8(bytes).map_err(io::Error::other)
    };
    Ok(if_present(read()).map_err(at(path))?.unwrap_or_default())
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    move |cause| StoreError::File { path: path.to_owned(), cause }
}

async fn joined<T>(work: JoinHandle<T>) -> T {
    work.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
