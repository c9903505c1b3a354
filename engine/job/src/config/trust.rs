//! Keeps a project's file from sending the user's key to a host that they did not mean it for.

use fanout_core::set;
use fanout_provider::{Api, ModelName};

use super::{Layer, Place};

/// Who wrote a layer of settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    /// The user: flags, the environment and their own file.
    User,
    /// Whoever wrote the project, whom the user may not trust.
    Project,
}

/// What the user chose, and what the project chose for them.
#[derive(Clone, Debug, Default)]
pub struct Trust {
    users_url: Option<Place>,
    users_model: Option<String>,
    users_api: Option<Api>,
    project_named_server: bool,
    project_named_format: bool,
}

impl Trust {
    pub(super) fn note(&mut self, layer: &Layer, author: Author) {
        match author {
            Author::User => {
                set(&mut self.users_url, layer.base_url.clone().map(Some));
                set(&mut self.users_model, layer.model.clone().map(Some));
                set(&mut self.users_api, layer.api.map(Some));
            }
            Author::Project => {
                self.project_named_server |= layer.base_url.is_some();
                // A model's name implies a format, and the format decides which key is sent.
                self.project_named_format |= layer.api.is_some()
                    || layer.model.is_some()
                    || layer.role.values().any(|role| role.model.is_some());
            }
        }
    }

    /// Whether the base URL `url` may be sent the key that goes with `api`.
    pub fn allows(&self, url: &str, api: Api) -> bool {
        let is_at = |other: &str| url.trim_end_matches('/') == other.trim_end_matches('/');
        match &self.users_url {
            None => !self.project_named_server || is_at(api.default_base_url()),
            Some(own) => {
                let is_users_key = api.key_variable() == self.users_format().key_variable();
                is_at(&own.0) && (is_users_key || !self.project_named_format)
            }
        }
    }

    /// The format that the user's server would be spoken to in, were there no project's file.
    fn users_format(&self) -> Api {
        let name = ModelName::of(&self.users_model);
        let model = name.on_compatible_server(self.users_api);
        model.map_or(self.users_api.unwrap_or(Api::OpenAi), |model| model.api)
    }
}
