//! Names an unfinished run of the job that is about to start from nothing.

use std::collections::HashSet;
use std::sync::Arc;

use fanout_core::plan::{Agent, Plan};
use fanout_core::{RunState, StopReason};
use fanout_history::{Archive, RunStatus, StoredRun, shown_line};
use fanout_lab::Workload;
use fanout_live::Config;
use fanout_live::journal::{self, History};
use fanout_store::Store;

use crate::views::stored::age;
use crate::{hint, output};

/// The most journals that are read to find the job's last run.
const MAX_JOURNALS: usize = 20;

/// What a run was asked to do.
#[derive(Clone, Copy)]
pub enum Job<'a> {
    Goal(&'a str),
    Workload(&'a Workload),
}

impl Job<'_> {
    fn is_that_of(self, history: &History) -> bool {
        let (plan, script) = (history.plan.as_deref(), history.script.as_ref());
        match self {
            // A follow-up has the earlier exchange below its goal.
            Self::Goal(goal) => (plan
                .and_then(|plan| plan.request()?.trim().strip_prefix(goal.trim())))
            .is_some_and(|rest| rest.is_empty() || rest.starts_with("\n\n")),
            Self::Workload(Workload::Plan(ours)) if ours.needs_planning() => {
                plan.is_some_and(|plan| plan.purpose() == ours.purpose())
            }
            Self::Workload(Workload::Plan(ours)) => {
                plan.is_some_and(|plan| has_same_work(ours, plan))
            }
            Self::Workload(Workload::Script(ours)) => script.is_some_and(|script| {
                script.is(ours.script().source().text(), ours.options().args.as_deref())
            }),
        }
    }
}

/// Says how to resume the last run of `job` in the working folder, if that stopped short.
pub async fn mention(store: Arc<dyn Store>, config: &Config, job: Job<'_>) {
    let folder = config.tools.folder.as_ref().map(|path| shown_line(&path.to_string_lossy()));
    // The run itself reports a store that cannot be used.
    let mut runs = Archive::new(store.clone()).list().await.unwrap_or_default();
    runs.retain(|run| run.heading.folder == folder);
    let titles: HashSet<_> =
        runs.iter().filter(|run| is_unfinished(run)).map(|run| &run.heading.title).collect();
    for run in runs.iter().filter(|run| titles.contains(&run.heading.title)).take(MAX_JOURNALS) {
        if journal::read(&*store, &run.id).await.is_ok_and(|history| job.is_that_of(&history)) {
            if is_unfinished(run) {
                output::note(format!(
                    "Run {} of this job is unfinished ({}, {}). This one starts from nothing.\n\
                     To resume that one instead, press Ctrl-C and run: {}",
                    run.id,
                    run.status,
                    age(run),
                    hint::repeat_with_id(run.id.as_str()),
                ));
            }
            return;
        }
    }
}

/// A scenario's agents have no prompts until they run.
fn has_same_work(ours: &Plan, stored: &Plan) -> bool {
    let is_same = |(ours, stored): (&Agent, &Agent)| {
        ours.id == stored.id && (ours.prompt.is_empty() || ours.prompt == stored.prompt)
    };
    ours.purpose() == stored.purpose()
        && ours.agents().count() == stored.agents().count()
        && ours.agents().zip(stored.agents()).all(is_same)
}

fn is_unfinished(run: &StoredRun) -> bool {
    let is_undone =
        run.heading.summary.as_ref().is_some_and(|it| it.state == RunState::Compensated);
    !is_undone && !matches!(run.status, RunStatus::Running | RunStatus::Ended(StopReason::Done))
}
