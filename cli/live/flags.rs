//! The flags of the commands that call real models or read stored runs.

use std::path::PathBuf;
use std::sync::Arc;

use fanout_core::source::Dollars;
use fanout_core::{Concurrency, EngineTable, Policy, PriceTable, Settings};
use fanout_live::Config;
use fanout_live::config::{Environment, Layer, Place, ToolsTable};
use fanout_provider::{Api, Effort};
use fanout_store::{RunId, Store};

use super::Setup;
use crate::exit::Error;
use crate::flags::EngineFlags;

#[derive(clap::Args)]
pub struct RunFlags {
    /// The run's name; the same one resumes it [default: a new one]
    #[arg(long)]
    id: Option<RunId>,
    #[command(flatten)]
    store: StoreFlag,
    /// Write every event to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    pub events: Option<PathBuf>,
    /// Print the whole result as JSON, in place of the final output
    #[arg(long)]
    json: bool,
    /// Print state moves, finished tasks, escalations and stops, in place of the progress view
    #[arg(long)]
    trace: bool,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    tools: ToolFlags,
    #[command(flatten)]
    engine: EngineFlags,
    /// How many agents run at once [default: 10]
    #[arg(long, value_name = "N|auto", help_heading = "Engine")]
    concurrency: Option<Concurrency>,
    /// How calls are paced and retried: paced, classic, sdk, backoff or aimd [default: paced]
    #[arg(long, help_heading = "Engine")]
    policy: Option<Policy>,
}

#[derive(Clone, clap::Args)]
pub struct StoreFlag {
    /// Where runs are kept: a folder, `memory`, or a postgres://, redis:// or rediss:// URL
    #[arg(long, value_name = "PLACE")]
    store: Option<String>,
}

#[derive(Clone, clap::Args)]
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

#[derive(clap::Args)]
#[command(next_help_heading = "Tools")]
struct ToolFlags {
    /// Let the shell write in this folder too; may be repeated
    #[arg(long, value_name = "FOLDER")]
    writable: Vec<PathBuf>,
    /// Let the shell write anywhere that you can. The guard stays on
    #[arg(long)]
    unconfined_shell: bool,
}

impl RunFlags {
    /// The flags for `[engine]` keys.
    pub fn engine(&self) -> EngineTable {
        EngineTable { concurrency: self.concurrency, policy: self.policy, ..self.engine.table() }
    }

    /// Reads the settings, with `engine` at the bottom and these flags on top.
    pub fn load_over(&self, engine: Settings) -> Result<Setup, Error> {
        let flags = Layer {
            store: self.store.place(),
            engine: self.engine(),
            tools: ToolsTable {
                writable: self.tools.writable.clone(),
                unconfined_shell: self.tools.unconfined_shell.then_some(true),
            },
            ..Layer::default()
        };
        Ok(Setup {
            id: self.id.clone(),
            events: self.events.clone(),
            json: self.json,
            trace: self.trace,
            ..self.model.load(engine, flags)?
        })
    }
}

impl ModelFlags {
    /// Reads the settings, with `engine` at the bottom, and `others` and these flags on top.
    pub fn load(&self, engine: Settings, others: Layer) -> Result<Setup, Error> {
        let flags = Layer {
            model: self.model.clone(),
            highest_effort: self.highest_effort,
            api: self.api,
            base_url: self.base_url.clone().map(Place),
            price: self.price,
            ..others
        };
        let environment = Environment::of_process();
        let built_in = Config { engine, ..Config::default() };
        Ok(Setup {
            config: built_in.load(&environment, flags)?,
            preview: None,
            pilot: None,
            environment,
            id: None,
            events: None,
            json: false,
            trace: false,
        })
    }
}

impl StoreFlag {
    /// Opens the store that this flag names, or else the settings.
    pub fn open(&self) -> Result<Arc<dyn Store>, Error> {
        let flags = Layer { store: self.place(), ..Layer::default() };
        open_store(&Config::default().load(&Environment::of_process(), flags)?)
    }

    pub fn place(&self) -> Option<Place> {
        self.store.clone().map(Place)
    }
}

/// Opens the store that the settings name.
pub fn open_store(config: &Config) -> Result<Arc<dyn Store>, Error> {
    let homeless = || Error::invalid("there is no home folder to keep runs in: set FANOUT_HOME");
    fanout_store::open(&config.store.as_ref().ok_or_else(homeless)?.0).map_err(Error::invalid)
}

fn parse_price(text: &str) -> Result<PriceTable, String> {
    let (input, output) = text.split_once(',').ok_or("expected two prices, such as 3,15")?;
    let dollars = |text: &str| text.parse::<Dollars>().map(Some).map_err(|error| error.to_string());
    Ok(PriceTable { input: dollars(input)?, output: dollars(output)?, ..PriceTable::default() })
}
