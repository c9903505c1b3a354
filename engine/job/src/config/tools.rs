//! Where tools work, and how far the shell may reach.

use std::collections::BTreeMap;
use std::path::PathBuf;

use fanout_core::plan::Isolation;
use fanout_provider::{Api, ApiKey, Secrets};
use serde::Deserialize;

use super::{Environment, Place};
use crate::CustomTool;

/// The settings of tools. By default there is no working folder, and so no built-in tools.
#[derive(Clone, Debug, Default)]
pub struct ToolsConfig {
    /// The working folder.
    pub folder: Option<PathBuf>,
    /// The user's home folder, under which their agent types are.
    pub user_folder: Option<PathBuf>,
    /// Where worktrees and rescue patches are kept.
    pub data_folder: Option<PathBuf>,
    /// More folders that the shell may write in.
    pub writable: Vec<PathBuf>,
    /// Stores of credentials that the shell may read.
    pub readable: Vec<PathBuf>,
    /// Whether the shell runs without confinement. The guard stays.
    pub unconfined_shell: bool,
    /// Keys and passwords, which are kept out of commands' variables and tools' results.
    pub secrets: Vec<Place>,
    /// The type of a role's agents, unless they name their own.
    pub agent_types: BTreeMap<String, String>,
    /// Where a role's agents work, unless they say otherwise.
    pub isolation: BTreeMap<String, Isolation>,
    /// Whether the program was built without the built-in tools.
    pub lacks_built_in: bool,
    /// The tools that the program added.
    pub custom: Vec<CustomTool>,
}

/// `[tools]`, which only the user may write.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolsTable {
    /// More folders that the shell may write in. They add to those of other layers.
    pub writable: Vec<PathBuf>,
    /// Stores of credentials that the shell may read. They add up likewise.
    pub readable: Vec<PathBuf>,
    /// Whether the shell runs without confinement.
    pub unconfined_shell: Option<bool>,
}

impl ToolsConfig {
    /// What masks the [`secrets`](Self::secrets) in text.
    pub fn masked(&self) -> Secrets {
        let secrets = self.secrets.iter();
        secrets.filter_map(|it| ApiKey::new(&it.0)).collect()
    }

    pub(super) fn apply(&mut self, table: ToolsTable) {
        self.writable.extend(table.writable);
        self.readable.extend(table.readable);
        fanout_core::set(&mut self.unconfined_shell, table.unconfined_shell);
    }

    /// Takes the folders and the secrets of this process and of its `store`.
    pub(super) fn locate(&mut self, environment: &Environment, store: Option<&Place>) {
        self.folder.clone_from(&environment.folder);
        self.user_folder = environment.get("HOME").map(PathBuf::from);
        self.data_folder = environment.home();
        let names = Api::ALL.map(Api::key_variable).into_iter().chain(["PGPASSWORD"]);
        let password = store.and_then(|store| password_in(&store.0));
        let secrets = names.filter_map(|name| environment.get(name)).chain(password);
        self.secrets.extend(secrets.map(|secret| Place(secret.to_owned())));
    }
}

fn password_in(url: &str) -> Option<&str> {
    let login = url.split_once("://")?.1.rsplit_once('@');
    let in_query = || url.split_once("password=")?.1.split('&').next();
    let password = login.and_then(|(login, _)| Some(login.split_once(':')?.1));
    password.or_else(in_query).filter(|password| !password.is_empty())
}
