//! Grows a run that began with only a goal: a planner, then its agents, round after round.

use std::sync::Arc;

use fanout_core::plan::{Acceptance, Agent, JUDGE, Plan, SYNTH};
use fanout_core::{AgentId, EventKind, Graph, Input, Outcome, Summary};
use fanout_job::Instructions;
use fanout_job::Resolver;

use super::Driver;
use crate::journal::{History, Record, Rounds};
use crate::planner::single_worker;
use crate::{Draft, Form, Goal, JobError, Proposal, RunError, Strategy};

/// A run's plan, and how much of it is yet to be written.
pub(crate) struct Planning {
    pub plan: Arc<Plan>,
    rounds: Rounds,
    strategy: Strategy,
    resolver: Resolver,
    /// Whether the plan is only written, and not run.
    is_draft: bool,
    /// Why one worker stands in for a plan, if it does.
    fallback: Option<String>,
}

impl Planning {
    pub fn new(plan: Plan, strategy: Strategy, resolver: Resolver, is_draft: bool) -> Self {
        let (plan, rounds) = (Arc::new(plan), Rounds::default());
        Self { plan, rounds, strategy, resolver, is_draft, fallback: None }
    }

    /// Casts the planner, each built-in role, the fallback and the final review, so that a wrong
    /// setting is refused before the planner is paid.
    pub fn rehearse(&mut self) -> Result<Vec<Instructions>, RunError> {
        self.resolver.resolve_plan(&self.plan)?;
        self.resolver.resolve_planner(Graph::default(), 1)?;
        let readers =
            [JUDGE, SYNTH].map(|role| Agent { role: Some(role.into()), ..Agent::new(role, "") });
        let readers = Plan { tasks: readers.into(), ..Plan::default() };
        self.resolver.resolve_onto(Graph::default(), &readers)?;
        Ok(self.resolver.resolve_plan(&self.single_worker())?.1)
    }

    /// Takes up the rounds that earlier tries planned for the same goal, and gives their graph.
    pub fn resume(&mut self, history: &History) -> Result<(Graph, Vec<Instructions>), RunError> {
        if let (Some(stored), Some(rounds)) = (&history.plan, history.rounds)
            && stored.purpose() == self.plan.purpose()
            && self.plan.needs_planning()
        {
            (self.plan, self.rounds) = (Arc::new(self.goal().extended(stored)), rounds);
        }
        Ok(self.resolver.resolve_plan(&self.part(Plan::clone(&self.plan), Acceptance::None))?)
    }

    /// The plan as it was written, even if the planner's call ended the run.
    pub fn draft(&mut self, summary: Summary) -> Draft {
        let (mut plan, mut fallback) = (Plan::clone(&self.plan), self.fallback.take());
        if plan.needs_planning() {
            let cause = summary.stop_detail.as_deref().map(str::to_owned);
            (plan, fallback) =
                (self.single_worker(), cause.or(Some(summary.stop_reason.to_string())));
        }
        if plan.tasks.is_empty() {
            plan.objective = plan.goal.take();
        }
        Draft { plan, fallback, summary }
    }

    fn goal(&self) -> Goal {
        let form = match (&*self.plan.phases, &*self.plan.tasks) {
            ([], []) => self.strategy.form,
            ([], _) => Form::Tasks,
            _ => Form::Phases,
        };
        let round = self.rounds.planned + 1;
        Goal::new(self.plan.clone(), form, round, self.resolver.config())
    }

    /// The plan of one worker, for a planner that gave none.
    fn single_worker(&self) -> Plan {
        let goal = self.goal();
        goal.extended(&single_worker(&goal.text, goal.form))
    }

    /// The plan's settings, around the agents of `round` alone.
    fn part(&self, round: Plan, acceptance: Acceptance) -> Plan {
        Plan {
            objective: self.plan.objective.clone(),
            goal: self.plan.goal.clone(),
            on_fail: self.plan.on_fail,
            max_attempts: self.plan.max_attempts,
            acceptance,
            ..round
        }
    }

    fn wants_round(&self) -> bool {
        let max_agents = self.resolver.config().engine.agent_limit() as usize;
        !self.rounds.is_enough
            && self.rounds.planned < self.strategy.rounds.get()
            && self.plan.agents().count() < max_agents
    }
}

impl Driver<'_> {
    /// Takes over the growth of a graph that holds the rounds planned so far.
    pub fn begin_planning(&mut self, planning: Planning) {
        self.open_plan(planning.plan.clone(), Some(planning.rounds));
        self.planning = Some(planning);
        self.next_round();
    }

    pub(super) fn goal_of(&mut self, planner: AgentId) -> Goal {
        let inputs = self.graph()[planner].inputs.iter();
        Goal {
            results: inputs.map(|&input| self.source(input)).collect(),
            ..self.planning().goal()
        }
    }

    /// Goes on without a planner that gave no proposal.
    pub(super) fn on_planner_settled(&mut self, outcome: Outcome) {
        match outcome {
            // A fault that ends the run, such as a wrong key, leaves the planning to the next try.
            Outcome::Failed(cause) if self.scheduler.summary().is_none() => {
                self.take_proposal(Proposal::Failed(cause.to_string()));
            }
            Outcome::Skipped(_) => self.tell(Input::Sealed),
            _ => {}
        }
    }

    pub(super) fn take_proposal(&mut self, proposal: Proposal) {
        let goal = self.planning().goal();
        let fault = match proposal {
            Proposal::Run(round) => match self.add_round(&goal, round) {
                Ok(()) => return self.next_round(),
                Err(error) => error.to_string(),
            },
            Proposal::Enough if goal.round > 1 => {
                self.planning().rounds.is_enough = true;
                self.record_plan();
                return self.end_planning();
            }
            Proposal::Enough => "it proposed no agents".to_owned(),
            Proposal::Failed(fault) => fault,
        };
        if goal.round > 1 {
            self.warn(None, format!("round {} could not be planned: {fault}", goal.round));
            return self.end_planning();
        }
        let note = format!("the planner gave no valid plan, so one worker takes the goal: {fault}");
        self.warn(None, note);
        self.planning().fallback = Some(fault);
        self.add_round(&goal, single_worker(&goal.text, goal.form))
            .expect("it was cast before the run began");
        self.next_round();
    }

    fn add_round(&mut self, goal: &Goal, round: Plan) -> Result<(), RunError> {
        let problems = goal.problems(&round);
        if !problems.is_empty() {
            return Err(JobError::Plan(problems).into());
        }
        let graph = self.graph().clone();
        let planning = self.planning();
        let part = planning.part(round, Acceptance::None);
        let cast = planning.resolver.resolve_onto(graph, &part)?;
        planning.plan = Arc::new(goal.extended(&part));
        planning.rounds.planned = goal.round;
        let is_draft = planning.is_draft;
        self.record_plan();
        self.announce(EventKind::Planned { round: goal.round, plan: Arc::new(part) });
        if !is_draft {
            self.grow(cast);
        }
        Ok(())
    }

    fn next_round(&mut self) {
        let warnings = self.planning().resolver.take_warnings();
        self.queue_warnings(warnings);
        let graph = self.graph().clone();
        let planning = self.planning();
        if !planning.wants_round() {
            return self.end_planning();
        }
        let round = planning.rounds.planned + 1;
        let cast = planning.resolver.resolve_planner(graph, round);
        self.grow(cast.expect("it was cast before the run began"));
    }

    /// Adds the final review, which has waited to see what the last round is.
    fn end_planning(&mut self) {
        let graph = self.graph().clone();
        let planning = self.planning();
        let review = planning.part(Plan::default(), planning.plan.acceptance.clone());
        let cast = planning.resolver.resolve_onto(graph, &review);
        self.grow(cast.expect("it was cast before the run began"));
        self.tell(Input::Sealed);
    }

    fn record_plan(&mut self) {
        let Planning { plan, rounds, .. } = self.planning();
        let (plan, rounds) = (plan.clone(), Some(*rounds));
        self.writer.record(&Record::Plan { plan, rounds });
    }

    pub fn planning(&mut self) -> &mut Planning {
        self.planning.as_mut().expect("only a run that plans has a planner")
    }
}
