//! Answers that must fit a schema. They arrive as the arguments of a tool call, never as text.

use std::sync::Arc;

use fanout_core::{Cause, CauseKind, Next};
use fanout_job::script::Schema;
use fanout_job::structured::{TOOL, is_tool, read, tool};
use fanout_provider::{Message, ToolCall, ToolChoice, ToolResult};

use super::Conversation;

const REMINDER: &str =
    "Nothing was handed in. Call the `structured_output` tool now with your result.";
pub(super) const LAST_TURN: &str =
    "\n[This is your last turn. Call `structured_output` now, and no other tool.]";
const MAX_BAD_VALUES: u32 = 5;
const MAX_REMINDERS: u32 = 2;

/// An agent's way towards a value that fits its schema.
pub(super) struct Structured {
    schema: Arc<Schema>,
    bad_values: u32,
    reminders: u32,
    /// What is wrong with the answer so far. There is nothing once a value has been accepted.
    fault: Option<String>,
}

impl Conversation {
    /// Makes a conversation that has just begun end in a value that fits `schema`.
    pub fn require(&mut self, schema: Arc<Schema>) {
        let fault = Some(format!("it never called `{TOOL}`"));
        let structured = Structured { schema, bad_values: 0, reminders: 0, fault };
        self.tools = self.tools.iter().cloned().chain([tool(&structured.schema)]).collect();
        self.structured = Some(structured);
    }

    /// Fails if a value is required and none was accepted.
    pub fn check_structure(&self) -> Result<(), Cause> {
        let fault = self.structured.as_ref().and_then(|structured| structured.fault.as_ref());
        fault.map_or(Ok(()), |fault| {
            Err(Cause::new(CauseKind::Rejected, format!("no structured result: {fault}")))
        })
    }

    /// The tool is forced only when nothing else is left to do. Nothing relies on that being obeyed.
    pub(super) fn tool_choice(&self, last_turn: bool) -> ToolChoice<'static> {
        match &self.structured {
            Some(structured) if last_turn || structured.reminders > 0 => ToolChoice::Force(TOOL),
            None if last_turn => ToolChoice::None,
            _ => ToolChoice::Auto,
        }
    }

    /// What follows the latest reply, if a value is required and the reply is not for other tools.
    pub(super) fn next_towards_structure(&mut self) -> Option<Next> {
        self.structured.as_ref()?;
        let calls: Vec<ToolCall> = self.pending_calls().cloned().collect();
        let structured = self.structured.as_mut()?;
        let follow_up = match calls.last() {
            _ if !calls.iter().all(hands_in) => return None,
            None => {
                structured.reminders += 1;
                (structured.reminders <= MAX_REMINDERS).then(|| Message::User(REMINDER.into()))
            }
            Some(call) => match (call.arguments.as_ref().map_err(String::clone))
                .and_then(|it| read(&structured.schema, it))
            {
                Ok(value) => {
                    (self.text, structured.fault) = (value.to_string().into(), None);
                    None
                }
                Err(fault) => {
                    let content = format!(
                        "The result does not fit the schema: {fault}. Mend it and call `{TOOL}` again."
                    );
                    let result = |call: &ToolCall| ToolResult {
                        call_id: call.id.clone(),
                        is_error: true,
                        content: content.clone(),
                    };
                    structured.fault = Some(fault);
                    structured.bad_values += 1;
                    (structured.bad_values < MAX_BAD_VALUES)
                        .then(|| Message::ToolResults(calls.iter().map(result).collect()))
                }
            },
        };
        Some(follow_up.map_or(Next::Answer, |message| {
            self.messages.push(message);
            Next::FollowUp(self.size())
        }))
    }

    /// A result that comes with other calls was written without seeing how they turn out.
    pub(super) fn refuse_early_result(&self, call: &ToolCall) -> Result<(), String> {
        match self.structured.is_some() && hands_in(call) {
            true => Err(format!(
                "Not handed in. Read the other tools' results, then call `{TOOL}` on its own."
            )),
            false => Ok(()),
        }
    }
}

pub(super) fn hands_in(call: &ToolCall) -> bool {
    is_tool(&call.name)
}
