//! The flags of the commands that call real models.

use fanout_core::source::Dollars;
use fanout_core::{EngineTable, PriceTable};
use fanout_live::config::{Config, Environment, Layer, Place};
use fanout_provider::{Api, Effort};

use super::{EngineFlags, SettingFlags, StoreFlag};
use crate::Error;

/// What a stored run of agents takes.
#[derive(clap::Args)]
pub struct LiveFlags {
    #[command(flatten)]
    pub store: StoreFlag,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    setting: SettingFlags,
    #[command(flatten)]
    engine: EngineFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub struct ModelFlags {
    /// The model, as `[provider/]model[:effort]`, such as `sonnet:high`
    #[arg(long)]
    model: Option<String>,
    /// The model's highest effort, `xhigh` or `max`, if fanout does not know the model [default: high]
    #[arg(long, value_name = "EFFORT")]
    highest_effort: Option<Effort>,
    /// The wire format [default: the model's usual one]
    #[arg(long, value_name = "anthropic|openai|openai-responses")]
    api: Option<Api>,
    /// A compatible server, such as `http://127.0.0.1:8080/v1`
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The model's price in US dollars per million tokens, if not the built-in one
    #[arg(long, value_name = "INPUT,OUTPUT", value_parser = parse_price)]
    price: Option<PriceTable>,
}

impl LiveFlags {
    /// The flags for `[engine]` keys.
    pub fn engine(&self) -> EngineTable {
        let SettingFlags { policy, concurrency } = self.setting;
        EngineTable { policy, concurrency, ..self.engine.table() }
    }

    /// As [`ModelFlags::load`].
    pub fn load(&self, others: Layer) -> Result<Config, Error> {
        self.model.load(Layer { store: self.store.place(), engine: self.engine(), ..others })
    }
}

impl ModelFlags {
    /// Reads the settings, with `others` and these flags on top.
    pub fn load(&self, others: Layer) -> Result<Config, Error> {
        let flags = Layer {
            model: self.model.clone(),
            highest_effort: self.highest_effort,
            api: self.api,
            base_url: self.base_url.clone().map(Place),
            price: self.price,
            ..others
        };
        Ok(Config::default().load(&Environment::of_process(), flags)?)
    }
}

fn parse_price(text: &str) -> Result<PriceTable, String> {
    let (input, output) = text.split_once(',').ok_or("expected two prices, such as 3,15")?;
    let dollars = |text: &str| text.parse::<Dollars>().map(Some).map_err(|error| error.to_string());
    Ok(PriceTable { input: dollars(input)?, output: dollars(output)?, ..PriceTable::default() })
}
