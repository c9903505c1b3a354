//! The size of a conversation's next call, from its text and from what the server has counted.

use fanout_core::{CallSize, Usage};
use fanout_provider::{Message, TokenCounter, Turn, count_input_tokens, estimate_input_tokens};

use super::Conversation;

/// The most tokens that a server's template is taken to add, for each message and for tools.
const MESSAGE_OVERHEAD: u64 = 32;
const TOOLS_OVERHEAD: u64 = 1024;

/// A conversation up to a reply whose usage the server gave.
#[derive(Clone, Copy, Default)]
pub(super) struct Measured {
    messages: usize,
    /// Its tokens as the server counted them.
    counted: u64,
    /// Our own count, which saves reading it all again for each turn.
    text: TokenCounter,
}

impl Conversation {
    /// The size of the next call.
    pub fn size(&self) -> CallSize {
        let overhead = MESSAGE_OVERHEAD * (self.messages.len() as u64 + 1)
            + if self.tools.is_empty() { 0 } else { TOOLS_OVERHEAD };
        let (counted, unmeasured) = (self.measured.map_or(0, |it| it.counted), self.unmeasured());
        let estimate = self.estimate_with(unmeasured);
        let bound = |added: u64| counted.saturating_add(added + overhead).max(estimate);
        // No tokenizer makes more than one token of a byte.
        let at_most = bound(unmeasured.bytes());
        let likely_at_most = bound(self.model.likely_at_most(unmeasured.generous())).min(at_most);
        CallSize { estimate, at_most, likely_at_most }
    }

    /// The best estimate of the next call's input.
    pub(super) fn estimate(&self) -> u64 {
        self.estimate_with(self.unmeasured())
    }

    /// Adds a reply, and learns from its usage if that is `exact`.
    pub(super) fn push_reply(&mut self, turn: Turn, exact: Option<Usage>) {
        let Some(usage) = exact else {
            self.measured = None;
            return self.messages.push(Message::Assistant(turn));
        };
        let sent = self.measured.unwrap_or_default().text + self.unmeasured();
        self.model.learn(sent.usual(self.model.tokenizer), sent.generous(), usage.input);
        let reply = [Message::Assistant(turn)];
        let text = sent + count_input_tokens("", &reply, &[]);
        self.messages.extend(reply);
        let (messages, counted) = (self.messages.len(), usage.input.saturating_add(usage.output));
        self.measured = Some(Measured { messages, counted, text });
    }

    /// Its tokens as guessed from its length, which is how compaction counts them.
    pub(super) fn guess(&self) -> u64 {
        estimate_input_tokens(&self.system, &self.messages, &self.tools)
    }

    fn estimate_with(&self, unmeasured: TokenCounter) -> u64 {
        let guess = unmeasured.usual(self.model.tokenizer);
        match self.measured {
            Some(it) => it.counted.saturating_add(guess),
            None => self.model.estimate(guess),
        }
    }

    /// All that the server has yet to count.
    fn unmeasured(&self) -> TokenCounter {
        match self.measured {
            Some(it) => count_input_tokens("", &self.messages[it.messages..], &[]),
            None => self.opening() + count_input_tokens("", &self.messages[1..], &[]),
        }
    }

    /// The count of the first request, which is made again only if that has been trimmed.
    fn opening(&self) -> TokenCounter {
        let (system, first, tools) = (&self.system, &self.messages[..1], &self.tools);
        let count = || count_input_tokens(system, first, tools);
        let size = estimate_input_tokens(system, first, tools);
        match *self.opening.get_or_init(|| (size, count())) {
            (counted, count) if counted == size => count,
            _ => count(),
        }
    }
}
