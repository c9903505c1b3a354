//! The executor for real APIs: calls each model's server, with the key that it may be sent.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use async_trait::async_trait;
use fanout_job::{Catalog, Models, Route};
use fanout_limits::{PacerRegistry, SharedPacer};
use fanout_provider::{Api, ApiKey, Client, Endpoint, Model, Request, SetupError};
use parking_lot::Mutex;

use crate::config::Environment;
use crate::{AnyError, Call, Config, Executor, ModelProfile, Progress, Reply};

const KEY_WITHHELD: &str = "your key was not sent, because the project's fanout.toml chose this \
    server or its format; if you trust them, pass them as --base-url and --api";

/// The process's pacers, by server, key and model.
static PACERS: LazyLock<PacerRegistry> = LazyLock::new(PacerRegistry::default);

/// Calls Anthropic, OpenAI and servers compatible with either.
pub struct Providers {
    catalog: Catalog,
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
        let catalog =
            Catalog::new(&Config { keyed_apis: environment.keyed_apis(), ..config.clone() });
        Self { catalog, keys: keys.collect(), known: Mutex::default() }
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
            stall_timeout: self.catalog.config().engine.stall_timeout.into(),
            output_limit_field: self.catalog.config().output_limit_field,
            ..Endpoint::new(api, route.url)
        })?;
        Ok(known.clients.entry(place).or_insert(client).clone())
    }
}

#[async_trait]
impl Executor for Providers {
    fn model(&self, name: Option<&str>) -> Result<ModelProfile, AnyError> {
        let route = self.catalog.locate(name)?;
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
        let profile = ModelProfile { id: id.clone(), ..self.catalog.describe(&model) };
        let pacer = PACERS.get((client.account(), &model.name), Instant::now());
        self.known.lock().pacers.entry(model.name.clone()).or_insert(pacer);
        self.known.lock().lines.insert(id, Arc::new(Line { model, client, is_key_withheld }));
        Ok(profile)
    }

    fn match_model(&self, pattern: &str) -> Option<String> {
        self.catalog.match_model(pattern)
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
