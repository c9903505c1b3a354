//! What a conversation tells its transcript. The system prompt and the model's thoughts are no
//! part of it.

use fanout_core::{ContentKind, EventKind};
use fanout_provider::{Message, ToolCall, Warning};
use serde_json::Value;

use super::{Conversation, structured};
use crate::{Progress, Reply};

impl Conversation {
    pub(super) fn transcribe_request(&mut self, progress: &Progress) {
        if self.told_model.is_none()
            && let Some(Message::User(prompt)) = self.messages.first()
        {
            progress.transcribe(ContentKind::Prompt, prompt.clone());
        }
        self.tell_model(progress);
    }

    pub(super) fn transcribe_reply(&mut self, reply: &Reply, progress: &Progress) {
        progress.end_text(|| reply.turn.text());
        // A result that is handed in by itself is never run as a tool.
        if self.structured.is_some() && reply.turn.tool_calls().all(structured::hands_in) {
            let calls: Vec<String> = reply.turn.tool_calls().map(in_words).collect();
            progress.transcribe(ContentKind::ToolInput, calls.join("\n"));
        }
        if reply.warnings.contains(&Warning::EFFORT_REFUSED) {
            self.model.forgo_effort();
        }
        self.tell_model(progress);
        if let Some(detail) = reply.result.as_ref().err().and_then(|it| it.detail.as_ref()) {
            progress.transcribe(ContentKind::CallError, detail.to_string());
        }
    }

    /// Says which model and effort answer, if the graph's name for it does not.
    fn tell_model(&mut self, progress: &Progress) {
        let model = self.model.in_use();
        let told = self.told_model.replace(model.clone());
        if *model != *told.as_ref().unwrap_or(&self.model.profile.spec.name) {
            progress.announce(|agent| EventKind::ModelUsed { agent, model: model.clone() });
        }
    }
}

/// A tool call for a person: its name and subject, then each other argument on a line.
pub(super) fn in_words(call: &ToolCall) -> String {
    let arguments = call.arguments.as_ref().ok();
    let subject = arguments.and_then(fanout_toolspec::arguments::subject_of);
    let mut words = format!("{} {}", call.name, subject.unwrap_or_default());
    for (name, value) in arguments.and_then(Value::as_object).into_iter().flatten() {
        match value.as_str() {
            Some(text) if Some(text) == subject => {}
            Some(text) => words += &format!("\n{name}: {text}"),
            None => words += &format!("\n{name}: {value}"),
        }
    }
    words
}
