//! The `export const meta = {...}` that opens every script.

use std::ops::Range;

use serde_json::Value;

use super::Fault;
use super::lexer::{Kind, Token, among};

const OPENING: [&str; 4] = ["export", "const", "meta", "="];
const RESERVED_KEYS: &str = "__proto__ constructor prototype";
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
        let text =
            |key: &str| meta[key].as_str().filter(|it| !it.trim().is_empty()).map(str::to_owned);
        let required =
            |key| text(key).ok_or(format!("`meta.{key}` must be a string that is not blank"));
        let phases = meta["phases"].as_array().into_iter().flatten();
        let title = |phase: &Value| Some(phase.get("title").unwrap_or(phase).as_str()?.to_owned());
        Ok(Self {
            name: required("name")?,
            description: required("description")?,
            when_to_use: text("whenToUse"),
            phases: phases.filter_map(title).collect(),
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
    let after_opening = &tokens[OPENING.len()..];
    let is_last = |token: &Token| token.depth == 0 && token.text != "{";
    let Some(last) = after_opening.iter().position(is_last) else {
        return Err(Fault::new(source.trim_end().len(), "the script ends inside `meta`"));
    };
    let (literal, rest) = after_opening.split_at(last + 1);
    literal.windows(3).try_for_each(|window| check_pure(window[0], window[1], window[2]))?;
    let (start, end) = (literal[0].start, literal[last].end());
    let continues = |next: &&Token| {
        let same_line = !source[end..next.start].contains('\n');
        next.text != ";" && (same_line || among(next.text, ". ? + | &"))
    };
    let is_object = literal[0].text == "{" && literal[last].text == "}";
    match (!is_object).then_some(&literal[last]).or(rest.first().filter(continues)) {
        Some(stray) => Err(Fault::new(stray.start, NOT_PURE)),
        None => Ok((start..end, rest)),
    }
}

/// Passes what can stand between these neighbours in plain data. QuickJS checks the grammar.
fn check_pure(before: Token, token: Token, after: Token) -> Result<(), Fault> {
    let name = token.unquoted().unwrap_or(token.text);
    let is_pure = match (token.kind, token.text) {
        _ if after.text == ":" && among(name, RESERVED_KEYS) => {
            return Err(Fault::new(token.start, format!("`meta` may not have the key `{name}`")));
        }
        (Kind::Word | Kind::String | Kind::Number, _) if after.text == ":" => true,
        (Kind::Number, _) if before.text == "-" => true,
        (Kind::String | Kind::Number, _) | (_, "true" | "false" | "null" | "-" | "[" | "{") => {
            among(before.text, "[ , :")
        }
        (_, ",") => !among(before.text, "[ ,"),
        (_, ":") => before.kind != Kind::Punctuation,
        (_, sign) => among(sign, "] }"),
    };
    is_pure.then_some(()).ok_or_else(|| Fault::new(token.start, NOT_PURE))
}
