//! Splits JavaScript into tokens, to tell code from strings, comments and regular expressions.
//!
//! It never fails. Judging syntax is left to QuickJS.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// An identifier or a keyword.
    Word,
    Number,
    /// A quoted string, or a template with no `${}`.
    String,
    /// The text of a template before a `${`.
    TemplateOpen,
    /// The text of a template after its last `}`.
    TemplateEnd,
    Regex,
    Punctuation,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
    /// How many brackets enclose it. A bracket is not within itself.
    pub depth: usize,
}

impl<'a> Token<'a> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// The text between a string's quotes, with escapes as written.
    pub fn unquoted(&self) -> Option<&'a str> {
        (self.kind == Kind::String).then(|| self.text.get(1..self.text.len() - 1)).flatten()
    }
}

/// What an open bracket began, which decides how the text after its partner is read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Bracket {
    Condition,
    Substitution,
    Other,
}

const WORDS_BEFORE_A_VALUE: &str =
    "await case default delete do else in instanceof new of return throw typeof void yield";

/// Whether `word` is one of the blank-separated `words`.
pub(super) fn among(word: &str, words: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

pub(super) fn tokens(source: &str) -> Vec<Token<'_>> {
    let mut lexer = Lexer { source, open: Vec::new(), tokens: Vec::new(), expects_value: true };
    let mut start = blank_len(source);
    while start < source.len() {
        let end = lexer.read(start);
        start = end + blank_len(&source[end..]);
    }
    lexer.tokens
}

struct Lexer<'a> {
    source: &'a str,
    open: Vec<Bracket>,
    tokens: Vec<Token<'a>>,
    /// Whether a `/` here starts a regular expression rather than a division.
    expects_value: bool,
}

impl Lexer<'_> {
    /// Reads the token at `start` and returns where it ends.
    fn read(&mut self, start: usize) -> usize {
        let rest = &self.source[start..];
        let (kind, len) = match rest.as_bytes() {
            [quote @ (b'"' | b'\''), ..] => (Kind::String, quoted_len(rest, *quote)),
            [b'`', ..] => template(rest, Kind::String),
            [b'}', ..] if self.open.last() == Some(&Bracket::Substitution) => {
                self.open.pop();
                template(rest, Kind::TemplateEnd)
            }
            [b'/', ..] if self.expects_value => (Kind::Regex, regex_len(rest)),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Kind::Number, number_len(rest)),
            [b'.', b'.', b'.', ..] => (Kind::Punctuation, 3),
            [b'?', b'.', ..] | [b'+', b'+', ..] | [b'-', b'-', ..] => (Kind::Punctuation, 2),
            _ => match word_len(rest) {
                0 => (Kind::Punctuation, 1),
                len => (Kind::Word, len),
            },
        };
        let token = Token {
            kind,
            text: &rest[..rest.ceil_char_boundary(len)],
            start,
            depth: self.open.len(),
        };
        self.expects_value = self.track(token);
        self.tokens.push(Token { depth: token.depth.min(self.open.len()), ..token });
        token.end()
    }

    /// Follows brackets, and says whether a value comes after `token`.
    fn track(&mut self, token: Token) -> bool {
        let previous = self.tokens.last().map_or("", |token| token.text);
        match (token.kind, token.text) {
            (Kind::Word, word) => {
                !matches!(previous, "." | "?.") && among(word, WORDS_BEFORE_A_VALUE)
            }
            (Kind::TemplateOpen, _) => {
                self.open.push(Bracket::Substitution);
                true
            }
            (Kind::Punctuation, "(" | "[" | "{") => {
                let condition = matches!(previous, "if" | "while" | "for");
                self.open.push(if condition { Bracket::Condition } else { Bracket::Other });
                true
            }
            (Kind::Punctuation, ")" | "]" | "}") => {
                self.open.pop() == Some(Bracket::Condition) || token.text == "}"
            }
            (Kind::Punctuation, sign) => !matches!(sign, "++" | "--"),
            _ => false,
        }
    }
}

/// The length of the white space and comments that `text` starts with.
fn blank_len(text: &str) -> usize {
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(is_space);
        let (body, closer) = match rest.split_at_checked(2) {
            Some(("//", body)) => (body, "\n"),
            Some(("/*", body)) => (body, "*/"),
            _ => return text.len() - rest.len(),
        };
        rest = body.split_once(closer).map_or("", |(_, after)| after);
    }
}

fn is_space(c: char) -> bool {
    c.is_whitespace() || c == '\u{feff}'
}

fn word_len(text: &str) -> usize {
    let in_word =
        |c: char| c.is_alphanumeric() || "_$#".contains(c) || !(c.is_ascii() || is_space(c));
    text.find(|c| !in_word(c)).unwrap_or(text.len())
}

fn number_len(text: &str) -> usize {
    let mut previous = b' ';
    let in_number = |&byte: &u8| {
        let exponent_sign = b"eE".contains(&previous) && b"+-".contains(&byte);
        previous = byte;
        byte.is_ascii_alphanumeric() || b"._".contains(&byte) || exponent_sign
    };
    text.bytes().take_while(in_number).count()
}

/// The bytes after the first, with their offsets, less those that a backslash escapes.
fn unescaped(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let mut escaped = false;
    text.bytes().enumerate().skip(1).filter(move |&(_, byte)| {
        let keep = !escaped;
        escaped = if escaped { byte == b'\r' } else { byte == b'\\' };
        keep
    })
}

fn quoted_len(text: &str, quote: u8) -> usize {
    unescaped(text)
        .find(|&(_, byte)| byte == quote || byte == b'\n')
        .map_or(text.len(), |(at, _)| at + 1)
}

fn template(text: &str, when_closed: Kind) -> (Kind, usize) {
    unescaped(text)
        .find_map(|(at, _)| match text.as_bytes()[at..] {
            [b'`', ..] => Some((when_closed, at + 1)),
            [b'$', b'{', ..] => Some((Kind::TemplateOpen, at + 2)),
            _ => None,
        })
        .unwrap_or((when_closed, text.len()))
}

fn regex_len(text: &str) -> usize {
    let mut in_class = false;
    for (at, byte) in unescaped(text) {
        match byte {
            b'[' | b']' => in_class = byte == b'[',
            b'/' if !in_class => return at + 1 + word_len(&text[at + 1..]),
            b'\n' => return at,
            _ => {}
        }
    }
    text.len()
}
