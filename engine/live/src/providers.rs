//! The executor for real APIs: finds each model's server, key and price, and calls it.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use async_trait::async_trait;
use fanout_core::ModelSpec;
use fanout_limits::{PacerRegistry, SharedPacer};
use fanout_provider::{
    Api, ApiKey, Client, Effort, Endpoint, Model, ModelInfo, ModelName, Request, SetupError,
};
use parking_lot::Mutex;

use crate::config::{Environment, Place};
use crate::{AnyError, Call, Config, Executor, ModelProfile, Progress, Reply};

const KEY_WITHHELD: &str = "your key was not sent, because the project's fanout.toml chose this \
    server or its format; if you trust them, pass them as --base-url and --api";

/// The process's pacers, by server, key and model.
static PACERS: LazyLock<PacerRegistry> = LazyLock::new(PacerRegistry::default);

/// Calls Anthropic, OpenAI and servers compatible with either.
pub struct Providers {
    config: Config,
    keys: HashMap<Api, ApiKey>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    clients: HashMap<(Api, String), Client>,
    /// By [`ModelProfile::id`].
    lines: HashMap<Arc<str>, Arc<Line>>,
    /// By the model's name.
    pacers: HashMap<String, SharedPacer>,
}

/// A model, and where it is served.
struct Route<'a> {
    model: Model,
    url: &'a str,
    is_trusted: bool,
}

/// A model, ready to be called.
struct Line {
    model: Model,
    client: Client,
    is_key_withheld: bool,
}

impl Providers {
    /// Calls the servers that `config` names, with the keys in `environment`.
    pub fn new(config: &Config, environment: &Environment) -> Self {
        let keys = Api::ALL.into_iter().filter_map(|api| Some((api, environment.key(api)?)));
        Self { config: config.clone(), keys: keys.collect(), known: Mutex::default() }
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
                let model = hosted?;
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

    fn client(&self, route: &Route<'_>) -> Result<Client, SetupError> {
        let api = route.model.api;
        let (place, mut known) = ((api, route.url.to_owned()), self.known.lock());
        if let Some(client) = known.clients.get(&place) {
            return Ok(client.clone());
        }
        let client = Client::new(Endpoint {
            key: self.keys.get(&api).filter(|_| route.is_trusted).cloned(),
            secrets: self.keys.values().cloned().collect(),
            stall_timeout: self.config.engine.stall_timeout.into(),
            output_limit_field: self.config.output_limit_field,
            ..Endpoint::new(api, route.url)
        })?;
        Ok(known.clients.entry(place).or_insert(client).clone())
    }

    /// What the built-in table says of a model, with the user's settings laid over it.
    fn describe(&self, model: &Model, id: Arc<str>) -> ModelProfile {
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
        ModelProfile { id, spec, context_window }
    }
}

#[async_trait]
impl Executor for Providers {
    fn model(&self, name: Option<&str>) -> Result<ModelProfile, AnyError> {
        let name = ModelName::parse(name.unwrap_or_default()).or(&self.own_model());
        if name.name.is_empty() {
            return Err(
                "no model is set: use --model, FANOUT_MODEL or `model` in fanout.toml".into()
            );
        }
        let route = self.route(&name)?;
        let is_key_withheld = !route.is_trusted && self.keys.contains_key(&route.model.api);
        let client = self.client(&route).map_err(|error| match error {
            SetupError::MissingKey(_) if is_key_withheld => KEY_WITHHELD.into(),
            error => AnyError::from(error),
        })?;
        let model = route.model;
        let mut id = Arc::from(model.to_string());
        if self.known.lock().lines.get(&id).is_some_and(|namesake| namesake.model.api != model.api)
        {
            id = format!("{}/{id}", model.api).into();
        }
        let profile = self.describe(&model, id.clone());
        let pacer = PACERS.get((client.account(), &model.name), Instant::now());
        self.known.lock().pacers.entry(model.name.clone()).or_insert(pacer);
        self.known.lock().lines.insert(id, Arc::new(Line { model, client, is_key_withheld }));
        Ok(profile)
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
                    self.keys.contains_key(&route.model.api) && asked.on_provider(None).is_ok()
                }
            };
            is_served.then(|| pattern.to_owned())
        })
    }

    fn pacer(&self, model: &str) -> Option<SharedPacer> {
        self.known.lock().pacers.get(model).cloned()
    }

    async fn call(&self, call: Call<'_>, progress: &Progress) -> Reply {
        let line = self.known.lock().lines.get(call.model).cloned();
        let Line { model, client, is_key_withheld } =
            &*line.expect("a model is described before it is called");
        let Call { system, messages, tools, tool_choice, max_tokens, .. } = call;
        let request = Request { model, system, messages, tools, tool_choice, max_tokens };
        let pass_on = |news: fanout_provider::Progress<'_>| match news {
            fanout_provider::Progress::FirstToken(limits) => progress.first_token(limits),
            fanout_provider::Progress::Thinking => progress.thinking(),
            fanout_provider::Progress::Text(text) => progress.text(text),
        };
        let mut reply = client.call(request, progress.aborted(), pass_on).await;
        if let Err(error) = &mut reply.result
            && *is_key_withheld
            && matches!(error.status, 401 | 403)
        {
            error.detail = Some(KEY_WITHHELD.into());
        }
        reply
    }
}
