//! Runs a script inside a simulation.

use std::collections::BTreeSet;
use std::sync::Arc;

use fanout_core::{
    AgentId, Event, EventKind, Graph, Micros, ModelId, Outcome, Scheduler, Settings, StopReason,
};
use fanout_gateway::Gateway;
use fanout_script::{ErrorKind, ResolvedCall, RunOptions, ScriptError, Session};

use super::resolve::{CallResolver, Templates};
use super::stand_in::Answers;
use super::{MAX_DRAWS, ScriptJob};
use crate::driver::Driver;
use crate::scenario::AgentGroup;
use crate::{Experiment, Forecaster, KnownSizes, Scenario, Simulation};

/// Simulates a scenario's script under any settings and seed.
pub struct ScriptForecaster {
    scenario: Scenario,
    job: Arc<ScriptJob>,
    resolver: CallResolver,
    /// The kinds of agent met in the dry run.
    pub(crate) groups: BTreeSet<AgentGroup>,
    /// Every role, and the models met in the dry run. The script adds the agents.
    base: Experiment,
}

impl ScriptForecaster {
    /// With the roles, models and gateways of `scenario`.
    pub fn new(scenario: &Scenario, job: Arc<ScriptJob>) -> Self {
        let (environment, mut graph) = (&scenario.environment, Graph::default());
        let roles = environment.roles();
        for role in roles.names() {
            graph.add_role(role);
        }
        let (resolver, own_model) = (CallResolver::new(scenario), scenario.config().model);
        let (mut templates, mut groups) = (Templates::default(), BTreeSet::new());
        for call in &job.dry_run().calls {
            // A call that cannot be resolved is refused in each run, as in a real one.
            if let Ok(template) = resolver.template(&mut templates, call, &job.setup.stand_ins) {
                graph.add_model(template.model().clone());
                groups.insert(template.group(own_model.as_ref()));
            }
        }
        graph.add_model(scenario.model(None));
        let base = Experiment {
            roles: roles.names().map(|role| environment.sizes(role)).collect(),
            gateways: graph.models().iter().map(|model| environment.gateway(&model.name)).collect(),
            graph: Arc::new(graph),
            ..Experiment::default()
        };
        Self { scenario: scenario.clone(), job, resolver, groups, base }
    }

    /// The same script with the sizes, models and gateways of `base`.
    pub fn on(self, base: Experiment) -> Self {
        Self { base, ..self }
    }

    /// Draws new answers while the script throws with no agent failed: it cannot use those.
    fn simulate(
        &self,
        settings: &Settings,
        seed: u64,
        record_events: bool,
    ) -> (Simulation, Vec<Event>) {
        let run_with = |draw| {
            let driver = Driver::new(&self.base, settings, seed, record_events);
            driver.with_script(ScriptRun::new(self, settings, seed, draw)).run()
        };
        let is_usable = |(run, _): &(Simulation, _)| {
            let threw =
                run.script_error.as_ref().is_some_and(|error| error.kind == ErrorKind::Threw);
            let is_explained =
                run.summary.agents.failed > 0 || run.summary.stop_reason != StopReason::Failed;
            !threw || is_explained || self.job.dry_run().failure.is_some()
        };
        (0..MAX_DRAWS).map(run_with).find(is_usable).unwrap_or_else(|| run_with(0))
    }
}

impl Forecaster for ScriptForecaster {
    fn run(&self, settings: &Settings, seed: u64) -> Simulation {
        self.simulate(settings, seed, false).0
    }

    fn record(&self, settings: &Settings, seed: u64) -> (Simulation, Vec<Event>) {
        self.simulate(settings, seed, true)
    }

    fn model_name(&self, model: ModelId) -> Arc<str> {
        let known = self.base.graph.models().get(model.index());
        known.map_or_else(|| "a rarely used model".into(), |model| model.name.clone())
    }
}

/// One simulated run of a script. Every node of the graph is one of its calls, in order.
pub(crate) struct ScriptRun<'a> {
    forecaster: &'a ScriptForecaster,
    session: Session,
    answers: Answers<'a>,
    templates: Templates,
    /// By `AgentId`.
    pub known: Vec<KnownSizes>,
}

impl<'a> ScriptRun<'a> {
    fn new(forecaster: &'a ScriptForecaster, settings: &Settings, seed: u64, draw: u64) -> Self {
        let setup = &forecaster.job.setup;
        let follows_dry_run = forecaster.job.dry_run().failure.is_none();
        let options = RunOptions { follows_dry_run, ..setup.options.clone().under(settings) };
        Self {
            forecaster,
            session: Session::start(&setup.script, options, Vec::new()),
            answers: Answers::new(seed, draw, setup),
            templates: Templates::default(),
            known: Vec::new(),
        }
    }

    /// Lets the script go on, and opens a gateway for any model that is new.
    pub fn sync(
        &mut self,
        scheduler: &mut Scheduler,
        now: Micros,
        gateways: &mut Vec<Gateway>,
        seed: u64,
    ) {
        let Self { forecaster, session, answers, templates, known } = self;
        let earlier = scheduler.graph().agents().len();
        session.sync(scheduler, now, |graph, call, phase, _| {
            let template =
                forecaster.resolver.template(templates, call, &forecaster.job.setup.stand_ins);
            let template = template.map_err(|error| error.to_string())?;
            let (agent, sizes) = forecaster.resolver.fill(template, call);
            known.push(sizes);
            let spec = agent.node(graph, &call.key, &template.role, phase);
            Ok(ResolvedCall { spec, is_answered: false })
        });
        let graph = scheduler.graph();
        for agent in graph.ids().skip(earlier) {
            answers.asked(&session[agent], graph[agent].after.map(AgentId::index));
        }
        for model in &graph.models()[gateways.len()..] {
            let config = forecaster.scenario.environment.gateway(&model.name);
            gateways.push(Gateway::new(config.drawn(seed, gateways.len() as u64)));
        }
    }

    /// Gives the script an agent's stand-in answer of `answer_tokens`, or its failure.
    pub fn settled(
        &mut self,
        agent: AgentId,
        outcome: &Outcome,
        answer_tokens: u64,
        output_tokens: u64,
    ) {
        let call = &self.session[agent];
        let answer = if *outcome == Outcome::Done {
            self.answers.answer(agent.index(), call, answer_tokens)
        } else {
            self.answers.failed();
            String::new()
        };
        self.session.settled(agent, outcome, answer, output_tokens);
    }

    pub fn next_timer(&self) -> Option<Micros> {
        self.session.next_timer()
    }

    /// Puts the script's logs in their places among `events`, and says how it failed, if it did.
    pub fn finish(mut self, events: &mut Vec<Event>) -> Option<ScriptError> {
        if !events.is_empty() {
            events.extend(std::iter::from_fn(|| self.session.poll_event()));
            events.sort_by_key(|event| (matches!(event.kind, EventKind::RunEnd(_)), event.at));
        }
        self.session.ending()?.err().cloned()
    }
}
