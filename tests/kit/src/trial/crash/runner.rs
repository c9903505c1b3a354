//! A runner that does what its agent's prompt says, with no model and no tools.

use fanout_core::random::key_of;
use fanout_core::{AgentId, CallError, CallSize, ErrorKind, Input, Next, Usage};
use fanout_provider::{Message, Turn};
use fanout_run::{Attempt, Checkpoint, Update};
use fanout_tools::Claim;
use serde_json::json;

pub(super) const CALL_SIZE: u64 = 1000;

pub(super) struct Runner {
    agent: AgentId,
    /// Whether each of its turns with tools writes.
    writes: Vec<bool>,
    /// Its answer, or `None` if the model declines to give one.
    answer: Option<String>,
    pub messages: Vec<Message>,
    saved_messages: usize,
    pub claim: Option<Claim>,
}

impl Runner {
    /// `worktree` is a name that no other attempt has.
    pub fn new(agent: AgentId, attempt: &Attempt, worktree: String) -> Self {
        let words = attempt.instructions.prompt.split(' ').filter(|_| attempt.system.is_none());
        let words: Vec<_> = words.collect();
        let turns = words.iter().filter(|word| matches!(**word, "reads" | "writes"));
        let (earlier, inputs): (Vec<_>, Vec<_>) =
            attempt.assignment.inputs.iter().partition(|input| input.id.contains("earlier"));
        let inputs: Vec<_> = inputs.iter().map(|input| input.output.as_ref().ok()).collect();
        let quality = if words.contains(&"errs") && earlier.is_empty() { "wrong" } else { "right" };
        let answer = format!("{quality} {}", key_of(&format!("{words:?} {inputs:?}")));
        // A conversation that is taken up again keeps its first message, and so its answer.
        let saved = attempt.saved.as_ref();
        let mut messages = saved.map_or(vec![Message::User(answer)], |it| it.messages.clone());
        let saved_messages = saved.map_or(0, |it| it.messages.len());
        messages.extend(saved.filter(|it| !it.cut_off.is_empty()).map(|_| results()));
        let Message::User(answer) = messages[0].clone() else { panic!("{messages:?}") };
        let claim = serde_json::from_value(json!({"name": worktree, "written": []})).unwrap();
        Self {
            agent,
            writes: turns.map(|word| *word == "writes").collect(),
            answer: Some(answer).filter(|_| !words.contains(&"declines")),
            messages,
            saved_messages,
            claim: Some(claim)
                .filter(|_| attempt.instructions.isolated && attempt.system.is_none()),
        }
    }

    /// How many of its replies have asked for tools.
    pub fn turns(&self) -> usize {
        self.messages.len() / 2
    }

    /// Whether the tools that it is about to run write.
    pub fn is_writing(&self) -> bool {
        self.writes[self.turns() - 1]
    }

    pub fn prepared(&mut self) -> Update {
        self.update(Input::Prepared { agent: self.agent, size: CallSize::exact(CALL_SIZE) })
    }

    pub fn run_tools(&mut self) -> Update {
        self.messages.push(results());
        self.prepared()
    }

    pub fn reply(&mut self, usage: Usage) -> Update {
        let agent = self.agent;
        let replied = |next| Input::Replied {
            agent,
            usage,
            billing: Default::default(),
            text_tokens: 9,
            next,
        };
        if self.turns() < self.writes.len() {
            self.messages.push(Message::Assistant(Turn::from_text("tools")));
            return self.update(replied(Next::Tools));
        }
        match self.answer.clone() {
            Some(text) => Update { text: text.into(), ..self.update(replied(Next::Answer)) },
            None => self.fail(CallError { usage, ..CallError::new(ErrorKind::Declined, 0) }),
        }
    }

    pub fn fail(&mut self, error: CallError) -> Update {
        self.update(Input::CallFailed { agent: self.agent, error: Box::new(error), amended: None })
    }

    fn update(&mut self, input: Input) -> Update {
        let has_turns = self.messages.len() > 1;
        let is_pending = self.messages.len().is_multiple_of(2);
        let checkpoint = (has_turns && self.saved_messages < self.messages.len()).then(|| {
            let kept = std::mem::replace(&mut self.saved_messages, self.messages.len());
            Checkpoint {
                kept,
                messages: self.messages[kept..].to_vec(),
                worktree: self.claim.clone(),
            }
        });
        let effects = || Vec::from_iter(self.is_writing().then(|| "write: file".to_owned()));
        Update {
            used_tools: self.messages.len() > 2,
            has_turns,
            pending_effects: is_pending.then(effects),
            checkpoint,
            ..Update::new(input)
        }
    }
}

fn results() -> Message {
    Message::ToolResults(Vec::new())
}
