//! Takes from an agent's real request whatever a forecast need not assume.

use std::sync::Arc;

use fanout_core::ModelSpec;
use fanout_core::plan::{BYTES_PER_TOKEN, Role};
use fanout_job::request::{first_call_tokens, input_tokens_in};
use fanout_job::{Instructions, Resolver};
use fanout_provider::{Effort, ModelName, TokenCounter};

use super::Scenario;
use crate::KnownSizes;
use crate::script::most_reply_tokens;

/// What the user has said of a role's sizes, which comes before anything measured.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StatedSizes {
    /// The median of `prompt_tokens`, stated or typical.
    usual_prompt: u64,
    pub has_prompt: bool,
    has_output: bool,
    /// Whether it has `turns` although it has no tools.
    has_turns_without_tools: bool,
    /// `bytes_per_token`, as a multiple of the usual count.
    text_scale: Option<f64>,
}

/// An agent's request, but for its first message.
#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub instructions: Instructions,
    /// The count of its system prompt and tools.
    pub preamble: TokenCounter,
    stated: StatedSizes,
    known: KnownSizes,
}

/// Agents that a forecast treats alike.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct AgentGroup {
    pub role: Arc<str>,
    pub is_measured: bool,
    pub is_single_call: bool,
    /// Their model as it is written, if it is, and the simulated one that serves it.
    pub model: Option<(String, Arc<str>)>,
}

impl Scenario {
    pub(crate) fn stated_sizes(&self, role: &str) -> StatedSizes {
        let (table, sizes) = (self.environment.role_table(role), self.environment.sizes(role));
        let built_in = Role::named(role);
        let has_tools = table.tools.as_ref().map_or(built_in.has_tools(), |it| !it.is_empty());
        StatedSizes {
            usual_prompt: sizes.prompt_tokens.count(0.5),
            has_prompt: table.prompt_tokens.is_some(),
            has_output: table.output_tokens.is_some(),
            has_turns_without_tools: table.turns.is_some() && !has_tools,
            text_scale: table.bytes_per_token.map(|_| sizes.text_scale),
        }
    }
}

impl StatedSizes {
    /// The first call of an agent that is not measured, and whose own text has this length.
    pub fn first_call(self, text_bytes: usize) -> u64 {
        self.usual_prompt.saturating_add(text_bytes.div_ceil(BYTES_PER_TOKEN) as u64)
    }
}

impl Request {
    pub fn new(
        resolver: &mut Resolver,
        instructions: Instructions,
        max_tokens: u64,
        stated: StatedSizes,
    ) -> Self {
        let profile = &instructions.model.profile;
        // Reasoning is billed as output, and no schema bounds it.
        let thinks = ModelName::parse(&profile.id).effort.is_some_and(|it| it != Effort::Off);
        let schema = instructions.schema.as_ref().filter(|_| !stated.has_output && !thinks);
        let known = KnownSizes {
            first_input: None,
            max_input: profile.context_window.map(|window| input_tokens_in(window, max_tokens)),
            max_answer: schema.and_then(|schema| most_reply_tokens(schema.value())),
            is_single_call: !resolver.has_tools(&instructions) && !stated.has_turns_without_tools,
        };
        Self { preamble: resolver.preamble(&instructions), instructions, stated, known }
    }

    /// What is known of an agent with this request that reads `inputs` and has a `prompt` of this count.
    pub fn sizes(&self, inputs: &[String], prompt: impl FnOnce() -> TokenCounter) -> KnownSizes {
        let tokenizer = self.instructions.model.tokenizer;
        let count = |text| first_call_tokens(tokenizer, text, inputs);
        let first_input =
            (!self.stated.has_prompt).then(prompt).map(|prompt| match self.stated.text_scale {
                Some(scale) => {
                    count(self.preamble)
                        + (prompt.bytes() as f64 * scale) as u64 / BYTES_PER_TOKEN as u64
                }
                None => count(self.preamble + prompt),
            });
        KnownSizes { first_input, ..self.known }
    }
}

impl AgentGroup {
    pub fn new(
        role: Arc<str>,
        known: KnownSizes,
        model: Option<String>,
        served: &ModelSpec,
    ) -> Self {
        Self {
            role,
            is_measured: known.first_input.is_some(),
            is_single_call: known.is_single_call,
            model: model.map(|written| (written, served.name.clone())),
        }
    }
}
