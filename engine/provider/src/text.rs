//! Decides which of a model's streamed text may be shown, and when.

use crate::Secrets;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

#[derive(Default, PartialEq)]
enum Place {
    #[default]
    Start,
    Thought,
    AfterThought,
    Answer,
}

/// Removes keys, and the `<think>` block that open models put before their answer.
///
/// Either can be split across deltas, so text that might be the start of one is held back.
#[derive(Default)]
pub(crate) struct TextFilter {
    secrets: Secrets,
    place: Place,
    held: String,
}

impl TextFilter {
    pub fn new(secrets: Secrets, may_think_aloud: bool) -> Self {
        let place = if may_think_aloud { Place::Start } else { Place::Answer };
        Self { secrets, place, held: String::new() }
    }

    pub fn is_thinking(&self) -> bool {
        self.place == Place::Thought
    }

    /// Takes a delta, and appends to `shown` whatever is now safe to show.
    pub fn push(&mut self, delta: &str, shown: &mut String) {
        self.held.push_str(delta);
        self.skip_thought();
        if self.place == Place::Answer {
            self.secrets.mask_in_place(&mut self.held);
            let settled = self.secrets.settled_len(&self.held);
            shown.push_str(self.held.drain(..settled).as_str());
        }
    }

    /// Releases what was held back, now that no more of it can follow.
    pub fn flush(&mut self, shown: &mut String) {
        if !self.is_thinking() {
            shown.push_str(self.held.drain(..).as_str());
        }
    }

    fn skip_thought(&mut self) {
        if self.place == Place::Start {
            let start = self.held.trim_start();
            if start.starts_with(OPEN) {
                self.place = Place::Thought;
            } else if !OPEN.starts_with(start) {
                self.place = Place::Answer;
            }
        }
        if self.place == Place::Thought {
            let end = self.held.find(CLOSE).map(|at| at + CLOSE.len());
            let cannot_close = self.held.len().saturating_sub(CLOSE.len());
            self.held.drain(..end.unwrap_or(self.held.floor_char_boundary(cannot_close)));
            if end.is_some() {
                self.place = Place::AfterThought;
            }
        }
        if self.place == Place::AfterThought {
            self.held.drain(..self.held.len() - self.held.trim_start().len());
            if !self.held.is_empty() {
                self.place = Place::Answer;
            }
        }
    }
}
