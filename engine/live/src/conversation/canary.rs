//! The canary, which shows whether a server that fails an agent's call works at all.

use fanout_core::{ErrorKind, Input, Next};
use fanout_provider::{Message, ToolChoice};

use super::{Conversation, send};
use crate::journal::unix_ms;
use crate::{Call, Executor, Progress};

/// What an executor is told in place of an agent's id.
const AGENT: &str = "#canary";
const PROMPT: &str = "This only tests the connection. Use no tools, and reply with the word OK.";

impl Conversation {
    /// Sends the request with a trivial prompt in place of its messages, and drops the reply.
    /// All else stays, as the server may be objecting to the tools or the output cap.
    pub async fn send_canary(
        &self,
        executor: &dyn Executor,
        max_tokens: u64,
        progress: &Progress,
    ) -> Input {
        // The time keeps a proxy from answering out of its cache.
        let prompt = format!("{PROMPT} ({})", unix_ms());
        let call = Call {
            agent: AGENT,
            model: &self.model.profile.id,
            system: &self.system,
            messages: &[Message::User(prompt)],
            tools: &self.tools,
            tool_choice: ToolChoice::Auto,
            max_tokens: max_tokens.min(self.room_for_reply()),
        };
        let (agent, reply) = (progress.agent, send(executor, call, progress).await);
        let (usage, billing) = match reply.result {
            Ok(usage) => (usage, reply.billing),
            // It was served, however badly.
            Err(error) if matches!(error.kind, ErrorKind::Truncated | ErrorKind::Declined) => {
                (error.usage, error.billing)
            }
            Err(error) => return Input::CallFailed { agent, error, amended: None },
        };
        Input::Replied { agent, usage, billing, text_tokens: 0, next: Next::Answer }
    }
}
