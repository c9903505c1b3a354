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
            marks_cache: true,
            forces_tools: true,
        }
    }

    pub fn effort(self, request: &Request<'_>) -> Option<Effort> {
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
        let changed = Self {
            limit_field: self.limit_field.other(),
            limit_field_changed: true,
            ..self
        };
        (!self.limit_field_changed).then_some(changed)
    }

    /// The dialect without the optional field that a server's `complaint` names, and that field.
    pub fn without(self, complaint: &str, request: &Request<'_>) -> Option<(Self, &'static str)> {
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
        let is_chat = request.model.api == Api::OpenAi;
        if matches!(self.tool_choice(request), ToolChoice::Force(_)) && names("tool_choice") {
            Some((
                Self {
                    forces_tools: false,
                    ..self
                },
                "tool_choice",
            ))
        } else if is_chat && self.asks_for_usage && names("stream_options") {
            Some((
                Self {
                    asks_for_usage: false,
                    ..self
                },
                "stream_options",
            ))
        } else if request.model.api == Api::Anthropic && self.marks_cache && names("cache_control")
        {
            Some((
                Self {
                    marks_cache: false,
                    ..self
                },
                "cache_control",
            ))
        } else if !REFUSALS.into_iter().any(names) {
            None
        } else if self.effort(request).is_some() && (names("effort") || names("thinking")) {
            Some((
                Self {
                    sends_effort: false,
                    ..self
                },
                "effort",
            ))
        } else if is_chat && names(self.limit_field.name()) {
            Some((self.with_other_limit_field()?, self.limit_field.name()))
        } else {
            None
        }
    }
}
