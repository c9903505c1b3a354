//! The models of a forecast: those that a run would call, each on a simulated gateway.

use std::sync::Arc;

use fanout_core::{ModelSpec, PriceTable};
use fanout_job::{AnyError, Catalog, ModelProfile, Models, Resolver};

use super::{DEFAULT_MODEL, Environment, Scenario};

struct SimulatedModels {
    catalog: Catalog,
    environment: Environment,
    /// Whether the prices of the catalog apply, as the scenario gives none.
    takes_real_prices: bool,
}

impl Scenario {
    /// What resolves agents as a run would, on this scenario's models.
    pub(crate) fn resolver(&self) -> Resolver {
        Resolver::new(self.environment.config(), Arc::new(self.models()))
            .sharing(self.agent_types.clone())
    }

    /// The simulated model that serves an agent which names `model`.
    pub fn model(&self, model: Option<&str>) -> ModelSpec {
        self.models().profile(model).spec
    }

    fn models(&self) -> SimulatedModels {
        let environment = self.environment.clone();
        SimulatedModels {
            catalog: Catalog::for_forecast(&environment.config()),
            takes_real_prices: !self.is_calibrated
                && environment.base.price == PriceTable::default(),
            environment,
        }
    }
}

impl SimulatedModels {
    /// A model with a `[model.NAME]` table, a known price or stated limits has a gateway of its
    /// own. All others share the default's.
    fn profile(&self, name: Option<&str>) -> ModelProfile {
        let (environment, config) = (&self.environment, self.catalog.config());
        let mut profile = self.catalog.model(name).unwrap_or_else(|_| {
            let mut unknown = ModelProfile::named(DEFAULT_MODEL);
            unknown.spec.limits = config.limits;
            unknown
        });
        let written = name.filter(|name| !name.starts_with(':')).or(config.model.as_deref());
        let spellings = written.into_iter().chain([&*profile.spec.name]);
        let table = written.and(spellings.filter_map(|name| environment.model_table(name)).next());
        let spec = &mut profile.spec;
        spec.price = spec.price.filter(|_| self.takes_real_prices && table.is_none());
        if let Some(table) = table {
            spec.name = table.into();
        } else if spec.price.is_none() && spec.limits == config.limits {
            spec.name = DEFAULT_MODEL.into();
        }
        spec.price.get_or_insert_with(|| environment.price(&spec.name));
        profile
    }
}

impl Models for SimulatedModels {
    fn model(&self, name: Option<&str>) -> Result<ModelProfile, AnyError> {
        Ok(self.profile(name))
    }

    fn match_model(&self, pattern: &str) -> Option<String> {
        let has_table = self.environment.model_table(pattern).is_some();
        has_table.then(|| pattern.to_owned()).or_else(|| self.catalog.match_model(pattern))
    }
}
