//! Users' files: their text, their structure, and what is wrong with them.
//!
//! A [`Source`] is a file's text. A [`Document`] is its JSON or TOML structure, which reads into
//! any serde type and collects every mistake instead of stopping at the first. [`Diagnostics`]
//! shows those mistakes with their file, line, snippet and suggestion.

mod de;
mod diagnostic;
mod document;
mod node;
mod suggest;
mod values;

use std::io::{self, Read};
use std::{fs::File, ops::Range, path::Path, sync::Arc};

pub use diagnostic::{Diagnostic, Diagnostics};
pub use document::{Document, PathSegment, Problem};
pub use suggest::{nearest, printable, quoted, suggest};
pub use values::{Amount, BadValue, Count, Dollars, Share, Time, scalar};

/// The largest file that is read, in bytes.
const MAX_FILE_BYTES: usize = 32 << 20;

/// The text of a file, with the name to call it by. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    name: Arc<str>,
    text: Arc<str>,
    is_confidential: bool,
}

/// What an input file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A scenario, in TOML.
    Scenario,
    /// A plan, in JSON.
    Plan,
    /// A workflow script, in JavaScript.
    Script,
}

impl Source {
    /// Wraps text that is already decoded.
    pub fn new(name: impl Into<Arc<str>>, text: impl Into<Arc<str>>) -> Self {
        Self { name: name.into(), text: text.into(), is_confidential: false }
    }

    /// Reads and decodes a file.
    pub fn open(path: &Path) -> Result<Self, Diagnostics> {
        Self::open_within(path, MAX_FILE_BYTES)
    }

    /// The same for a kind of file that has its own limit, in bytes.
    pub fn open_within(path: &Path, limit: usize) -> Result<Self, Diagnostics> {
        let name = path.to_string_lossy();
        Self::check_size(&name, path.metadata().map_or(0, |file| file.len()), limit)?;
        Self::read_within(&name, File::open(path), limit)
    }

    /// Reads and decodes what the caller opened, such as standard input.
    pub fn read(name: &str, opened: io::Result<impl Read>) -> Result<Self, Diagnostics> {
        Self::read_within(name, opened, MAX_FILE_BYTES)
    }

    /// Decodes a file's bytes: UTF-8, or UTF-16 with a byte order mark.
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self, Diagnostics> {
        Self::read(name, Ok(bytes))
    }

    fn check_size(name: &str, bytes: u64, limit: usize) -> Result<(), Diagnostics> {
        let error =
            || Self::new(name, "").error(format!("the file is larger than {} MiB", limit >> 20));
        if bytes > limit as u64 { Err(error().into()) } else { Ok(()) }
    }

    fn read_within(
        name: &str,
        opened: io::Result<impl Read>,
        limit: usize,
    ) -> Result<Self, Diagnostics> {
        let mut bytes = Vec::new();
        opened
            .and_then(|reader| reader.take(limit as u64 + 1).read_to_end(&mut bytes))
            .map_err(|cause| Self::new(name, "").error(format!("cannot read the file: {cause}")))?;
        Self::check_size(name, bytes.len() as u64, limit)?;
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        let source = Self::new(name, text);
        let is_garbled = |c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER);
        match source.text.find(is_garbled) {
            None => Ok(source),
            Some(at) => {
                let error = source.error_at(at..at + 1, "the file is not UTF-8 text");
                Err(error.with_help("save it as UTF-8").into())
            }
        }
    }

    /// Marks a file that may hold passwords, so that mistakes in it do not quote their lines.
    pub fn confidential(self) -> Self {
        Self { is_confidential: true, ..self }
    }

    /// What messages call the file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The file's text, without a byte order mark.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// What the file holds, by the extension of its name.
    pub fn kind(&self) -> Result<Kind, Diagnostics> {
        let (_, extension) = self.name.rsplit_once('.').unwrap_or_default();
        match extension.to_ascii_lowercase().as_str() {
            "toml" => Ok(Kind::Scenario),
            "json" | "jsonc" => Ok(Kind::Plan),
            "js" | "mjs" => Ok(Kind::Script),
            _ => {
                let help = "name a scenario `.toml`, a plan `.json` or a script `.js`";
                Err(self.error("cannot tell what kind of file this is").with_help(help).into())
            }
        }
    }

    /// A mistake in the file as a whole.
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(self.clone(), None, message.into())
    }

    /// A mistake at these bytes of the text. The span is widened to whole characters.
    pub fn error_at(&self, span: Range<usize>, message: impl Into<String>) -> Diagnostic {
        let start = self.text.floor_char_boundary(span.start);
        let end = self.text.ceil_char_boundary(span.end).max(start);
        Diagnostic::new(self.clone(), Some(start..end), message.into())
    }
}
