//! Sets a run up, and sees it through.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use fanout_core::plan::{Agent, Plan};
use fanout_core::{Event, Graph, Input, RunState, Summary, random};
use fanout_history::{Bounds, IndexLine, Output, bounded};
use fanout_provider::estimate_input_tokens;
use fanout_script::{RunOptions, Script, Session};
use fanout_store::{Hold, Log, MemoryStore, RunId, Store};
use tokio_util::sync::CancellationToken;

use crate::brief::Brief;
use crate::cast::Caster;
use crate::driver::{Driver, Observer, Planning, Scripting, Setup};
use crate::extensions::Extensions;
use crate::journal::{FORMAT, Heading, History, Record, Rounds, StoredScript, unix_ms};
use crate::toolbox::Toolbox;
use crate::{Config, Draft, Executor, Form, Report, RunError, Strategy, prompt};

const TITLE_CHARS: usize = 200;

/// One try of a run. By default it has a new id, default settings and a store in memory.
pub struct Run<'a> {
    executor: Arc<dyn Executor>,
    pub(crate) config: Config,
    pub(crate) extensions: Extensions,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) id: RunId,
    observer: Observer<'a>,
    cancel: CancellationToken,
}

impl<'a> Run<'a> {
    /// A run whose calls go to `executor`.
    pub fn new(executor: Arc<dyn Executor>) -> Self {
        Self {
            executor,
            config: Config::default(),
            extensions: Extensions::default(),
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
        format!("{time}-{random:06x}").parse().expect("digits and dashes make an id")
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
        Self { observer: Box::new(observer), ..self }
    }

    /// Stops cleanly when `cancel` is cancelled, with a report of what was done.
    pub fn cancel_on(self, cancel: CancellationToken) -> Self {
        Self { cancel, ..self }
    }

    /// Runs `plan` to its end. A run that began always gives a report, however it went.
    /// A plan with only a goal is planned first, as a task graph.
    pub async fn execute(self, plan: Plan) -> Result<Report, RunError> {
        if plan.needs_planning() {
            return self.pursue(plan, Form::Tasks.into()).await;
        }
        let (graph, briefs) = self.caster().cast_plan(&plan)?;
        let toolbox = open_toolbox(&self.config, &self.id, &briefs).await?;
        let (hold, history) = take_up(&self.store, &self.id, &self.config).await?;
        let plan = Arc::new(self.without_keys(plan));
        let job = Job::of_plan(&plan, None, &history);
        let mut attempt = self.begin(graph, briefs, toolbox, hold, history, job);
        attempt.driver.tell(Input::Sealed);
        let summary = attempt.run().await;
        Ok(attempt.report(summary, &plan).await)
    }

    /// Plans the goal of `plan`, and runs it. Rounds that an earlier try planned for the same goal
    /// are not planned again.
    pub async fn pursue(self, plan: Plan, strategy: Strategy) -> Result<Report, RunError> {
        let mut attempt = self.begin_planning(plan, strategy, false).await?;
        let summary = attempt.run().await;
        let plan = attempt.driver.planning().plan.clone();
        Ok(attempt.report(summary, &plan).await)
    }

    /// Plans `goal`, and runs nothing.
    pub async fn draft(mut self, goal: &str, form: Form) -> Result<Draft, RunError> {
        // Nothing is to be done with worktrees, not even clearing away old ones.
        self.config.tools.isolation.clear();
        self.config.tools.data_folder = None;
        let mut attempt = self.begin_planning(Plan::of_goal(goal), form.into(), true).await?;
        let summary = attempt.run().await;
        let draft = attempt.driver.planning().draft(summary.clone());
        attempt.report(summary, &draft.plan).await;
        Ok(draft)
    }

    /// Runs a workflow script to its end. The budget and the limit on agents in `options` give way
    /// to the run's settings.
    pub async fn execute_script(
        self,
        script: &Script,
        options: RunOptions,
    ) -> Result<Report, RunError> {
        let (caster, options) = (self.caster().for_script()?, options.under(&self.config.engine));
        let toolbox = open_toolbox(&self.config, &self.id, &[]).await?;
        if script.isolates() {
            toolbox.worktrees().await?;
        }
        let (hold, history) = take_up(&self.store, &self.id, &self.config).await?;
        let stored = StoredScript {
            file: script.source().name().to_owned(),
            text: toolbox.secrets.mask(script.source().text()).into(),
            args: (options.args.as_deref()).map(|args| toolbox.secrets.mask(args).into()),
        };
        let job = Job {
            request: format!("{}: {}", script.meta().name, script.meta().description),
            record: (history.script.as_ref() != Some(&stored)).then_some(Record::Script(stored)),
        };
        let session = Session::start(script, options, history.recorded());
        let mut attempt = self.begin(Graph::default(), Vec::new(), toolbox, hold, history, job);
        attempt.driver.begin_script(Scripting { session, caster });
        let summary = attempt.run().await;
        let value = attempt.driver.script_value().map(str::to_owned);
        let output =
            value.as_deref().map(|json| match serde_json::from_str::<Option<String>>(json) {
                Ok(text) => text.unwrap_or_default(),
                Err(_) => json.to_owned(),
            });
        Ok(Report { value, ..attempt.report_with(summary, output.unwrap_or_default()).await })
    }

    /// About how many tokens the system prompt and tool definitions add to a call of `agent`.
    pub fn preamble_tokens(&self, agent: &Agent) -> Result<u64, RunError> {
        let (_, brief) = self.caster().cast(agent, None)?;
        let tools = Toolbox::open(&self.config.tools, &self.id)?.specs(&brief.access);
        Ok(estimate_input_tokens(&prompt::system(&brief), &[], &tools))
    }

    /// A plan that is fit to store, although a key was pasted into it.
    fn without_keys(&self, plan: Plan) -> Plan {
        let secrets = self.config.tools.masked();
        if secrets.is_empty() {
            return plan;
        }
        let mut json = serde_json::json!(plan);
        secrets.mask_json(&mut json);
        serde_json::from_value(json).expect("masking changes only free text")
    }

    fn caster(&self) -> Caster {
        Caster::new(self.config.clone(), self.executor.clone())
    }

    async fn begin_planning(
        self,
        plan: Plan,
        strategy: Strategy,
        is_draft: bool,
    ) -> Result<Try<'a>, RunError> {
        let mut planning =
            Planning::new(self.without_keys(plan), strategy, self.caster(), is_draft);
        let toolbox = open_toolbox(&self.config, &self.id, &planning.rehearse()?).await?;
        let (hold, history) = take_up(&self.store, &self.id, &self.config).await?;
        let (graph, briefs) = planning.resume(&history)?;
        let job = Job::of_plan(&planning.plan, Some(planning.rounds), &history);
        let mut attempt = self.begin(graph, briefs, toolbox, hold, history, job);
        attempt.driver.begin_planning(planning);
        Ok(attempt)
    }

    fn begin(
        self,
        graph: Graph,
        briefs: Vec<Brief>,
        toolbox: Arc<Toolbox>,
        hold: Box<dyn Hold>,
        history: History,
        job: Job,
    ) -> Try<'a> {
        let folder = self.config.tools.folder.as_ref();
        let heading = Heading {
            format: FORMAT,
            title: title(&toolbox.shown(&job.request)),
            folder: folder.map(|path| path.to_string_lossy().into()),
            unix_ms: unix_ms(),
            earlier_cost_usd: history.spent().usd,
            summary: None,
        };
        let mut driver = Driver::new(Setup {
            settings: self.config.engine,
            graph,
            briefs,
            history,
            seed: random::key_of(self.id.as_str()),
            executor: self.executor,
            extensions: self.extensions,
            toolbox: toolbox.clone(),
            hold,
            observer: self.observer,
            cancel: self.cancel.clone(),
        });
        driver.writer.record(&Record::Open {
            format: FORMAT,
            folder: heading.folder.clone(),
            unix_ms: heading.unix_ms,
        });
        if let Some(Record::Plan { plan, .. }) = &job.record
            && let Some(goal) = plan.purpose()
        {
            let goal = IndexLine::Goal(toolbox.shown(goal).into());
            driver.writer.add(Log::Index, &goal);
        }
        job.record.iter().for_each(|record| driver.writer.record(record));
        driver.writer.set_heading(&heading);
        Try { id: self.id, driver, heading, toolbox, cancel: self.cancel }
    }
}

/// What the store is told of the work that a try is given.
struct Job {
    request: String,
    /// There is none if the journal has it already.
    record: Option<Record>,
}

impl Job {
    fn of_plan(plan: &Arc<Plan>, rounds: Option<Rounds>, history: &History) -> Self {
        let is_stored = history.plan.as_ref() == Some(plan) && history.rounds == rounds;
        Self {
            request: plan.request().unwrap_or_default().to_owned(),
            record: (!is_stored).then(|| Record::Plan { plan: plan.clone(), rounds }),
        }
    }
}

/// A try that holds its run.
struct Try<'a> {
    id: RunId,
    driver: Driver<'a>,
    heading: Heading,
    toolbox: Arc<Toolbox>,
    cancel: CancellationToken,
}

impl Try<'_> {
    async fn run(&mut self) -> Summary {
        self.driver.run(self.cancel.clone()).await
    }

    async fn report(self, summary: Summary, plan: &Plan) -> Report {
        let output = self.driver.output(plan);
        self.report_with(summary, output).await
    }

    /// Stores the ending, and frees the run.
    async fn report_with(self, summary: Summary, final_output: String) -> Report {
        let (mut driver, detail) = (self.driver, summary.stop_detail.as_deref());
        driver.writer.set_heading(&Heading {
            summary: Some(Summary {
                stop_detail: detail.map(|detail| self.toolbox.shown(detail).into()),
                ..summary.clone()
            }),
            ..self.heading
        });
        let findings = driver.take_findings().await;
        let secrets = &self.toolbox.secrets;
        let mut output = Output {
            final_output: secrets.mask(&final_output).into_owned(),
            value: driver.script_value().and_then(|json| json.parse().ok()),
        };
        output.value.iter_mut().for_each(|it| secrets.mask_json(it));
        if output.value.is_some() {
            let returned = IndexLine::Returned(output.final_output.clone());
            driver.writer.add(Log::Index, &returned);
        }
        driver.writer.add(Log::Output, &output);
        let report = Report {
            id: self.id.to_string(),
            summary,
            final_output,
            value: None,
            replayed_usage: driver.replayed_usage(),
            results: driver.results(),
            guard_refusals: findings.refusals,
            unmerged: findings.unmerged,
            store_error: driver.writer.close().await.err().map(|error| error.to_string()),
        };
        if report.store_error.is_none() {
            let stored = report.results.iter().filter(|(_, result)| result.cause.is_none());
            stored.for_each(|(agent, _)| self.toolbox.forget_delivery(agent));
        }
        report
    }
}

async fn open_toolbox(
    config: &Config,
    id: &RunId,
    briefs: &[Brief],
) -> Result<Arc<Toolbox>, RunError> {
    let toolbox = Toolbox::open(&config.tools, id)?;
    if briefs.iter().any(|brief| brief.isolated) {
        toolbox.worktrees().await?;
    }
    Ok(Arc::new(toolbox))
}

/// Takes the hold on a run, and reads what its earlier tries left.
async fn take_up(
    store: &Arc<dyn Store>,
    id: &RunId,
    config: &Config,
) -> Result<(Box<dyn Hold>, History), RunError> {
    let hold = store.hold(id).await?;
    let history = History::read(&**store, id).await?;
    if history.state == RunState::Compensated {
        return Err(RunError::Compensated(id.clone()));
    }
    // A folder that is gone has been moved, and its run may follow it.
    if let (Some(there), Some(here)) = (history.workplace(), &config.tools.folder)
        && config.keeps_runs_in_place
        && there != here
        && there.exists()
    {
        return Err(RunError::Elsewhere(id.clone(), there.to_owned()));
    }
    let hold = bounded(hold, store.clone(), id.clone(), Bounds::default()).await?;
    Ok((hold, history))
}

fn title(request: &str) -> String {
    let line = request.trim().lines().next();
    line.unwrap_or_default().chars().take(TITLE_CHARS).collect()
}
