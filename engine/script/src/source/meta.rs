//! The `export const meta = {...}` that opens every script.

use std::ops::Range;

use serde_json::Value;

use super::Fault;
use super::lexer::{Kind, Token};

const MAX_DEPTH: usize = 64;
const OPENING: [&str; 4] = ["export", "const", "meta", "="];
const RESERVED_KEYS: [&str; 3] = ["__proto__", "constructor", "prototype"];
const NOT_PURE: &str =
    "`meta` must be a pure literal: no names, calls, operators, spreads, computed keys or `${}`";

/// What a script says about itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Meta {
    /// The workflow's name.
    pub name: String,
    /// What it does.
    pub description: String,
    /// When to choose it.
    pub when_to_use: Option<String>,
    /// The titles of the phases it announces. They are for display, and a script may use others.
    pub phases: Vec<String>,
}

impl Meta {
    pub(super) fn from_value(meta: &Value) -> Result<Self, String> {
        let text = |value: &Value| {
            value.as_str().filter(|text| !text.trim().is_empty()).map(str::to_owned)
        };
        let required = |key| {
            text(&meta[key]).ok_or(format!("`meta.{key}` must be a string that is not blank"))
        };
        let title = |phase: &Value| text(&phase["title"]).or_else(|| text(phase));
        let phases = match &meta["phases"] {
            Value::Null => Some(Vec::new()),
            phases => phases.as_array().and_then(|phases| phases.iter().map(title).collect()),
        };
        Ok(Self {
            name: required("name")?,
            description: required("description")?,
            when_to_use: text(&meta["whenToUse"]),
            phases: phases.ok_or("`meta.phases` must be an array of objects with a `title`")?,
        })
    }
}

/// Checks that the script opens with a pure `meta`. Returns the literal's bytes and the tokens after it.
pub(super) fn split<'t, 'a>(
    source: &str,
    tokens: &'t [Token<'a>],
) -> Result<(Range<usize>, &'t [Token<'a>]), Fault> {
    if !tokens.iter().map(|token| token.text).take(OPENING.len()).eq(OPENING) {
        return Err(Fault::new(
            tokens.first().map_or(0, |token| token.start),
            "a script must begin with `export const meta = { name, description }`",
        ));
    }
    let mut reader = Reader { rest: &tokens[OPENING.len()..], last: tokens[OPENING.len() - 1] };
    let start = reader.rest.first().map_or(source.len(), |token| token.start);
    reader.value(0)?;
    let end = reader.last.end();
    if let Some(next) = reader.rest.first() {
        let same_line = !source[end..next.start].contains('\n');
        if next.text != ";" && (same_line || matches!(next.text, "." | "?" | "+" | "|" | "&")) {
            return Err(Fault::new(next.start, NOT_PURE));
        }
    }
    Ok((start..end, reader.rest))
}

struct Reader<'t, 'a> {
    rest: &'t [Token<'a>],
    last: Token<'a>,
}

impl<'a> Reader<'_, 'a> {
    fn next(&mut self) -> Result<Token<'a>, Fault> {
        let token = self.rest.split_off_first();
        self.last =
            *token.ok_or_else(|| Fault::new(self.last.end(), "the script ends inside `meta`"))?;
        Ok(self.last)
    }

    fn take(&mut self, text: &str) -> bool {
        self.rest.first().is_some_and(|token| token.text == text) && self.next().is_ok()
    }

    fn expect(&mut self, wanted: impl Fn(Token) -> bool) -> Result<Token<'a>, Fault> {
        let token = self.next()?;
        if wanted(token) { Ok(token) } else { Err(Fault::new(token.start, NOT_PURE)) }
    }

    fn value(&mut self, depth: usize) -> Result<(), Fault> {
        let token = self.next()?;
        if depth > MAX_DEPTH {
            return Err(Fault::new(
                token.start,
                format!("`meta` is nested more than {MAX_DEPTH} deep"),
            ));
        }
        match (token.kind, token.text) {
            (Kind::String | Kind::Number, _) | (_, "true" | "false" | "null") => Ok(()),
            (_, "-") => self.expect(|token| token.kind == Kind::Number).map(drop),
            (_, "[") => self.list("]", |reader| reader.value(depth + 1)),
            (_, "{") => {
                self.list("}", |reader| reader.key().and_then(|()| reader.value(depth + 1)))
            }
            _ => Err(Fault::new(token.start, NOT_PURE)),
        }
    }

    fn list(
        &mut self,
        closer: &str,
        item: impl Fn(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        while !self.take(closer) {
            item(self)?;
            if self.expect(|token| token.text == "," || token.text == closer)?.text == closer {
                break;
            }
        }
        Ok(())
    }

    fn key(&mut self) -> Result<(), Fault> {
        let key =
            self.expect(|token| matches!(token.kind, Kind::Word | Kind::String | Kind::Number))?;
        let name = key.unquoted().unwrap_or(key.text);
        if RESERVED_KEYS.contains(&name) {
            return Err(Fault::new(key.start, format!("`meta` may not have the key `{name}`")));
        }
        self.expect(|token| token.text == ":").map(drop)
    }
}
