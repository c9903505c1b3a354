//! `read`, `write`, `edit` and `ls`, and the record of what an agent has seen, which keeps it
//! from overwriting what it has not.

mod commands;
mod excerpt;
mod folder;
mod locks;
pub(crate) mod search;
mod seen;
mod text;

use std::collections::{BTreeSet, HashMap};
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use self::commands::Commands;
pub(crate) use self::commands::PastCommand;
use self::excerpt::Excerpt;
pub(crate) use self::folder::{Folder, FolderLock};
pub(crate) use self::locks::FileLocks;
use self::seen::Seen;
use self::text::{Edit, Text};
use crate::ToolError;
use crate::arguments::Arguments;
use crate::output::{self, MAX_LINES};

const MISSING: &str = "does not exist; `find` can locate a file";
const UNREAD: &str = "already exists and you have not read it; nothing was written: read it first";
const BINARY: &str = "is a binary file";
const PARTLY_READ: &str = "replacing it would lose the rest, so nothing was written: use `edit`, \
    or read the rest first (lines that are cut, or not UTF-8, cannot be read in full)";
const TO_DISCARD: &str = "to discard all of it on purpose, `rm` it in a command of its own";
const CHANGED: &str =
    "has changed since you read it; nothing was written: read it again, then retry";
const STALE: &str = "was changed by someone else while you worked, and this would replace it; \
    nothing ran: look at it again, then retry";

/// What one agent has seen and written.
#[derive(Default)]
pub(crate) struct Files {
    seen: HashMap<PathBuf, Seen>,
    pub written: BTreeSet<PathBuf>,
    /// When it began work, if it shares its folder.
    pub began: Option<SystemTime>,
    pub commands: Commands,
    /// The times of changes that it made by `edit`, or was warned of.
    known: HashMap<PathBuf, SystemTime>,
}

impl Files {
    pub fn read(&mut self, folder: &Folder, arguments: &Arguments) -> Result<String, ToolError> {
        let path = arguments.text("path")?;
        let first = arguments.count("offset")?.unwrap_or(1);
        let limit = arguments.count("limit")?.unwrap_or(MAX_LINES);
        let file = folder.resolve(path)?;
        let earlier = self.seen.remove(&file);
        let opened = folder.open_file(&file).map_err(ToolError::io(path))?;
        let (opened, version) = opened.ok_or(ToolError::about(path, MISSING))?;
        let excerpt = Excerpt::read(opened, first, limit).map_err(ToolError::io(path))?;
        let Excerpt { page, exact, next, total } = excerpt.ok_or(ToolError::about(path, BINARY))?;
        let earlier = earlier.filter(|seen| seen.version == version);
        let seen = earlier.unwrap_or_else(|| Seen::nothing(version, total));
        self.seen.entry(file).or_insert(seen).add(exact);
        match total {
            0 => Ok("[the file is empty]".to_owned()),
            _ if first > total => Err(ToolError::BadCall(format!(
                "`offset` is {first}, but the file ends at line {total}"
            ))),
            _ if next > total => Ok(page),
            _ => Ok(format!(
                "{page}[cut: lines {first}-{} of {total}; continue with offset={next}]",
                next - 1
            )),
        }
    }

    pub fn write(&mut self, folder: &Folder, arguments: &Arguments) -> Result<String, ToolError> {
        let (path, content) = (arguments.text("path")?, arguments.text("content")?);
        let file = writable(folder, path)?;
        let folder_lock = folder.lock();
        let now = folder.open_file(&file).map_err(ToolError::io(path))?.map(|(_, version)| version);
        let obstacle = match self.seen.get(&file) {
            None => now.map(|_| UNREAD.to_owned()),
            Some(seen) if now != Some(seen.version) => Some(CHANGED.to_owned()),
            Some(seen) => seen.shortfall().map(|shortfall| format!("{shortfall}; {PARTLY_READ}")),
        };
        if let Some(why) = obstacle {
            return Err(ToolError::about(path, &why));
        }
        let version =
            folder.replace(&folder_lock, &file, content.as_bytes()).map_err(ToolError::io(path))?;
        self.seen.insert(file.clone(), Seen::whole(version, content.as_bytes()));
        self.written.insert(file);
        Ok(format!("Wrote {} bytes to {path}.", content.len()))
    }

    /// An exact replacement loses no one's work. So it needs no earlier `read`, does not count as
    /// one, and goes ahead if only other lines have changed since.
    pub fn edit(&mut self, folder: &Folder, arguments: &Arguments) -> Result<String, ToolError> {
        let (path, edits) = (arguments.text("path")?, Edit::all(arguments)?);
        let (file, failed) = (writable(folder, path)?, ToolError::io(path));
        let folder_lock = folder.lock();
        let opened = folder.open_file(&file).map_err(&failed)?;
        let ((mut opened, version), mut bytes) =
            (opened.ok_or(ToolError::about(path, MISSING))?, Vec::new());
        opened.read_to_end(&mut bytes).map_err(&failed)?;
        let mut text = Text::decode(&bytes).ok_or(ToolError::about(path, BINARY))?;
        let before = text.body.clone();
        let outdated = self.seen.get(&file).filter(|seen| seen.version != version);
        if outdated.is_some_and(|seen| edits.iter().any(|edit| seen.is_misled(edit, &before))) {
            return Err(ToolError::about(path, CHANGED));
        }
        let places: usize = (edits.iter().map(|edit| text.apply(edit)))
            .sum::<Result<_, _>>()
            .map_err(|why| ToolError::BadCall(format!("`{path}` was not changed: {why}")))?;
        let was_known = self.unseen_change(folder, &file).is_none();
        let edited = folder.replace(&folder_lock, &file, &text.encode()).map_err(&failed)?;
        match self.seen.get_mut(&file) {
            Some(seen) if seen.version == version => seen.follow(edited, &before, &text.body),
            _ if was_known => {
                self.known.extend(self.unseen_change(folder, &file).map(|it| (file.clone(), it)))
            }
            _ => {}
        }
        self.written.insert(file);
        Ok(format!("Edited {path}: {places} replaced."))
    }

    /// Refuses a command that would replace a file of which this agent has seen only part. Also
    /// refuses, once, one that would replace what someone else wrote while the agent worked.
    pub fn check_overwrites(
        &mut self,
        folder: &Folder,
        replaced: &[PathBuf],
    ) -> Result<(), ToolError> {
        let names = replaced.iter().flat_map(|path| path.strip_prefix(folder.root()));
        let mut stale = Vec::new();
        for name in names.clone() {
            let file = Path::new(".").join(name);
            if let Some(time) = self.unseen_change(folder, &file) {
                self.known.insert(file, time);
                stale.push(name.to_string_lossy());
            }
        }
        if !stale.is_empty() {
            return Err(ToolError::about(&stale.join("`, `"), STALE));
        }
        for name in names {
            if let Some(shortfall) = self.shortfall(folder, name) {
                let why = format!("{shortfall}; {PARTLY_READ}; {TO_DISCARD}");
                return Err(ToolError::about(&name.to_string_lossy(), &why));
            }
        }
        Ok(())
    }

    /// What the agent has yet to see of a file that it has seen in part, unless that is its own output.
    fn shortfall(&self, folder: &Folder, name: &Path) -> Option<String> {
        let (path, read) = (folder.root().join(name), self.seen.get(&Path::new(".").join(name)));
        let is_whole = read.is_some_and(|read| read.shortfall().is_none());
        if is_whole || self.commands.made(&path, modified(folder, name)?) {
            return None;
        }
        // A file that cannot be read was not seen in part.
        File::open(&path).and_then(|file| self.commands.shortfall(&path, file, read)).ok()?
    }

    /// When the file was changed, if that was while this agent worked and it knows nothing of it.
    fn unseen_change(&self, folder: &Folder, file: &Path) -> Option<SystemTime> {
        let time = modified(folder, file)?;
        let is_current = |seen: &Seen| matches!(folder.open_file(file), Ok(Some((_, version))) if version == seen.version);
        let is_known = time <= self.began?
            || self.commands.ran_at(time)
            || self.known.get(file) == Some(&time)
            || self.seen.get(file).is_some_and(is_current);
        (!is_known).then_some(time)
    }
}

fn modified(folder: &Folder, file: &Path) -> Option<SystemTime> {
    folder.root().join(file).metadata().ok().filter(Metadata::is_file)?.modified().ok()
}

pub(crate) fn list(folder: &Folder, arguments: &Arguments) -> Result<String, ToolError> {
    let path = arguments.place()?;
    let limit = arguments.count("limit")?.unwrap_or(500);
    let name = |entry: io::Result<cap_std::fs::DirEntry>| {
        let entry = entry?;
        let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
        Ok(format!("{}{slash}", entry.file_name().display()))
    };
    let mut names: Vec<String> = (folder.dir().read_dir(folder.resolve(path)?))
        .and_then(|entries| entries.map(name).collect())
        .map_err(ToolError::io(path))?;
    names.sort_unstable();
    let total = names.len();
    Ok(output::listing(names.into_iter(), limit, total))
}

/// Git runs what its hooks and settings name, outside any confinement.
fn writable(folder: &Folder, path: &str) -> Result<PathBuf, ToolError> {
    let file = folder.resolve(path)?;
    if file.iter().any(|part| part.eq_ignore_ascii_case(".git")) {
        return Err(ToolError::about(path, "is git's own file; use git commands instead"));
    }
    Ok(file)
}
