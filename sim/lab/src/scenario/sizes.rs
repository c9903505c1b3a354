//! How large a role's agents are: as its table says, or else as is typical.

use fanout_core::plan::{BYTES_PER_TOKEN, JUDGE, WORKER};
use fanout_job::config::RoleTable;

use super::Environment;
use super::presets::TYPICAL;
use super::quantity::{quantity, scaled_quantity};
use crate::RoleSizes;

/// The role of the nodes that decide `llm-judge` acceptance.
pub(super) const CRITIC: &str = "critic";

impl Environment {
    /// How large a role's agents are.
    pub fn sizes(&self, role: &str) -> RoleSizes {
        let stated = self.role_table(role);
        let like = if role == CRITIC { JUDGE } else { role };
        let typical = [TYPICAL.role.get(like), TYPICAL.role.get(WORKER)];
        macro_rules! size {
            ($key:ident) => {
                stated.$key.as_ref().map(quantity).unwrap_or_else(|| {
                    let assumed = typical.iter().flatten().find_map(|table| table.$key.as_ref());
                    let assumed = assumed.expect("the typical worker has every size");
                    // A role of one turn keeps it.
                    let is_in_doubt = assumed.shape.high() > 1.0;
                    scaled_quantity(assumed, self.doubt.filter(|_| is_in_doubt).unwrap_or(1.0))
                })
            };
        }
        RoleSizes {
            turns: size!(turns),
            prompt_tokens: size!(prompt_tokens),
            output_tokens: size!(output_tokens),
            tool_time: size!(tool_time),
            tool_tokens: size!(tool_tokens),
            cached_tokens: stated.cached_tokens.map_or(0, |tokens| tokens.0 as u64),
            text_scale: (stated.bytes_per_token)
                .map_or(1.0, |bytes| BYTES_PER_TOKEN as f64 / bytes.0.max(0.1)),
        }
    }

    /// The scenario's table for a role, over that of the settings. A critic's default is a judge's.
    pub(super) fn role_table(&self, role: &str) -> RoleTable {
        let layers = [&self.config.role_tables, &self.roles].into_iter();
        if role == CRITIC && !layers.clone().any(|tables| tables.contains_key(role)) {
            return self.role_table(JUDGE);
        }
        let mut merged = RoleTable::default();
        layers.filter_map(|tables| tables.get(role)).for_each(|it| merged.merge(it.clone()));
        merged
    }
}
