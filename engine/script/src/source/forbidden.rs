//! Finds the clock, randomness, modules and I/O where the source shows them.
//!
//! This only gives early warning. The sandbox has none of them, whatever name they are sought by.

use super::Fault;
use super::lexer::{Kind, Token};

const CLOCK: &str =
    "a script cannot read the clock, or it could not be resumed; pass the time in `args`";
const RANDOM: &str =
    "a script cannot draw random numbers, or it could not be resumed; pass a seed in `args`";
const MODULES: &str = "a script cannot load modules; call another script with `workflow()`";
const OUTSIDE: &str = "a script cannot reach files, processes or the network; ask an agent to";
const EXPORTS: &str = "a script exports only `meta` and, as its result, `default`";

/// Globals of other runtimes. A script may declare these names, or test for them with `typeof`.
const FOREIGN: [(&str, &str); 9] = [
    ("require", MODULES),
    ("fetch", OUTSIDE),
    ("XMLHttpRequest", OUTSIDE),
    ("WebSocket", OUTSIDE),
    ("process", OUTSIDE),
    ("Deno", OUTSIDE),
    ("Bun", OUTSIDE),
    ("performance", CLOCK),
    ("crypto", RANDOM),
];

pub(super) fn check(tokens: &[Token]) -> Result<(), Fault> {
    let words = || (0..tokens.len()).map(|at| Word { tokens, at }).filter(Word::is_global);
    let foreign: Vec<_> = FOREIGN
        .into_iter()
        .filter(|(name, _)| words().filter(|word| word.text(0) == *name).all(|word| word.is_use()))
        .collect();
    match words().find_map(|word| Some((word.at, word.offence(&foreign)?))) {
        Some((at, (what, why))) => {
            Err(Fault::new(tokens[at].start, format!("`{what}` is not allowed: {why}")))
        }
        None => Ok(()),
    }
}

/// A token, with a view of its neighbours.
struct Word<'t, 'a> {
    tokens: &'t [Token<'a>],
    at: usize,
}

impl<'a> Word<'_, 'a> {
    fn text(&self, step: isize) -> &'a str {
        let token = self.at.checked_add_signed(step).and_then(|at| self.tokens.get(at));
        token.map_or("", |token| token.text)
    }

    /// Whether this is a name on its own, rather than a property or a key.
    fn is_global(&self) -> bool {
        let property = matches!(self.text(-1), "." | "?.") && self.text(-2) != "globalThis";
        let key = self.text(1) == ":" && matches!(self.text(-1), "{" | ",");
        self.tokens[self.at].kind == Kind::Word && !property && !key
    }

    fn is_use(&self) -> bool {
        let is_guarded = self.text(-1) == "typeof" || self.text(1) == "?.";
        !is_guarded && (self.member().is_some() || self.is_call())
    }

    /// Whether the name is called, rather than being defined as a function or a method.
    fn is_call(&self) -> bool {
        let depth = self.tokens[self.at].depth;
        let after_arguments =
            || self.tokens.iter().skip(self.at + 2).filter(|it| it.depth <= depth).nth(1);
        self.text(1) == "(" && after_arguments().is_none_or(|token| token.text != "{")
    }

    /// The property read from this name, by a dot or by a string in brackets.
    fn member(&self) -> Option<&'a str> {
        match self.text(1) {
            "." | "?." => Some(self.text(2)),
            "[" => self.tokens.get(self.at + 2)?.unquoted(),
            _ => None,
        }
    }

    /// Whether this is the `Owner` of `{ member } = Owner`.
    fn is_unpacked_for(&self, member: &str) -> bool {
        let unpacked = self.text(-1) == "=" && self.text(-2) == "}" && self.member().is_none();
        let depth = self.tokens[self.at].depth;
        let pattern = self.tokens[..self.at].iter().rev().skip(2);
        unpacked
            && pattern.take_while(|token| token.depth > depth).any(|token| token.text == member)
    }

    fn offence(&self, foreign: &[(&'a str, &'static str)]) -> Option<(&'a str, &'static str)> {
        let reads = |member| self.member() == Some(member) || self.is_unpacked_for(member);
        let constructed = self.text(-1) == "new";
        let has_arguments = self.text(1) == "(" && self.text(2) != ")";
        match self.text(0) {
            "Math" if reads("random") => Some(("Math.random", RANDOM)),
            "Date" if reads("now") => Some(("Date.now", CLOCK)),
            "Date" if constructed && !has_arguments => Some(("new Date()", CLOCK)),
            "Date" if !constructed && self.is_call() => Some(("Date()", CLOCK)),
            "import" if self.text(1) != "(" || self.is_call() => Some(("import", MODULES)),
            "export" if !matches!(self.text(1), "default" | "(") => Some(("export", EXPORTS)),
            "process" if self.member() == Some("cwd") => None,
            word => foreign.iter().copied().find(|(name, _)| *name == word),
        }
    }
}
