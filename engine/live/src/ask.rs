//! From a goal straight to an answer.

use std::num::NonZeroU32;
use std::path::Path;

use fanout_core::RunState;
use fanout_core::plan::{Plan, Role, WORKER};
use fanout_history::Heading;
use fanout_provider::{Effort, ModelName};
use fanout_run::single_worker;
use fanout_store::{RunId, Store};

use crate::journal;
use crate::{Config, Form, Report, Run, RunError, Strategy};

const SYSTEM_PROMPT: &str = "Do what the user asks, completely. Nobody can answer questions, so \
    make reasonable assumptions and state them. Your final message is all that the user will see: \
    put the result itself in it, and say plainly what you could not do.";
/// Thinking counts against the output cap.
const EXTENDED_MAX_TOKENS: NonZeroU32 = NonZeroU32::new(32_000).unwrap();

/// How much work goes into an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    /// One agent.
    Normal,
    /// One agent at high effort.
    Extended,
    /// As many agents as a planner sees fit.
    Ultra(Strategy),
}

impl Run<'_> {
    /// Works on `goal` until there is an answer, which is the report's final output.
    pub async fn ask(mut self, goal: &str, tier: Tier) -> Result<Report, RunError> {
        match tier {
            Tier::Normal => {}
            Tier::Extended => raise_effort(&mut self.config),
            Tier::Ultra(strategy) => return self.pursue(Plan::of_goal(goal), strategy).await,
        }
        let own_prompt = self.config.system_prompts.entry(WORKER.into());
        own_prompt.or_insert_with(|| SYSTEM_PROMPT.into());
        self.execute(single_worker(goal, Form::Phases)).await
    }

    /// A goal of `question`, then what the `earlier` run was asked and what it answered. By default
    /// that is this run if it has an answer, or else the latest in the working folder.
    pub async fn follow_up(
        &mut self,
        question: &str,
        earlier: Option<RunId>,
    ) -> Result<String, RunError> {
        let store = &*self.store;
        let opening =
            format!("{question}\n\nThis follows up on an earlier request and its answer.");
        let own = exchange(store, &self.id).await.unwrap_or_default();
        let earlier = match (earlier, own) {
            // The run is being resumed, and must keep its goal whatever was answered since.
            (_, (goal, _)) if goal.starts_with(&opening) => return Ok(goal),
            (Some(id), _) => id,
            (None, (_, Some(_))) => self.id.clone(),
            (None, _) => latest_in(store, self.config.tools.folder.as_deref()).await?,
        };
        let (request, answer) = exchange(store, &earlier).await?;
        let answer = answer.ok_or(RunError::Unanswered(earlier))?;
        Ok(format!(
            "{opening}\n<earlier_request>\n{request}\n</earlier_request>\n\
             <earlier_answer>\n{answer}\n</earlier_answer>"
        ))
    }
}

fn raise_effort(config: &mut Config) {
    let worker = config.roles.configure(WORKER);
    let mut model = ModelName::of(&worker.model);
    let effort = model.effort.or(ModelName::of(&config.model).effort);
    model.effort = effort.max(Some(Effort::High));
    worker.model = Some(model.to_string());
    if worker.max_tokens == Role::named(WORKER).max_tokens {
        worker.max_tokens = EXTENDED_MAX_TOKENS;
    }
}

/// What run `id` was asked, and what it answered if it has.
async fn exchange(store: &dyn Store, id: &RunId) -> Result<(String, Option<String>), RunError> {
    let history = journal::read(store, id).await?;
    let plan = history.plan.clone().unwrap_or_default();
    let answers = plan.outputs().filter_map(|agent| history.answer(&agent.id));
    let answer = answers.map(|it| &*it.text).collect::<Vec<_>>().join("\n\n");
    let request = plan.request().unwrap_or_default().to_owned();
    Ok((request, Some(answer).filter(|text| !text.is_empty())))
}

/// The run that last gave an answer in `folder`.
async fn latest_in(store: &dyn Store, folder: Option<&Path>) -> Result<RunId, RunError> {
    let folder = folder.map(Path::to_string_lossy);
    let runs = store.list().await?.into_iter().filter_map(|run| {
        let heading: Heading = serde_json::from_str(&run.summary).ok()?;
        let summary = heading.summary?;
        let has_answer = summary.state == RunState::Done && summary.agents.done > 0;
        let is_here = heading.folder.as_deref() == folder.as_deref();
        (has_answer && is_here).then_some((heading.unix_ms, run.id))
    });
    runs.max().map(|(_, id)| id).ok_or(RunError::NoEarlierAnswer)
}
