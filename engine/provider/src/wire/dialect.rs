//! The optional parts of a request, on which compatible servers disagree.

use serde::{Deserialize, Serialize};

use crate::{Api, Effort, Request, ToolChoice};

/// The field of a Chat Completions request that limits the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum OutputLimitField {
    /// The older name, which nearly every compatible server obeys.
    MaxTokens,
    /// The name that OpenAI's reasoning models insist on.
    MaxCompletionTokens,
}

/// Words with which servers refuse a field.
const REFUSALS: &str =
    "unsupported,not support,unrecognized,unknown,unexpected,extra,not permitted,not allowed";

/// What one model on one server is known to accept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dialect {
    pub limit_field: OutputLimitField,
    /// Whether the other name has been tried, so that a complaint cannot flip it for ever.
    pub limit_field_changed: bool,
    pub asks_for_usage: bool,
    pub sends_effort: bool,
    /// Newer GPT models take tools on Chat Completions only if told not to reason.
    pub reasons_with_tools: bool,
    pub marks_cache: bool,
    pub forces_tools: bool,
}

impl Dialect {
    pub fn new(limit_field: OutputLimitField) -> Self {
        Self {
            limit_field,
            limit_field_changed: false,
            asks_for_usage: true,
            sends_effort: true,
            reasons_with_tools: true,
            marks_cache: true,
            forces_tools: true,
        }
    }

    pub fn effort(self, request: &Request<'_>) -> Option<Effort> {
        if !self.reasons_with_tools && !request.tools.is_empty() {
            return Some(Effort::Off);
        }
        request.model.effort.filter(|_| self.sends_effort)
    }

    pub fn tool_choice<'a>(self, request: &Request<'a>) -> ToolChoice<'a> {
        let can_force =
            self.forces_tools && request.model.info.is_none_or(|info| info.can_force_tools);
        match request.tool_choice {
            ToolChoice::Force(_) if !can_force => ToolChoice::Auto,
            choice => choice,
        }
    }

    pub fn with_other_limit_field(self) -> Option<Self> {
        let limit_field = match self.limit_field {
            OutputLimitField::MaxTokens => OutputLimitField::MaxCompletionTokens,
            OutputLimitField::MaxCompletionTokens => OutputLimitField::MaxTokens,
        };
        let changed = Self { limit_field, limit_field_changed: true, ..self };
        (!self.limit_field_changed).then_some(changed)
    }

    /// The dialect without the optional field that a server's `complaint` names, and that field.
    pub fn without(
        mut self,
        complaint: &str,
        request: &Request<'_>,
    ) -> Option<(Self, &'static str)> {
        let complaint = complaint.to_ascii_lowercase();
        let names = |field: &str| complaint.contains(field);
        let (api, refuses) = (request.model.api, REFUSALS.split(',').any(names));
        let is_forced = matches!(self.tool_choice(request), ToolChoice::Force(_));
        let can_stop_reasoning =
            request.model.info.is_some_and(|info| info.efforts.contains(&Effort::Off));
        let has_effort = self.sends_effort && request.model.effort.is_some();
        let could_stop_reasoning = self.reasons_with_tools && can_stop_reasoning;
        let (is_sent, field) = match api {
            _ if is_forced && names("tool_choice") => (&mut self.forces_tools, "tool_choice"),
            Api::OpenAi if self.asks_for_usage && names("stream_options") => {
                (&mut self.asks_for_usage, "stream_options")
            }
            Api::Anthropic if self.marks_cache && names("cache_control") => {
                (&mut self.marks_cache, "cache_control")
            }
            _ if !refuses => return None,
            Api::OpenAi if could_stop_reasoning && names("tools") && names("effort") => {
                (&mut self.reasons_with_tools, "reasoning with tools")
            }
            _ if has_effort && (names("effort") || names("thinking")) => {
                (&mut self.sends_effort, "effort")
            }
            Api::OpenAi if names(self.limit_field.into()) => {
                return Some((self.with_other_limit_field()?, self.limit_field.into()));
            }
            _ => return None,
        };
        *is_sent = false;
        Some((self, field))
    }
}
