//! What the commands that read stored runs share.

mod text;

use std::fs;
use std::path::Path;

use fanout_core::Event;
use fanout_history::{Archive, HistoryError, Standing, StoredRun};
use fanout_store::RunId;

use crate::exit::Error;
use crate::live::StoreFlag;
pub use text::{age, agent_text, run_text};

impl From<HistoryError> for Error {
    fn from(error: HistoryError) -> Self {
        Self::invalid(error)
    }
}

pub fn archive(store: &StoreFlag) -> Result<Archive, Error> {
    Ok(Archive::new(store.open()?))
}

/// Finds a stored run by the start of its id, or reads a file that `--events` wrote.
pub async fn open(store: &StoreFlag, name: &str) -> Result<(Archive, StoredRun), Error> {
    let path = Path::new(name);
    let is_file = path.is_file() && (path.extension().is_some() || name.parse::<RunId>().is_err());
    let (archive, name) = if is_file {
        let stem = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
        let id: RunId = stem.unwrap_or_else(|| "events".parse().expect("it is an id"));
        let archive = Archive::of_events(&id, &read_events(path)?).await?;
        (archive, id.to_string())
    } else {
        (archive(store)?, name.to_owned())
    };
    let run = archive.find(&name).await?;
    Ok((archive, run))
}

/// The runs that a process is running now.
pub fn running(runs: &[StoredRun]) -> Vec<StoredRun> {
    let running = runs.iter().filter(|run| run.standing == Standing::Running);
    running.cloned().collect()
}

pub fn unix_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

fn read_events(path: &Path) -> Result<Vec<Event>, Error> {
    let name = path.display();
    let text = fs::read_to_string(path);
    let text = text.map_err(|cause| Error::Invalid(format!("cannot read {name}: {cause}")))?;
    let mut events = Vec::new();
    for event in serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}')).into_iter()
    {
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
