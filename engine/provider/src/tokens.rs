//! Counting tokens without the model's tokenizer.

/// Counts the tokens of text that may come in pieces, in two ways.
#[derive(Clone, Copy, Debug, Default)]
pub struct TokenCounter {
    /// Both counts are in quarters of a token.
    usual: u64,
    generous: u64,
    /// How many lower-case letters the text ends with.
    letters: u64,
    ends_in_space: bool,
}

impl TokenCounter {
    /// The counts of one text.
    pub fn of(text: &str) -> Self {
        let mut counter = Self::default();
        counter.push(text);
        counter
    }

    /// Adds the next piece of text.
    pub fn push(&mut self, text: &str) {
        for c in text.chars() {
            let (usual, generous) = match c {
                // Words of a language that the tokenizer knows badly split every three letters.
                'a'..='z' => (1, if self.letters.is_multiple_of(3) { 4 } else { 0 }),
                // One space joins the word after it.
                ' ' => (1, u64::from(self.ends_in_space)),
                '\0'..='\x7f' => (1, 4),
                // Accented Latin, Greek, Cyrillic, Hebrew and Arabic.
                '\u{80}'..='\u{6ff}' => (2, 5),
                // Chinese, Japanese and Korean.
                '\u{3000}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{ff00}'..='\u{ffef}' => {
                    (4, 6)
                }
                // Any other script may be spelt out byte by byte.
                _ => (4, 4 * c.len_utf8() as u64),
            };
            self.usual += usual;
            self.generous += generous;
            self.letters = if c.is_ascii_lowercase() { self.letters + 1 } else { 0 };
            self.ends_in_space = c == ' ';
        }
    }

    /// The best guess: four bytes to a token, but at least a token to a wide character.
    pub fn usual(self) -> u64 {
        self.usual.div_ceil(4)
    }

    /// A count that common tokenizers stay under in any language. It is about 1.5 times too high
    /// for English.
    pub fn generous(self) -> u64 {
        self.generous.div_ceil(4).max(self.usual())
    }
}
