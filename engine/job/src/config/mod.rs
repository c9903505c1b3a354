//! Settings: flags, then the environment, then the project's `fanout.toml`, then the user's.

mod distribution;
mod layer;
mod load;
mod role;
mod tools;
mod trust;
mod typos;

use std::collections::BTreeMap;
use std::sync::Arc;

use fanout_core::plan::Roles;
use fanout_core::{PriceTable, Settings, StatedLimits, set};
use fanout_provider::{Api, Effort, OutputLimitField};

pub use distribution::{Distribution, Shape, Unit};
pub use layer::{Layer, ModelTable};
pub use load::{Environment, FILE_NAME};
pub use role::RoleTable;
pub use tools::{ToolsConfig, ToolsTable};
pub use trust::{Author, Trust};

/// Everything that a run or its forecast can be told, besides its plan.
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// How the run is scheduled.
    pub engine: Settings,
    /// The roles' tools, turns and models.
    pub roles: Roles,
    /// Replacements for the roles' system prompts, by role.
    pub system_prompts: BTreeMap<String, Arc<str>>,
    /// Each role's tables as they were written, merged. A forecast reads its sizes here.
    pub role_tables: BTreeMap<String, RoleTable>,
    /// The run's model, as `[provider/]model[:effort]`.
    pub model: Option<String>,
    /// The highest effort that the run's model takes, if the built-in table lacks the model.
    pub highest_effort: Option<Effort>,
    /// The wire format, if not the model's usual one.
    pub api: Option<Api>,
    /// The server for every model, if not their providers' own.
    pub base_url: Option<Place>,
    /// The providers for which the user has a key.
    pub keyed_apis: Vec<Api>,
    /// Which keys that server may be sent.
    pub trust: Trust,
    /// Stand-ins for single providers' servers, which come before `base_url`.
    pub provider_urls: BTreeMap<Api, Place>,
    /// The name of the output limit in Chat Completions requests, if not the usual one.
    pub output_limit_field: Option<OutputLimitField>,
    /// The limits of each model, unless it has its own.
    pub limits: StatedLimits,
    /// The price of the run's own model, if not the built-in one. Later layers win.
    pub price: Vec<PriceTable>,
    /// What is said of single models, with their names. Later layers win.
    pub models: Vec<(String, ModelTable)>,
    /// Where runs are kept, as `fanout_store::open` takes it.
    pub store: Option<Place>,
    /// Whether a run that used tools resumes only in its own folder. All of a user's projects
    /// share the default store, so there the same id elsewhere is most likely another job.
    pub keeps_runs_in_place: bool,
    /// Where tools work, and how far the shell may reach.
    pub tools: ToolsConfig,
}

/// A URL or a path. It may hold a password, so it cannot be printed by accident.
#[derive(Clone, PartialEq, Eq, serde::Deserialize)]
#[serde(transparent)]
pub struct Place(pub String);

impl std::fmt::Debug for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Place(..)")
    }
}

impl Config {
    /// Lays `layer` over these settings.
    pub fn apply(&mut self, layer: Layer, author: Author) {
        self.trust.note(&layer, author);
        layer.engine.apply(&mut self.engine);
        layer.engine.limits.apply(&mut self.limits);
        set(&mut self.model, layer.model.map(Some));
        set(&mut self.highest_effort, layer.highest_effort.map(Some));
        set(&mut self.api, layer.api.map(Some));
        set(&mut self.output_limit_field, layer.output_limit_field.map(Some));
        set(&mut self.store, layer.store.map(Some));
        self.tools.apply(layer.tools);
        self.price.extend(layer.price);
        self.models.extend(layer.models);
        if let Some(url) = layer.base_url {
            self.base_url = Some(url);
            self.provider_urls.clear();
        }
        layer.role.into_iter().for_each(|(name, table)| self.apply_role(&name, table));
    }

    /// Lays one `[role.NAME]` table over these settings.
    pub fn apply_role(&mut self, name: &str, table: RoleTable) {
        let name = self.roles.spelling(name).unwrap_or(name).to_owned();
        table.apply(self.roles.configure(&name));
        self.tools.agent_types.extend(table.agent_type.clone().map(|kind| (name.clone(), kind)));
        self.tools.isolation.extend(table.isolation.map(|place| (name.clone(), place)));
        (self.system_prompts)
            .extend(table.system_prompt.as_deref().map(|it| (name.clone(), it.into())));
        self.role_tables.entry(name).or_default().merge(table);
    }
}
