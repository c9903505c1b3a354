//! `--store`, and finding the run that a command names.

use std::path::Path;
use std::sync::Arc;

use fanout_calibrate::MAX_LOG_BYTES;
use fanout_core::Event;
use fanout_core::source::Source;
use fanout_history::{Archive, HistoryError, RunStatus, StoredRun};
use fanout_live::config::{Config, Environment, Layer, Place};
use fanout_store::{RunId, Store};

use crate::{Error, hint};

#[derive(clap::Args)]
pub struct StoreFlag {
    /// Where runs are kept: a folder, `memory`, or a postgres://, redis:// or rediss:// URL
    #[arg(long, value_name = "PLACE")]
    store: Option<String>,
}

impl StoreFlag {
    pub fn place(&self) -> Option<Place> {
        self.store.clone().map(Place)
    }

    /// The runs of the store that this flag names, or else the settings.
    pub fn archive(&self) -> Result<Archive, Error> {
        let flags = Layer { store: self.place(), ..Layer::default() };
        open_store(&Config::default().load(&Environment::of_process(), flags)?).map(Archive::new)
    }

    /// Finds a stored run by the start of its id, or reads a file that `--events` wrote.
    pub async fn find(&self, name: &str) -> Result<(Archive, StoredRun), Error> {
        let path = Path::new(name);
        let is_file =
            path.is_file() && (path.extension().is_some() || name.parse::<RunId>().is_err());
        let (archive, name) = if is_file {
            let stem = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
            let id: RunId = stem.unwrap_or_else(|| "events".parse().expect("it is an id"));
            (Archive::of_events(&id, &read_events(path)?).await?, id.to_string())
        } else {
            (self.archive()?, name.to_owned())
        };
        let run = archive.find(&name).await?;
        Ok((archive, run))
    }
}

/// Opens the store that the settings name.
pub fn open_store(config: &Config) -> Result<Arc<dyn Store>, Error> {
    let homeless = || Error::invalid("there is no home folder to keep runs in: set FANOUT_HOME");
    fanout_store::open(&config.store.as_ref().ok_or_else(homeless)?.0).map_err(Error::invalid)
}

/// The runs that a process is running now.
pub async fn running(archive: &Archive) -> Result<Vec<StoredRun>, Error> {
    Ok(archive.list().await?.into_iter().filter(|run| run.status == RunStatus::Running).collect())
}

impl From<HistoryError> for Error {
    fn from(error: HistoryError) -> Self {
        match error {
            HistoryError::Unknown { what: "run", .. } => {
                Self::Invalid(format!("{error}; {} lists them", hint::on_store(&["runs"])))
            }
            _ => Self::invalid(error),
        }
    }
}

fn read_events(path: &Path) -> Result<Vec<Event>, Error> {
    let name = path.display();
    let source = Source::open_within(path, MAX_LOG_BYTES)?;
    let mut events = Vec::new();
    for event in serde_json::Deserializer::from_str(source.text()).into_iter() {
        match event {
            Ok(event) => events.push(event),
            // Its run may still be writing the last line.
            Err(cause) if cause.is_eof() => break,
            Err(cause) => {
                let message = format!("{name} is not a file that --events wrote: {cause}");
                return Err(Error::Invalid(message));
            }
        }
    }
    match events.is_empty() {
        true => Err(Error::Invalid(format!("{name} has no events"))),
        false => Ok(events),
    }
}
