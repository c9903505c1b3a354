//! Wires a real run to the providers, the store, the terminal and Ctrl-C.

mod event_file;
pub mod open_files;
mod signals;
mod unfinished;

use std::path::PathBuf;
use std::sync::Arc;

use fanout_core::{EventKind, StopReason};
use fanout_lab::Scenario;
use fanout_live::config::{Environment, Layer, ToolsTable};
use fanout_live::{CancellationToken, Config, Providers, Report, Run, RunError};
use fanout_store::RunId;

use crate::setup::{LiveFlags, goal::Preview, open_store};
use crate::views::{ending, pilot, trace, tree};
use crate::{Error, Outcome};
use event_file::EventFile;
pub use signals::{Signals, cancel_on_signals};
pub use unfinished::Job;

#[derive(clap::Args)]
pub struct RunFlags {
    /// The run's name; the same one resumes it [default: a new one]
    #[arg(long)]
    id: Option<RunId>,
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
    pub live: LiveFlags,
    /// Let the shell write in this folder too; may be repeated
    #[arg(long, value_name = "FOLDER", help_heading = "Tools")]
    writable: Vec<PathBuf>,
    /// Let the shell read this store of credentials, such as ~/.aws; may be repeated
    #[arg(long, value_name = "PATH", help_heading = "Tools")]
    readable: Vec<PathBuf>,
    /// Let the shell read and write anywhere that you can. The guard stays on
    #[arg(long, help_heading = "Tools")]
    unconfined_shell: bool,
}

/// What is forecast as a run goes.
pub enum ForecastScope<'a> {
    /// Each round that a planner writes.
    Rounds(&'a Preview),
    /// The rest of this job, if the run is a pilot of it.
    Rest(&'a Scenario),
}

impl RunFlags {
    /// Reads the settings, with these flags on top.
    pub fn load(&self) -> Result<Config, Error> {
        let unconfined_shell = self.unconfined_shell.then_some(true);
        let (writable, readable) = (self.writable.clone(), self.readable.clone());
        let tools = ToolsTable { writable, readable, unconfined_shell };
        self.live.load(Layer { tools, ..Layer::default() })
    }

    /// Gives `work` a stored run, shows how it goes, and prints its result.
    pub fn execute(
        &self,
        config: &Config,
        job: Job<'_>,
        scope: ForecastScope<'_>,
        work: impl AsyncFnOnce(Run<'_>) -> Result<Report, RunError>,
    ) -> Outcome {
        let is_kept = (config.store.as_ref()).is_some_and(|place| place.0 != "memory");
        let (store, id) = (open_store(config)?, self.id.clone().unwrap_or_else(Run::new_id));
        let mut events = self.events.as_deref().map(EventFile::open).transpose()?;
        let mut view = (!self.trace).then(|| tree::View::new(id.as_str(), tree::Clock::Real));
        let mut piloted = Vec::new();

        let scenario = match scope {
            ForecastScope::Rest(scenario) => Some(scenario),
            ForecastScope::Rounds(_) => None,
        };
        let run = new_run(config, scenario).stored(store.clone(), id.clone()).on_event(|event| {
            if let (EventKind::Planned { plan, .. }, ForecastScope::Rounds(preview)) =
                (&event.kind, &scope)
            {
                preview.show(plan);
            }
            match &mut view {
                Some(view) => view.observe(event),
                None => trace::trace(event, &id),
            }
            piloted.extend(config.engine.pilot.map(|_| event.clone()));
            events.iter_mut().for_each(|file| file.write(event));
        });
        let report = drive(run, async |run| {
            if self.id.is_none() {
                unfinished::mention(store, config, job).await;
            }
            work(run).await
        })?;
        drop(view);

        let exit = match (scope, report.summary.stop_reason) {
            (ForecastScope::Rest(job), StopReason::Pilot) => {
                pilot::present(&report, job, &piloted, self.json, is_kept)?
            }
            _ => ending::present(&report, self.json, is_kept)?,
        };
        events.map_or(Ok(()), EventFile::close)?;
        Ok(exit)
    }
}

/// A run that calls the providers, and is kept in memory. `job` is what it will run, if known.
pub fn new_run<'a>(config: &Config, job: Option<&Scenario>) -> Run<'a> {
    let mut config = config.clone();
    open_files::fit_concurrency(&mut config.engine, job);
    Run::new(Arc::new(Providers::new(&config, &Environment::of_process()))).config(config)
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
