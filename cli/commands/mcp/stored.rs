//! The tools that go through the store, and so reach runs of any process.

use std::time::Duration;

use fanout_history::{Archive, Output, RunRecord, RunStatus};
use fanout_store::{Log, RunId};

use super::tools::{AbortInput, MAX_WAIT_SECONDS, StatusInput};
use super::{Server, text};
use crate::{Error, commands::abort};

const STATUS_ROWS: usize = 40;

impl Server {
    pub(super) async fn status(&self, input: StatusInput) -> Result<String, Error> {
        let archive = self.flags.store.archive()?;
        let patience = Duration::from_secs(input.wait_seconds.min(MAX_WAIT_SECONDS));
        let run = archive.find(&input.run_id).await?;
        let record = archive.record(abort::wait(&archive, run, patience).await?).await?;
        let RunRecord { run, overview, .. } = &record;
        let id = &run.id;
        if let Some(name) = &input.agent {
            let agent = record.agent(name)?;
            let output = text::page(record.output_of(agent), input.offset);
            return Ok(format!("{}: {}\n\n{output}", agent.label, agent.status_text()));
        }
        let progress = || text::progress(id, overview, overview.now, STATUS_ROWS);
        Ok(match run.status {
            RunStatus::Running => format!("The run is still going.\n{}", progress()),
            RunStatus::Interrupted => {
                format!("The run's process died.\n{}\n{}", progress(), text::how_to_resume(id))
            }
            RunStatus::Ended(_) => {
                let output = exact_output(&archive, id).await?;
                match input.offset {
                    0 => text::ending(id, overview, &overview.refusals, &output),
                    offset => text::page(&output, offset),
                }
            }
        })
    }

    pub(super) async fn abort(&self, input: AbortInput) -> Result<String, Error> {
        let archive = self.flags.store.archive()?;
        let run = archive.find(&input.run_id).await?;
        let id = run.id.clone();
        if run.status != RunStatus::Running {
            return Ok(format!("Run {id} had already ended: {}.", run.status));
        }
        let status = abort::stop(&archive, run).await?.status;
        Ok(format!("Run {id} has ended: {status}.\n{}", text::how_to_resume(&id)))
    }
}

/// A record's output is masked for showing. This one is data, the same as `workflow` returns.
async fn exact_output(archive: &Archive, id: &RunId) -> Result<String, Error> {
    let stored = archive.store().read(id, Log::Output, 0).await;
    let stored = stored.map_err(Error::failed)?;
    let latest = stored.lines().last().map(serde_json::from_str::<Output>);
    let latest = latest.transpose().map_err(Error::failed)?;
    Ok(latest.unwrap_or_default().final_output)
}
