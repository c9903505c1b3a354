//! The `workflow` tool: runs a script as `fanout run` does, and tells the client how it goes.

use std::time::Duration;

use fanout_core::{Micros, StopReason};
use fanout_history::Overview;
use fanout_lab::Scenario;
use fanout_live::{CancellationToken, Report};
use fanout_store::RunId;
use rmcp::RoleServer;
use rmcp::model::{NotificationMetaObject, ProgressNotificationParam};
use rmcp::service::RequestContext;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, MissedTickBehavior};

use super::job::Job;
use super::tools::JobInput;
use super::{Answer, Server, text};
use crate::setup::open_store;
use crate::{Error, live, views::ending};

/// Progress also goes out while nothing happens, which keeps a client from timing out.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);
const PROGRESS_ROWS: usize = 10;

impl Server {
    pub(super) async fn workflow(
        &self,
        input: JobInput,
        context: &RequestContext<RoleServer>,
    ) -> Result<Answer, Error> {
        let job = self.job(&input).await?;
        let (id, cancel) = (job.id.clone(), self.closing.child_token());
        let (news, mut overview) = watch::channel(Overview::default());
        let (under_way, token) = (self.runs.clone().read_owned().await, cancel.clone());
        // On a thread of its own, a script that computes holds up no other call.
        let mut running = spawn_blocking(move || {
            let _under_way = under_way;
            execute(job, &news, token)
        });

        let following = async {
            // A run that is refused never begins.
            if overview.wait_for(|run| run.tries > 0).await.is_ok() && !input.background {
                send_progress(&id, &overview, context).await;
            }
            if !input.background || overview.borrow().tries == 0 {
                std::future::pending::<()>().await;
            }
        };
        let ended = tokio::select! {
            ended = &mut running => ended,
            () = following => return Ok(Ok(text::started(&id))),
            () = context.ct.cancelled() => {
                cancel.cancel();
                running.await
            }
        };
        let report = ended.map_err(Error::failed)??;
        Ok(answer(&id, &overview.borrow(), &report))
    }
}

fn execute(
    job: Job,
    news: &watch::Sender<Overview>,
    cancel: CancellationToken,
) -> Result<Report, Error> {
    let Job { id, source, overrides } = job;
    let scenario = Scenario::parse(&source, &overrides)?;
    let config = scenario.config();
    let run = (live::new_run(&config, Some(&scenario))
        .stored(open_store(&config)?, id)
        .cancel_on(cancel))
    .on_event(|event| news.send_modify(|overview| overview.observe(event)));
    live::block_on(async { fanout::execute(run, &scenario).await.map_err(Error::invalid) })
}

/// Goes on for as long as the client wants progress.
async fn send_progress(
    id: &RunId,
    overview: &watch::Receiver<Overview>,
    context: &RequestContext<RoleServer>,
) {
    let Some(token) = context.meta.get_progress_token() else {
        return;
    };
    let mut meta = NotificationMetaObject::default();
    meta.0.insert("fanout/runId".into(), id.as_str().into());
    let (began, mut ticks) = (Instant::now(), tokio::time::interval(PROGRESS_INTERVAL));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    // Progress must rise each time, and a script's total is not known until it ends.
    for count in 1u32.. {
        ticks.tick().await;
        let now = Micros::from(began.elapsed());
        let message = text::progress(id, &overview.borrow(), now, PROGRESS_ROWS);
        let mut progress =
            ProgressNotificationParam::new(token.clone(), count.into()).with_message(message);
        progress.meta = Some(meta.clone());
        if context.peer.notify_progress(progress).await.is_err() {
            return;
        }
    }
}

/// A script that has returned has succeeded, even if it did without some agents.
fn answer(id: &RunId, overview: &Overview, report: &Report) -> Answer {
    let mut remarks = ending::tool_notes(report);
    let unstored = report.store_error.iter();
    remarks.extend(unstored.map(|error| format!("This run was not fully stored: {error}")));
    let text = text::ending(id, overview, &remarks, &report.final_output);
    if report.summary.stop_reason == StopReason::Done { Ok(text) } else { Err(text) }
}
