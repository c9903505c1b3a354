//! Random jobs, on gateways that have no limits yet.

use std::sync::Arc;

use fanout_core::{
    Acceptance, AgentId, AgentSpec, Barrier, Budget, Graph, Micros, ModelId, ModelSpec, NodeKind,
    OnFail, PhaseId, PhaseSpec, Price, Usd,
};
use fanout_gateway::{GatewayConfig, Quantity};
use fanout_lab::{Experiment, Rejection, RoleSizes};

use super::dice::Dice;

/// Roles by `RoleId`. Only the first has tools.
const ROLES: [&str; 4] = ["worker", "judge", "synth", "critic"];

struct Builder {
    graph: Graph,
    roles: Vec<RoleSizes>,
    max_tokens: u64,
    gateways: Vec<GatewayConfig>,
}

/// One of the shapes that people give a job, and its name.
pub(super) fn realistic(dice: &mut Dice) -> (Experiment, &'static str) {
    let mut job = Builder::new(dice, 1);
    let shape = dice.pick(&["verify", "verify", "map", "map-reduce", "two rounds", "single calls"]);
    let agents = dice.whole(40, 200) as usize;
    match shape {
        "verify" => {
            let workers = job.phase("worker", (agents - 1) / 2, |_| Vec::new());
            let judges = job.phase("judge", workers.len(), |index| vec![workers[index]]);
            job.phase("synth", 1, |_| judges.clone());
        }
        "map" => _ = job.phase("worker", agents, |_| Vec::new()),
        "map-reduce" => {
            let workers = job.phase("worker", agents * 9 / 10 - 1, |_| Vec::new());
            let groups: Vec<_> = workers.chunks(10).collect();
            let reducers = job.phase("judge", groups.len(), |index| groups[index].to_vec());
            job.phase("synth", 1, |_| reducers.clone());
        }
        "two rounds" => {
            let drafts = job.phase("worker", agents / 3, |_| Vec::new());
            let reviews = job.phase("judge", drafts.len(), |index| vec![drafts[index]]);
            job.phase("worker", drafts.len(), |index| vec![drafts[index], reviews[index]]);
        }
        _ => _ = job.phase("judge", agents, |_| Vec::new()),
    }
    (job.finish(Vec::new()), shape)
}

/// A small phased plan or task graph with dependencies, models and policies all at random.
pub(super) fn tangled(dice: &mut Dice) -> (Experiment, &'static str) {
    let models = dice.pick(&[1, 1, 2]);
    let mut job = Builder::new(dice, models);
    let is_task_graph = dice.chance(0.5);
    let mut earlier: Vec<AgentId> = Vec::new();
    let mut phase = PhaseId(0);
    for _ in 0..dice.whole(1, 4) {
        let usd = dice.maybe(0.05, |dice| Usd::from(dice.spread(0.02, 1.0)));
        let budget = Budget { usd, tokens: None };
        phase = job.graph.add_phase(PhaseSpec { title: "phase".into(), budget });
        let added: Vec<_> = (0..dice.whole(1, 10))
            .map(|_| {
                let mut spec = job.agent(dice.pick(&ROLES[..3]), phase);
                spec.model = ModelId(dice.whole(0, models - 1));
                let share = dice.pick(&[0.0, 0.2, 1.0]);
                spec.inputs = earlier.iter().copied().filter(|_| dice.chance(share)).collect();
                job.graph.add_agent(if is_task_graph { as_task(dice, spec) } else { spec })
            })
            .collect();
        earlier.extend(added);
    }
    if is_task_graph && dice.chance(0.3) {
        let review =
            AgentSpec { kind: NodeKind::FinalReview, inputs: earlier, ..job.agent("judge", phase) };
        job.graph.add_agent(AgentSpec { acceptance: acceptance(dice), ..review });
    }
    let chance = if is_task_graph {
        Rejection { first: dice.pick(&[0.0, 0.05, 0.3]), rework: 0.3 }
    } else {
        Rejection::default()
    };
    let rejection = vec![chance; job.graph.agents().len()];
    (job.finish(rejection), if is_task_graph { "task graph" } else { "plan" })
}

/// Takes away an experiment's agents, and leaves its roles and models.
pub(super) fn clear(experiment: &mut Experiment) {
    let mut graph = Graph::default();
    experiment.graph.models().iter().for_each(|model| _ = graph.add_model(model.clone()));
    ROLES.into_iter().for_each(|role| _ = graph.add_role(role));
    (experiment.graph, experiment.rejection) = (Arc::new(graph), Vec::new());
}

fn as_task(dice: &mut Dice, spec: AgentSpec) -> AgentSpec {
    let retry = |max_attempts| OnFail::Retry { max_attempts };
    let usual = dice.pick(&[OnFail::Degrade, retry(3), retry(1)]);
    let stopping = |dice: &mut Dice| dice.pick(&[OnFail::Compensate, OnFail::Escalate]);
    AgentSpec {
        barrier: Barrier::ByDispatch,
        acceptance: acceptance(dice),
        on_fail: dice.maybe(0.1, stopping).unwrap_or(usual),
        max_duration: dice.maybe(0.05, |dice| dice.time(1.0, 120.0)),
        max_total_tokens: dice.maybe(0.05, |dice| dice.spread(500.0, 100_000.0) as u64),
        ..spec
    }
}

fn acceptance(dice: &mut Dice) -> Acceptance {
    let usual =
        dice.pick(&[Acceptance::None, Acceptance::Critic { model: ModelId(0), max_tokens: 512 }]);
    dice.maybe(0.02, |_| Acceptance::Manual).unwrap_or(usual)
}

impl Builder {
    fn new(dice: &mut Dice, models: u32) -> Self {
        let mut graph = Graph::default();
        let [input, cached, cache_write, output] = [2.0, 0.2, 2.5, 10.0].map(Usd::per_million);
        let price = Some(Price { input, cached, cache_write, output, long_context: None });
        for model in 0..models {
            let name = format!("model-{model}").into();
            graph.add_model(ModelSpec { name, price, ..ModelSpec::default() });
        }
        let roles = ROLES.map(|role| {
            graph.add_role(role);
            sizes(dice, role == "worker")
        });
        let gateways = (0..models).map(|_| unlimited_gateway(dice)).collect();
        Self { graph, roles: roles.into(), max_tokens: dice.pick(&[1024, 2048, 4096]), gateways }
    }

    fn agent(&mut self, role: &str, phase: PhaseId) -> AgentSpec {
        let (has_tools, role_id) = (role == "worker", self.graph.add_role(role));
        let key = format!("{role}-{}", self.graph.agents().len());
        AgentSpec {
            has_tools,
            barrier: if has_tools { Barrier::Always } else { Barrier::ByDispatch },
            max_turns: if has_tools { 16 } else { 4 },
            max_tokens: self.max_tokens,
            prompt_tokens: self.roles[role_id.index()].prompt_tokens.count(0.5),
            ..AgentSpec::new(key, phase, role_id, ModelId(0))
        }
    }

    fn phase(
        &mut self,
        role: &str,
        agents: usize,
        inputs: impl Fn(usize) -> Vec<AgentId>,
    ) -> Vec<AgentId> {
        let phase = self.graph.add_phase(PhaseSpec { title: role.into(), ..PhaseSpec::default() });
        let add = |index| {
            let spec = AgentSpec { inputs: inputs(index), ..self.agent(role, phase) };
            self.graph.add_agent(spec)
        };
        (0..agents).map(add).collect()
    }

    fn finish(self, rejection: Vec<Rejection>) -> Experiment {
        let Self { graph, roles, gateways, .. } = self;
        Experiment { graph: Arc::new(graph), roles, gateways, rejection, ..Experiment::default() }
    }
}

fn sizes(dice: &mut Dice, has_tools: bool) -> RoleSizes {
    let (least_prompt, most_prompt) = if has_tools { (800.0, 15_000.0) } else { (400.0, 3000.0) };
    RoleSizes {
        cached_tokens: 0,
        text_scale: 1.0,
        turns: if has_tools { skewed(dice, 2.0, 8.0, 3.0) } else { Quantity::constant(1.0) },
        prompt_tokens: skewed(dice, least_prompt, most_prompt, 2.0),
        output_tokens: skewed(dice, 80.0, 500.0, 6.0),
        tool_time: skewed(dice, 0.1, 2.0, 30.0),
        tool_tokens: skewed(dice, 100.0, 800.0, 8.0),
    }
}

fn unlimited_gateway(dice: &mut Dice) -> GatewayConfig {
    GatewayConfig {
        first_token: skewed(dice, 0.4, 4.0, 3.0),
        tokens_per_s: skewed(dice, 30.0, 150.0, 2.0),
        reject_time: dice
            .maybe(0.3, |_| Quantity::uniform(0.03, 0.25))
            .unwrap_or(Quantity::constant(0.05)),
        cache_ttl: dice.maybe(0.5, |dice| Micros::secs(dice.pick(&[60, 300, 300]))),
        cached_input_counts: dice.chance(0.5),
        ..GatewayConfig::default()
    }
}

/// A log-normal with its median in the given range, and a tail up to `widest` times that.
fn skewed(dice: &mut Dice, least: f64, most: f64, widest: f64) -> Quantity {
    let median = dice.spread(least, most);
    let p99 = median * dice.spread(1.2, widest);
    Quantity::log_normal(median, p99, 0.0, Some(p99 * 2.0))
}
