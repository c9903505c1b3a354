//! A parsed file that gathers every mistake found in it.

use std::ops::Range;

use serde::de::DeserializeOwned;

use super::de::Blame;
use super::node::{Node, Value};
use super::{Diagnostic, Diagnostics, Source, nearest};

/// Each mistake costs a pass over the file, so reporting stops after passes over this many bytes.
const BYTES_TO_REREAD: usize = 64 << 20;

/// One step of a path into a document. [`path!`](crate::path) builds paths.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PathSegment {
    /// A table's key.
    Key(String),
    /// A list's item, from 0.
    Item(usize),
}

impl From<&str> for PathSegment {
    fn from(key: &str) -> Self {
        Self::Key(key.to_owned())
    }
}

impl From<usize> for PathSegment {
    fn from(index: usize) -> Self {
        Self::Item(index)
    }
}

/// A path into a document: `path!["phases", 0, "title"]`.
#[macro_export]
macro_rules! path {
    ($($step:expr),* $(,)?) => { ::std::vec![$($crate::source::PathSegment::from($step)),*] };
}

/// A mistake in what a file means, placed by path, so that checks need not know about files.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message} ({help})")]
pub struct Problem {
    /// The value at fault, or the key that is missing.
    pub path: Vec<PathSegment>,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub help: String,
}

impl Problem {
    /// A mistake at `path`.
    pub fn new(
        path: Vec<PathSegment>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        Self { path, message: message.into(), help: help.into() }
    }
}

/// A JSON or TOML file's structure, and the mistakes found in it so far.
///
/// [`read`](Self::read) it, [`report`](Self::report) whatever else is wrong with what was read,
/// then [`finish`](Self::finish). Keys and names match in any letter case and with any separator.
/// Unknown keys are always mistakes, and so `#[serde(flatten)]`, which hides them, is best avoided.
#[derive(Debug)]
pub struct Document {
    source: Source,
    root: Node,
    mistakes: Vec<Diagnostic>,
    most_reported: usize,
}

impl Document {
    /// Parses JSON. Comments and trailing commas are allowed.
    pub fn json(source: &Source) -> Result<Self, Diagnostics> {
        Ok(Self::new(source, Node::parse_json(source)?))
    }

    /// Parses TOML.
    pub fn toml(source: &Source) -> Result<Self, Diagnostics> {
        Ok(Self::new(source, Node::parse_toml(source)?))
    }

    fn new(source: &Source, mut root: Node) -> Self {
        // It tells editors how to check the file.
        if let Value::Table(entries) = &mut root.value {
            entries.retain(|entry| entry.key != "$schema");
        }
        let most_reported = (BYTES_TO_REREAD / source.text().len().max(1)).clamp(10, 200);
        Self { source: source.clone(), root, mistakes: Vec::new(), most_reported }
    }

    /// Reads the whole document, and fails if anything is wrong with it.
    pub fn into_value<T: DeserializeOwned>(mut self) -> Result<T, Diagnostics> {
        let value = self.read();
        self.finish(value)
    }

    /// Reads as much of the document as is right, noting and leaving out whatever is not.
    pub fn read<T: DeserializeOwned>(&mut self) -> Option<T> {
        while !self.root.rejected.get() && self.mistakes.len() < self.most_reported {
            let error = match T::deserialize(&self.root) {
                Ok(value) => return Some(value),
                Err(error) => error.blaming(&self.root, &self.root.span),
            };
            if let Blame::At(span) = error.blame {
                self.note(span, error.message, error.help);
            }
        }
        None
    }

    /// Notes a mistake in what was read, unless it only follows from one that is already noted.
    pub fn report(&mut self, problem: Problem) {
        if self.mistakes.len() < self.most_reported
            && let Some(span) = self.locate(&problem.path)
        {
            self.note(span, problem.message, Some(problem.help));
        }
    }

    /// Gives `value` if no mistake was noted, and otherwise all of them.
    ///
    /// # Panics
    /// If there is neither a value nor a mistake to explain that.
    pub fn finish<T>(mut self, value: Option<T>) -> Result<T, Diagnostics> {
        if self.mistakes.is_empty() {
            return Ok(value.expect("reading fails only on a noted mistake"));
        }
        self.mistakes.sort_by_key(Diagnostic::offset);
        if self.mistakes.len() >= self.most_reported {
            self.mistakes
                .push(self.source.error(format!("stopped after {} errors", self.most_reported)));
        }
        Err(self.mistakes.into_iter().collect())
    }

    /// Whether the file has a value at `path`, right or wrong.
    pub fn has(&self, path: &[PathSegment]) -> bool {
        path.iter().try_fold(&self.root, child).is_some()
    }

    /// Where `path` leads, or its last value that exists. `None` if that was left out as wrong.
    fn locate(&self, path: &[PathSegment]) -> Option<Range<usize>> {
        let mut node = &self.root;
        for step in path {
            match child(node, step) {
                Some(next) if next.rejected.get() => return None,
                Some(next) => node = next,
                None if is_misspelt(node, step) => return None,
                None => return Some(node.span.clone()),
            }
        }
        let is_emptied =
            !node.items().is_empty() && node.items().iter().all(|item| item.rejected.get());
        (!is_emptied).then(|| node.span.clone())
    }

    fn note(&mut self, span: Range<usize>, message: String, help: Option<String>) {
        let mistake = self.source.error_at(span, message);
        let mistake = help.into_iter().fold(mistake, Diagnostic::with_help);
        if !self.mistakes.contains(&mistake) {
            self.mistakes.push(mistake);
        }
    }
}

/// Items are counted as they were read: without the rejected ones.
fn child<'a>(node: &'a Node, step: &PathSegment) -> Option<&'a Node> {
    match step {
        PathSegment::Key(key) => node.entry(key).map(|entry| &entry.node),
        PathSegment::Item(index) => {
            node.items().iter().filter(|item| !item.rejected.get()).nth(*index)
        }
    }
}

fn is_misspelt(table: &Node, missing: &PathSegment) -> bool {
    let PathSegment::Key(key) = missing else { return false };
    let rejected = table.entries().iter().filter(|entry| entry.node.rejected.get());
    nearest(key, rejected.map(|entry| entry.key.as_str())).is_some()
}
