//! A word after expansion, and the options and operands of a command.

/// Stands in a field for text that only running would reveal.
pub(crate) const UNKNOWN: char = char::REPLACEMENT_CHARACTER;

pub(crate) const GLOB: [char; 3] = ['*', '?', '['];

#[derive(Clone, Default)]
pub(crate) struct Field {
    pub text: String,
    pub reach: Reach,
}

/// How many paths a field stands for.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    #[default]
    Itself,
    /// Whatever it matches as a glob.
    Matches,
    /// Everything beneath it too, as when `find` lists it.
    Tree,
}

impl Field {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), reach: Reach::Itself }
    }

    pub fn unknown() -> Self {
        Self::new(UNKNOWN)
    }

    pub fn reaching(mut self, reach: Reach) -> Self {
        self.reach = self.reach.max(reach);
        self
    }

    /// Another text that stands for as much as this one.
    pub fn with_text(&self, text: impl Into<String>) -> Self {
        Self::new(text).reaching(self.reach)
    }

    pub fn join(fields: &[Self]) -> Self {
        let texts: Vec<_> = fields.iter().map(|field| &*field.text).collect();
        let reach = fields.iter().map(|field| field.reach).max();
        Self::new(texts.join(" ")).reaching(reach.unwrap_or_default())
    }

    pub fn split(&self) -> impl Iterator<Item = Self> {
        self.text.split_whitespace().map(|text| self.with_text(text))
    }

    /// The name and value of `NAME=value`.
    pub fn assignment(&self) -> Option<(&str, Self)> {
        let (name, value) = self.text.split_once('=')?;
        let valid = !name.is_empty() && name.chars().all(crate::syntax::in_name);
        valid.then(|| (name, self.with_text(value)))
    }

    pub fn is_option(&self) -> bool {
        self.text.len() > 1 && self.text.starts_with('-')
    }
}

/// Arguments in the GNU manner: options anywhere before `--`, clustered or abbreviated.
#[derive(Clone, Copy)]
pub(crate) struct Options<'a>(pub &'a [Field]);

impl<'a> Options<'a> {
    fn halves(self) -> (&'a [Field], &'a [Field]) {
        match self.0.iter().position(|field| field.text == "--") {
            Some(at) => (&self.0[..at], &self.0[at + 1..]),
            None => (self.0, &[]),
        }
    }

    /// Whether any of the letters or the long names is given.
    pub fn has(self, letters: &str, names: &[&str]) -> bool {
        let mut options = self.halves().0.iter().filter(|field| field.is_option());
        options.any(|option| match option.text.strip_prefix("--") {
            Some(long) => {
                let given = long.split('=').next().unwrap_or(long);
                names.iter().any(|name| name.starts_with(given))
            }
            None => option.text[1..].contains(|letter| letters.contains(letter)),
        })
    }

    pub fn operands(self) -> impl Iterator<Item = &'a Field> {
        let (before, after) = self.halves();
        before.iter().filter(|field| !field.is_option()).chain(after)
    }

    /// The first operand, such as a subcommand, or nothing.
    pub fn action(self) -> &'a str {
        self.operands().next().map_or("", |first| &first.text)
    }

    pub fn after_dashes(self) -> &'a [Field] {
        self.halves().1
    }
}

/// Whether `word` is one of the blank-separated `words`.
pub(crate) fn among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

/// Splits arguments whose options all come first into those, each with its value if it is one
/// of `valued`, and the rest.
pub(crate) fn leading_options<'a>(
    mut rest: &'a [Field],
    valued: &str,
) -> (Vec<(&'a str, Field)>, &'a [Field]) {
    let mut options = Vec::new();
    while let [option, after @ ..] = rest
        && option.text.starts_with('-')
    {
        rest = after;
        let text = option.text.as_str();
        let takes_value = |name: &str| among(name, valued);
        // In a cluster such as `-Eu root`, the last letter takes the value.
        let last = text.chars().last().filter(|_| !text.starts_with("--"));
        let is_valued = takes_value(&last.map_or(text.to_owned(), |last| format!("-{last}")));
        let (name, value) = match (text.split_once('='), text.split_at_checked(2)) {
            _ if text == "--" => break,
            (Some(pair), _) if text.starts_with("--") => pair,
            (_, Some((name, value))) if !value.is_empty() && takes_value(name) => (name, value),
            _ if is_valued && let [value, after @ ..] = after => {
                rest = after;
                (text, value.text.as_str())
            }
            _ => (text, ""),
        };
        options.push((name, Field::new(value)));
    }
    (options, rest)
}
