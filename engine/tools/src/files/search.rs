//! `find` and `grep`, on ripgrep's parallel walker and searcher.
//!
//! Both see every file and keep the first results by path, so that one tree gives one answer
//! however the threads ran, and the answer can say how much was left out.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, Weak};

use globset::{GlobBuilder, GlobSet};
use grep_regex::RegexMatcherBuilder;
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::{WalkBuilder, WalkState};

use super::Folder;
use crate::arguments::Arguments;
use crate::output::{self, MAX_LINES};
use crate::{ToolError, lock};

const LINE_WIDTH: usize = 500;
const MAX_CONTEXT: usize = 100;

pub(crate) fn find(
    folder: &Folder,
    arguments: &Arguments,
    wanted: &Weak<()>,
) -> Result<String, ToolError> {
    let walk = Walk::new(folder, arguments, Some(arguments.text("pattern")?), 1_000)?;
    Ok(walk.run(wanted, || {
        |_: &Path, hits: &mut Hits<'_>| hits.add(|name| name.display().to_string())
    }))
}

pub(crate) fn grep(
    folder: &Folder,
    arguments: &Arguments,
    wanted: &Weak<()>,
) -> Result<String, ToolError> {
    let matcher = RegexMatcherBuilder::new()
        .case_insensitive(arguments.flag("ignoreCase")?)
        .fixed_strings(arguments.flag("literal")?)
        .multi_line(true)
        .crlf(true)
        .line_terminator(Some(b'\n'))
        .build(arguments.text("pattern")?)
        .map_err(|error| {
            ToolError::BadCall(format!("bad `pattern` (for plain text, set `literal`): {error}"))
        })?;
    let context = arguments.count("context")?.unwrap_or(0).min(MAX_CONTEXT);
    let mut searcher = SearcherBuilder::new();
    searcher
        .binary_detection(BinaryDetection::quit(0))
        .heap_limit(Some(super::folder::MAX_FILE_BYTES as usize))
        .before_context(context)
        .after_context(context);
    let walk = Walk::new(folder, arguments, arguments.optional_text("glob")?, 200)?;
    Ok(walk.run(wanted, || {
        let (mut searcher, matcher) = (searcher.build(), matcher.clone());
        move |path: &Path, hits: &mut Hits<'_>| {
            if let Err(error) = searcher.search_path(&matcher, path, &mut *hits) {
                hits.add(|name| format!("[{} was not searched: {error}]", name.display()));
            }
        }
    }))
}

/// The files to visit. Symlinks are not followed, so a walk that starts inside stays inside.
struct Walk<'a> {
    root: &'a Path,
    start: PathBuf,
    glob: GlobSet,
    /// Whether the glob says which files to leave out. With no glob, it is an empty one that does.
    negated: bool,
    limit: usize,
}

impl<'a> Walk<'a> {
    fn new(
        folder: &'a Folder,
        arguments: &Arguments,
        glob: Option<&str>,
        default_limit: usize,
    ) -> Result<Self, ToolError> {
        let path = arguments.place()?;
        let inside = folder.resolve(path)?;
        folder.dir().metadata(&inside).map_err(ToolError::io(path))?;
        let (root, text) = (folder.root(), glob.unwrap_or_default());
        let start: PathBuf = root.join(inside).components().collect();
        let negated = text.is_empty() || text.starts_with('!');
        let glob = matcher(text.strip_prefix('!').unwrap_or(text), root, &start)
            .map_err(|error| ToolError::BadCall(format!("bad glob `{text}`: {}", error.kind())))?;
        let limit = arguments.count("limit")?.unwrap_or(default_limit).min(MAX_LINES);
        Ok(Self { root, start, glob, negated, limit })
    }

    /// Calls one visitor per thread on each file, and lists what they found.
    fn run<V>(&self, wanted: &Weak<()>, visitor: impl Fn() -> V) -> String
    where
        V: FnMut(&Path, &mut Hits<'_>) + Send,
    {
        let found = Mutex::new(Found::default());
        let mut walker = WalkBuilder::new(&self.start);
        // In a repository, ignore files above its root do not count.
        let in_repository = self.root.ancestors().any(|folder| folder.join(".git").exists());
        walker.hidden(false).require_git(in_repository);
        walker.filter_entry(|entry| entry.file_name() != ".git");
        walker.build_parallel().run(|| {
            let (mut visit, found) = (visitor(), &found);
            Box::new(move |entry| {
                if wanted.strong_count() == 0 {
                    return WalkState::Quit;
                }
                if let Ok(entry) = entry
                    && entry.file_type().is_some_and(|kind| kind.is_file())
                    && self.glob.is_match(entry.path()) != self.negated
                    && let Ok(name) = entry.path().strip_prefix(self.root)
                {
                    let mut hits = Hits { name, lines: Vec::new(), total: 0, limit: self.limit };
                    visit(entry.path(), &mut hits);
                    if hits.total > 0 {
                        lock(found).add(hits);
                    }
                }
                WalkState::Continue
            })
        });
        let found = std::mem::take(&mut *lock(&found));
        output::listing(found.files.into_values().flatten(), self.limit, found.total)
    }
}

/// A glob matches at any depth, unless it starts with `./`.
fn matcher(glob: &str, root: &Path, start: &Path) -> Result<GlobSet, globset::Error> {
    let under = |folder: &Path| globset::escape(folder.to_string_lossy().trim_end_matches('/'));
    let pattern = match glob.strip_prefix("./") {
        Some(anchored) => format!("{}/{anchored}", under(start)),
        None if glob.is_empty() => return Ok(GlobSet::empty()),
        None if glob.starts_with('/') => glob.to_owned(),
        None if glob.contains('/') => format!("{}/**/{glob}", under(root)),
        None => format!("**/{glob}"),
    };
    GlobSet::builder().add(GlobBuilder::new(&pattern).literal_separator(true).build()?).build()
}

/// The result lines of one file.
struct Hits<'a> {
    name: &'a Path,
    lines: Vec<String>,
    total: usize,
    limit: usize,
}

impl Hits<'_> {
    fn add(&mut self, line: impl FnOnce(&Path) -> String) {
        self.total += 1;
        if self.lines.len() < self.limit {
            self.lines.push(line(self.name));
        }
    }

    fn quote(&mut self, mark: char, number: Option<u64>, line: &[u8]) -> io::Result<bool> {
        self.add(|name| {
            let (number, text) = (number.unwrap_or(0), output::clipped(line, LINE_WIDTH));
            format!("{}{mark}{number}{mark}{text}", name.display())
        });
        Ok(true)
    }
}

impl Sink for Hits<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        self.quote(':', found.line_number(), found.bytes())
    }

    fn context(&mut self, _: &Searcher, near: &SinkContext<'_>) -> io::Result<bool> {
        self.quote('-', near.line_number(), near.bytes())
    }
}

/// The first files by path that fill the limit, and a count of all lines.
#[derive(Default)]
struct Found {
    files: BTreeMap<OsString, Vec<String>>,
    kept: usize,
    total: usize,
}

impl Found {
    fn add(&mut self, hits: Hits<'_>) {
        self.total += hits.total;
        self.kept += hits.lines.len();
        self.files.insert(hits.name.into(), hits.lines);
        while let Some(last) = self.files.last_entry()
            && self.kept - last.get().len() >= hits.limit
        {
            self.kept -= last.remove().len();
        }
    }
}
