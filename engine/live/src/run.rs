//! Sets a run up, and sees it through.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use fanout_core::plan::Plan;
use fanout_core::{Event, Input, RunState, random};
use fanout_store::{Hold, Log, MemoryStore, RunId, Store};
use tokio_util::sync::CancellationToken;

use crate::cast::Caster;
use crate::driver::{Driver, Observer, Setup};
use crate::journal::{FORMAT, Heading, History, Record, unix_ms};
use crate::toolbox::Toolbox;
use crate::{Config, Executor, Report, RunError};

const TITLE_CHARS: usize = 200;

/// One try of a run. By default it has a new id, default settings and a store in memory.
pub struct Run<'a> {
    executor: Arc<dyn Executor>,
    config: Config,
    store: Arc<dyn Store>,
    id: RunId,
    observer: Observer<'a>,
    cancel: CancellationToken,
}

impl<'a> Run<'a> {
    /// A run whose calls go to `executor`.
    pub fn new(executor: Arc<dyn Executor>) -> Self {
        Self {
            executor,
            config: Config::default(),
            store: Arc::new(MemoryStore::default()),
            id: Self::new_id(),
            observer: Box::new(|_| {}),
            cancel: CancellationToken::new(),
        }
    }

    /// An id of the UTC date and time, which sorts by age, and a random ending.
    pub fn new_id() -> RunId {
        let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
        let random = RandomState::new().hash_one(()) & 0xff_ffff;
        format!("{time}-{random:06x}")
            .parse()
            .expect("digits and dashes make an id")
    }

    /// Sets the engine's settings and the roles.
    pub fn config(self, config: Config) -> Self {
        Self { config, ..self }
    }

    /// Keeps the run in `store` under `id`. If it is there already, it resumes.
    pub fn stored(self, store: Arc<dyn Store>, id: RunId) -> Self {
        Self { store, id, ..self }
    }

    /// Hands over each event as it happens. The run waits for `observer`, so it must be quick.
    pub fn on_event(self, observer: impl FnMut(&Event) + Send + 'a) -> Self {
        Self {
            observer: Box::new(observer),
            ..self
        }
    }

    /// Stops cleanly when `cancel` is cancelled, with a report of what was done.
    pub fn cancel_on(self, cancel: CancellationToken) -> Self {
        Self { cancel, ..self }
    }

    /// Runs `plan` to its end. A run that began always gives a report, however it went.
    pub async fn execute(self, plan: Plan) -> Result<Report, RunError> {
        let settings = self.config.engine.clone();
        let toolbox = Arc::new(Toolbox::open(&self.config.tools, &self.id)?);
        let (graph, briefs) = Caster::new(self.config, self.executor.clone()).cast_plan(&plan)?;
        if briefs.iter().any(|brief| brief.isolated) {
            toolbox.worktrees().await?;
        }
        let (hold, history) = take_up(&*self.store, &self.id).await?;
        let plan = Arc::new(plan);
        let is_stored = history.plan.as_ref() == Some(&plan);
        let mut driver = Driver::new(Setup {
            settings,
            graph,
            briefs,
            history,
            seed: random::key_of(self.id.as_str()),
            executor: self.executor,
            toolbox: toolbox.clone(),
            hold,
            observer: self.observer,
        });

        let heading = Heading {
            format: FORMAT,
            title: title(&plan),
            unix_ms: unix_ms(),
            summary: None,
        };
        driver.writer.record(&Record::Open {
            format: FORMAT,
            unix_ms: heading.unix_ms,
        });
        if !is_stored {
            driver.writer.record(&Record::Plan { plan: plan.clone() });
        }
        driver.writer.set_heading(&heading);

        driver.tell(Input::Sealed);
        let summary = driver.run(self.cancel).await;

        driver.writer.set_heading(&Heading {
            summary: Some(summary.clone()),
            ..heading
        });
        let findings = driver.take_findings().await;
        let report = Report {
            id: self.id.to_string(),
            summary,
            final_output: match plan.tasks.is_empty() {
                true => driver.last_phase_output(),
                false => driver.unread_output(),
            },
            results: driver.results(),
            guard_refusals: findings.refusals,
            unmerged: findings.unmerged,
            store_error: driver
                .writer
                .close()
                .await
                .err()
                .map(|error| error.to_string()),
        };
        if report.store_error.is_none() {
            let stored = report
                .results
                .iter()
                .filter(|(_, result)| result.cause.is_none());
            stored.for_each(|(agent, _)| toolbox.forget_delivery(agent));
        }
        Ok(report)
    }
}

/// Takes the hold on a run, and reads what its earlier tries left.
async fn take_up(store: &dyn Store, id: &RunId) -> Result<(Box<dyn Hold>, History), RunError> {
    let hold = store.hold(id).await?;
    let journal = store.read(id, Log::Journal, 0).await?;
    let history = History::parse(&journal).map_err(|error| RunError::Journal(id.clone(), error))?;
    if history.state == RunState::Compensated {
        return Err(RunError::Compensated(id.clone()));
    }
    Ok((hold, history))
}

fn title(plan: &Plan) -> String {
    let text = plan
        .purpose()
        .or_else(|| Some(&plan.agents().next()?.prompt));
    let line = text.and_then(|text| text.trim().lines().next());
    line.unwrap_or_default().chars().take(TITLE_CHARS).collect()
}
