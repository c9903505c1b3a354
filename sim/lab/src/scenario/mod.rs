//! Scenarios: a workload, what it runs against, and the settings to run it with.

mod assumptions;
mod build;
mod environment;
mod gateway;
mod incident;
mod load_test;
mod overrides;
mod phases;
mod presets;
mod quantity;
mod review;
mod role;
mod stand_in;
mod unplanned;

use std::collections::BTreeMap;
use std::fs::File;
use std::mem::take;
use std::path::Path;
use std::sync::Arc;

use fanout_core::plan::{Agent, Plan, Roles, WORKER};
use fanout_core::source::{Diagnostics, Document, Kind, Problem, Source, quoted};
use fanout_core::{EngineTable, PriceTable, Settings, StatedLimits, path};
use fanout_script::Script;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::Value;

pub use environment::{DEFAULT_MODEL, Environment};
pub use overrides::{Defaults, Overrides, PriceList};
pub use presets::Preset;
pub(crate) use stand_in::StandIns;

use crate::script::ScriptSetup;
use crate::{Expect, ScriptJob};
use environment::ModelTable;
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
    /// The limits that the user states to the pacer.
    pub limits: StatedLimits,
    /// Its `[expect]` table.
    pub expect: Expect,
    is_gateway_assumed: bool,
    known_price: Option<PriceList>,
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
    role: BTreeMap<String, role::RoleTable>,
    gateway: gateway::GatewayTable,
    price: PriceTable,
    model: BTreeMap<String, ModelTable>,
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
            base: ModelTable { gateway: take(&mut self.gateway), price: self.price },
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

    /// The same from text. Files that a scenario names are found beside the source's name.
    pub fn parse(source: &Source, overrides: &Overrides) -> Result<Self, Diagnostics> {
        Self::parse_with(source, overrides, |_| Vec::new())
    }

    /// The same, with the mistakes that only the caller's `check` can find in a bare plan.
    pub fn parse_with(
        source: &Source,
        overrides: &Overrides,
        check: impl FnOnce(&mut Plan) -> Vec<Problem>,
    ) -> Result<Self, Diagnostics> {
        let kind = source.kind()?;
        if kind == Kind::Scenario {
            return Self::parse_toml(source, overrides);
        }
        let file = ScenarioFile::default();
        let bare = Self::without_workload(source, Environment::typical(), &file, kind, overrides);
        let workload = bare.read_workload(kind, source, None, overrides, check)?;
        Ok(Self { workload, is_gateway_assumed: overrides.gateway.is_none(), ..bare })
    }

    /// A plan that is known to be valid, such as a stored run's, with nothing said around it.
    pub fn of_plan(mut plan: Plan, settings: Settings) -> Self {
        let agents = plan.phases.iter_mut().flat_map(|phase| &mut phase.agents);
        for agent in agents.filter(|agent| Self::is_filler(&agent.prompt)) {
            agent.prompt.clear();
        }
        let mut defaults = Defaults { settings, ..Defaults::default() };
        for agent in plan.agents() {
            defaults.roles.configure(agent.role());
        }
        let overrides = Overrides { defaults: Some(defaults), ..Overrides::default() };
        let (source, file) = (Source::new("plan.json", ""), ScenarioFile::default());
        Self {
            workload: Workload::Plan(plan),
            ..Self::without_workload(&source, Environment::typical(), &file, Kind::Plan, &overrides)
        }
    }

    /// The same job with the gateways, roles and prices of `environment`.
    pub fn against(mut self, environment: Environment) -> Self {
        self.environment.adopt(environment);
        Self { is_gateway_assumed: false, known_price: None, ..self }
    }

    /// The job, if it is a script.
    pub fn script(&self) -> Option<&ScriptJob> {
        match &self.workload {
            Workload::Script(job) => Some(job),
            Workload::Plan(_) => None,
        }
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
        let args = file.args.map(|args| args.to_string());
        let read = |linked| scenario.read_workload(kind, &linked, args, overrides, |_| Vec::new());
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
        let Defaults { mut settings, mut limits, roles } =
            overrides.defaults.clone().unwrap_or_default();
        environment.base_roles = roles;
        for layer in [&file.engine, &overrides.engine] {
            layer.apply(&mut settings);
            layer.limits.apply(&mut limits);
        }
        if kind == Kind::Script {
            settings.suit_script();
        }
        let is_unpriced = environment.base.price == PriceTable::default();
        let stem = Path::new(source.name()).file_stem().unwrap_or_default();
        Self {
            name: file.name.clone().unwrap_or_else(|| stem.to_string_lossy().into_owned()),
            source: source.clone(),
            workload: Workload::Plan(Plan::default()),
            known_price: overrides.known_price.clone().filter(|_| is_unpriced),
            environment,
            engine: file.engine.clone(),
            settings,
            limits,
            expect: file.expect,
            is_gateway_assumed: false,
        }
    }

    fn read_workload(
        &self,
        kind: Kind,
        source: &Source,
        args: Option<String>,
        overrides: &Overrides,
        check: impl FnOnce(&mut Plan) -> Vec<Problem>,
    ) -> Result<Workload, Diagnostics> {
        if kind == Kind::Script {
            let worker = self.environment.sizes(WORKER);
            let setup = ScriptSetup {
                script: Script::parse(source)?,
                args: overrides.args.clone().or(args),
                surroundings: overrides.surroundings.clone(),
                stand_ins: self.environment.stand_ins.clone(),
                answer_cache: Arc::default(),
                typical_output: worker.turns.count(0.5).max(1)
                    * worker.output_tokens.count(0.5).max(1),
            };
            return Ok(Workload::Script(Arc::new(ScriptJob::new(setup, &self.settings))));
        }
        let max_agents = self.settings.agent_limit() as usize;
        Plan::parse_with(source, &self.environment.roles(), max_agents, check).map(Workload::Plan)
    }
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
