//! What lies under a scenario's file, and what is laid over it.

use std::sync::Arc;

use fanout_core::plan::Roles;
use fanout_core::{EngineTable, Price, Settings, StatedLimits};

use crate::{Environment, ScriptSurroundings};

/// The price of a `[provider/]model[:effort]`, if it is known.
#[derive(Clone)]
pub struct PriceList(pub(super) Arc<PriceOf>);

type PriceOf = dyn Fn(&str) -> Option<Price> + Send + Sync;

impl PriceList {
    /// The prices that `price_of` gives.
    pub fn new(price_of: impl Fn(&str) -> Option<Price> + Send + Sync + 'static) -> Self {
        Self(Arc::new(price_of))
    }
}

impl std::fmt::Debug for PriceList {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("PriceList")
    }
}

/// What holds where no file and no flag says otherwise.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Defaults {
    /// The `[engine]` keys.
    pub settings: Settings,
    /// The `[engine.limits]` keys.
    pub limits: StatedLimits,
    /// The roles.
    pub roles: Roles,
}

/// What the command line lays over a file.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// `--gateway`.
    pub gateway: Option<Environment>,
    /// Flags for `[engine]` keys.
    pub engine: EngineTable,
    /// The user's settings for real runs, so that a forecast begins from the same.
    pub defaults: Option<Defaults>,
    /// `--args`, as JSON text.
    pub args: Option<String>,
    /// What a script finds around it.
    pub surroundings: ScriptSurroundings,
    /// Prices for the models that agents name, used where the scenario has no `[price]` table.
    pub known_price: Option<PriceList>,
}
