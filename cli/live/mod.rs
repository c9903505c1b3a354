//! What every command that runs agents for real shares: flags, signals, progress and the result.

mod ending;
mod event_file;
mod flags;
mod pilot;
mod signals;
mod trace;

use std::path::PathBuf;
use std::sync::Arc;

use fanout_core::source::printable;
use fanout_core::{EventKind, StopReason};
use fanout_lab::Scenario;
use fanout_live::config::Environment;
use fanout_live::{CancellationToken, Config, Providers, Report, Run, RunError};
use fanout_store::RunId;

use crate::exit::{Error, Outcome};
use crate::goal::Preview;
use crate::output::note;
use crate::tree::View;
pub use ending::tool_notes;
use event_file::EventFile;
pub use flags::{ModelFlags, RunFlags, StoreFlag, open_store};
pub use pilot::RunResult;
pub use signals::{Signals, cancel_on_signals};

/// The settings of a real run, and how its result is wanted.
pub struct Setup {
    pub config: Config,
    /// Forecasts each round that a planner writes.
    pub preview: Option<Preview>,
    /// The job, if this is to be a pilot of it.
    pub pilot: Option<Scenario>,
    environment: Environment,
    id: Option<RunId>,
    events: Option<PathBuf>,
    json: bool,
    trace: bool,
}

impl Setup {
    /// A run that calls the providers, and is kept in memory.
    pub fn run<'a>(&self) -> Run<'a> {
        let providers = Providers::new(&self.config, &self.environment);
        Run::new(Arc::new(providers)).config(self.config.clone())
    }
}

/// Gives `work` a run that is wired to the providers, the store and the terminal, then prints
/// its result.
pub fn execute(
    setup: Setup,
    work: impl AsyncFnOnce(Run<'_>) -> Result<Report, RunError>,
) -> Outcome {
    let store = open_store(&setup.config)?;
    let is_kept = (setup.config.store.as_ref()).is_some_and(|place| place.0 != "memory");
    let id = setup.id.clone().unwrap_or_else(Run::new_id);
    let mut events = setup.events.clone().map(EventFile::open).transpose()?;
    let mut view = (!setup.trace).then(|| View::new(&id.to_string(), 1.0));
    let mut piloted = Vec::new();

    let run = setup.run().stored(store, id.clone()).on_event(|event| {
        if let (EventKind::Planned { plan, .. }, Some(preview)) = (&event.kind, &setup.preview) {
            preview.lines(plan).iter().for_each(|line| note(printable(line)));
        }
        match &mut view {
            Some(view) => view.observe(event),
            None => trace::trace(event, &id),
        }
        piloted.extend(setup.pilot.is_some().then(|| event.clone()));
        events.iter_mut().for_each(|file| file.write(event));
    });
    let report = drive(run, work)?;
    drop(view);

    let exit = match &setup.pilot {
        Some(job) if report.summary.stop_reason == StopReason::Pilot => {
            pilot::present(&report, job, &piloted, setup.json, is_kept)?
        }
        _ => ending::present(&report, setup.json, is_kept)?,
    };
    events.map_or(Ok(()), EventFile::close)?;
    Ok(exit)
}

/// Sees `work` on `run` through, unless a signal cancels it.
pub fn drive<'a, T>(
    run: Run<'a>,
    work: impl AsyncFnOnce(Run<'a>) -> Result<T, RunError>,
) -> Result<T, Error> {
    let cancel = CancellationToken::new();
    block_on(async {
        cancel_on_signals(cancel.clone())?;
        work(run.cancel_on(cancel)).await.map_err(Error::invalid)
    })
}

pub fn block_on<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(Error::failed)?;
    let result = runtime.block_on(work);
    // A name lookup that hangs must not keep the process alive.
    runtime.shutdown_background();
    result
}
