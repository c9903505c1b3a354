//! One agent's use of its tools.

use std::any::Any;
use std::borrow::Cow;

use fanout_core::EventKind;
use fanout_provider::{Secrets, ToolCall};
use fanout_toolspec::arguments::subject_of;
use fanout_toolspec::output::bounded;
use fanout_toolspec::{Tool, not_offered};
use serde_json::Value;
use tokio::task::JoinSet;

use super::built_in::Session;
use crate::{CustomTool, Progress};

/// How much of a command, a path or other arguments goes in an event or the journal.
const SUBJECT_CHARS: usize = 200;

pub(crate) struct ToolSession {
    /// `None` if the agent has no built-in tools.
    built_in: Option<Session>,
    custom: Vec<CustomTool>,
    secrets: Secrets,
    /// Whether the agent was shown a mask in place of a secret.
    pub saw_mask: bool,
}

/// Why a call did not succeed.
pub(crate) struct ToolFailure {
    /// For the model.
    pub message: String,
    /// For the user, if the call was refused or undone for their safety.
    pub refusal: Option<String>,
}

impl From<String> for ToolFailure {
    fn from(message: String) -> Self {
        Self { message, refusal: None }
    }
}

impl ToolSession {
    pub(super) fn new(
        built_in: Option<Session>,
        custom: Vec<CustomTool>,
        secrets: Secrets,
    ) -> Self {
        Self { built_in, custom, secrets, saw_mask: false }
    }

    /// Runs a call and announces it. An error is for the model to read.
    pub async fn run(&mut self, call: &ToolCall, progress: &Progress) -> Result<String, String> {
        let result = match &call.arguments {
            Err(why) => Err(ToolFailure::from(why.clone())),
            Ok(_) if self.would_write_mask(call) => Err(ToolFailure::from(format!(
                "`{}` hides a secret, which this would overwrite; `edit` the other lines instead",
                Secrets::MASK
            ))),
            Ok(arguments) => self.dispatch(call, arguments).await,
        };
        if let Err(ToolFailure { refusal: Some(refusal), .. }) = &result {
            let (command, reason) = (self.subject(call).into(), self.secrets.mask(refusal).into());
            progress.announce(|agent| EventKind::GuardRefused { agent, command, reason });
        }
        let name = call.name.chars().take(SUBJECT_CHARS).collect::<String>().into();
        let (subject, ok) = (self.subject(call).into(), result.is_ok());
        progress.announce(|agent| EventKind::ToolCall { agent, name, subject, ok });
        match result {
            Ok(text) => Ok(self.masked(text)),
            Err(failure) => Err(self.masked(failure.message)),
        }
    }

    pub async fn close(self) {
        if let Some(session) = self.built_in {
            session.close().await;
        }
    }

    /// The call in a few words, if it is one that may change something.
    pub fn effect(&self, call: &ToolCall) -> Option<String> {
        let arguments = call.arguments.as_ref().ok()?;
        let (name, may_change) = match self.custom_tool(call) {
            Some(tool) => (tool.name(), tool.may_change()),
            None => {
                let tool: Tool = call.name.parse().ok()?;
                (tool.name(), self.built_in.as_ref()?.call_may_change(tool, arguments))
            }
        };
        may_change.then(|| format!("{name}: {}", self.subject(call)))
    }

    /// Whether the call may change something that comparing the folder would not show.
    pub fn has_external_effect(&self, call: &ToolCall) -> bool {
        self.custom_tool(call).is_some_and(CustomTool::may_change)
    }

    async fn dispatch(
        &mut self,
        call: &ToolCall,
        arguments: &Value,
    ) -> Result<String, ToolFailure> {
        if let Some(tool) = self.custom_tool(call) {
            return call_custom(tool.clone(), arguments.clone()).await;
        }
        let offered = self.built_in.as_ref().map_or(&[][..], Session::tools);
        if let Ok(tool) = call.name.parse()
            && offered.contains(&tool)
        {
            let session = self.built_in.as_mut().expect("it offers the tool");
            return session.call(&call.name, arguments).await.map_err(ToolFailure::from);
        }
        let custom = self.custom.iter().map(CustomTool::name);
        let names: Vec<_> = offered.iter().map(|tool| tool.name()).chain(custom).collect();
        Err(ToolFailure::from(not_offered(&call.name, &names)))
    }

    fn custom_tool(&self, call: &ToolCall) -> Option<&CustomTool> {
        self.custom.iter().find(|tool| tool.name() == call.name)
    }

    fn subject(&self, call: &ToolCall) -> String {
        let subject = match &call.arguments {
            Ok(arguments) if self.custom_tool(call).is_some() => {
                // Masked as a value, since JSON's escapes could disguise a secret.
                let mut arguments = arguments.clone();
                self.secrets.mask_json(&mut arguments);
                arguments.to_string().into()
            }
            Ok(arguments) => self.secrets.mask(subject_of(arguments).unwrap_or("")),
            Err(_) => Cow::default(),
        };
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

/// The call has a task of its own, so that a panic ends only the call. Dropping this cancels it.
async fn call_custom(tool: CustomTool, arguments: Value) -> Result<String, ToolFailure> {
    let mut task = JoinSet::new();
    task.spawn(async move { tool.call(arguments).await });
    let error = match task.join_next().await.expect("a task was spawned") {
        Ok(Ok(output)) => return Ok(bounded(&output)),
        Ok(Err(error)) => error.to_string(),
        Err(error) => match error.try_into_panic() {
            Ok(panic) => format!("the tool panicked: {}", panic_message(&*panic)),
            Err(cancelled) => cancelled.to_string(),
        },
    };
    Err(ToolFailure::from(bounded(&error)))
}

fn panic_message(panic: &dyn Any) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or(panic.downcast_ref().copied()).unwrap_or("no message")
}
