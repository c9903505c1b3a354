//! One agent's use of its tools.

use std::borrow::Cow;

use fanout_core::EventKind;
use fanout_provider::{Secrets, ToolCall};
use fanout_tools::{Session, Tool, ToolError};

use crate::Progress;

/// How much of a command or a path goes in an event or the journal.
const SUBJECT_CHARS: usize = 200;

pub(crate) struct ToolSession {
    session: Session,
    secrets: Secrets,
    /// Whether the agent was shown a mask in place of a secret.
    pub saw_mask: bool,
}

impl ToolSession {
    pub(super) fn new(session: Session, secrets: Secrets) -> Self {
        Self { session, secrets, saw_mask: false }
    }

    /// Runs a call and announces it. An error is for the model to read.
    pub async fn run(&mut self, call: &ToolCall, progress: &Progress) -> Result<String, String> {
        let result = match &call.arguments {
            Err(why) => Err(ToolError::BadCall(why.clone())),
            Ok(_) if self.would_write_mask(call) => Err(ToolError::BadCall(format!(
                "`{}` hides a secret, which this would overwrite; `edit` the other lines instead",
                Secrets::MASK
            ))),
            Ok(arguments) => self.session.call(&call.name, arguments).await,
        };
        if let Some(refusal) = result.as_ref().err().and_then(ToolError::refusal) {
            let (command, reason) = (self.subject(call).into(), self.secrets.mask(&refusal).into());
            progress.announce(|agent| EventKind::GuardRefused { agent, command, reason });
        }
        let name = call.name.chars().take(SUBJECT_CHARS).collect::<String>().into();
        let (subject, ok) = (self.subject(call).into(), result.is_ok());
        progress.announce(|agent| EventKind::ToolCall { agent, name, subject, ok });
        match result {
            Ok(text) => Ok(self.masked(text)),
            Err(error) => Err(self.masked(error.to_string())),
        }
    }

    pub async fn close(self) {
        self.session.close().await;
    }

    /// The call in a few words, if it is one that may change something.
    pub fn effect(&self, call: &ToolCall) -> Option<String> {
        let tool: Tool = call.name.parse().ok()?;
        (self.session.may_change(tool) && call.arguments.is_ok())
            .then(|| format!("{tool}: {}", self.subject(call)))
    }

    fn subject(&self, call: &ToolCall) -> String {
        let subject = call.arguments.as_ref().ok().and_then(fanout_tools::subject_of);
        let subject = self.secrets.mask(subject.unwrap_or_default());
        subject.chars().take(SUBJECT_CHARS).collect()
    }

    fn masked(&mut self, text: String) -> String {
        match self.secrets.mask(&text) {
            Cow::Borrowed(_) => text,
            Cow::Owned(masked) => {
                self.saw_mask = true;
                masked
            }
        }
    }

    fn would_write_mask(&self, call: &ToolCall) -> bool {
        self.saw_mask
            && call.name.parse().ok() == Some(Tool::Write)
            && (call.arguments.as_ref()).is_ok_and(|all| all.to_string().contains(Secrets::MASK))
    }
}
