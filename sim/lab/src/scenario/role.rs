//! The `[role.NAME]` tables.

use std::num::NonZeroU32;

use fanout_core::plan::{BYTES_PER_TOKEN, Role, WORKER};
use fanout_core::set;
use fanout_core::source::{Amount, Count, Time};
use schemars::JsonSchema;
use serde::Deserialize;

use super::presets::TYPICAL;
use super::quantity::Written;
use crate::RoleSizes;

/// How large a role's agents are, and one layer of what they may do.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RoleTable {
    turns: Option<Written<Amount>>,
    prompt_tokens: Option<Written<Amount>>,
    output_tokens: Option<Written<Amount>>,
    tool_time: Option<Written<Time>>,
    tool_tokens: Option<Written<Amount>>,
    cached_tokens: Option<Amount>,
    bytes_per_token: Option<Amount>,
    max_tokens: Option<Count>,
    max_turns: Option<Count>,
    tools: Option<Vec<String>>,
    model: Option<String>,
}

impl RoleTable {
    pub fn apply(&self, role: &mut Role) {
        let count = |count: Option<Count>| NonZeroU32::new(count?.as_u32());
        set(&mut role.max_tokens, count(self.max_tokens));
        set(&mut role.max_turns, count(self.max_turns));
        set(&mut role.tools, self.tools.clone().map(Some));
        set(&mut role.model, self.model.clone().map(Some));
    }

    /// The turns that its agents would take, but for the rarest, if nothing stopped them.
    pub fn most_turns(&self) -> f64 {
        self.turns.as_ref().map_or(0.0, |turns| turns.quantity().quantile(0.99))
    }

    /// Takes every key that `other` gives.
    pub fn adopt(&mut self, other: Self) {
        macro_rules! take {
            ($($key:ident)*) => { $(set(&mut self.$key, other.$key.map(Some));)* };
        }
        take!(turns prompt_tokens output_tokens tool_time tool_tokens cached_tokens);
        take!(bytes_per_token max_tokens max_turns tools model);
    }

    /// The sizes, with gaps filled from the built-in role `like`, and the keys that were so filled.
    pub fn sizes(&self, like: &str) -> (RoleSizes, Vec<&'static str>) {
        let layers = [self, &TYPICAL.role[like], &TYPICAL.role[WORKER]];
        let mut assumed = Vec::new();
        macro_rules! size {
            ($key:ident) => {{
                assumed.extend(self.$key.is_none().then_some(stringify!($key)));
                let written = layers.iter().find_map(|layer| layer.$key.as_ref());
                written.expect("the typical worker has every size").quantity()
            }};
        }
        let sizes = RoleSizes {
            turns: size!(turns),
            prompt_tokens: size!(prompt_tokens),
            output_tokens: size!(output_tokens),
            tool_time: size!(tool_time),
            tool_tokens: size!(tool_tokens),
            cached_tokens: self.cached_tokens.map_or(0, |tokens| tokens.0 as u64),
            text_scale: self
                .bytes_per_token
                .map_or(1.0, |bytes| BYTES_PER_TOKEN as f64 / bytes.0.max(0.1)),
        };
        if sizes.turns.count(0.999) <= 1 {
            assumed.retain(|key| !key.starts_with("tool_"));
        }
        (sizes, assumed)
    }
}
