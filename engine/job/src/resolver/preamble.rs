//! Counts what comes before an agent's first message: its system prompt and its tools.

use std::sync::Arc;

use fanout_provider::{TokenCounter, count_input_tokens};
use fanout_toolspec::Tool;

use super::Resolver;
use crate::{Instructions, prompt, structured};

/// All that decides a preamble, the text of a schema aside. Most agents share theirs.
#[derive(PartialEq)]
pub(super) struct PreambleKey {
    role: Arc<str>,
    tools: Vec<Tool>,
    custom_tools: Vec<String>,
    has_schema: bool,
    system: Option<Arc<str>>,
    purpose: Option<Arc<str>>,
}

impl Resolver {
    /// Whether an agent is offered any tool.
    pub fn has_tools(&self, instructions: &Instructions) -> bool {
        !self.built_in_tools(instructions).is_empty() || !instructions.toolset.custom.is_empty()
    }

    /// The built-in tools that an agent is offered on a system that has them all.
    fn built_in_tools(&self, instructions: &Instructions) -> Vec<Tool> {
        let has_folder = self.config.tools.folder.is_some();
        if has_folder { instructions.toolset.access.permitted().collect() } else { Vec::new() }
    }

    /// The count of an agent's system prompt and tool definitions.
    pub fn preamble(&mut self, instructions: &Instructions) -> TokenCounter {
        let Instructions { role, schema, system, purpose, toolset, .. } = instructions;
        let key = PreambleKey {
            role: role.clone(),
            tools: self.built_in_tools(instructions),
            custom_tools: toolset.custom.iter().map(|tool| tool.name().to_owned()).collect(),
            has_schema: schema.is_some(),
            system: system.clone(),
            purpose: purpose.clone(),
        };
        let known = self.preambles.iter().find(|(known, _)| *known == key).map(|(_, count)| *count);
        let shared = known.unwrap_or_else(|| {
            let tools = toolset.specs(&key.tools);
            let count = count_input_tokens(&prompt::system(instructions), &[], &tools);
            self.preambles.push((key, count));
            count
        });
        shared + count_input_tokens("", &[], schema.as_deref().map(structured::tool).as_slice())
    }
}
