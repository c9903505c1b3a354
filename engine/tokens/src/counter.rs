//! Splits text where `o200k_base` does before it merges bytes, and charges each piece an average.
//!
//! The charges are in hundredths of a token. They were fitted by non-negative least squares to the
//! real counts of prose, code and JSON. A word of up to three letters after a space is always one
//! token, so that filler of a known size can be written.

use std::iter::Sum;
use std::ops::Add;

use crate::Tokenizer;
use crate::class::Class;

const TOKEN: u64 = 100;
const VOWELS: u32 = letter_set(b"aeiouy");
const RARE_LETTERS: u32 = letter_set(b"jkqz");

/// Counts the tokens of a text that may come in pieces. The counts of separate texts add up.
#[derive(Clone, Copy, Debug, Default)]
pub struct TokenCounter {
    /// In hundredths of a token.
    o200k: u64,
    /// The letters after the third of each word.
    late_letters: u64,
    /// In quarters of a token.
    generous: u64,
    bytes: u64,
    tail: Tail,
}

/// How the text so far ends.
#[derive(Clone, Copy, Debug, Default)]
struct Tail {
    class: Class,
    /// The length of its last word, number, or run of spaces or punctuation.
    length: u64,
    /// What came before that.
    lead: Class,
    consonants: u64,
    lower_case: u64,
}

impl TokenCounter {
    /// The counts of one text.
    pub fn of(text: &str) -> Self {
        let mut counter = Self::default();
        counter.push(text);
        counter
    }

    /// Adds the next piece of the text.
    pub fn push(&mut self, text: &str) {
        self.bytes += text.len() as u64;
        // A copy stays in registers.
        let (mut counter, mut chars) = (*self, text.chars());
        while let Some(c) = chars.next() {
            // Each arm is compiled for its own class, which makes common text several times faster.
            match Class::of(c) {
                Class::Lower => {
                    counter.take(c, Class::Lower);
                    let rest = chars.as_str();
                    let letters = rest.bytes().take_while(u8::is_ascii_lowercase);
                    chars = rest[letters.inspect(|&it| counter.take_letter(it)).count()..].chars();
                }
                Class::Space => counter.take(c, Class::Space),
                class => counter.take(c, class),
            }
        }
        *self = counter;
    }

    #[inline(always)]
    fn take(&mut self, c: char, class: Class) {
        self.generous += self.tail.generous_charge(c, class);
        self.o200k += self.tail.take(c, class);
        self.late_letters += u64::from((class == Class::Lower) & (self.tail.length > 3));
    }

    /// The same for a lower-case letter after another. Restating the class removes its tests.
    #[inline(always)]
    fn take_letter(&mut self, letter: u8) {
        self.tail.class = Class::Lower;
        self.take(letter.into(), Class::Lower);
    }

    /// The length of the text.
    pub fn bytes(self) -> u64 {
        self.bytes
    }

    /// The best guess.
    pub fn usual(self, tokenizer: Tokenizer) -> u64 {
        (self.o200k + self.late_letters * tokenizer.per_late_letter()).div_ceil(TOKEN)
    }

    /// A count that common tokenizers stay under in any language. For English it is about twice
    /// that of `o200k_base`.
    pub fn generous(self) -> u64 {
        self.generous.div_ceil(4).max(self.usual(Tokenizer::Claude))
    }
}

impl Add for TokenCounter {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            o200k: self.o200k + other.o200k,
            late_letters: self.late_letters + other.late_letters,
            generous: self.generous + other.generous,
            bytes: self.bytes + other.bytes,
            tail: other.tail,
        }
    }
}

impl Sum for TokenCounter {
    fn sum<I: Iterator<Item = Self>>(counters: I) -> Self {
        counters.fold(Self::default(), Self::add)
    }
}

impl Tail {
    /// Moves past `c`, and gives what it adds to the `o200k_base` count.
    #[inline(always)]
    fn take(&mut self, c: char, class: Class) -> u64 {
        use Class::*;
        let before = *self;
        let continues = match (before.class, class) {
            (Lower | Upper | Accented, Lower | Accented) | (Accented, Upper) => true,
            (before, class) => before == class,
        };
        (self.length, self.lead) =
            if continues { (before.length + 1, before.lead) } else { (1, before.class) };
        let is_consonant = matches!(class, Lower | Upper) & !is_among(c, VOWELS);
        self.consonants = when(is_consonant, before.consonants + 1);
        self.lower_case = if class == Lower { before.lower_case + 1 } else { 0 };
        self.class = class;

        let after_space = |charge| when(before.class == Space, charge);
        match class {
            Lower | Upper if continues => self.later_letter(c),
            Lower | Upper => match before.class {
                // One mark joins the word after it, as in `.len`.
                Punctuation if before.length == 1 && before.lead != Space => 10,
                Lower => 92,
                _ => TOKEN,
            },
            Digit => when(self.length % 3 == 1, TOKEN) + after_space(TOKEN),
            Punctuation if continues => 10,
            Punctuation => TOKEN,
            // The last space of a run joins what follows.
            Space => when(self.length % 64 == 2, TOKEN),
            Newline if continues => when(self.length.is_multiple_of(16), TOKEN),
            Newline => when(!matches!(before.class, Punctuation | Symbol), TOKEN),
            Accented => 46 + when(!continues, TOKEN),
            Alphabet => 33,
            Indic => 40,
            Hangul => 71,
            Kana => 63 + after_space(46),
            JoiningHan => 49 + after_space(46),
            OtherHan => 119 + after_space(46),
            Symbol => 106 + after_space(46),
            Supplementary => 2 * TOKEN,
        }
    }

    /// Most words are one token. Each term is a sign of one that the vocabulary lacks.
    #[inline(always)]
    fn later_letter(&self, c: char) -> u64 {
        let stands_alone = matches!(self.lead, Class::Space | Class::Newline);
        let is_late = self.length > 3;
        let usual_length = if stands_alone { 20 } else { 11 };
        when(self.class == Class::Upper, 4)
            + when(self.length > usual_length, 25)
            + when(self.lead == Class::Digit, 42)
            + when((self.consonants >= 3) & (is_late | !stands_alone), 29)
            + when(is_late & (self.class == Class::Lower) & is_among(c, RARE_LETTERS), 130)
    }

    /// What `c` adds to the generous count, in quarters of a token.
    #[inline(always)]
    fn generous_charge(&self, c: char, class: Class) -> u64 {
        match c {
            // Words of a language that the tokenizer knows badly split every three letters.
            _ if class == Class::Lower => when(self.lower_case.is_multiple_of(3), 4),
            // One space joins the word after it.
            ' ' => when(self.class == Class::Space, 1),
            '\0'..='\x7f' => 4,
            // Accented Latin, Greek, Cyrillic, Hebrew and Arabic.
            '\u{80}'..='\u{6ff}' => 5,
            // Chinese, Japanese and Korean.
            '\u{3000}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{ff00}'..='\u{ffef}' => 6,
            // Any other script may be spelt out byte by byte.
            _ => 4 * c.len_utf8() as u64,
        }
    }
}

#[inline]
fn when(holds: bool, charge: u64) -> u64 {
    u64::from(holds) * charge
}

/// A bit for each letter, in either case.
const fn letter_set(letters: &[u8]) -> u32 {
    match letters {
        [] => 0,
        [first, rest @ ..] => 1 << (*first % 32) | letter_set(rest),
    }
}

#[inline]
fn is_among(letter: char, set: u32) -> bool {
    set >> (letter as u32 % 32) & 1 == 1
}
