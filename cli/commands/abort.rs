//! `fanout abort`

use std::time::{Duration, Instant};

use fanout_core::StopReason;
use fanout_history::{Archive, RunStatus, StoredRun};

use crate::output::{self, note};
use crate::setup::{StoreFlag, running};
use crate::{Error, Exit, Outcome, hint};

/// How long a run has to stop its tools and store its work.
const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    /// The run, or the start of its id [default: the only one that is running]
    id: Option<String>,
    /// Print the run as JSON, as `runs` does
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreFlag,
}

pub async fn run(args: &Args) -> Outcome {
    let archive = args.store.archive()?;
    let run = match &args.id {
        Some(name) => archive.find(name).await?,
        None => only_running(&archive).await?,
    };
    let (was_running, run) = (run.status == RunStatus::Running, stop(&archive, run).await?);
    let (id, status) = (&run.id, run.status);
    if args.json {
        output::print_json(&run)?;
    } else if was_running && status == RunStatus::Ended(StopReason::Cancelled) {
        output::print(format_args!("Cancelled {id}"))?;
        note(hint::resume(id.as_str()));
    } else {
        output::print(format_args!("Run {id} had already ended: {status}"))?;
    }
    Ok(Exit::Success)
}

async fn only_running(archive: &Archive) -> Result<StoredRun, Error> {
    match &running(archive).await?[..] {
        [] => Err(Error::invalid("no run is running")),
        [only] => Ok(only.clone()),
        several => {
            let ids: Vec<&str> = several.iter().map(|run| run.id.as_str()).collect();
            let ids = ids.join(", ");
            Err(Error::Invalid(format!("several runs are running; name one of {ids}")))
        }
    }
}

/// Asks a run to stop, and waits until it has.
pub async fn stop(archive: &Archive, run: StoredRun) -> Result<StoredRun, Error> {
    if run.status == RunStatus::Running {
        archive.store().request_stop(&run.id).await.map_err(Error::failed)?;
    }
    let run = wait(archive, run, PATIENCE).await?;
    match run.status {
        RunStatus::Running => {
            Err(Error::Failed(format!("run {} was asked to stop, and has not yet", run.id)))
        }
        _ => Ok(run),
    }
}

/// The run once it has ended, or as it stands after `patience`.
pub async fn wait(
    archive: &Archive,
    mut run: StoredRun,
    patience: Duration,
) -> Result<StoredRun, Error> {
    let began = Instant::now();
    while run.status == RunStatus::Running && began.elapsed() < patience {
        // Each look is a whole listing, so they grow rarer.
        tokio::time::sleep((began.elapsed() / 20).clamp(PAUSE, 5 * PAUSE)).await;
        run = archive.find(run.id.as_str()).await?;
    }
    Ok(run)
}
