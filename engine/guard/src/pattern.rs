//! A path or a set of paths, in a form that is quick to compare.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::field::{Reach, UNKNOWN};

/// One real path, or all paths with a given start and end.
///
/// A glob keeps only the text before its first wildcard and after its last, so it may cover more
/// than the shell would match.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PathPattern {
    start: String,
    /// `None` if `start` is the whole path.
    end: Option<String>,
}

impl PathPattern {
    /// This file alone.
    pub fn file(path: &Path) -> Self {
        Self { start: path.components().collect::<PathBuf>().display().to_string(), end: None }
    }

    /// Everything within this folder.
    fn folder(path: &Path) -> Self {
        Self { start: path.join("").to_string_lossy().into_owned(), end: Some(String::new()) }
    }

    pub(crate) fn of(path: &Path, reach: Reach) -> Self {
        let is_wild = |letter: char| match letter {
            '*' | '?' | '[' | ']' => reach != Reach::Itself,
            _ => ['{', '}', UNKNOWN].contains(&letter),
        };
        let text = path.to_string_lossy();
        match text.split_once(is_wild).zip(text.rsplit_once(is_wild)) {
            Some(((start, _), (_, end))) => Self { start: start.into(), end: Some(end.into()) },
            None if path.is_dir() => Self::folder(path),
            None => Self::file(path),
        }
    }

    /// Whether it stands for one path.
    pub fn is_file(&self) -> bool {
        self.end.is_none()
    }

    /// Whether some path could match both.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.start, &other.start);
        match (&self.end, &other.end) {
            (None, None) => ours == theirs,
            (None, Some(end)) => ours.starts_with(theirs) && ours.ends_with(end),
            (Some(_), None) => other.overlaps(self),
            (Some(our_end), Some(their_end)) => {
                (ours.starts_with(theirs) || theirs.starts_with(ours))
                    && (our_end.ends_with(their_end) || their_end.ends_with(our_end))
            }
        }
    }
}

impl fmt::Display for PathPattern {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.end {
            None => write!(out, "{}", self.start),
            Some(end) => write!(out, "{}*{end}", self.start),
        }
    }
}
