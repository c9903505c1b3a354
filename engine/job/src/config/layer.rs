//! The keys of `fanout.toml`.

use std::collections::BTreeMap;

use fanout_core::source::{Count, Diagnostics, Document, Problem, Source};
use fanout_core::{EngineTable, LimitsTable, PriceTable, path};
use fanout_provider::{Api, Effort, OutputLimitField};
use serde::Deserialize;

use super::{Author, Place, RoleTable, ToolsTable};

/// Finds the mistakes in the table of a named role.
pub(super) type RoleCheck = fn(&RoleTable, &str) -> Vec<Problem>;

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
        Self::parse_with(source, author, RoleTable::problems)
    }

    pub(super) fn parse_with(
        source: &Source,
        author: Author,
        check_role: RoleCheck,
    ) -> Result<Self, Diagnostics> {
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
            check_role(table, role).into_iter().for_each(|problem| document.report(problem));
        }
        document.finish(layer)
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
