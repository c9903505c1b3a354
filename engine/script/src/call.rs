//! One `agent()` call: what was asked, its stable key, and the reply.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use crate::Schema;

/// Names something a script waits for. It depends on the order of calls, so never store it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub(crate) u32);

/// An agent that a script asks for.
#[derive(Clone, Debug, Default)]
pub struct AgentCall {
    /// What to answer with [`Run::reply`](crate::Run::reply).
    pub id: CallId,
    /// A digest of the prompt and options, and which repeat of that content this is.
    pub key: String,
    /// The key that the first release gave it, which also depends on its label.
    pub former_key: String,
    /// The script's label, or one made from the phase and the call's number.
    pub label: String,
    /// The phase the call is shown under.
    pub phase: Option<String>,
    /// The agent's task.
    pub prompt: String,
    /// How it is to run.
    pub options: AgentOptions,
    /// The JavaScript stack at the call, if [`RunOptions::trace_calls`](crate::RunOptions) is set.
    pub stack: Option<String>,
}

/// The options of `agent()` that change what the agent does, as the script wrote them.
#[derive(Clone, Debug, Default)]
pub struct AgentOptions {
    /// The shape the result must have.
    pub schema: Option<Arc<Schema>>,
    /// A model's name, alias or part of a name, perhaps with an effort suffix.
    pub model: Option<String>,
    /// How hard the model should think.
    pub effort: Option<String>,
    /// The name of an agent type.
    pub agent_type: Option<String>,
    /// Whether the agent gets a git worktree of its own.
    pub worktree: bool,
    /// Its role, if it is not a worker.
    pub role: Option<String>,
    /// Its tools, if not its role's.
    pub tools: Option<Vec<String>>,
    /// The most turns that it may take, if not its role's.
    pub max_turns: Option<NonZeroU32>,
}

impl AgentCall {
    /// The size of what the model is sent of it: the prompt and the schema.
    pub fn text_bytes(&self) -> usize {
        self.prompt.len() + self.options.schema.as_ref().map_or(0, |schema| schema.text().len())
    }

    /// The reply that gives this call an answer: text or, if it has a schema, JSON that fits.
    pub fn reply(&self, answer: String) -> Reply {
        if self.options.schema.is_some() { Reply::Structured(answer) } else { Reply::Text(answer) }
    }
}

impl AgentOptions {
    /// The model, unless `model` only sets the effort (`:high`) or says `inherit`.
    pub fn model_name(&self) -> Option<&str> {
        self.model.as_deref().filter(|model| !model.starts_with(':') && *model != "inherit")
    }
}

/// How an agent ended, as its script sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    /// Its final text.
    Text(String),
    /// JSON text that fits the call's schema.
    Structured(String),
    /// It failed; the script gets `null`.
    Failed,
    /// The budget could not pay for it; the call throws.
    OverBudget,
}

/// Hands out keys that do not depend on what other calls came first.
#[derive(Debug, Default)]
pub(crate) struct Keys {
    repeats: HashMap<u64, u32>,
}

impl Keys {
    /// The phase is left out: it only groups the display, and in a pipeline it varies with timing.
    /// So is the call's label, unless it is given as `label`.
    pub(crate) fn agent(
        &mut self,
        AgentCall { prompt, options, .. }: &AgentCall,
        label: &str,
    ) -> String {
        let AgentOptions { role, tools, max_turns, .. } = options;
        let later_options = (role.is_some() || tools.is_some() || max_turns.is_some())
            .then(|| serde_json::json!([role, tools, max_turns]).to_string());
        let fields = [
            Some(prompt.as_str()),
            (!label.is_empty()).then_some(label),
            options.schema.as_deref().map(Schema::canonical),
            options.model.as_deref(),
            options.effort.as_deref(),
            options.agent_type.as_deref(),
            options.worktree.then_some("worktree"),
        ];
        // The first release had only the fields above, and a call without others keeps its key.
        self.next(fields.into_iter().chain(later_options.as_deref().map(Some)))
    }

    pub(crate) fn timer(&mut self, delay_ms: u64) -> String {
        format!("timer-{}", self.next([Some(&*delay_ms.to_string())]))
    }

    /// Journals hold these keys, so the recipe must never change.
    fn next<'a>(&mut self, fields: impl IntoIterator<Item = Option<&'a str>>) -> String {
        let digests: Vec<u8> = fields
            .into_iter()
            .flat_map(|field| field.map_or(0, |text| xxh3_64(text.as_bytes())).to_le_bytes())
            .collect();
        let content = xxh3_64(&digests);
        let repeat = self.repeats.entry(content).or_default();
        *repeat += 1;
        format!("{content:016x}-{repeat}")
    }
}
