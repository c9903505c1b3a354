//! The optional parts of a request, on which compatible servers disagree.

use serde::{Deserialize, Serialize};

use crate::{Api, Effort, Request, ToolChoice};

/// The field of a Chat Completions request that limits the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutputLimitField {
    /// The older name, which nearly every compatible server obeys.
    MaxTokens,
    /// The name that OpenAI's reasoning models insist on.
    MaxCompletionTokens,
}

impl OutputLimitField {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::MaxTokens => "max_tokens",
            Self::MaxCompletionTokens => "max_completion_tokens",
        }
    }

    pub(crate) fn other(self) -> Self {
        match self {
            Self::MaxTokens => Self::MaxCompletionTokens,
            Self::MaxCompletionTokens => Self::MaxTokens,
        }
    }
}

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
        let changed =
            Self { limit_field: self.limit_field.other(), limit_field_changed: true, ..self };
        (!self.limit_field_changed).then_some(changed)
    }

    /// The dialect without the optional field that a server's `complaint` names, and that field.
    pub fn without(
        mut self,
        complaint: &str,
        request: &Request<'_>,
    ) -> Option<(Self, &'static str)> {
        const REFUSALS: [&str; 8] = [
            "unsupported",
            "not support",
            "unrecognized",
            "unknown",
            "unexpected",
            "extra",
            "not permitted",
            "not allowed",
        ];
        let complaint = complaint.to_ascii_lowercase();
        let names = |field: &str| complaint.contains(field);
        let (api, refuses) = (request.model.api, REFUSALS.into_iter().any(names));
        let is_forced = matches!(self.tool_choice(request), ToolChoice::Force(_));
        let can_stop_reasoning =
            request.model.info.is_some_and(|info| info.efforts.contains(&Effort::Off));
        let field = match api {
            _ if is_forced && names("tool_choice") => {
                self.forces_tools = false;
                "tool_choice"
            }
            Api::OpenAi if self.asks_for_usage && names("stream_options") => {
                self.asks_for_usage = false;
                "stream_options"
            }
            Api::Anthropic if self.marks_cache && names("cache_control") => {
                self.marks_cache = false;
                "cache_control"
            }
            _ if !refuses => return None,
            Api::OpenAi
                if self.reasons_with_tools
                    && can_stop_reasoning
                    && names("tools")
                    && names("effort") =>
            {
                self.reasons_with_tools = false;
                "reasoning with tools"
            }
            _ if self.sends_effort
                && request.model.effort.is_some()
                && (names("effort") || names("thinking")) =>
            {
                self.sends_effort = false;
                "effort"
            }
            Api::OpenAi if names(self.limit_field.name()) => {
                return Some((self.with_other_limit_field()?, self.limit_field.name()));
            }
            _ => return None,
        };
        Some((self, field))
    }
}
