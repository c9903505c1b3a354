//! Resolves a script's calls as a run would, once for each set of options.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use fanout_core::ModelSpec;
use fanout_core::plan::ResolvedAgent;
use fanout_job::{JobError, Resolver};
use fanout_provider::TokenCounter;
use fanout_script::{AgentCall, AgentOptions};

use crate::scenario::{AgentGroup, Request, StandIns, StatedSizes};
use crate::{KnownSizes, Scenario};

/// A shorter prompt is counted as fast as it is looked up.
const LONG_PROMPT_BYTES: usize = 32;
const MAX_COUNTS: usize = 20_000;

/// What all the runs of a forecast share.
pub(super) struct CallResolver {
    resolver: Mutex<Resolver>,
    stated: HashMap<String, StatedSizes>,
    /// The counts of long prompts, by their calls' keys. Every setting of a sweep meets the same.
    counts: RwLock<HashMap<String, TokenCounter>>,
}

/// The calls that one run has resolved, without their prompts.
#[derive(Default)]
pub(super) struct Templates(HashMap<OptionsKey, Template>);

/// The role, model, effort and agent type, then the tools, the turns and the schema's digest.
type OptionsKey = ([Option<String>; 4], Option<Vec<String>>, Option<NonZeroU32>, Option<u64>);

pub(super) struct Template {
    /// The role whose sizes apply.
    pub role: Arc<str>,
    agent: ResolvedAgent,
    request: Request,
    stated: StatedSizes,
}

impl CallResolver {
    pub fn new(scenario: &Scenario) -> Self {
        let resolver = scenario.resolver().matching_patterns();
        let roles = resolver.config().roles.names();
        let stated = roles.map(|role| (role.to_owned(), scenario.stated_sizes(role))).collect();
        Self { resolver: Mutex::new(resolver), stated, counts: RwLock::default() }
    }

    /// The agent of `call`, and what is known of its sizes.
    pub fn fill(&self, template: &Template, call: &AgentCall) -> (ResolvedAgent, KnownSizes) {
        let known = template.request.sizes(&[], || self.count(call));
        let prompt_tokens =
            known.first_input.unwrap_or(template.stated.first_call(call.text_bytes()));
        (ResolvedAgent { prompt_tokens, ..template.agent.clone() }, known)
    }

    fn count(&self, call: &AgentCall) -> TokenCounter {
        if call.prompt.len() < LONG_PROMPT_BYTES {
            return TokenCounter::of(&call.prompt);
        }
        let known =
            self.counts.read().unwrap_or_else(PoisonError::into_inner).get(&call.key).copied();
        known.unwrap_or_else(|| {
            let count = TokenCounter::of(&call.prompt);
            let mut counts = self.counts.write().unwrap_or_else(PoisonError::into_inner);
            if counts.len() == MAX_COUNTS {
                counts.clear();
            }
            counts.insert(call.key.clone(), count);
            count
        })
    }

    pub fn template<'a>(
        &self,
        templates: &'a mut Templates,
        call: &AgentCall,
        stand_ins: &StandIns,
    ) -> Result<&'a Template, JobError> {
        let AgentOptions { model, effort, agent_type, role, tools, max_turns, schema, .. } =
            call.options.clone();
        let own_role =
            role.filter(|name| self.stated.keys().any(|it| it.eq_ignore_ascii_case(name.trim())));
        let role = own_role.or_else(|| Some(stand_ins.of(call).role));
        let digest = schema.map(|schema| schema.digest());
        Ok(match templates.0.entry(([role, model, effort, agent_type], tools, max_turns, digest)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let template = self.resolve(call, place.key().0[0].clone())?;
                place.insert(template)
            }
        })
    }

    /// The request is the run's own, even if `[stand_in]` gives the call another `role`.
    fn resolve(&self, call: &AgentCall, role: Option<String>) -> Result<Template, JobError> {
        let mut resolver = self.resolver.lock().unwrap_or_else(PoisonError::into_inner);
        let mut call = AgentCall {
            label: call.label.clone(),
            options: call.options.clone(),
            ..AgentCall::default()
        };
        let (_, instructions) = resolver.resolve_options(&call)?;
        call.options.role = role;
        let (agent, sized_as) = resolver.resolve_options(&call)?;
        let (role, max_tokens) = (sized_as.role, agent.role.max_tokens.get().into());
        let stated = self.stated[&*role];
        let request = Request::new(&mut resolver, instructions, max_tokens, stated);
        Ok(Template { role, agent, request, stated })
    }
}

impl Template {
    /// The model that serves it.
    pub fn model(&self) -> &ModelSpec {
        &self.agent.model
    }

    /// Its group. `own_model` is the job's.
    pub fn group(&self, own_model: Option<&String>) -> AgentGroup {
        let known = self.request.sizes(&[], TokenCounter::default);
        let written = self.agent.role.model.as_ref().filter(|name| !name.starts_with(':'));
        AgentGroup::new(self.role.clone(), known, written.or(own_model).cloned(), self.model())
    }
}
