//! What every command that runs agents for real shares: flags, signals, progress and the result.

mod ending;
mod event_file;
mod flags;
mod progress;
mod signals;

use std::path::PathBuf;
use std::sync::Arc;

use fanout_live::config::Environment;
use fanout_live::{CancellationToken, Config, Providers, Report, Run, RunError};
use fanout_store::RunId;

use crate::exit::{Error, Outcome};
use event_file::EventFile;
pub use flags::{RunFlags, open_store};
use progress::Progress;
use signals::{Signals, cancel_on_signal};

/// The settings of a real run, and how its result is wanted.
pub struct Setup {
    pub config: Config,
    environment: Environment,
    id: Option<RunId>,
    events: Option<PathBuf>,
    json: bool,
}

/// Gives `work` a run that is wired to the providers, the store and the terminal, then prints
/// its result.
pub fn execute(
    setup: Setup,
    work: impl AsyncFnOnce(Run<'_>) -> Result<Report, RunError>,
) -> Outcome {
    let Setup {
        config,
        environment,
        id,
        events,
        json,
    } = setup;
    let store = open_store(&config)?;
    let is_kept = config
        .store
        .as_ref()
        .is_some_and(|place| place.0 != "memory");
    let id = id.unwrap_or_else(Run::new_id);
    let mut events = events.map(EventFile::open).transpose()?;
    let mut progress = Progress::new(id.clone());

    let cancel = CancellationToken::new();
    let run = Run::new(Arc::new(Providers::new(&config, &environment)))
        .config(config)
        .stored(store, id)
        .cancel_on(cancel.clone())
        .on_event(|event| {
            progress.observe(event);
            events.iter_mut().for_each(|file| file.write(event));
        });
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let runtime = runtime.map_err(Error::failed)?;
    let report = runtime.block_on(async {
        tokio::spawn(cancel_on_signal(Signals::listen()?, cancel));
        work(run).await.map_err(Error::invalid)
    });
    // A name lookup that hangs must not keep the process alive.
    runtime.shutdown_background();

    let exit = ending::present(&report?, json, is_kept)?;
    events.map_or(Ok(()), EventFile::close)?;
    Ok(exit)
}
