//! Turns a script's text into a program that is known to be well formed, without running it.

mod cues;
mod forbidden;
mod lexer;
mod meta;

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use fanout_core::source::{Diagnostic, Diagnostics, Source};

pub use self::cues::Cue;
pub use self::meta::Meta;
use crate::runtime::inspect;
use crate::{InvalidSchema, Schema, lock};

const MAX_BYTES: usize = 4 << 20;
const MAX_DEPTH: usize = 200;
/// A script may build its schemas from answers, and so never run out of new ones.
const MAX_KEPT_SCHEMAS: usize = 1024;

/// The body goes between these. The head is exactly one line, and the body keeps every byte's
/// position, so QuickJS's positions map straight back to the script.
const PROGRAM_HEAD: &str = "(async function (_$out) {\n";
const PROGRAM_TAIL: &str = "\n;return _$out})";

/// A checked script. Clones are cheap, and any number of runs may share one.
#[derive(Clone, Debug)]
pub struct Script(pub(crate) Arc<Checked>);

#[derive(Debug)]
pub(crate) struct Checked {
    source: Source,
    /// An expression whose value is the script's body as an async function.
    pub program: String,
    meta: Meta,
    pub meta_json: String,
    /// Whether any run has seen it change a schema between two calls.
    pub edits_schemas: AtomicBool,
    cues: Vec<Cue>,
    isolates: bool,
    /// A sweep runs a script thousands of times, and meets the same few schemas in each.
    schemas: Mutex<HashMap<String, Arc<Schema>>>,
}

/// What is wrong with a source, at which byte.
struct Fault {
    offset: usize,
    message: String,
}

impl Fault {
    fn new(offset: usize, message: impl Into<String>) -> Self {
        Self { offset, message: message.into() }
    }
}

impl Script {
    /// Reads and checks the script at `path`.
    pub fn load(path: &Path) -> Result<Self, Diagnostics> {
        Self::parse(&Source::open(path)?)
    }

    /// Checks a script: its `meta`, its syntax, and that it shows no use of what is forbidden.
    pub fn parse(source: &Source) -> Result<Self, Diagnostics> {
        let checked = check(source).map_err(|fault| point(source, fault.offset, fault.message))?;
        Ok(Self(Arc::new(checked)))
    }

    /// What the script says about itself.
    pub fn meta(&self) -> &Meta {
        &self.0.meta
    }

    /// Its name and text, as given.
    pub fn source(&self) -> &Source {
        &self.0.source
    }

    /// What the script compares text with.
    pub fn cues(&self) -> &[Cue] {
        &self.0.cues
    }

    /// Whether its source plainly asks for a worktree, so that a run can check for one at once.
    pub fn isolates(&self) -> bool {
        self.0.isolates
    }

    pub(crate) fn schema(&self, text: &str) -> Result<Arc<Schema>, InvalidSchema> {
        let mut schemas = lock(&self.0.schemas);
        if let Some(schema) = schemas.get(text) {
            return Ok(schema.clone());
        }
        let schema = Arc::new(Schema::parse(text)?);
        if schemas.len() == MAX_KEPT_SCHEMAS {
            schemas.clear();
        }
        schemas.insert(text.to_owned(), schema.clone());
        Ok(schema)
    }

    /// A message at the innermost place of a JavaScript stack trace that lies in this script.
    pub(crate) fn at_stack(&self, stack: &str, message: impl Into<String>) -> Diagnostic {
        match offset_in(self.source().text(), stack) {
            Some(offset) => point(self.source(), offset, message.into()),
            None => self.source().error(message),
        }
    }
}

fn asks_for_worktree(window: &[lexer::Token]) -> bool {
    [window[0].text, window[1].text] == ["isolation", ":"]
        && window[2].unquoted() == Some("worktree")
}

fn point(source: &Source, offset: usize, message: String) -> Diagnostic {
    source.error_at(offset..offset + 1, message)
}

/// The file name that QuickJS knows a script's program by.
pub(crate) const PROGRAM_NAME: &str = "<script>";

fn offset_in(text: &str, stack: &str) -> Option<usize> {
    let (_, position) = stack.split_once(PROGRAM_NAME)?;
    let mut numbers = position.split([':', ')', '\n']).skip(1).map(str::parse::<usize>);
    let line = numbers.next()?.ok()?;
    let column = numbers.next().and_then(Result::ok).unwrap_or(1);
    let line_start: usize =
        text.split_inclusive('\n').take(line.saturating_sub(2)).map(str::len).sum();
    Some((line_start + column.saturating_sub(1)).min(text.trim_end().len()))
}

fn check(source: &Source) -> Result<Checked, Fault> {
    let text = source.text();
    if text.len() > MAX_BYTES {
        return Err(Fault::new(0, format!("the script is larger than {} MiB", MAX_BYTES >> 20)));
    }
    let code = without_wrapping(text);
    let tokens = lexer::tokens(&code);
    if let Some(deep) = tokens.iter().find(|token| token.depth > MAX_DEPTH) {
        return Err(Fault::new(
            deep.start,
            format!("brackets are nested more than {MAX_DEPTH} deep"),
        ));
    }
    let isolates = tokens.windows(3).any(asks_for_worktree);
    let (literal, rest) = meta::split(&code, &tokens)?;
    forbidden::check(rest)?;

    let mut body = code.clone();
    blank(&mut body, tokens[0].start..literal.end);
    for pair in rest.windows(2).filter(|pair| [pair[0].text, pair[1].text] == ["export", "default"])
    {
        // Each word gives way to text of its own length, so that positions hold.
        body.replace_range(pair[0].start..pair[0].end(), ";_$out");
        body.replace_range(pair[1].start..pair[1].end(), "=      ");
    }
    let program = [PROGRAM_HEAD, &body, PROGRAM_TAIL].concat();
    inspect::syntax(&program).map_err(|thrown| {
        Fault::new(offset_in(text, &thrown.stack).unwrap_or(0), thrown.message)
    })?;

    let in_meta = |message| Fault::new(literal.start, message);
    let meta_json =
        inspect::literal(&code[literal.clone()]).map_err(|thrown| in_meta(thrown.message))?;
    let value = serde_json::from_str(&meta_json)
        .map_err(|error| in_meta(format!("`meta` is not valid: {error}")))?;
    let meta = Meta::from_value(&value).map_err(in_meta)?;
    Ok(Checked {
        isolates,
        source: source.clone(),
        program,
        meta,
        meta_json,
        cues: cues::find(rest),
        schemas: Mutex::default(),
        edits_schemas: false.into(),
    })
}

/// Blanks a `#!` line, or the Markdown fence that a pasted script may still have round it.
fn without_wrapping(text: &str) -> String {
    let mut code = text.to_owned();
    let trimmed = text.trim_start();
    let start = text.len() - trimmed.len();
    let first_line = start..start + trimmed.find('\n').unwrap_or(0);
    let end = text.trim_end().len();
    if trimmed.starts_with("#!") {
        blank(&mut code, first_line);
    } else if trimmed.starts_with("```") && text[..end].ends_with("```") {
        blank(&mut code, first_line);
        blank(&mut code, end - "```".len()..end);
    }
    code
}

/// Overwrites a range with spaces, keeping its length and its line breaks.
fn blank(code: &mut String, range: Range<usize>) {
    let spaces: String =
        code[range.clone()].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect();
    code.replace_range(range, &spaces);
}
