//! The size of a conversation's next call, from its text and from what the server has counted.

use fanout_core::{CallSize, Usage};
use fanout_job::prompt::BYTES_PER_TOKEN;
use fanout_provider::{Message, Turn, count_input_tokens, estimate_input_tokens};

use super::Conversation;

/// The most tokens that a server's template is taken to add, for each message and for tools.
const MESSAGE_OVERHEAD: u64 = 32;
const TOOLS_OVERHEAD: u64 = 1024;

/// A conversation up to a reply whose usage the server gave.
#[derive(Clone, Copy, Default)]
pub(super) struct Measured {
    messages: usize,
    /// Its tokens as guessed from its length, and as the server counted them.
    guessed: u64,
    counted: u64,
    /// Its generous count, which saves reading it all again for each turn.
    generous: u64,
}

impl Conversation {
    /// The size of the next call.
    pub fn size(&self) -> CallSize {
        let Measured { guessed, counted, .. } = self.measured.unwrap_or_default();
        let overhead = MESSAGE_OVERHEAD * (self.messages.len() as u64 + 1)
            + if self.tools.is_empty() { 0 } else { TOOLS_OVERHEAD };
        let estimate = self.estimate();
        let bound = |added: u64| counted.saturating_add(added + overhead).max(estimate);
        // No tokenizer makes more than one token of a byte.
        let at_most = bound(self.guess().saturating_sub(guessed) * BYTES_PER_TOKEN as u64);
        let likely_at_most = bound(self.model.likely_at_most(self.unmeasured())).min(at_most);
        CallSize { estimate, at_most, likely_at_most }
    }

    /// The best estimate of the next call's input.
    pub(super) fn estimate(&self) -> u64 {
        match self.measured {
            Some(it) => it.counted.saturating_add(self.guess().saturating_sub(it.guessed)),
            None => self.model.estimate(self.guess()),
        }
    }

    /// Adds a reply, and learns from its usage if that is `exact`.
    pub(super) fn push_reply(&mut self, turn: Turn, exact: Option<Usage>) {
        let Some(usage) = exact else {
            self.measured = None;
            return self.messages.push(Message::Assistant(turn));
        };
        let generous = self.measured.map_or(0, |it| it.generous) + self.unmeasured();
        self.model.learn(self.guess(), generous, usage.input);
        let reply = [Message::Assistant(turn)];
        let generous = generous + count_input_tokens("", &reply, &[]).generous();
        self.messages.extend(reply);
        let (messages, counted) = (self.messages.len(), usage.input.saturating_add(usage.output));
        self.measured = Some(Measured { messages, guessed: self.guess(), counted, generous });
    }

    pub(super) fn guess(&self) -> u64 {
        estimate_input_tokens(&self.system, &self.messages, &self.tools)
    }

    /// A generous count of all that the server has yet to count.
    fn unmeasured(&self) -> u64 {
        match self.measured {
            Some(it) => count_input_tokens("", &self.messages[it.messages..], &[]).generous(),
            None => count_input_tokens(&self.system, &self.messages, &self.tools).generous(),
        }
    }
}
