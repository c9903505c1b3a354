//! Which tokenizer a model has.

/// A family of models that count text alike.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tokenizer {
    /// OpenAI's `o200k_base`. It also stands for every model of no other family.
    #[default]
    O200k,
    /// Claude before 4.7. Anthropic gives about 3.4 characters of English to a token.
    EarlyClaude,
    /// Claude 4.7 and later. Anthropic gives about 2.5 characters of English to a token.
    Claude,
}

impl Tokenizer {
    /// The tokenizer of the model with this name, however a provider or a router spells it.
    pub fn of(model: &str) -> Self {
        let model = model.to_ascii_lowercase();
        let mut words = model.split(|c: char| !c.is_ascii_alphanumeric());
        if !words.any(|word| ["claude", "sonnet", "haiku", "opus", "fable"].contains(&word)) {
            return Self::O200k;
        }
        // A date does not fit a `u8`, so it is no part of the version.
        let mut version = words.filter_map(|word| word.parse::<u8>().ok());
        match version.next() {
            Some(major) if (major, version.next().unwrap_or(0)) < (4, 7) => Self::EarlyClaude,
            _ => Self::Claude,
        }
    }

    /// What each letter after a word's third adds to the `o200k_base` count, in hundredths of a
    /// token. A smaller vocabulary splits long words, and these figures give Anthropic's ratios.
    pub(crate) fn per_late_letter(self) -> u64 {
        match self {
            Self::O200k => 0,
            Self::EarlyClaude => 27,
            Self::Claude => 60,
        }
    }
}
