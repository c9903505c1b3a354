//! What a script looks for in answers, which tells a forecast what answers it expects.

use std::collections::BTreeSet;

use super::lexer::{Kind, Token, among};

const LIST_METHODS: &str = "every filter find flatMap forEach join map reduce some";
const TEXT_METHODS: &str = "endsWith includes length localeCompare match padEnd replace slice \
    split startsWith toLowerCase toUpperCase trim";

/// A sign in a script's source of what it expects an answer to hold.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cue {
    /// The whole text, as in `answer === "DONE"`.
    Whole(String),
    /// A part, as in `answer.includes("DONE")`.
    Part(String),
    /// A regular expression's source, as in `/DONE/.test(answer)`.
    Pattern(String),
    /// `JSON.parse`.
    Json,
    /// A field that holds text, as in `answer.file.split("/")`.
    TextField(String),
    /// A field that holds a list, as in `answer.bugs.map(...)`.
    ListField(String),
}

/// Each cue once, in the order of the variants.
pub(super) fn find(tokens: &[Token]) -> Vec<Cue> {
    let cues = tokens.windows(3).filter_map(comparison).chain(tokens.windows(4).filter_map(field));
    BTreeSet::from_iter(cues).into_iter().collect()
}

fn comparison(window: &[Token]) -> Option<Cue> {
    let text = |token: &Token| token.unquoted().filter(|text| !text.is_empty()).map(str::to_owned);
    let pattern = |token: &Token| {
        let (source, _flags) = token.text.strip_prefix('/')?.rsplit_once('/')?;
        (token.kind == Kind::Regex).then(|| Cue::Pattern(source.to_owned()))
    };
    match [window[0].text, window[1].text, window[2].text] {
        ["JSON", ".", "parse"] => Some(Cue::Json),
        ["=" | "!", "=", _] => text(&window[2]).map(Cue::Whole),
        ["includes" | "startsWith" | "endsWith" | "indexOf", "(", _] => {
            text(&window[2]).map(Cue::Part)
        }
        ["match" | "matchAll", "(", _] => pattern(&window[2]),
        [_, ".", "test" | "exec"] => pattern(&window[0]),
        _ => None,
    }
}

fn field(window: &[Token]) -> Option<Cue> {
    match [window[0].text, window[1].text, window[2].text, window[3].text] {
        [".", name, ".", method] if among(method, LIST_METHODS) => {
            Some(Cue::ListField(name.to_owned()))
        }
        [".", name, ".", method] if among(method, TEXT_METHODS) => {
            Some(Cue::TextField(name.to_owned()))
        }
        ["of", owner, ".", name] if !owner.starts_with(char::is_uppercase) => {
            Some(Cue::ListField(name.to_owned()))
        }
        _ => None,
    }
}
