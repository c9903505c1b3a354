//! The small files that let a later process finish what this one began.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::repository::Snapshot;

const VERSION: u32 = 1;

/// Where a worktree came from.
#[derive(Serialize, Deserialize)]
pub(super) struct Origin {
    /// The user's working tree.
    pub repository: PathBuf,
    pub start: Snapshot,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    record: T,
}

pub(super) fn save(path: &Path, record: &impl Serialize) -> io::Result<()> {
    write_whole(path, &serde_json::to_vec(&Versioned { version: VERSION, record })?)
}

pub(super) fn load<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    match serde_json::from_slice(&std::fs::read(path)?)? {
        Versioned { version: VERSION, record } => Ok(record),
        _ => Err(io::Error::other(format!("{} is from a later release", path.display()))),
    }
}

/// Writes a file so that a crash leaves all of it or none.
pub(super) fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(bytes)?;
    draft.persist(path)?;
    Ok(())
}
