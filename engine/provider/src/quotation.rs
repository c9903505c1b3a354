//! Finds the parts of a server's error that only quote the request.
//!
//! A prompt can say anything, such as "credit balance is too low", and many errors repeat it.

use std::cell::OnceCell;
use std::ops::Range;

use crate::{Block, Message, Request};

/// So many words in a row that the request has too are a quotation, even without quotation marks.
const QUOTED_WORDS: usize = 5;
/// How far the text is searched on each side of a phrase.
const CONTEXT_BYTES: usize = 400;
const QUOTATION_MARKS: [char; 8] = ['"', '\'', '`', '“', '”', '‘', '’', '…'];

/// The texts of a request, which its error may quote.
pub(crate) struct Quotable<'a> {
    request: Request<'a>,
    /// Each text as its [`words`]. Few errors need them.
    texts: OnceCell<Vec<String>>,
}

impl<'a> Quotable<'a> {
    pub fn new(request: Request<'a>) -> Self {
        Self { request, texts: OnceCell::new() }
    }

    /// Whether `error[phrase]` lies in a quotation from the request.
    pub fn is_quoted(&self, error: &str, phrase: Range<usize>) -> bool {
        let start = error.floor_char_boundary(phrase.start.saturating_sub(CONTEXT_BYTES));
        let end = error.ceil_char_boundary(phrase.end + CONTEXT_BYTES);
        // A phrase may begin or end inside a word.
        let before = error[start..phrase.start].trim_end_matches(char::is_alphanumeric);
        let after = error[phrase.end..end].trim_start_matches(char::is_alphanumeric);
        let own = &error[start + before.len()..end - after.len()];
        let (own_words, nearby) = (words(own), words(&error[start..end]));

        let opening = before.rsplit(QUOTATION_MARKS).flat_map(|it| it.rsplit("...")).next();
        let closing = after.split(QUOTATION_MARKS).flat_map(|it| it.split("...")).next();
        let enclosed = [opening.unwrap_or_default(), own, closing.unwrap_or_default()].concat();
        let mut passages = runs_around(&words(before), &own_words, &words(after));
        passages.push(words(&enclosed));

        let mut texts = self.texts().iter().filter(|text| text.contains(&own_words));
        texts.any(|text| nearby.contains(text) || passages.iter().any(|it| text.contains(it)))
    }

    fn texts(&self) -> &[String] {
        self.texts.get_or_init(|| {
            let mut texts = vec![words(self.request.system)];
            for message in self.request.messages {
                match message {
                    Message::User(text) => texts.push(words(text)),
                    Message::ToolResults(all) => {
                        texts.extend(all.iter().map(|it| words(&it.content)))
                    }
                    Message::Assistant(turn) => texts.extend(turn.blocks.iter().filter_map(said)),
                }
            }
            texts
        })
    }
}

fn said(block: &Block) -> Option<String> {
    match block {
        Block::Text(text) => Some(words(text)),
        Block::ToolCall(call) => Some(words(&call.arguments.as_ref().ok()?.to_string())),
        Block::Reasoning(_) => None,
    }
}

/// Each run of at least [`QUOTED_WORDS`] words that holds `own`.
fn runs_around(before: &str, own: &str, after: &str) -> Vec<String> {
    let [before, own, after] = [before, own, after].map(|it| Vec::from_iter(it.split_whitespace()));
    let more = QUOTED_WORDS.saturating_sub(own.len());
    let run = |earlier: usize| {
        let earlier_words = &before[before.len().checked_sub(earlier)?..];
        Some(format!(
            " {} ",
            [earlier_words, &own, after.get(..more - earlier)?].concat().join(" ")
        ))
    };
    (0..=more).filter_map(run).collect()
}

/// The lower-case words of `text`, each between spaces, however it was punctuated or escaped.
fn words(text: &str) -> String {
    let text = text.to_ascii_lowercase().replace("\\n", " ").replace("\\t", " ");
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.fold(" ".to_owned(), |all, word| all + word + " ")
}
