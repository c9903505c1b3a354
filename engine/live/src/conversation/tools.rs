//! The part of a conversation that is about tools: their turns, and the room that they take.

use fanout_core::{Cause, CauseKind, ContentKind, EventKind, Input};
use fanout_provider::{Message, ToolCall, ToolResult};

use super::{Conversation, compaction, structured, transcript};
use crate::Progress;

const LAST_TURN: &str = "\n[This is your last turn, and tools are off. Give your answer now, and \
    say what you did not get to.]";

impl Conversation {
    /// The calls of the last reply that may change something, each in a few words.
    pub fn effects(&self) -> Vec<String> {
        let effect = |call| self.tool_session.as_ref()?.effect(call);
        self.pending_calls().filter_map(effect).collect()
    }

    /// Whether any of those may change something that comparing the folder would not show.
    pub fn has_external_effects(&self) -> bool {
        let session = self.tool_session.as_ref();
        session.is_some_and(|it| self.pending_calls().any(|call| it.has_external_effect(call)))
    }

    /// Runs the calls of the last reply, each once and in order, as later ones may need earlier.
    pub async fn run_tools(&mut self, progress: &Progress) -> Input {
        let agent = progress.agent;
        let mut results = Vec::new();
        for call in self.pending_calls().cloned().collect::<Vec<_>>() {
            progress.transcribe(ContentKind::ToolInput, transcript::in_words(&call));
            let Some(result) = progress.unless_aborted(self.run_tool(&call, progress)).await else {
                let result = Err(Cause::new(CauseKind::Stopped, "its tools were stopped"));
                return Input::Concluded { agent, result };
            };
            let (is_error, content) = (result.is_err(), result.unwrap_or_else(|error| error));
            let kind = if is_error { ContentKind::ToolError } else { ContentKind::ToolResult };
            let told = if content.trim().is_empty() { "(no output)" } else { &content };
            progress.transcribe(kind, told.to_owned());
            results.push(ToolResult { call_id: call.id, is_error, content });
        }
        self.messages.push(Message::ToolResults(results));
        // Well below the limit, since each compaction costs the provider's cache.
        if let Some(room) = self.room_for_input()
            && self.estimate() > room / 10 * 9
        {
            self.compact_to(room / 10 * 6, progress);
        }
        Input::Prepared { agent, size: self.size() }
    }

    async fn run_tool(&mut self, call: &ToolCall, progress: &Progress) -> Result<String, String> {
        self.refuse_early_result(call)?;
        let Some(tool_session) = &mut self.tool_session else {
            return Err(format!("there is no tool `{}`; answer in text", call.name));
        };
        self.used_tools = true;
        tool_session.run(call, progress).await
    }

    /// Whether the agent is between turns of tools, so that its work would be lost by a restart.
    pub fn is_under_way(&self) -> bool {
        matches!(self.messages.last(), Some(Message::ToolResults(_)))
    }

    /// Tells the model why it may no longer call tools.
    pub(super) fn announce_last_turn(&mut self) {
        let notice = if self.structured.is_some() { structured::LAST_TURN } else { LAST_TURN };
        if let Some(Message::ToolResults(results)) = self.messages.last_mut()
            && let Some(last) = results.last_mut()
            && !last.content.ends_with(notice)
        {
            last.content.push_str(notice);
        }
    }

    /// Compacts after a server refused the request as too long, and says whether that helped.
    pub(super) fn compact_refused(&mut self, limit: Option<u64>, progress: &Progress) -> bool {
        let half = self.estimate() / 2;
        self.compact_to(limit.map_or(half, |limit| half.min(limit / 10 * 6)), progress)
    }

    /// The tokens that a request may have, leaving room for the reply.
    pub(super) fn room_for_input(&self) -> Option<u64> {
        self.window.map(|window| super::input_tokens_in(window, self.max_tokens))
    }

    fn compact_to(&mut self, goal: u64, progress: &Progress) -> bool {
        let (from_tokens, guess) = (self.estimate(), self.guess());
        let excess = guess.saturating_mul(from_tokens.saturating_sub(goal)) / from_tokens.max(1);
        if !compaction::compact(&mut self.messages, excess) {
            return false;
        }
        (self.measured, self.saved_messages) = (None, 0);
        let to_tokens = self.estimate();
        progress.announce(|agent| EventKind::Compacted { agent, from_tokens, to_tokens });
        true
    }

    pub(super) fn pending_calls(&self) -> impl Iterator<Item = &ToolCall> {
        let turn = self.messages.last().and_then(|message| match message {
            Message::Assistant(turn) => Some(turn),
            _ => None,
        });
        turn.into_iter().flat_map(|turn| turn.tool_calls())
    }
}
