//! Finds each model's server, price and limits from the settings. It needs no key.

use fanout_core::{ModelSpec, Price};
use fanout_provider::{Api, Effort, Model, ModelInfo, ModelName, SetupError};

use crate::config::Place;
use crate::{AnyError, Config, ModelProfile, Models};

/// The models of Anthropic, OpenAI and the servers in the user's settings.
#[derive(Debug)]
pub struct Catalog {
    config: Config,
    /// Whether a model of no known provider is taken to be served somewhere.
    assumes_server: bool,
}

/// A model, and where it is served.
#[derive(Debug)]
pub struct Route<'a> {
    /// The model.
    pub model: Model,
    /// The base URL.
    pub url: &'a str,
    /// Whether the user's key may be sent there.
    pub is_trusted: bool,
}

impl Catalog {
    /// The models that a run under `config` can call.
    pub fn new(config: &Config) -> Self {
        Self { config: config.clone(), assumes_server: false }
    }

    /// The same for a user who may have set up no server and no key yet.
    pub fn for_forecast(config: &Config) -> Self {
        let mut config = config.clone();
        if config.keyed_apis.is_empty() {
            config.keyed_apis = Api::ALL.into();
        }
        Self { config, assumes_server: true }
    }

    /// The settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The route to the model that an agent names, or with `None` to the job's own.
    pub fn locate(&self, name: Option<&str>) -> Result<Route<'_>, AnyError> {
        let name = ModelName::parse(name.unwrap_or_default()).or(&self.own_model());
        if name.name.is_empty() {
            return Err(
                "no model is set: use --model, FANOUT_MODEL or `model` in fanout.toml".into()
            );
        }
        Ok(self.route(&name)?)
    }

    /// What the built-in table says of a model, with the user's settings laid over it.
    pub fn describe(&self, model: &Model) -> ModelProfile {
        let is_it = |route: Route<'_>| route.model.name.eq_ignore_ascii_case(&model.name);
        let is_named = |name: &ModelName| self.route(name).is_ok_and(is_it);
        let mut spec = ModelSpec {
            name: model.name.as_str().into(),
            price: model.info.map(|info| info.price),
            limits: self.config.limits,
        };
        let cache_rates = model.api.cache_rates();
        let mut context_window = model.info.map(|info| info.context_window);
        let tables =
            self.config.models.iter().filter(|(name, _)| is_named(&ModelName::parse(name)));
        for (_, table) in tables {
            context_window = table.context_window.map(|tokens| tokens.0).or(context_window);
            table.price.inspect(|price| price.apply(&mut spec.price, cache_rates));
            table.limits.apply(&mut spec.limits);
        }
        if is_named(&self.own_model()) {
            self.config.price.iter().for_each(|table| table.apply(&mut spec.price, cache_rates));
        }
        ModelProfile { id: model.to_string().into(), spec, context_window }
    }

    fn own_model(&self) -> ModelName {
        ModelName::of(&self.config.model)
    }

    fn route(&self, name: &ModelName) -> Result<Route<'_>, SetupError> {
        let mut route = self.usual_route(name)?;
        if let Some((asked, highest)) = name.effort.zip(self.config.highest_effort)
            && asked > Effort::High
            && route.model.info.is_none()
            && name.name == self.own_model().name
        {
            route.model.effort = Some(asked.min(highest));
        }
        Ok(route)
    }

    fn usual_route(&self, name: &ModelName) -> Result<Route<'_>, SetupError> {
        let config = &self.config;
        let hosted = name.on_provider(config.api);
        let is_anthropic = matches!(&hosted, Ok(model) if model.api == Api::Anthropic);
        let provider = if is_anthropic { Api::Anthropic } else { Api::OpenAi };
        let trusted = |model, url| Route { model, url, is_trusted: true };
        Ok(match (config.provider_urls.get(&provider), &config.base_url) {
            (Some(Place(url)), _) if is_anthropic => trusted(hosted?, url.as_str()),
            (Some(Place(url)), _) => {
                let api = config.api.filter(|&api| api != Api::Anthropic);
                trusted(name.on_compatible_server(api)?, url)
            }
            (None, Some(Place(url))) => {
                let model = name.on_compatible_server(config.api)?;
                Route { is_trusted: config.trust.allows(url, model.api), model, url }
            }
            (None, None) => {
                let model = match hosted {
                    Err(_) if self.assumes_server => name.on_compatible_server(config.api)?,
                    hosted => hosted?,
                };
                let url = model.api.default_base_url();
                trusted(model, url)
            }
        })
    }

    /// The model in the user's settings whose name is `pattern`, or else holds it.
    fn configured_like(&self, pattern: &str) -> Option<String> {
        let Config { model, models, roles, .. } = &self.config;
        let of_roles = roles.names().filter_map(|role| roles.get(role)?.model.as_ref());
        let names = model.iter().chain(of_roles).chain(models.iter().map(|(name, _)| name));
        let pattern = pattern.to_lowercase();
        let named = names.map(|name| (ModelName::parse(name).name.to_lowercase(), name));
        let holding = named.filter(|(bare, _)| bare.contains(&pattern));
        holding.min_by_key(|(bare, _)| *bare != pattern).map(|(_, name)| name.clone())
    }

    /// The built-in model like `pattern`, if it is of the same provider as the run's own.
    fn listed_like(&self, pattern: &str) -> Option<String> {
        let listed = ModelInfo::aliased(pattern).or_else(|| ModelInfo::matching(pattern))?;
        let own = self.route(&self.own_model()).ok()?.model;
        let is_claude = listed.name.starts_with("claude-");
        let is_akin = match own.api {
            Api::Anthropic => is_claude,
            _ => own.info.is_some() && !is_claude,
        };
        // A full name may pick an older snapshot, so it stays as it is.
        let name = if ModelInfo::of(pattern).is_some() { pattern } else { listed.name };
        is_akin.then(|| name.to_owned())
    }
}

impl Models for Catalog {
    fn model(&self, name: Option<&str>) -> Result<ModelProfile, AnyError> {
        Ok(self.describe(&self.locate(name)?.model))
    }

    /// The user's own models come first, then the built-in table, then the name as written.
    fn match_model(&self, pattern: &str) -> Option<String> {
        let asked = ModelName::parse(pattern);
        let configured = self.configured_like(&asked.name);
        configured.or_else(|| self.listed_like(&asked.name)).or_else(|| {
            let route = self.route(&asked).ok()?;
            let is_users_server = route.url != route.model.api.default_base_url();
            // A bare word is another provider's alias, which no server would know.
            let is_word = asked.provider.is_none() && asked.name.chars().all(char::is_alphabetic);
            let is_served = match is_users_server {
                true => !is_word,
                false => {
                    self.config.keyed_apis.contains(&route.model.api)
                        && asked.on_provider(None).is_ok()
                }
            };
            is_served.then(|| pattern.to_owned())
        })
    }
}

/// The built-in price of a `[provider/]model[:effort]` or an alias.
pub fn list_price(model: &str) -> Option<Price> {
    ModelInfo::of(&ModelName::identity(model)).map(|info| info.price)
}
