//! Sets a run up, and sees it through.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;

use fanout_core::plan::{Agent, Plan};
use fanout_core::source::{Diagnostics, Source};
use fanout_core::{Event, RunState};
use fanout_history::{Bounds, bounded};
use fanout_job::script::{RunOptions, Script};
use fanout_job::{Job, Resolver, prompt};
use fanout_provider::estimate_input_tokens;
use fanout_run::source::{AgentSource, PlanSource, PlannerSource, Product};
use fanout_store::{MemoryStore, RunId, Store};
use tokio_util::sync::CancellationToken;

use crate::config::{Environment, Layer};
use crate::driver::{Driver, OpenRun};
use crate::executor::ModelsOf;
use crate::toolbox::Toolbox;
use crate::{
    AgentResult, AnyError, Config, Critic, CustomTool, Draft, Executor, Form, ModelCritic,
};
use crate::{ModelPlanner, Planner, Providers, Report, RunError, Strategy, journal, script_source};

type ResultReceiver<'a> = Box<dyn FnMut(&str, AgentResult) + Send + 'a>;
type Undoing = Pin<Box<dyn Future<Output = Result<(), AnyError>> + Send>>;
type Hook = Arc<dyn Fn(Arc<str>) -> Undoing + Send + Sync>;

/// One try of a run. By default it has a new id, default settings and a store in memory.
pub struct Run<'a> {
    pub(crate) executor: Arc<dyn Executor>,
    pub(crate) config: Config,
    pub(crate) planner: Arc<dyn Planner>,
    pub(crate) critic: Arc<dyn Critic>,
    /// By task.
    pub(crate) compensations: HashMap<Arc<str>, Hook>,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) id: RunId,
    pub(crate) observer: Box<dyn FnMut(&Event) + Send + 'a>,
    pub(crate) results: Option<ResultReceiver<'a>>,
    pub(crate) cancel: CancellationToken,
    /// Whether its executor, and whether its store, are made from its settings.
    follows_config: (bool, bool),
    /// Why the store of its settings cannot be opened.
    store_fault: Option<Diagnostics>,
}

impl<'a> Run<'a> {
    /// A run whose calls go to `executor`.
    pub fn new(executor: Arc<dyn Executor>) -> Self {
        Self {
            executor,
            config: Config::default(),
            planner: Arc::new(ModelPlanner),
            critic: Arc::new(ModelCritic),
            compensations: HashMap::new(),
            store: Arc::new(MemoryStore::default()),
            id: Self::new_id(),
            observer: Box::new(|_| {}),
            results: None,
            cancel: CancellationToken::new(),
            follows_config: (false, false),
            store_fault: None,
        }
    }

    /// A run as `fanout run` sets one up: on real APIs, with tools in the working folder, and kept
    /// in the user's store. `flags` are laid over the settings files and the environment.
    pub fn on_providers(flags: Layer) -> Result<Self, RunError> {
        let environment = Environment::of_process();
        let config = Config::default().load_before_tools(&environment, flags)?;
        let store = fanout_store::open(config.store.as_ref().map_or("memory", |place| &place.0))?;
        let executor = Arc::new(Providers::new(&config, &environment));
        Ok(Self { store, config, follows_config: (true, true), ..Self::new(executor) })
    }

    /// An id of the UTC date and time, which sorts by age, and a random ending.
    pub fn new_id() -> RunId {
        let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
        let random = RandomState::new().hash_one(()) & 0xff_ffff;
        format!("{time}-{random:06x}").parse().expect("digits and dashes make an id")
    }

    /// Replaces the settings. After [`on_providers`](Self::on_providers), that includes the
    /// models, their servers and prices, and the store if they name one. Tools that were added stay.
    pub fn config(mut self, mut config: Config) -> Self {
        let mut added = std::mem::take(&mut self.config.tools.custom);
        added.retain(|tool| config.tools.custom.iter().all(|it| it.name() != tool.name()));
        config.tools.custom.extend(added);
        let (sets_executor, sets_store) = self.follows_config;
        if sets_executor {
            self.executor = Arc::new(Providers::new(&config, &Environment::of_process()));
        }
        let is_new = sets_store && config.store != self.config.store;
        match config.store.as_ref().filter(|_| is_new).map(|place| fanout_store::open(&place.0)) {
            Some(Ok(store)) => (self.store, self.store_fault) = (store, None),
            Some(Err(error)) => {
                self.store_fault = Some(Source::new("store", "").error(error.to_string()).into())
            }
            None => {}
        }
        Self { config, ..self }
    }

    /// Keeps the run in `store` under `id`. If it is there already, it resumes.
    pub fn stored(self, store: Arc<dyn Store>, id: RunId) -> Self {
        Self {
            store,
            id,
            follows_config: (self.follows_config.0, false),
            store_fault: None,
            ..self
        }
    }

    /// Gives the run this id. If its store has that already, it resumes.
    pub fn named(self, id: RunId) -> Self {
        Self { id, ..self }
    }

    /// Hands over each event as it happens. The run waits for `observer`, so it must be quick.
    pub fn on_event(self, observer: impl FnMut(&Event) + Send + 'a) -> Self {
        Self { observer: Box::new(observer), ..self }
    }

    /// Hands over each agent's id and result as it ends, stored answers included. The run then keeps
    /// none of them, so its report has no `results`, and a plan's has no final output.
    pub fn on_result(self, receiver: impl FnMut(&str, AgentResult) + Send + 'a) -> Self {
        Self { results: Some(Box::new(receiver)), ..self }
    }

    /// Stops cleanly when `cancel` is cancelled, with a report of what was done.
    pub fn cancel_on(self, cancel: CancellationToken) -> Self {
        Self { cancel, ..self }
    }

    /// Has `planner` write the plan of a run that has only a goal.
    pub fn planner(self, planner: Arc<dyn Planner>) -> Self {
        Self { planner, ..self }
    }

    /// Has `critic` decide `llm-judge` acceptance.
    pub fn critic(self, critic: Arc<dyn Critic>) -> Self {
        Self { critic, ..self }
    }

    /// Adds a tool. Agents that list no tools get it, and others may list it by name.
    pub fn tool(mut self, tool: CustomTool) -> Self {
        self.config.tools.custom.push(tool);
        self
    }

    /// Undoes `task` with `hook`, in place of any command in the plan. It is given the task's answer.
    pub fn compensation<Undo: Future<Output = Result<(), AnyError>> + Send + 'static>(
        mut self,
        task: &str,
        hook: impl Fn(Arc<str>) -> Undo + Send + Sync + 'static,
    ) -> Self {
        self.compensations.insert(task.into(), Arc::new(move |answer| Box::pin(hook(answer))));
        self
    }

    /// Runs `plan` to its end. A run that began always gives a report, however it went.
    /// A plan with only a goal is planned first, as a task graph.
    pub async fn execute(self, plan: Plan) -> Result<Report, RunError> {
        if plan.needs_planning() {
            return self.pursue(plan, Form::Tasks.into()).await;
        }
        let source = PlanSource::new(plan, self.resolver(), |plan| self.without_keys(plan))?;
        Ok(self.drive(Box::new(source)).await?.0)
    }

    /// Runs the plan (`.json`) or the script (`.js`) in a file.
    pub async fn execute_file(self, path: impl AsRef<Path>) -> Result<Report, RunError> {
        let source = Source::open(path.as_ref())?;
        let job = Job::parse(&source, source.kind()?, self.resolver().config(), None)?;
        self.execute_job(job).await
    }

    /// Runs a plan or a script that has been read.
    pub async fn execute_job(self, job: Job) -> Result<Report, RunError> {
        match job {
            Job::Plan(plan) => self.execute(plan).await,
            Job::Script(script, options) => self.execute_script(&script, options).await,
        }
    }

    /// Plans the goal of `plan`, and runs it. Rounds that an earlier try planned for the same goal
    /// are not planned again.
    pub async fn pursue(self, plan: Plan, strategy: Strategy) -> Result<Report, RunError> {
        let source = PlannerSource::new(self.without_keys(plan), strategy, self.resolver(), false)?;
        Ok(self.drive(Box::new(source)).await?.0)
    }

    /// Plans `goal`, and runs nothing.
    pub async fn draft(mut self, goal: &str, form: Form) -> Result<Draft, RunError> {
        // Nothing is to be done with worktrees, not even clearing away old ones.
        self.config.tools.isolation.clear();
        self.config.tools.data_folder = None;
        let plan = self.without_keys(Plan::of_goal(goal));
        let source = PlannerSource::new(plan, form.into(), self.resolver(), true)?;
        match self.drive(Box::new(source)).await? {
            (Report { summary, .. }, Product::Plan { plan, fallback }) => {
                Ok(Draft { plan: *plan, fallback, summary })
            }
            _ => unreachable!("a draft's product is its plan"),
        }
    }

    /// Runs a workflow script to its end. The budget and the limit on agents in `options` give way
    /// to the run's settings.
    pub async fn execute_script(
        mut self,
        script: &Script,
        options: RunOptions,
    ) -> Result<Report, RunError> {
        self.config.engine.suit_script();
        let source = script_source::new(script, options, self.resolver())?;
        Ok(self.drive(source).await?.0)
    }

    /// About how many tokens the system prompt and tool definitions add to a call of `agent`.
    pub fn preamble_tokens(&self, agent: &Agent) -> Result<u64, RunError> {
        let (_, brief) = self.resolver().resolve(agent, None)?;
        let tools = Toolbox::open(&self.config, &self.id)?.specs(&brief.toolset);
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

    fn resolver(&self) -> Resolver {
        let mut config = self.config.clone();
        config.tools.lacks_built_in |= !cfg!(feature = "tools");
        Resolver::new(config, Arc::new(ModelsOf(self.executor.clone())))
    }

    /// Acquires the run and what its earlier tries left, and sees the agents of `source` through.
    async fn drive(self, source: Box<dyn AgentSource>) -> Result<(Report, Product), RunError> {
        self.store_fault.clone().map_or(Ok(()), Err)?;
        self.config.check_tools()?;
        let toolbox = Arc::new(Toolbox::open(&self.config, &self.id)?);
        if source.isolates() {
            toolbox.built_in.check_isolation().await?;
        }
        let (store, id) = (self.store.clone(), self.id.clone());
        let hold = store.hold(&id).await?;
        let mut history = journal::read(&*store, &id).await?;
        if history.state == RunState::Compensated {
            return Err(RunError::Compensated(id));
        }
        let folder = self.config.tools.folder.clone();
        // A folder that is gone has been moved, and its run may follow it.
        if let Some((there, here)) = history.workplace().zip(folder.as_ref())
            && self.config.keeps_runs_in_place
            && there != here
            && there.exists()
        {
            return Err(RunError::Elsewhere(id, there.to_owned()));
        }
        let leftovers = toolbox.built_in.recover_worktrees(&mut history).await?;
        let hold = bounded(hold, store, id, Bounds::default()).await?;
        let mut driver = Driver::new(self, source, OpenRun { toolbox, hold, history, leftovers })?;
        let summary = driver.run().await;
        Ok(driver.end(summary).await)
    }
}
