//! What a workload runs against: gateways, prices, and the sizes of its roles.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use fanout_core::plan::Roles;
use fanout_core::source::{Diagnostics, Document, Problem, Source, nearest, quoted, suggest};
use fanout_core::{Price, PriceTable, path};
use fanout_gateway::GatewayConfig;
use fanout_job::config::RoleTable;
use fanout_job::{Catalog, Config, Models};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::ScenarioFile;
use super::gateway::GatewayTable;
use super::presets::{Preset, TYPICAL, typical_gateway};
use super::review::ReviewTable;
use crate::{Rejection, Seen};

/// What events call the model of agents that have no `[model.NAME]` table.
pub const DEFAULT_MODEL: &str = "default";

/// The most tables of models, and of roles. Each costs every run of a sweep its tables of draws.
const MAX_TABLES: usize = 1000;

/// A scenario's `[gateway]`, `[price]`, `[model]`, `[role]` and `[review]` tables.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    pub(super) base: ServedModel,
    pub(super) models: BTreeMap<String, ServedModel>,
    pub(super) roles: BTreeMap<String, RoleTable>,
    pub(super) review: ReviewTable,
    pub(super) stand_ins: super::StandIns,
    /// The price of a gateway that another has replaced, in case that one has none.
    pub(super) former_price: Option<Price>,
    /// What `roles` is laid over.
    pub(super) config: Config,
    /// While the gateway is only assumed: the limits that the settings state, which replace its own.
    pub(super) stated: Option<Arc<Catalog>>,
    /// What every assumed size is multiplied by, to see how much a forecast rests on them.
    pub(super) doubt: Option<f64>,
}

/// `[model.NAME]`: how the simulated gateway serves one model.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ServedModel {
    pub gateway: GatewayTable,
    pub price: PriceTable,
}

impl ServedModel {
    /// Lays its preset's prices, then its own, over `price`.
    fn priced(&self, price: Option<Price>) -> Option<Price> {
        self.price.over(self.gateway.preset.and_then(|preset| preset.price).or(price))
    }
}

impl Environment {
    /// What `--gateway` names: a preset, or a scenario file, which then needs no workload.
    pub fn named(name: &str) -> Result<Self, Diagnostics> {
        if let Some(preset) = Preset::named(name) {
            return Ok(Self::of_preset(preset));
        }
        if Path::new(name).is_file() || name.ends_with(".toml") {
            return Self::parse(&Source::open(Path::new(name))?);
        }
        let help = suggest(name, Preset::all().iter().map(|preset| preset.name));
        let message = format!("{} is neither a preset nor a file", quoted(name));
        let error = Source::new("--gateway", "").error(message);
        Err(error.with_help(help.unwrap_or("`fanout presets` lists them".to_owned())).into())
    }

    /// The environment in a scenario's text.
    pub fn parse(source: &Source) -> Result<Self, Diagnostics> {
        let mut document = Document::toml(source)?;
        let environment = document.read::<ScenarioFile>().map(|mut file| file.take_environment());
        environment.iter().flat_map(Self::problems).for_each(|problem| document.report(problem));
        document.finish(environment)
    }

    /// The environment in the tables of a scenario that a program has built.
    pub fn from_value(tables: &Value) -> Result<Self, Diagnostics> {
        let error = |message: String| Diagnostics::from(Source::new("scenario", "").error(message));
        let mut file = ScenarioFile::deserialize(tables).map_err(|it| error(it.to_string()))?;
        let environment = file.take_environment();
        environment.problems().first().map_or(Ok(environment), |it| Err(error(it.to_string())))
    }

    /// What a bare plan or script is assumed to run against.
    pub fn typical() -> Self {
        Self::of_preset(Preset::named(&TYPICAL.preset).expect("the typical preset exists"))
    }

    fn of_preset(preset: &'static Preset) -> Self {
        let base =
            ServedModel { gateway: GatewayTable::of_preset(preset), ..ServedModel::default() };
        Self { base, ..Self::default() }
    }

    /// Takes the gateways of `other`, and whatever prices, roles and rates it gives.
    pub(super) fn adopt(&mut self, other: Self) {
        self.former_price = self.base.priced(None);
        self.stated = None;
        self.base = other.base;
        self.models.extend(other.models);
        for (name, role) in other.roles {
            self.roles.entry(name).or_default().merge(role);
        }
        self.stand_ins.adopt(other.stand_ins);
        if other.review.is_given() {
            self.review = other.review;
        }
    }

    pub(super) fn problems(&self) -> Vec<Problem> {
        let mut problems = self.base.gateway.problems(&path!["gateway"]);
        for (name, model) in &self.models {
            problems.extend(model.gateway.problems(&path!["model", name.as_str(), "gateway"]));
        }
        for (key, tables) in [("model", self.models.len()), ("role", self.roles.len())] {
            let message = format!("the scenario has more than {MAX_TABLES} {key}s");
            problems.extend(
                (tables > MAX_TABLES).then(|| Problem::new(path![key], message, "merge some")),
            );
        }
        problems.extend(self.roles.iter().flat_map(|(name, role)| role.problems(name)));
        [problems, self.stand_ins.problems(&self.roles())].concat()
    }

    /// Any name makes a role, so a typo shows only as an idle table beside a missing one.
    pub(super) fn misspelt_roles(&self, in_use: &[&str]) -> Vec<Problem> {
        let roles = self.roles();
        let in_use: BTreeSet<&str> =
            in_use.iter().filter_map(|role| roles.spelling(role)).collect();
        let is_idle = |name: &&String| !in_use.contains(name.as_str());
        let lacking = in_use.iter().copied().filter(|role| !self.roles.contains_key(*role));
        let problem = |name: &String| {
            let help = format!("did you mean {}?", quoted(nearest(name, lacking.clone())?));
            let message = format!("no agent has the role {}", quoted(name));
            Some(Problem::new(path!["role", name.as_str()], message, help))
        };
        self.roles.keys().filter(is_idle).filter_map(problem).collect()
    }

    /// The roles that plans may name.
    pub fn roles(&self) -> Roles {
        self.config().roles
    }

    /// The settings, with the scenario's roles laid over theirs.
    pub(super) fn config(&self) -> Config {
        let mut config = self.config.clone();
        self.roles.iter().for_each(|(name, table)| config.apply_role(name, table.clone()));
        config
    }

    /// The `[model.NAME]` table that a `[provider/]model[:effort]` falls under, if any.
    pub(super) fn model_table(&self, model: &str) -> Option<&str> {
        let without_effort = model.rsplit_once(':').map_or(model, |(name, _)| name);
        let bare = without_effort.split_once('/').map_or(without_effort, |(_, name)| name);
        let table = |name: &str| self.model_names().find(|table| table.eq_ignore_ascii_case(name));
        let part = bare.to_lowercase();
        // `sonnet` stands for any Sonnet, but `gpt-5` is not `gpt-5-mini`.
        let is_alias = part.chars().all(char::is_alphabetic);
        let holding =
            || self.model_names().find(|table| is_alias && table.to_lowercase().contains(&part));
        [model, without_effort, bare].into_iter().find_map(table).or_else(holding)
    }

    /// The names of the `[model.NAME]` tables.
    pub fn model_names(&self) -> impl Iterator<Item = &str> {
        self.models.keys().map(String::as_str)
    }

    /// The gateway of a `[model.NAME]`; for any other name, `[gateway]` itself.
    pub fn gateway(&self, model: &str) -> GatewayConfig {
        let mut config = typical_gateway();
        self.layers(model).for_each(|layer| layer.gateway.apply(&mut config));
        if let Some(catalog) = &self.stated {
            let own = catalog.model(Some(model)).ok().filter(|_| model != DEFAULT_MODEL);
            let limits = own.map_or(catalog.config().limits, |model| model.spec.limits);
            limits
                .per_minute
                .iter()
                .for_each(|(unit, &limit)| config.per_minute[unit] = Some(limit));
            config.max_in_flight = limits.max_in_flight.or(config.max_in_flight);
        }
        config
    }

    /// The most load that was seen on that gateway, if it was calibrated.
    pub fn seen(&self, model: &str) -> Option<Seen> {
        self.layers(model).filter_map(|layer| layer.gateway.seen).last()
    }

    /// The price of a `[model.NAME]`; for any other name, `[price]` itself.
    pub fn price(&self, model: &str) -> Price {
        let below = self.former_price.or(TYPICAL.price.over(None));
        let price = self.layers(model).fold(below, |price, layer| layer.priced(price));
        price.expect("the typical price is complete")
    }

    fn layers(&self, model: &str) -> impl Iterator<Item = &ServedModel> {
        [&self.base].into_iter().chain(self.models.get(model))
    }

    /// Whether `[price]` or its preset gives prices, so that none is assumed.
    pub(super) fn has_price(&self) -> bool {
        self.base.priced(self.former_price).is_some()
    }

    /// How often acceptance turns an answer down.
    pub(super) fn rejection(&self) -> Rejection {
        self.review.rejection(TYPICAL.review)
    }
}
