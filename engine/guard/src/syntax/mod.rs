//! Bash syntax, reduced to what decides which commands run and with which words.
//!
//! The parser never backtracks and bounds its depth, so a model's text can neither stall it nor
//! overflow the stack.

mod commands;
mod words;

use std::cell::OnceCell;
use std::rc::Rc;

use super::Refusal;

const MAX_DEPTH: usize = 48;

pub(super) type Script = Vec<Pipeline>;
pub(super) type Word = Vec<Part>;

pub(super) struct Pipeline {
    pub commands: Vec<Command>,
    pub ending: Ending,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    /// `&&`: what follows runs only if this worked.
    And,
    Background,
    Other,
}

pub(super) struct Command {
    pub kind: Kind,
    pub redirects: Vec<Redirect>,
}

pub(super) enum Kind {
    Simple(Vec<Word>),
    Subshell(Script),
    /// Braces, `if` and `case`, with every branch taken.
    Group(Script),
    While {
        condition: Script,
        body: Script,
    },
    For {
        name: String,
        values: Vec<Word>,
        body: Script,
    },
    Function {
        name: String,
        body: Rc<Command>,
    },
    /// Words that are expanded but not run, as in `[[ ]]`.
    Words(Vec<Word>),
}

pub(super) enum Redirect {
    /// Copies or closes a file descriptor, as `2>&1` does.
    Descriptor,
    Read(Word),
    Write {
        target: Word,
        appends: bool,
    },
    /// A here-string or here-document. The latter's text comes after the end of the line.
    Text(Rc<OnceCell<Word>>),
}

pub(super) enum Part {
    Text {
        text: String,
        quoted: bool,
    },
    Variable {
        name: String,
        fallback: Word,
        quoted: bool,
    },
    Output {
        script: Script,
        quoted: bool,
    },
    /// An expansion whose value we do not work out. It may still run commands.
    Opaque(Word),
}

pub(super) fn parse(text: &str) -> Result<Script, Refusal> {
    Parser::new(text, 0).whole()
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
    /// Here-documents opened on this line.
    pending: Vec<HereDocument>,
}

struct HereDocument {
    delimiter: String,
    expands: bool,
    strips_tabs: bool,
    text: Rc<OnceCell<Word>>,
}

impl<'a> Parser<'a> {
    fn new(rest: &'a str, depth: usize) -> Self {
        Self { rest, depth, pending: Vec::new() }
    }

    fn whole(mut self) -> Result<Script, Refusal> {
        let script = self.script()?;
        match self.rest {
            "" => Ok(script),
            _ => Err(self.expected("a command")),
        }
    }

    fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    fn next(&mut self) -> Option<char> {
        let letter = self.peek()?;
        self.rest = &self.rest[letter.len_utf8()..];
        Some(letter)
    }

    fn eat(&mut self, text: &str) -> bool {
        (self.rest.strip_prefix(text).map(|rest| self.rest = rest)).is_some()
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|letter| !wanted(letter));
        let (taken, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn expect(&mut self, text: &str) -> Result<(), Refusal> {
        match self.eat(text) {
            true => Ok(()),
            false => Err(self.expected(&format!("`{text}`"))),
        }
    }

    fn expected(&self, what: &str) -> Refusal {
        let near: String = self.rest.chars().take(20).collect();
        Refusal::Unparsed(match near.as_str() {
            "" => format!("expected {what} before the end"),
            _ => format!("expected {what} at {near:?}"),
        })
    }

    fn nested<T>(
        &mut self,
        parse: impl FnOnce(&mut Self) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        if self.depth == MAX_DEPTH {
            return Err(Refusal::TooComplex);
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }
}

fn ends_word(letter: char) -> bool {
    matches!(letter, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>')
}

pub(super) fn in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}
