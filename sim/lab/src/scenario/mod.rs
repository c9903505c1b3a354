//! Scenarios: a workload, what it runs against, and the settings to run it with.

mod assumptions;
mod build;
mod environment;
mod gateway;
mod incident;
mod load_test;
mod measure;
mod models;
mod overrides;
mod phases;
mod presets;
mod quantity;
mod review;
mod size_range;
mod sizes;
mod stand_in;
mod unplanned;

use std::collections::BTreeMap;
use std::fs::File;
use std::mem::take;
use std::path::Path;
use std::sync::Arc;

use fanout_core::plan::{Agent, Plan, Roles, WORKER};
use fanout_core::source::{Diagnostics, Document, Kind, Problem, Source, quoted};
use fanout_core::{EngineTable, Graph, PriceTable, Settings, path};
use fanout_job::config::{self, Layer, RoleTable};
use fanout_job::{AgentTypeCache, Catalog, Config, Job, JobError, Resolver, list_price};
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::Value;

pub use environment::{DEFAULT_MODEL, Environment};
pub use load_test::is_padded;
pub(crate) use measure::{AgentGroup, Request, StatedSizes};
pub use overrides::Overrides;
pub use presets::Preset;
pub use size_range::SizeRange;
pub(crate) use stand_in::StandIns;

use crate::script::ScriptSetup;
use crate::{Expect, Row, ScriptJob, SweepSetting, simulate};
use environment::ServedModel;
use phases::PhaseTable;

/// Everything that a forecast needs.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// Its `name`, or else its file's.
    pub name: String,
    /// The text that it was read from.
    pub source: Source,
    /// The job.
    pub workload: Workload,
    /// What the job runs against.
    pub environment: Environment,
    /// Its `[engine]` table, as written.
    pub engine: EngineTable,
    /// The defaults, under its `[engine]` table, under any flags.
    pub settings: Settings,
    /// Its `[expect]` table.
    pub expect: Expect,
    is_gateway_assumed: bool,
    /// Whether its prices were measured, so that no list price applies.
    is_calibrated: bool,
    /// Read once, as the agents of a pilot may change the files.
    agent_types: AgentTypeCache,
}

/// The job of a scenario.
#[derive(Clone, Debug)]
pub enum Workload {
    /// A plan, from its own file or from `[[phase]]` tables.
    Plan(Plan),
    /// A workflow script.
    Script(Arc<ScriptJob>),
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Scenario")]
struct ScenarioFile {
    name: Option<String>,
    plan: Option<String>,
    script: Option<String>,
    args: Option<Value>,
    phase: Vec<PhaseTable>,
    role: BTreeMap<String, RoleTable>,
    gateway: gateway::GatewayTable,
    price: PriceTable,
    model: BTreeMap<String, ServedModel>,
    review: review::ReviewTable,
    stand_in: StandIns,
    engine: EngineTable,
    expect: Expect,
}

impl ScenarioFile {
    fn take_environment(&mut self) -> Environment {
        let built_in = Roles::default();
        let respell = |(name, role): (String, _)| {
            (built_in.spelling(&name).unwrap_or(&name).to_owned(), role)
        };
        Environment {
            base: ServedModel { gateway: take(&mut self.gateway), price: self.price },
            models: take(&mut self.model),
            roles: take(&mut self.role).into_iter().map(respell).collect(),
            review: self.review,
            stand_ins: take(&mut self.stand_in),
            ..Environment::default()
        }
    }
}

impl Scenario {
    /// The JSON Schema of a scenario's file.
    pub fn schema() -> Schema {
        schemars::schema_for!(ScenarioFile)
    }

    /// Reads a scenario, or a bare plan or script, by its file's extension.
    pub fn load(path: &Path, overrides: &Overrides) -> Result<Self, Diagnostics> {
        Self::parse(&Source::open(path)?, overrides)
    }

    /// The same under the settings that `fanout run` would use here, with `flags` laid over them.
    pub fn open(path: impl AsRef<Path>, flags: Layer) -> Result<Self, Diagnostics> {
        let engine = flags.engine.clone();
        let config = Config::default().load(&config::Environment::of_process(), flags)?;
        Self::load(
            path.as_ref(),
            &Overrides { config: Some(config), engine, ..Overrides::default() },
        )
    }

    /// The same from text. Files that a scenario names are found beside the source's name.
    pub fn parse(source: &Source, overrides: &Overrides) -> Result<Self, Diagnostics> {
        let scenario = match source.kind()? {
            Kind::Scenario => Self::parse_toml(source, overrides)?,
            kind => Self::parse_bare(source, kind, overrides)?,
        };
        // This reads the agent types, and checks those of critics, planners and `[[phase]]` agents.
        if let Workload::Plan(plan) = &scenario.workload
            && (plan.agents().any(|agent| agent.agent_type.is_some())
                || !scenario.environment.config().tools.agent_types.is_empty())
        {
            scenario.resolve(plan).map_err(|error| source.error(error.to_string()))?;
        }
        Ok(scenario)
    }

    /// The settings of a real run of this scenario.
    pub fn config(&self) -> Config {
        let mut config = Config { engine: self.settings.clone(), ..self.environment.config() };
        if config.model.as_deref().and_then(list_price).is_none() {
            config.price.insert(0, self.environment.base.price);
        }
        config
    }

    /// The job's time, cost and losses under its own settings, over 20 simulated runs.
    pub fn forecast(&self) -> Row {
        let runs = simulate(&*self.forecaster(), &self.settings, 1..21, &|| {});
        Row::of(SweepSetting::from(&self.settings), &runs)
    }

    /// A warning for each table of the settings that seems meant for a role or a model in use.
    pub fn typo_warnings(&self) -> Vec<String> {
        let agents: Vec<_> = match &self.workload {
            Workload::Plan(plan) => plan.agents().collect(),
            Workload::Script(_) => Vec::new(),
        };
        let roles = agents.iter().map(|agent| agent.role());
        self.environment
            .config
            .typo_warnings(roles, agents.iter().filter_map(|it| it.model.as_deref()))
    }

    /// The error that would keep a run from starting, if a dollar budget covers a model whose
    /// price the forecast only assumes.
    pub fn missing_price(&self) -> Option<JobError> {
        self.settings.budget.usd?;
        let config = self.config();
        let catalog = Arc::new(Catalog::for_forecast(&config));
        let mut resolver = Resolver::new(config, catalog);
        let error = match &self.workload {
            Workload::Plan(plan) if !plan.needs_planning() => resolver.resolve_plan(plan).err(),
            // The agents are not known yet, but most will use the job's own model.
            _ => resolver.resolve_planner(Graph::default(), 1).err(),
        };
        error.filter(|error| {
            matches!(error, JobError::UnknownPrice(..) | JobError::UnpricedAlias { .. })
        })
    }

    /// A plan that is known to be valid, such as a stored run's, with nothing said around it.
    pub fn of_plan(mut plan: Plan, settings: Settings) -> Self {
        let mut config = Config { engine: settings, ..default_config() };
        for agent in plan.agents_mut() {
            if is_padded(&agent.prompt) {
                agent.prompt.clear();
            }
            // The type's file may be gone, or on another machine.
            agent.agent_type = None;
            config.roles.configure(agent.role());
        }
        let overrides = Overrides { config: Some(config), ..Overrides::default() };
        let (source, file) = (Source::new("plan.json", ""), ScenarioFile::default());
        Self {
            workload: Workload::Plan(plan),
            ..Self::without_workload(&source, Environment::typical(), &file, Kind::Plan, &overrides)
        }
    }

    /// The same job with the gateways, roles and prices of `environment`.
    pub fn against(mut self, environment: Environment) -> Self {
        self.environment.adopt(environment);
        Self { is_gateway_assumed: false, is_calibrated: true, ..self }
    }

    /// The job, if it is a script.
    pub fn script(&self) -> Option<&ScriptJob> {
        match &self.workload {
            Workload::Script(job) => Some(job),
            Workload::Plan(_) => None,
        }
    }

    fn parse_bare(source: &Source, kind: Kind, overrides: &Overrides) -> Result<Self, Diagnostics> {
        let file = ScenarioFile::default();
        let mut bare =
            Self::without_workload(source, Environment::typical(), &file, kind, overrides);
        bare.workload = bare.read_workload(kind, source, overrides.args.clone())?;
        if overrides.gateway.is_none() {
            bare.is_gateway_assumed = true;
            bare.environment.stated =
                Some(Arc::new(Catalog::for_forecast(&bare.environment.config)));
        }
        Ok(bare)
    }

    fn parse_toml(source: &Source, overrides: &Overrides) -> Result<Self, Diagnostics> {
        let mut document = Document::toml(source)?;
        let Some(mut file) = document.read::<ScenarioFile>() else {
            return document.finish(None);
        };
        let environment = file.take_environment();
        let mut problems = environment.problems();
        let kind = if file.script.is_some() { Kind::Script } else { Kind::Plan };
        let mut scenario = Self::without_workload(source, environment, &file, kind, overrides);
        let roles = scenario.environment.roles();
        problems.extend(phases::problems(&file.phase, &roles, scenario.settings.agent_limit()));
        let linked = linked_file(source, &file).unwrap_or_else(|problem| {
            problems.push(problem);
            None
        });
        let args = overrides.args.clone().or(file.args.map(|args| args.to_string()));
        let read = |linked| scenario.read_workload(kind, &linked, args);
        let workload = linked.map(|linked| read(linked?));
        let in_use: Vec<&str> = match &workload {
            Some(Ok(Workload::Plan(plan))) => plan.agents().map(Agent::role).collect(),
            _ => file.phase.iter().map(PhaseTable::role).collect(),
        };
        problems.extend(scenario.environment.misspelt_roles(&in_use));
        problems.into_iter().for_each(|problem| document.report(problem));

        scenario.workload = match (document.finish(Some(())), workload) {
            (Ok(()), Some(workload)) => workload?,
            (Ok(()), None) => Workload::Plan(phases::plan(&file.phase, &roles)),
            (Err(own), Some(Err(linked))) => {
                return Err(own.iter().chain(linked.iter()).cloned().collect());
            }
            (Err(own), _) => return Err(own),
        };
        Ok(scenario)
    }

    fn without_workload(
        source: &Source,
        mut environment: Environment,
        file: &ScenarioFile,
        kind: Kind,
        overrides: &Overrides,
    ) -> Self {
        if let Some(gateway) = &overrides.gateway {
            environment.adopt(gateway.clone());
        }
        environment.config = overrides.config.clone().unwrap_or_else(default_config);
        let mut settings = environment.config.engine.clone();
        for layer in [&file.engine, &overrides.engine] {
            layer.apply(&mut settings);
            layer.limits.apply(&mut environment.config.limits);
        }
        if kind == Kind::Script {
            settings.suit_script();
        }
        let stem = Path::new(source.name()).file_stem().unwrap_or_default();
        Self {
            name: file.name.clone().unwrap_or_else(|| stem.to_string_lossy().into_owned()),
            source: source.clone(),
            workload: Workload::Plan(Plan::default()),
            environment,
            engine: file.engine.clone(),
            settings,
            expect: file.expect,
            is_gateway_assumed: false,
            is_calibrated: false,
            agent_types: AgentTypeCache::default(),
        }
    }

    fn read_workload(
        &self,
        kind: Kind,
        source: &Source,
        args: Option<String>,
    ) -> Result<Workload, Diagnostics> {
        let (script, options) = match Job::parse(source, kind, &self.config(), args)? {
            Job::Plan(plan) => return Ok(Workload::Plan(plan)),
            Job::Script(script, options) => (script, options),
        };
        let worker = self.environment.sizes(WORKER);
        let setup = ScriptSetup {
            script,
            options,
            stand_ins: self.environment.stand_ins.clone(),
            answer_cache: Arc::default(),
            typical_output: worker.turns.count(0.5).max(1) * worker.output_tokens.count(0.5).max(1),
        };
        Ok(Workload::Script(Arc::new(ScriptJob::new(setup))))
    }
}

fn default_config() -> Config {
    Config::standalone(&config::Environment { folder: Some(".".into()), ..Default::default() })
}

/// The plan or script that a scenario names, as it was read; `None` if it has phases instead.
fn linked_file(
    source: &Source,
    file: &ScenarioFile,
) -> Result<Option<Result<Source, Diagnostics>>, Problem> {
    let help = "give one of [[phase]] tables, `plan = \"file.json\"` and `script = \"file.js\"`";
    let (key, name) = match (&file.plan, &file.script, file.phase.is_empty()) {
        (_, None, _) if file.args.is_some() => {
            return Err(Problem::new(path!["args"], "only a script takes `args`", "remove it"));
        }
        (None, None, false) => return Ok(None),
        (None, None, true) => {
            return Err(Problem::new(path!["phase"], "the scenario has no workload", help));
        }
        (Some(name), None, true) => ("plan", name),
        (None, Some(name), true) => ("script", name),
        (plan, ..) => {
            let key = if plan.is_some() { "plan" } else { "script" };
            return Err(Problem::new(path![key], "the scenario has more than one workload", help));
        }
    };
    let path = Path::new(source.name()).with_file_name("").join(name.replace('\\', "/"));
    let shown = path.to_string_lossy();
    let opened = File::open(&path).map_err(|cause| {
        let message = format!("cannot read {}: {cause}", quoted(&shown));
        Problem::new(path![key], message, "the path is taken from the scenario's folder")
    })?;
    Ok(Some(Source::read(&shown, Ok(opened))))
}
