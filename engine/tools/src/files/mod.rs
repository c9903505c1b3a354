//! `read`, `write`, `edit` and `ls`, and the memory that keeps one agent from undoing another.

mod folder;
pub(crate) mod search;
mod text;

use std::collections::{BTreeSet, HashMap};
use std::fs::Metadata;
use std::hash::{DefaultHasher, Hasher};
use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bstr::ByteSlice;

pub(crate) use self::folder::{Folder, Turn};
use self::text::{Edit, Text};
use crate::ToolError;
use crate::arguments::Arguments;
use crate::output::{self, MAX_LINES};

const LINE_WIDTH: usize = 2_000;
const MISSING: &str = "does not exist; `find` can locate a file";
const UNREAD: &str = "already exists and you have not read it; nothing was written: read it first";
const CHANGED: &str =
    "has changed since you read it; nothing was written: read it again, then retry";
const STALE: &str = "was changed by someone else while you worked, and this would replace it; \
    nothing ran: look at it again, then retry";

/// What one agent has seen and written.
#[derive(Default)]
pub(crate) struct Files {
    /// Contents, not times: two writes can fall in one tick of the file system's clock.
    seen: HashMap<PathBuf, u64>,
    pub written: BTreeSet<PathBuf>,
    /// When it began work, if it shares its folder.
    pub began: Option<SystemTime>,
    /// When its own commands ran.
    pub commands: Vec<RangeInclusive<SystemTime>>,
    /// The times of changes that it made by `edit`, or was warned of.
    known: HashMap<PathBuf, SystemTime>,
}

impl Files {
    pub fn read(&mut self, folder: &Folder, arguments: &Arguments) -> Result<String, ToolError> {
        let path = arguments.text("path")?;
        let first = arguments.count("offset")?.unwrap_or(1);
        let limit = arguments.count("limit")?.unwrap_or(MAX_LINES);
        let file = folder.resolve(path)?;
        self.seen.remove(&file);
        let bytes = self.unchanged(folder, &file, path)?.ok_or(ToolError::about(path, MISSING))?;
        self.seen.insert(file, fingerprint(&bytes));
        excerpt(&decode(path, &bytes)?, first, limit)
    }

    pub fn write(&mut self, folder: &Folder, arguments: &Arguments) -> Result<String, ToolError> {
        let (path, content) = (arguments.text("path")?, arguments.text("content")?);
        let file = writable(folder, path)?;
        let turn = folder.take_turn();
        if self.unchanged(folder, &file, path)?.is_some() && !self.seen.contains_key(&file) {
            return Err(ToolError::about(path, UNREAD));
        }
        (folder.replace(&turn, &file, content.as_bytes())).map_err(ToolError::io(path))?;
        self.seen.insert(file.clone(), fingerprint(content.as_bytes()));
        self.written.insert(file);
        Ok(format!("Wrote {} bytes to {path}.", content.len()))
    }

    /// An exact replacement loses no one's work, so it needs no earlier `read`; nor does it
    /// count as one.
    pub fn edit(&mut self, folder: &Folder, arguments: &Arguments) -> Result<String, ToolError> {
        let (path, edits) = (arguments.text("path")?, Edit::all(arguments)?);
        let file = writable(folder, path)?;
        let turn = folder.take_turn();
        let before = self.unchanged(folder, &file, path)?.ok_or(ToolError::about(path, MISSING))?;
        let mut text = decode(path, &before)?;
        let places: usize = (edits.iter().map(|edit| text.apply(edit)))
            .sum::<Result<_, _>>()
            .map_err(|why| ToolError::BadCall(format!("`{path}` was not changed: {why}")))?;
        let (after, was_known) = (text.encode(), self.news(folder, &file).is_none());
        (folder.replace(&turn, &file, &after)).map_err(ToolError::io(path))?;
        if let Some(seen) = self.seen.get_mut(&file) {
            *seen = fingerprint(&after);
        } else if was_known && let Some(time) = self.news(folder, &file) {
            self.known.insert(file.clone(), time);
        }
        self.written.insert(file);
        Ok(format!("Edited {path}: {places} replaced."))
    }

    /// Refuses, once, a command that would replace what someone else wrote while this agent worked.
    pub fn spare(&mut self, folder: &Folder, replaced: &[PathBuf]) -> Result<(), ToolError> {
        let mut stale = Vec::new();
        for name in replaced.iter().flat_map(|path| path.strip_prefix(folder.root())) {
            let file = Path::new(".").join(name);
            if let Some(time) = self.news(folder, &file) {
                self.known.insert(file, time);
                stale.push(name.to_string_lossy());
            }
        }
        if stale.is_empty() { Ok(()) } else { Err(ToolError::about(&stale.join("`, `"), STALE)) }
    }

    /// When the file was changed, if that was while this agent worked and it knows nothing of it.
    fn news(&self, folder: &Folder, file: &Path) -> Option<SystemTime> {
        let time =
            folder.root().join(file).metadata().ok().filter(Metadata::is_file)?.modified().ok()?;
        let is_known = time <= self.began?
            || self.commands.iter().any(|own| own.contains(&time))
            || self.known.get(file) == Some(&time)
            || self.seen.contains_key(file) && self.unchanged(folder, file, "").is_ok();
        (!is_known).then_some(time)
    }

    /// The file's bytes now, provided they are not different from what this agent last saw.
    fn unchanged(
        &self,
        folder: &Folder,
        file: &Path,
        path: &str,
    ) -> Result<Option<Vec<u8>>, ToolError> {
        let now = folder.read(file).map_err(ToolError::io(path))?;
        match self.seen.get(file) {
            Some(&seen) if now.as_deref().map(fingerprint) != Some(seen) => {
                Err(ToolError::about(path, CHANGED))
            }
            _ => Ok(now),
        }
    }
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

fn excerpt(text: &Text, first: usize, limit: usize) -> Result<String, ToolError> {
    let total = text.body.lines().count();
    if total == 0 {
        return Ok("[the file is empty]".to_owned());
    }
    if first > total {
        let why = format!("`offset` is {first}, but the file ends at line {total}");
        return Err(ToolError::BadCall(why));
    }
    let numbered =
        ((1..).zip(text.body.lines()).skip(first - 1)).map(|(number, line): (usize, _)| {
            format!("{number}\t{}", output::clipped(line, LINE_WIDTH))
        });
    let (mut page, shown) = output::page(numbered, limit);
    let next = first + shown;
    if next <= total {
        let last = next - 1;
        page += &format!("[cut: lines {first}-{last} of {total}; continue with offset={next}]");
    }
    Ok(page)
}

/// Git runs what its hooks and settings name, outside any confinement.
fn writable(folder: &Folder, path: &str) -> Result<PathBuf, ToolError> {
    let file = folder.resolve(path)?;
    if file.iter().any(|part| part.eq_ignore_ascii_case(".git")) {
        return Err(ToolError::about(path, "is git's own file; use git commands instead"));
    }
    Ok(file)
}

fn decode(path: &str, bytes: &[u8]) -> Result<Text, ToolError> {
    let binary = || ToolError::about(path, &format!("is a binary file of {} bytes", bytes.len()));
    Text::decode(bytes).ok_or_else(binary)
}

fn fingerprint(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}
