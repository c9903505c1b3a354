//! Mistakes in a file, and how they are shown.

use std::{fmt, ops::Range};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::{Source, printable};

/// A longer line, such as a whole minified file, is slow to lay out, and is not quoted.
const LONGEST_LINE: usize = 20_000;

/// One mistake in a file. Serialises as `{file, line, column, message, help}`.
#[derive(Clone, PartialEq, Eq)]
pub struct Diagnostic {
    source: Source,
    span: Option<Range<usize>>,
    message: String,
    help: Option<String>,
}

impl Diagnostic {
    pub(super) fn new(source: Source, span: Option<Range<usize>>, message: String) -> Self {
        Self { source, span, message, help: None }
    }

    /// Adds what to do about it.
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Another message about the same place.
    pub fn reworded(self, message: impl Into<String>) -> Self {
        Self::new(self.source, self.span, message.into())
    }

    /// With its snippet and in a terminal's colours, as a warning instead of an error.
    pub fn styled_warning(&self) -> String {
        self.render(Level::WARNING, &Renderer::styled())
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What to do about it.
    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }

    /// The line and column, both from 1, unless the mistake is in the file as a whole.
    pub fn position(&self) -> Option<(usize, usize)> {
        let before = &self.source.text()[..self.span.as_ref()?.start];
        let line_start = before.rfind('\n').map_or(0, |at| at + 1);
        Some((before.matches('\n').count() + 1, before[line_start..].chars().count() + 1))
    }

    pub(super) fn offset(&self) -> Option<usize> {
        self.span.as_ref().map(|span| span.start)
    }

    fn render(&self, level: Level<'_>, renderer: &Renderer) -> String {
        let file = printable(self.source.name());
        let mut group = Group::with_title(level.primary_title(printable(&self.message)));
        group = match (self.first_line(), self.position()) {
            (Some((line, span)), Some((number, _))) if !self.source.is_confidential => {
                let snippet = Snippet::source(line).path(file).line_start(number);
                group.element(snippet.annotation(AnnotationKind::Primary.span(span)))
            }
            (_, Some((line, column))) => {
                group.element(Origin::path(file).line(line).char_column(column))
            }
            _ => group.element(Origin::path(file)),
        };
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(printable(help)));
        }
        renderer.render(&[group])
    }

    /// The line on which the span starts, and the part of that line that the span covers.
    fn first_line(&self) -> Option<(&str, Range<usize>)> {
        let (text, span) = (self.source.text(), self.span.as_ref()?);
        let start = text[..span.start].rfind('\n').map_or(0, |at| at + 1);
        let line = text[start..].lines().next().unwrap_or_default();
        let within = |offset: usize| (offset - start).min(line.len());
        (line.len() <= LONGEST_LINE).then(|| (line, within(span.start)..within(span.end)))
    }
}

/// One line, without the snippet: `plan.json:3:14: what is wrong (what to do)`.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", printable(self.source.name()))?;
        if let Some((line, column)) = self.position() {
            write!(f, ":{line}:{column}")?;
        }
        write!(f, ": {}", printable(&self.message))?;
        self.help.iter().try_for_each(|help| write!(f, " ({})", printable(help)))
    }
}

impl fmt::Debug for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Diagnostic {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (line, column) = self.position().unzip();
        let mut fields = serializer.serialize_struct("Diagnostic", 5)?;
        fields.serialize_field("file", self.source.name())?;
        fields.serialize_field("line", &line)?;
        fields.serialize_field("column", &column)?;
        fields.serialize_field("message", &self.message)?;
        fields.serialize_field("help", &self.help)?;
        fields.end()
    }
}

/// Everything that is wrong with an input. Displays with snippets and without colour.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    /// The mistakes, in the order of the file.
    pub fn iter(&self) -> std::slice::Iter<'_, Diagnostic> {
        self.0.iter()
    }

    /// The mistakes with their snippets, in a terminal's colours.
    pub fn styled(&self) -> String {
        self.render(&Renderer::styled())
    }

    fn render(&self, renderer: &Renderer) -> String {
        let each: Vec<String> =
            self.iter().map(|diagnostic| diagnostic.render(Level::ERROR, renderer)).collect();
        each.join("\n\n")
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl FromIterator<Diagnostic> for Diagnostics {
    fn from_iter<I: IntoIterator<Item = Diagnostic>>(diagnostics: I) -> Self {
        Self(diagnostics.into_iter().collect())
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(&Renderer::plain()))
    }
}

impl std::error::Error for Diagnostics {}
