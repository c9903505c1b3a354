//! Saves a conversation turn by turn, and restores it in a later try.

use fanout_provider::{Message, Secrets, ToolResult};
use fanout_run::Checkpoint;
use fanout_run::journal::SavedTurns;

use super::Conversation;
use crate::toolbox::{Toolbox, Worktree};

const CUT_OFF: &str = "The run was interrupted during this call. It may or may not have taken \
    effect, so look before you repeat it.";

impl Conversation {
    /// What has been said since the last checkpoint. There is none before the first reply.
    ///
    /// Like all that is stored, it holds no credentials and no readable reasoning.
    pub(super) fn checkpoint(
        &mut self,
        toolbox: &Toolbox,
        worktree: Option<&Worktree>,
    ) -> Option<Checkpoint> {
        if self.messages.len() == 1 {
            return None;
        }
        let kept = std::mem::replace(&mut self.saved_messages, self.messages.len());
        let stored = |message: &Message| message.for_storage(|text| toolbox.masked(text));
        let messages = self.messages[kept..].iter().map(stored).collect();
        Some(Checkpoint { kept, messages, worktree: worktree.map(Worktree::claim) })
    }

    /// Goes on from the turns of an earlier try, in place of the first message.
    pub(super) fn restore(&mut self, saved: SavedTurns) {
        (self.saved_messages, self.messages) = (saved.messages.len(), saved.messages);
        self.unreported_trims = 0;
        let results = self.messages.iter().flat_map(|message| match message {
            Message::ToolResults(results) => results.as_slice(),
            _ => &[],
        });
        let results: Vec<_> = results.map(|result| &result.content).collect();
        if let Some(session) = &mut self.tool_session {
            self.used_tools = !results.is_empty() || !saved.cut_off.is_empty();
            session.saw_mask = results.iter().any(|text| text.contains(Secrets::MASK));
        }
        // A call whose arguments were masked would do what nobody asked for.
        let is_masked = self.pending_calls().any(|call| {
            call.arguments.as_ref().is_ok_and(|all| all.to_string().contains(Secrets::MASK))
        });
        if !saved.cut_off.is_empty() || is_masked {
            let ids = self.pending_calls().map(|call| call.id.clone());
            let result = |call_id| ToolResult { call_id, content: CUT_OFF.into(), is_error: true };
            self.messages.push(Message::ToolResults(ids.map(result).collect()));
        }
    }
}
