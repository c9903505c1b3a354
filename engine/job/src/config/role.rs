//! `[role.NAME]`, in `fanout.toml` and in a scenario.

use std::num::NonZeroU32;

use fanout_core::plan::{Isolation, Role};
use fanout_core::source::{Amount, Count, Problem, Time, suggest};
use fanout_core::{path, set};
use fanout_toolspec::Tool;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Distribution;

const MAX_TURNS: f64 = 1e6;

/// Changes a role, or defines one. The keys from `turns` on are sizes, which only forecasts read.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RoleTable {
    /// Replaces the role's system prompt.
    pub system_prompt: Option<String>,
    /// Its model, if not the run's.
    pub model: Option<String>,
    /// The names of its tools.
    pub tools: Option<Vec<String>>,
    /// The type of its agents, unless they name their own.
    pub agent_type: Option<String>,
    /// Where its agents work, unless they say otherwise.
    pub isolation: Option<Isolation>,
    /// The most turns that one of its agents may take.
    pub max_turns: Option<Count>,
    /// The output cap of each call.
    pub max_tokens: Option<Count>,
    /// The calls of an agent.
    pub turns: Option<Distribution<Amount>>,
    /// The tokens of a first call, beside its inputs and its prompt's own text.
    pub prompt_tokens: Option<Distribution<Amount>>,
    /// The tokens of each reply.
    pub output_tokens: Option<Distribution<Amount>>,
    /// The time that tools take between calls.
    pub tool_time: Option<Distribution<Time>>,
    /// The tokens that tools add between calls.
    pub tool_tokens: Option<Distribution<Amount>>,
    /// The part of a first call that other agents have left in the cache.
    pub cached_tokens: Option<Amount>,
    /// How a prompt's own text is counted.
    pub bytes_per_token: Option<Amount>,
}

impl RoleTable {
    /// Takes every key that `other` gives.
    pub fn merge(&mut self, other: Self) {
        macro_rules! take {
            ($($key:ident)*) => {
                let Self { $($key),* } = other;
                $(set(&mut self.$key, $key.map(Some));)*
            };
        }
        take!(
            system_prompt model tools agent_type isolation max_turns max_tokens turns prompt_tokens
            output_tokens tool_time tool_tokens cached_tokens bytes_per_token
        );
    }

    /// What is wrong with it, as the table of the role `name`.
    pub fn problems(&self, name: &str) -> Vec<Problem> {
        [self.unknown_tools(name), self.size_problems(name)].concat()
    }

    fn unknown_tools(&self, name: &str) -> Vec<Problem> {
        let unknown_tool = |(index, tool): (usize, &String)| {
            let unknown = tool.parse::<Tool>().err()?;
            let help = suggest(tool, Tool::ALL.map(Tool::name)).unwrap_or_default();
            Some(Problem::new(path!["role", name, "tools", index], unknown.to_string(), help))
        };
        self.tools.iter().flatten().enumerate().filter_map(unknown_tool).collect()
    }

    pub(super) fn size_problems(&self, name: &str) -> Vec<Problem> {
        let endless = self.turns.iter().filter(|turns| turns.shape.high() > MAX_TURNS).map(|_| {
            let message = format!("its agents may take more than {MAX_TURNS} turns");
            Problem::new(path!["role", name, "turns"], message, "give fewer")
        });
        endless.collect()
    }

    pub(super) fn apply(&self, role: &mut Role) {
        let positive = |count: Option<Count>| NonZeroU32::new(count?.as_u32());
        set(&mut role.model, self.model.clone().map(Some));
        set(&mut role.tools, self.tools.clone().map(Some));
        set(&mut role.max_turns, positive(self.max_turns));
        set(&mut role.max_tokens, positive(self.max_tokens));
    }
}
