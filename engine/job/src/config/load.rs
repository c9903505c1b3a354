//! Finds the layers of settings.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;

use fanout_core::EngineTable;
use fanout_core::source::{Diagnostics, Source};
use fanout_provider::{Api, ApiKey};

use super::layer::RoleCheck;
use super::{Author, Config, Layer, Place, RoleTable};

/// The name of the project's file, and of the user's.
pub const FILE_NAME: &str = "fanout.toml";

const PROVIDER_URLS: [(Api, &str); 2] =
    [(Api::Anthropic, "ANTHROPIC_BASE_URL"), (Api::OpenAi, "OPENAI_BASE_URL")];

/// What settings are read from, flags aside. The default is empty. It holds keys, so it is not
/// `Debug`.
#[derive(Clone, Default)]
pub struct Environment {
    /// The environment variables.
    pub variables: BTreeMap<String, String>,
    /// The working folder.
    pub folder: Option<PathBuf>,
    /// The folder that holds the user's `fanout.toml`.
    pub config_folder: Option<PathBuf>,
    /// The folder for fanout's data, unless `FANOUT_HOME` names another.
    pub data_folder: Option<PathBuf>,
}

impl Environment {
    /// That of this process.
    pub fn of_process() -> Self {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Self {
            variables: variables.collect(),
            folder: std::env::current_dir().ok(),
            config_folder: dirs::config_dir().map(|folder| folder.join("fanout")),
            data_folder: dirs::data_local_dir().map(|folder| folder.join("fanout")),
        }
    }

    /// The user's key for a provider.
    pub fn key(&self, api: Api) -> Option<ApiKey> {
        ApiKey::new(self.get(api.key_variable())?)
    }

    /// The providers for which the user has a key.
    pub fn keyed_apis(&self) -> Vec<Api> {
        Api::ALL.into_iter().filter(|&api| self.key(api).is_some()).collect()
    }

    /// The folder for fanout's data.
    pub fn home(&self) -> Option<PathBuf> {
        self.get("FANOUT_HOME").map(PathBuf::from).or_else(|| self.data_folder.clone())
    }

    /// A variable's value. One that is blank counts as unset.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    fn parse<T: FromStr<Err: ToString>>(&self, name: &str) -> Result<Option<T>, Diagnostics> {
        let blame = |error: T::Err| Source::new(name, "").error(error.to_string()).into();
        self.get(name).map(str::parse).transpose().map_err(blame)
    }

    fn layer(&self) -> Result<Layer, Diagnostics> {
        let place = |name| self.get(name).map(|text| Place(text.to_owned()));
        Ok(Layer {
            model: self.parse("FANOUT_MODEL")?,
            api: self.parse("FANOUT_API")?,
            base_url: place("FANOUT_BASE_URL"),
            store: place("FANOUT_STORE"),
            engine: EngineTable {
                concurrency: self.parse("FANOUT_CONCURRENCY")?,
                budget_usd: self.parse("FANOUT_BUDGET_USD")?,
                budget_tokens: self.parse("FANOUT_BUDGET_TOKENS")?,
                ..EngineTable::default()
            },
            ..Layer::default()
        })
    }

    /// The nearest file from the working folder up to its repository's root.
    fn project_file(&self) -> Option<PathBuf> {
        let folder = self.folder.as_deref()?;
        let depth = folder.ancestors().position(|above| above.join(".git").exists());
        let folders = folder.ancestors().take(depth.unwrap_or(0) + 1);
        folders.map(|folder| folder.join(FILE_NAME)).find(|file| file.exists())
    }
}

impl Config {
    /// The default settings in the folders of `environment`. No file of settings is read.
    pub fn standalone(environment: &Environment) -> Self {
        let mut config = Self::default();
        config.tools.locate(environment, None);
        config
    }

    /// Lays the user's file, the project's, the environment and `flags` over these settings.
    pub fn load(self, environment: &Environment, flags: Layer) -> Result<Self, Diagnostics> {
        self.load_with(environment, flags, RoleTable::problems)
    }

    /// As [`load`](Self::load), but roles may list tools that the program has yet to add.
    /// [`check_tools`](Self::check_tools) finds those that it never did.
    pub fn load_before_tools(
        self,
        environment: &Environment,
        flags: Layer,
    ) -> Result<Self, Diagnostics> {
        self.load_with(environment, flags, RoleTable::size_problems)
    }

    fn load_with(
        mut self,
        environment: &Environment,
        flags: Layer,
        check_role: RoleCheck,
    ) -> Result<Self, Diagnostics> {
        let users = environment.config_folder.as_ref().map(|folder| folder.join(FILE_NAME));
        let projects = environment.project_file().filter(|file| Some(file) != users.as_ref());
        for (file, author) in [(users, Author::User), (projects, Author::Project)] {
            if let Some(file) = file.filter(|file| file.exists()) {
                let source = Source::open(&file)?.confidential();
                self.apply(Layer::parse_with(&source, author, check_role)?, author);
            }
        }
        for (api, name) in PROVIDER_URLS {
            self.provider_urls
                .extend(environment.get(name).map(|url| (api, Place(url.to_owned()))));
        }
        self.apply(environment.layer()?, Author::User);
        self.apply(flags, Author::User);
        if let (None, Some(home)) = (&self.store, environment.home()) {
            self.store = Some(Place(home.join("runs").to_string_lossy().into()));
            self.keeps_runs_in_place = true;
        }
        if let (Some(Place(store)), Some(home)) = (&mut self.store, environment.get("HOME"))
            && store.starts_with("~/")
        {
            store.replace_range(..1, home);
        }
        self.keyed_apis = environment.keyed_apis();
        self.tools.locate(environment, self.store.as_ref());
        Ok(self)
    }
}
