//! The job that a real run takes from a scenario. That of `[[phase]]` tables is a load test.

use std::collections::HashMap;

use fanout_core::plan::Agent;
use fanout_job::Job;
use fanout_script::RunOptions;

use super::{Scenario, Workload};

const REQUEST: &str = "This is a load test. Use no tools, and describe any city in about";
/// One token in every common tokenizer.
const FILLER: &str = " the";
/// More than any model reads.
const MAX_FILLER_TOKENS: u64 = 2_000_000;

impl Scenario {
    /// The job, ready for a real model. The agents of `[[phase]]` tables have sizes but no
    /// prompts, so each is given filler up to its role's median size. `preamble` says how many of
    /// those tokens an agent's system prompt and tools take.
    ///
    /// Journals hash these prompts, so a change to them makes stored load tests run again.
    pub fn job(&self, preamble: impl Fn(&Agent) -> u64) -> Job {
        let mut plan = match &self.workload {
            Workload::Plan(plan) => plan.clone(),
            Workload::Script(job) => {
                // Not the files as the dry run read them: an agent may write a child workflow first.
                let library = self.environment.config.library();
                let options = RunOptions { library, ..job.options().clone() };
                return Job::Script(job.script().clone(), options);
            }
        };
        let mut preambles = HashMap::new();
        let agents = plan.phases.iter_mut().flat_map(|phase| &mut phase.agents);
        for agent in agents.filter(|agent| agent.prompt.is_empty()) {
            let sizes = self.environment.sizes(agent.role());
            // The id comes first so that no two prompts share a cached prefix.
            let request =
                format!("{}: {REQUEST} {} tokens.", agent.id, sizes.output_tokens.count(0.5));
            let taken = preambles.entry(agent.role().to_owned()).or_insert_with(|| preamble(agent));
            let used = *taken + (request.len() / FILLER.len()) as u64;
            let tokens = sizes.prompt_tokens.count(0.5).saturating_sub(used).min(MAX_FILLER_TOKENS);
            agent.prompt = request + &FILLER.repeat(tokens as usize);
        }
        Job::Plan(plan)
    }
}

/// Whether `prompt` is padded to a size, which is then its role's and not that of a text of its own.
pub fn is_padded(prompt: &str) -> bool {
    prompt.strip_suffix(FILLER).is_some_and(|rest| rest.ends_with(FILLER))
}
