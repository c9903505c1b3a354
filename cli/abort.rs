//! `fanout abort`

use std::time::{Duration, Instant};

use fanout_core::StopReason;
use fanout_history::{Archive, Standing, StoredRun};

use crate::exit::{Error, Exit, Outcome};
use crate::history;
use crate::live::{StoreFlag, block_on};
use crate::output::{self, note};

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

pub fn run(args: &Args) -> Outcome {
    let archive = history::archive(&args.store)?;
    let (was_running, run) = block_on(async {
        let run = match &args.id {
            Some(name) => archive.find(name).await?,
            None => only_running(&archive).await?,
        };
        Ok((run.standing == Standing::Running, stop(&archive, run).await?))
    })?;
    let (id, standing) = (&run.id, run.standing);
    if args.json {
        output::print_json(&run)?;
    } else if was_running && standing == Standing::Ended(StopReason::Cancelled) {
        output::print(format_args!("Cancelled {id}"))?;
        note(format_args!("To resume, repeat its command with --id {id}"));
    } else {
        output::print(format_args!("Run {id} had already ended: {standing}"))?;
    }
    Ok(Exit::Success)
}

async fn only_running(archive: &Archive) -> Result<StoredRun, Error> {
    match &history::running(&archive.list().await?)[..] {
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
pub async fn stop(archive: &Archive, mut run: StoredRun) -> Result<StoredRun, Error> {
    let began = Instant::now();
    if run.standing == Standing::Running {
        let asked = archive.store().request_stop(&run.id).await;
        asked.map_err(Error::failed)?;
    }
    while run.standing == Standing::Running {
        if began.elapsed() > PATIENCE {
            let message = format!("run {} was asked to stop, and has not yet", run.id);
            return Err(Error::Failed(message));
        }
        tokio::time::sleep(PAUSE).await;
        run = archive.find(run.id.as_str()).await?;
    }
    Ok(run)
}
