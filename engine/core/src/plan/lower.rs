//! From a plan to the scheduler's graph. Forecasts and real runs both go through here.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Acceptance, Agent, JUDGE, OnFail, PLANNER, Phase, Plan, Role, order::Order};
use crate::{
    AgentId, AgentSpec, Barrier, Budget, Graph, Micros, ModelSpec, NodeKind, PhaseId, PhaseSpec,
};

/// The key of the node that carries a plan's own acceptance.
pub const FINAL_REVIEW: &str = "#review";

/// The key of the node that writes a plan. Later rounds add their number, as in `#plan2`.
pub const PLANNING: &str = "#plan";

const DEFAULT_ATTEMPTS: u32 = 3;
/// The bytes of text that are taken for one token before any server has counted them.
pub const BYTES_PER_TOKEN: usize = 4;

/// What only a driver knows about an agent.
#[derive(Clone, Debug)]
pub struct ResolvedAgent {
    /// Its tools, turns and output cap: [`Roles::of`](super::Roles::of), and any agent type's.
    pub role: Role,
    /// The model that it calls.
    pub model: ModelSpec,
    /// The tokens of its first call, its inputs aside.
    pub prompt_tokens: u64,
}

/// A plan as the scheduler runs it.
#[derive(Clone, Debug, Default)]
pub struct Lowered {
    /// The graph.
    pub graph: Graph,
    /// What the plan says of each node, by [`AgentId`]. A critic is a judge whose prompt is the
    /// rubric; the final review has the plan's purpose and acceptance.
    pub agents: Vec<Agent>,
}

impl ResolvedAgent {
    /// The node of an agent with no inputs. Its role and its model join
    /// `graph`, if they are new.
    pub fn node(self, graph: &mut Graph, key: &str, role: &str, phase: PhaseId) -> AgentSpec {
        AgentSpec {
            has_tools: self.role.has_tools(),
            max_turns: self.role.max_turns.get(),
            max_tokens: self.role.max_tokens.get().into(),
            prompt_tokens: self.prompt_tokens,
            ..AgentSpec::new(key, phase, graph.add_role(role), graph.add_model(self.model))
        }
    }
}

impl Plan {
    /// The graph of a valid plan. `resolve` is asked about every node, critics included.
    ///
    /// # Panics
    /// If an input is unknown or circular, which [`problems`](Self::problems) rules out.
    pub fn lower<E>(
        &self,
        resolve: impl FnMut(&Agent) -> Result<ResolvedAgent, E>,
    ) -> Result<Lowered, E> {
        self.lower_onto(Lowered::default(), None, resolve)
    }

    /// The same after the nodes of `base`, which this plan's agents may read. Those that read
    /// nothing wait for `after`.
    pub fn lower_onto<E>(
        &self,
        base: Lowered,
        after: Option<AgentId>,
        resolve: impl FnMut(&Agent) -> Result<ResolvedAgent, E>,
    ) -> Result<Lowered, E> {
        let keys = base.graph.agents().iter().map(|node| node.key.clone());
        let ids = keys.zip(base.graph.ids()).collect();
        let mut builder = Builder { plan: self, resolve, after, ids, lowered: base };
        for (number, phase) in self.phases.iter().enumerate() {
            let id = builder.lowered.graph.add_phase(phase_spec(phase, number));
            phase.agents.iter().try_for_each(|agent| builder.add_agent(agent, id))?;
        }
        builder.add_tasks()?;
        builder.add_final_review()?;
        Ok(builder.lowered)
    }
}

impl From<Graph> for Lowered {
    /// For a caller that keeps its own account of the nodes so far.
    fn from(graph: Graph) -> Self {
        Self { graph, agents: Vec::new() }
    }
}

impl Lowered {
    /// Adds the planner of `round`, from 1, in a phase of its own. It reads every agent so far.
    pub fn add_planner(&mut self, round: u32, resolved: ResolvedAgent) -> AgentId {
        let (key, title) = match round {
            1 => (PLANNING.to_owned(), "Plan".to_owned()),
            _ => (format!("{PLANNING}{round}"), format!("Plan round {round}")),
        };
        let graph = &mut self.graph;
        let phase = graph.add_phase(PhaseSpec { title: title.into(), ..PhaseSpec::default() });
        let (role, model) = (graph.add_role(PLANNER), graph.add_model(resolved.model));
        let is_agent = |&id: &AgentId| graph[id].kind == NodeKind::Agent;
        let planner = AgentSpec {
            label: "Planner".into(),
            kind: NodeKind::Planner,
            inputs: graph.ids().filter(is_agent).collect(),
            max_tokens: resolved.role.max_tokens.get().into(),
            prompt_tokens: resolved.prompt_tokens,
            ..AgentSpec::new(&*key, phase, role, model)
        };
        self.agents.push(Agent::planner(key));
        graph.add_agent(planner)
    }
}

fn phase_spec(phase: &Phase, number: usize) -> PhaseSpec {
    let title = match phase.title.trim() {
        "" => format!("Phase {}", number + 1).into(),
        title => title.into(),
    };
    let (usd, tokens) = (phase.budget_usd.map(Into::into), phase.budget_tokens.map(Into::into));
    PhaseSpec { title, budget: Budget { usd, tokens } }
}

struct Builder<'a, C> {
    plan: &'a Plan,
    resolve: C,
    after: Option<AgentId>,
    ids: HashMap<Arc<str>, AgentId>,
    lowered: Lowered,
}

impl<E, C: FnMut(&Agent) -> Result<ResolvedAgent, E>> Builder<'_, C> {
    fn add_tasks(&mut self) -> Result<(), E> {
        let mut tasks: Vec<_> =
            Order::of(&self.plan.tasks).waves.into_iter().zip(&self.plan.tasks).collect();
        tasks.sort_by_key(|(wave, _)| *wave);
        for wave in tasks.chunk_by(|a, b| a.0 == b.0) {
            let title = format!("Wave {}", wave[0].0 + 1).into();
            let phase = self.lowered.graph.add_phase(PhaseSpec { title, ..PhaseSpec::default() });
            wave.iter().try_for_each(|(_, task)| self.add_agent(task, phase))?;
        }
        Ok(())
    }

    fn add_agent(&mut self, agent: &Agent, phase: PhaseId) -> Result<(), E> {
        let spec = self.spec(agent, phase)?;
        self.add_node(agent, spec)
    }

    /// Reviews what no agent reads, which is the plan's combined output.
    fn add_final_review(&mut self) -> Result<(), E> {
        let graph = &self.lowered.graph;
        if self.plan.acceptance.is_none() || graph.agents().is_empty() {
            return Ok(());
        }
        let is_agent = |&id: &AgentId| graph[id].kind == NodeKind::Agent;
        let is_sink = |id: &AgentId| is_agent(id) && !graph.dependents(*id).iter().any(is_agent);
        let inputs: Vec<AgentId> = graph.ids().filter(is_sink).collect();
        let last_phase = PhaseId(graph.phases().len() as u32 - 1);
        let review = Agent {
            label: Some("Final review".to_owned()),
            role: Some(JUDGE.to_owned()),
            inputs_from: inputs.iter().map(|&id| graph[id].key.to_string()).collect(),
            acceptance: self.plan.acceptance.clone(),
            ..Agent::new(FINAL_REVIEW, self.plan.purpose().unwrap_or_default())
        };
        // Another attempt would only review the same text again.
        let on_fail = crate::OnFail::Retry { max_attempts: 1 };
        let spec =
            AgentSpec { kind: NodeKind::FinalReview, on_fail, ..self.spec(&review, last_phase)? };
        self.add_node(&review, spec)
    }

    fn spec(&mut self, agent: &Agent, phase: PhaseId) -> Result<AgentSpec, E> {
        let graph = &mut self.lowered.graph;
        let base = (self.resolve)(agent)?.node(graph, &agent.id, agent.role(), phase);
        // A task names what it depends on; a phase's agent may also rely on earlier agents' files.
        let may_read_files = base.has_tools && self.plan.tasks.is_empty();
        Ok(AgentSpec {
            label: agent.label().into(),
            inputs: agent.inputs_from.iter().map(|id| self.ids[id.as_str()]).collect(),
            after: self.after.filter(|_| agent.inputs_from.is_empty()),
            barrier: if may_read_files { Barrier::Always } else { Barrier::ByDispatch },
            on_fail: self.on_fail(agent),
            max_duration: agent.max_duration_ms.map(|millis| Micros::millis(millis.get())),
            max_total_tokens: agent.max_tokens.map(Into::into),
            ..base
        })
    }

    fn add_node(&mut self, agent: &Agent, mut spec: AgentSpec) -> Result<(), E> {
        self.lowered.agents.push(agent.clone());
        spec.acceptance = match &agent.acceptance {
            Acceptance::None | Acceptance::Contains { .. } => crate::Acceptance::None,
            Acceptance::Manual => crate::Acceptance::Manual,
            Acceptance::LlmJudge { rubric } => {
                let critic = Agent {
                    role: Some(JUDGE.to_owned()),
                    ..Agent::new(format!("{}#critic", agent.id), rubric)
                };
                let ResolvedAgent { role, model, .. } = (self.resolve)(&critic)?;
                self.lowered.agents.push(critic);
                crate::Acceptance::Critic {
                    model: self.lowered.graph.add_model(model),
                    max_tokens: role.max_tokens.get().into(),
                }
            }
        };
        self.ids.insert(spec.key.clone(), self.lowered.graph.add_agent(spec));
        Ok(())
    }

    fn on_fail(&self, agent: &Agent) -> crate::OnFail {
        let usual = if self.plan.tasks.is_empty() { OnFail::Degrade } else { OnFail::Retry };
        let attempts = agent.max_attempts.or(self.plan.max_attempts);
        match agent.on_fail.or(self.plan.on_fail).unwrap_or(usual) {
            OnFail::Retry => {
                crate::OnFail::Retry { max_attempts: attempts.map_or(DEFAULT_ATTEMPTS, Into::into) }
            }
            OnFail::Degrade => crate::OnFail::Degrade,
            OnFail::Compensate => crate::OnFail::Compensate,
            OnFail::Escalate => crate::OnFail::Escalate,
        }
    }
}
