//! Counts what comes before an agent's first message: its system prompt and its tools.

use std::sync::Arc;

use fanout_provider::{TokenCounter, count_input_tokens};
use fanout_tools::Tool;

use super::Resolver;
use crate::request::tool_spec;
use crate::{Instructions, prompt, structured};

/// All that decides a preamble, the text of a schema aside. Most agents share theirs.
#[derive(PartialEq)]
pub(super) struct PreambleKey {
    role: Arc<str>,
    tools: Vec<Tool>,
    has_schema: bool,
    system: Option<Arc<str>>,
    purpose: Option<Arc<str>>,
}

impl Resolver {
    /// The tools that an agent is offered on a system that has them all.
    pub fn tools(&self, instructions: &Instructions) -> Vec<Tool> {
        let has_folder = self.config.tools.folder.is_some();
        if has_folder { instructions.access.permitted().collect() } else { Vec::new() }
    }

    /// The count of an agent's system prompt and tool definitions.
    pub fn preamble(&mut self, instructions: &Instructions) -> TokenCounter {
        let Instructions { role, schema, system, purpose, .. } = instructions;
        let key = PreambleKey {
            role: role.clone(),
            tools: self.tools(instructions),
            has_schema: schema.is_some(),
            system: system.clone(),
            purpose: purpose.clone(),
        };
        let known = self.preambles.iter().find(|(known, _)| *known == key).map(|(_, count)| *count);
        let shared = known.unwrap_or_else(|| {
            let tools: Vec<_> = key.tools.iter().copied().map(tool_spec).collect();
            let count = count_input_tokens(&prompt::system(instructions), &[], &tools);
            self.preambles.push((key, count));
            count
        });
        shared + count_input_tokens("", &[], schema.as_deref().map(structured::tool).as_slice())
    }
}
