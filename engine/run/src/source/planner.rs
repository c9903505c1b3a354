//! The agents of a run that began with only a goal: a planner, then its agents, round after round.

use std::sync::Arc;

use fanout_core::plan::{Acceptance, Agent, JUDGE, Plan, SYNTH};
use fanout_core::{AgentId, EventKind, Graph, NodeKind, Outcome, Summary};
use fanout_job::{JobError, Resolver};

use super::{AgentSource, Batch, Intake, Product, output_ids};
use crate::journal::{History, Record, Rounds};
use crate::{Form, Goal, Proposal, Strategy, single_worker};

const RESOLVED_BEFORE: &str = "it was resolved before the run began";

/// A plan, and how much of it is yet to be written.
pub struct PlannerSource {
    plan: Arc<Plan>,
    rounds: Rounds,
    strategy: Strategy,
    resolver: Resolver,
    isolates: bool,
    /// Whether the plan is only written, and not run.
    is_draft: bool,
    /// Whether the run has a planner that has yet to propose.
    is_planning: bool,
    /// Why one worker stands in for a plan, if it does.
    fallback: Option<String>,
}

impl PlannerSource {
    /// Plans the goal of `plan`. A draft is only written, and not run.
    ///
    /// The planner, each built-in role, the fallback and the final review are resolved now, so that
    /// a wrong setting is refused before the planner is paid.
    pub fn new(
        plan: Plan,
        strategy: Strategy,
        mut resolver: Resolver,
        is_draft: bool,
    ) -> Result<Self, JobError> {
        resolver.resolve_plan(&plan)?;
        resolver.resolve_planner(Graph::default(), 1)?;
        let readers =
            [JUDGE, SYNTH].map(|role| Agent { role: Some(role.into()), ..Agent::new(role, "") });
        resolver
            .resolve_onto(Graph::default(), &Plan { tasks: readers.into(), ..Plan::default() })?;
        let (plan, rounds) = (Arc::new(plan), Rounds::default());
        let mut source = Self {
            plan,
            rounds,
            strategy,
            resolver,
            isolates: false,
            is_draft,
            is_planning: false,
            fallback: None,
        };
        let (_, worker) = source.resolver.resolve_plan(&source.single_worker())?;
        source.isolates = worker.iter().any(|it| it.isolated);
        Ok(source)
    }

    fn next_goal(&self) -> Goal {
        let form = match (&*self.plan.phases, &*self.plan.tasks) {
            ([], []) => self.strategy.form,
            ([], _) => Form::Tasks,
            _ => Form::Phases,
        };
        Goal::new(self.plan.clone(), form, self.rounds.planned + 1, self.resolver.config())
    }

    /// The plan of one worker, for a planner that gave none.
    fn single_worker(&self) -> Plan {
        let goal = self.next_goal();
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

    fn add_round(
        &mut self,
        run: &mut Intake<'_>,
        goal: &Goal,
        round: Plan,
    ) -> Result<(), JobError> {
        let problems = goal.problems(&round);
        if !problems.is_empty() {
            return Err(JobError::Plan(problems));
        }
        let part = self.part(round, Acceptance::None);
        let batch = self.resolver.resolve_onto(run.graph().clone(), &part)?;
        (self.plan, self.rounds.planned) = (Arc::new(goal.extended(&part)), goal.round);
        self.record_plan(run);
        run.announce(EventKind::Planned { round: goal.round, plan: Arc::new(part) });
        if !self.is_draft {
            run.add(batch.into());
        }
        Ok(())
    }

    /// Adds the final review, which has waited to see what the last round is.
    fn end_planning(&mut self, run: &mut Intake<'_>) {
        let review = self.part(Plan::default(), self.plan.acceptance.clone());
        let batch = self.resolver.resolve_onto(run.graph().clone(), &review);
        run.add(batch.expect(RESOLVED_BEFORE).into());
        run.seal();
    }

    fn record_plan(&self, run: &mut Intake<'_>) {
        run.record(Record::Plan { plan: self.plan.clone(), rounds: Some(self.rounds) });
    }
}

impl AgentSource for PlannerSource {
    fn title(&self) -> String {
        self.plan.request().unwrap_or_default().to_owned()
    }

    fn isolates(&self) -> bool {
        self.isolates
    }

    /// Rounds that earlier tries planned for the same goal are not planned again.
    fn open(&mut self, history: &mut History) -> Result<(Batch, Option<Record>), JobError> {
        if let (Some(stored), Some(rounds)) = (&history.plan, history.rounds)
            && stored.purpose() == self.plan.purpose()
            && self.plan.needs_planning()
        {
            (self.plan, self.rounds) = (Arc::new(self.next_goal().extended(stored)), rounds);
        }
        let so_far = self.part(Plan::clone(&self.plan), Acceptance::None);
        let record = history.plan_record(self.plan.clone(), Some(self.rounds));
        Ok((self.resolver.resolve_plan(&so_far)?.into(), record))
    }

    /// Adds the next round's planner, which waits for the agents so far.
    fn supply(&mut self, run: &mut Intake<'_>) {
        if std::mem::replace(&mut self.is_planning, true) {
            return;
        }
        run.warn(self.resolver.take_warnings());
        if !self.wants_round() {
            return self.end_planning(run);
        }
        let planner = self.resolver.resolve_planner(run.graph().clone(), self.rounds.planned + 1);
        run.add(planner.expect(RESOLVED_BEFORE).into());
    }

    fn adds_readers(&self) -> bool {
        true
    }

    /// Goes on without a planner that gave no proposal.
    fn on_settled(&mut self, run: &mut Intake<'_>, agent: AgentId, outcome: &Outcome, _: &str) {
        match outcome {
            _ if run.graph()[agent].kind != NodeKind::Planner => {}
            // A fault that ends the run, such as a wrong key, leaves the planning to the next try.
            Outcome::Failed(cause) if !run.is_over() => {
                self.on_proposal(run, Proposal::Failed(cause.to_string()));
            }
            Outcome::Skipped(_) => run.seal(),
            _ => {}
        }
    }

    fn goal(&self) -> Option<Goal> {
        Some(self.next_goal())
    }

    fn on_proposal(&mut self, run: &mut Intake<'_>, proposal: Proposal) {
        self.is_planning = false;
        let goal = self.next_goal();
        let fault = match proposal {
            Proposal::Run(round) => match self.add_round(run, &goal, round) {
                Ok(()) => return self.supply(run),
                Err(error) => error.to_string(),
            },
            Proposal::Enough if goal.round > 1 => {
                self.rounds.is_enough = true;
                self.record_plan(run);
                return self.end_planning(run);
            }
            Proposal::Enough => "it proposed no agents".to_owned(),
            Proposal::Failed(fault) => fault,
        };
        let mut warn = |message: String| {
            run.announce(EventKind::Warning { agent: None, message: message.into() });
        };
        if goal.round > 1 {
            warn(format!("round {} could not be planned: {fault}", goal.round));
            return self.end_planning(run);
        }
        warn(format!("the planner gave no valid plan, so one worker takes the goal: {fault}"));
        self.fallback = Some(fault);
        self.add_round(run, &goal, single_worker(&goal.text, goal.form)).expect(RESOLVED_BEFORE);
        self.supply(run);
    }

    /// A draft has a plan even if the planner's call ended the run.
    fn product(&self, summary: &Summary) -> Product {
        if !self.is_draft {
            return Product::Answers(output_ids(&self.plan));
        }
        let (mut plan, mut fallback) = (Plan::clone(&self.plan), self.fallback.clone());
        if plan.needs_planning() {
            let cause = summary.stop_detail.as_deref().map(str::to_owned);
            (plan, fallback) =
                (self.single_worker(), cause.or(Some(summary.stop_reason.to_string())));
        }
        if plan.tasks.is_empty() {
            plan.objective = plan.goal.take();
        }
        Product::Plan { plan: Box::new(plan), fallback }
    }
}
