//! The keys of `fanout.toml`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use fanout_core::plan::{Isolation, Role};
use fanout_core::source::{Count, Diagnostics, Document, Problem, Source, suggest};
use fanout_core::{EngineTable, LimitsTable, PriceTable, path, set};
use fanout_provider::{Api, Effort, OutputLimitField};
use fanout_tools::Tool;
use serde::Deserialize;

use super::{Author, Place, ToolsTable};

/// One source of settings. What it leaves out stays as it was.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[expect(missing_docs, reason = "the keys are described in `Config`")]
pub struct Layer {
    pub model: Option<String>,
    pub highest_effort: Option<Effort>,
    pub api: Option<Api>,
    pub base_url: Option<Place>,
    pub output_limit_field: Option<OutputLimitField>,
    pub store: Option<Place>,
    pub engine: EngineTable,
    pub tools: ToolsTable,
    pub price: Option<PriceTable>,
    pub role: BTreeMap<String, RoleTable>,
    pub models: BTreeMap<String, ModelTable>,
}

impl Layer {
    /// Reads a `fanout.toml`.
    pub fn parse(source: &Source, author: Author) -> Result<Self, Diagnostics> {
        let mut document = Document::toml(source)?;
        let layer = document.read::<Self>();
        for (key, choice, flags) in [
            ("store", "choose where your runs are kept", "--store, FANOUT_STORE"),
            ("tools", "widen its agents' reach", "--writable, --readable, --unconfined-shell"),
        ] {
            if author == Author::Project && document.has(&path![key]) {
                let help = format!("use {flags} or your own fanout.toml");
                let fault = format!("a project's file cannot {choice}");
                document.report(Problem::new(path![key], fault, help));
            }
        }
        for (role, table) in layer.iter().flat_map(|layer| &layer.role) {
            for (index, name) in table.tools.iter().flatten().enumerate() {
                if let Err(unknown) = name.parse::<Tool>() {
                    let place = path!["role", role.as_str(), "tools", index];
                    let help = suggest(name, Tool::ALL.map(Tool::name)).unwrap_or_default();
                    document.report(Problem::new(place, unknown.to_string(), help));
                }
            }
        }
        document.finish(layer)
    }
}

/// `[role.NAME]`: changes a role, or defines one.
#[derive(Clone, Debug, Default, Deserialize)]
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
}

impl RoleTable {
    pub(super) fn apply(&self, role: &mut Role) {
        let positive = |count: Option<Count>| NonZeroU32::new(count?.as_u32());
        set(&mut role.model, self.model.clone().map(Some));
        set(&mut role.tools, self.tools.clone().map(Some));
        set(&mut role.max_turns, positive(self.max_turns));
        set(&mut role.max_tokens, positive(self.max_tokens));
    }
}

/// `[models.NAME]`: what the built-in table lacks, or has wrong, about one model.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelTable {
    /// The most tokens that a request and its reply may hold.
    pub context_window: Option<Count>,
    /// Its price.
    pub price: Option<PriceTable>,
    /// Its rate limits.
    pub limits: LimitsTable,
}
