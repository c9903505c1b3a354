//! What a real run takes from a scenario.

use std::collections::HashMap;

use fanout_core::PriceTable;
use fanout_core::plan::Agent;

use super::{Scenario, Workload};

const REQUEST: &str = "This is a load test. Use no tools, and describe any city in about";
/// One token in every common tokenizer, and four bytes, which is what estimates take a token for.
const FILLER: &str = " the";
/// More than any model reads.
const MAX_FILLER_TOKENS: u64 = 2_000_000;

impl Scenario {
    /// The job, ready for a real model. The agents of `[[phase]]` tables have sizes but no
    /// prompts, so each is given filler up to its role's median size. `preamble` says how many of
    /// those tokens an agent's system prompt and tools take.
    pub fn with_filler(&self, preamble: impl Fn(&Agent) -> u64) -> Workload {
        let mut preambles = HashMap::new();
        let mut workload = self.workload.clone();
        if let Workload::Plan(plan) = &mut workload {
            let agents = plan.phases.iter_mut().flat_map(|phase| &mut phase.agents);
            for agent in agents.filter(|agent| agent.prompt.is_empty()) {
                let sizes = self.environment.sizes(agent.role());
                // The id comes first so that no two prompts share a cached prefix.
                let request =
                    format!("{}: {REQUEST} {} tokens.", agent.id, sizes.output_tokens.count(0.5));
                let taken =
                    preambles.entry(agent.role().to_owned()).or_insert_with(|| preamble(agent));
                let used = *taken + (request.len() / FILLER.len()) as u64;
                let tokens =
                    sizes.prompt_tokens.count(0.5).saturating_sub(used).min(MAX_FILLER_TOKENS);
                agent.prompt = request + &FILLER.repeat(tokens as usize);
            }
        }
        workload
    }

    /// Whether `prompt` is the filler of a load test, which a forecast does not count as text.
    pub fn is_filler(prompt: &str) -> bool {
        prompt.contains(REQUEST)
    }

    /// Its `[price]` table, as written.
    pub fn stated_price(&self) -> PriceTable {
        self.environment.base.price
    }
}
