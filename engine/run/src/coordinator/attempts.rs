//! An agent's attempt: where it begins, its calls and tools, and its answer.

use std::sync::Arc;

use fanout_core::{AgentId, Amount, Cause, CauseKind, Input, Next, NodeKind, Outcome};
use fanout_job::{Assignment, Source};
use fanout_toolspec::Claim;

use super::State;
use super::node::OpenAttempt;
use super::write_ahead::Waiting;
use crate::journal::{Carried, Record, SavedTurns, Turns};
use crate::{Attempt, Checkpoint, Command, Directive, Update};

/// How many of an earlier try's calls an agent is reminded of.
const REMINDERS: usize = 30;

impl State {
    pub(super) fn start(&mut self, agent: AgentId, attempt: u32) {
        let carried = self.history.carried(agent).filter(|_| attempt == 1);
        if let Some(Carried::Unjudged(submission)) = carried {
            let node = &mut self.nodes[agent];
            node.adopt(&submission.answer);
            node.is_accepted = submission.is_accepted;
            return self.accept(agent, Ok(()));
        }
        // After a call that failed, the conversation goes on, so that its tools are not repeated.
        let open = self.nodes[agent].attempt.as_ref().filter(|it| it.has_turns);
        if let Some(&OpenAttempt { size, .. }) = open
            && self.scheduler.last_failure(agent).is_some_and(spares_turns)
        {
            return self.after_journal(agent, Waiting::Input(Input::Prepared { agent, size }));
        }
        self.discard(agent);
        self.set_aside(agent, false);
        let saved = self.saved_turns(agent).filter(|_| attempt == 1).cloned();
        let mut assignment = self.assignment(agent);
        assignment.prompt.extend(self.reminder(agent, saved.as_ref()));
        self.begin(agent, None, assignment, saved);
    }

    /// Hands an attempt to a runner. With a `system` prompt, it is an adviser's question.
    pub(super) fn begin(
        &mut self,
        agent: AgentId,
        system: Option<String>,
        assignment: Assignment,
        saved: Option<SavedTurns>,
    ) {
        let (spec, node) = (&self.scheduler.graph()[agent], &mut self.nodes[agent]);
        node.attempt = Some(OpenAttempt { may_resume: saved.is_some(), ..OpenAttempt::default() });
        let attempt = Box::new(Attempt {
            key: spec.key.clone(),
            label: spec.label.clone(),
            instructions: node.instructions.clone(),
            system,
            assignment,
            max_tokens: spec.max_tokens,
            saved,
        });
        self.commands.push_back(Command::Begin { agent, attempt });
    }

    /// In a worktree, starting again undoes a tool call that was cut off, which beats a doubt.
    fn saved_turns(&self, agent: AgentId) -> Option<&SavedTurns> {
        let saved = self.history.resumable(agent)?;
        (!self.nodes[agent].instructions.isolated || saved.cut_off.is_empty()).then_some(saved)
    }

    fn assignment(&self, agent: AgentId) -> Assignment {
        let prompt = self.nodes[agent].instructions.prompt.clone();
        let assignment = Assignment { inputs: self.inputs_of(agent), prompt };
        let (answer, cause) =
            match (self.scheduler.last_failure(agent), self.history.carried(agent)) {
                (Some(cause), _) => (&self.nodes[agent].text, cause),
                (None, Some(Carried::Rework(answer, cause))) => (answer, cause),
                _ => return assignment,
            };
        match cause.kind {
            CauseKind::Rejected => assignment.after_rejection(answer, cause),
            _ => assignment,
        }
    }

    pub(super) fn inputs_of(&self, agent: AgentId) -> Vec<Source> {
        let source = |&input: &AgentId| {
            let output = match self.scheduler.outcome(input).and_then(Outcome::cause) {
                Some(cause) => Err(cause.clone()),
                None => Ok(self.nodes[input].text.clone()),
            };
            Source { id: self.key(input), output }
        };
        self.graph()[agent].inputs.iter().map(source).collect()
    }

    /// Warns the user of what an earlier try may have left in the shared folder, and gives the same
    /// in words for an agent that starts afresh. One that goes on is told by its tools' results.
    fn reminder(&mut self, agent: AgentId, saved: Option<&SavedTurns>) -> Option<String> {
        let all = self.history.uncertain(&self.graph()[agent].key);
        let calls = saved.map_or(all, |saved| &saved.cut_off);
        let last = calls.last().filter(|_| !self.nodes[agent].instructions.isolated)?;
        let reminder = format!(
            "\n\nAn earlier try at this was interrupted. These calls of its may or may not have \
             taken effect, so look before you repeat one:\n{}",
            calls[calls.len().saturating_sub(REMINDERS)..].join("\n")
        );
        let warning = format!(
            "an earlier try was interrupted, and the effect of its tool calls is uncertain \
             ({}, ending with `{last}`); the agent is told to check",
            calls.len()
        );
        self.warn(Some(agent), warning);
        Some(reminder)
    }

    /// Under a budget, what a call may cost is in the journal first, since a crash would hide it.
    pub(super) fn call(&mut self, agent: AgentId, directive: Directive) {
        let Some(Amount { usd, tokens }) = self.scheduler.reservation(agent) else {
            return self.commands.push_back(Command::Direct { agent, directive });
        };
        self.reserving.insert(self.key(agent));
        self.record(Record::Held { agent: self.key(agent), cost_usd: usd, tokens_out: tokens });
        self.after_journal(agent, Waiting::Directive(directive));
    }

    /// Tool calls that may change something are in the journal first.
    pub(super) fn run_tools(&mut self, agent: AgentId) {
        let (key, node) = (self.key(agent), &mut self.nodes[agent]);
        let attempt = node.attempt.as_mut().expect("the agent has started");
        attempt.tool_rounds += 1;
        let calls = std::mem::take(&mut attempt.pending_effects);
        if calls.is_empty() {
            let directive = Directive::RunTools { watches_files: false };
            return self.commands.push_back(Command::Direct { agent, directive });
        }
        let is_isolated = node.instructions.isolated;
        // Comparing the folder takes time, so it is done only where it can save an answer.
        let watches_files = !is_isolated && self.history.cares_about_changes_by(&key);
        self.record(Record::Acting { agent: key, calls });
        if is_isolated {
            // A worktree's changes count when they are merged.
            self.record_changes(agent, None);
        } else if !watches_files {
            self.history.note_changed_files(&self.key(agent), None);
        }
        self.after_journal(agent, Waiting::Directive(Directive::RunTools { watches_files }));
    }

    /// Takes note of a shared file that an agent's latest tool calls, or its merge, changed, if any.
    pub(super) fn record_changes(&mut self, agent: AgentId, changed: Option<&String>) {
        let agent = self.key(agent);
        match changed {
            Some(file) => self.history.note_changed_files(&agent, Some(file)),
            None => self.record(Record::Unchanged { agent }),
        }
    }

    pub(super) fn on_updated(&mut self, agent: AgentId, update: Update) {
        let Update { mut input, pending_effects, has_turns, .. } = update;
        let node = &mut self.nodes[agent];
        (node.text, node.cut_short) = (update.text, update.cut_short);
        node.used_tools |= update.used_tools;
        let attempt = node.attempt.as_mut().expect("the agent has started");
        (attempt.has_turns, attempt.format_error) = (has_turns, update.format_error);
        let has_pending_tools = pending_effects.is_some();
        attempt.pending_effects = pending_effects.unwrap_or_default();
        if let Input::Prepared { size, .. }
        | Input::Replied { next: Next::FollowUp(size), .. }
        | Input::CallFailed { amended: Some(size), .. } = input
        {
            attempt.size = size;
        }
        if std::mem::take(&mut attempt.may_resume)
            && let Some(saved) = self.history.resumable(agent).filter(|_| has_turns)
        {
            let next = if has_pending_tools { Next::Tools } else { Next::FollowUp(attempt.size) };
            let (tally, tool_rounds) = (saved.header.tally, saved.tool_rounds);
            (attempt.tool_rounds, node.has_saved_turns) = (tool_rounds, true);
            input = Input::Resumed { agent, tally, tool_rounds, next };
        }
        if let Some(files) = &update.changed_files {
            self.record_changes(agent, files.first());
        }
        // A call waits for the journal, so that a full disk is found before it is paid for.
        if matches!(input, Input::Prepared { .. } | Input::Resumed { .. }) {
            update.checkpoint.into_iter().for_each(|it| self.save_turns(agent, it));
            return self.after_journal(agent, Waiting::Input(input));
        }
        self.tell(input);
        // The reply's bill comes before its turn in the journal, so no stored turn is unpaid.
        self.publish_events();
        update.checkpoint.into_iter().for_each(|it| self.save_turns(agent, it));
    }

    /// Records a checkpoint. One with no messages tells a later try to start afresh.
    pub(super) fn save_turns(&mut self, agent: AgentId, checkpoint: Checkpoint) {
        let header = crate::journal::Answer { text: Arc::default(), ..self.answer_of(agent) };
        let node = &mut self.nodes[agent];
        node.has_saved_turns = checkpoint.kept + checkpoint.messages.len() > 0;
        let tool_rounds = node.attempt.as_ref().map_or(0, |attempt| attempt.tool_rounds);
        self.record(Record::Turns(Turns { header, tool_rounds, checkpoint }));
    }

    pub(super) fn conclude(&mut self, agent: AgentId) {
        if self.graph()[agent].kind == NodeKind::FinalReview {
            let answers = self.inputs_of(agent).into_iter().filter_map(|input| input.output.ok());
            self.nodes[agent].text = answers.collect::<Vec<_>>().join("\n\n").into();
        }
        let node = &mut self.nodes[agent];
        let format_error = node.attempt.as_mut().and_then(|it| it.format_error.take());
        if let Some(cause) = format_error.or(node.instructions.check(&node.text).err()) {
            self.discard(agent);
            self.tell(Input::Concluded { agent, result: Err(cause) });
        } else if node.attempt.is_some() && (node.used_tools || node.instructions.isolated) {
            // Its processes end before its work is judged or merged.
            self.commands.push_back(Command::Direct { agent, directive: Directive::Finish });
        } else {
            self.on_finished(agent, None);
        }
    }

    /// An answer that has a critic or a merge yet to pass is recorded first, so that a later try
    /// can take it on from there.
    pub(super) fn on_finished(&mut self, agent: AgentId, claim: Option<Claim>) {
        self.discard(agent);
        let is_agent = self.graph()[agent].kind == NodeKind::Agent;
        if let Some(claim) = claim {
            self.nodes[agent].claim = Some(claim.clone());
            self.record(Record::Finished { answer: self.answer_of(agent), claim });
        } else if is_agent && self.graph().critic_of(agent).is_some() {
            self.record(Record::Submitted(self.answer_of(agent)));
        }
        self.accept(agent, Ok(()));
    }

    /// Ends the node's runner, if it has one.
    pub(super) fn discard(&mut self, agent: AgentId) {
        if self.nodes[agent].attempt.take().is_some() {
            self.commands.push_back(Command::Discard { agent });
        }
    }
}

/// Whether an attempt that ended for this cause is worth going on with.
pub(super) fn spares_turns(cause: &Cause) -> bool {
    use CauseKind::*;
    matches!(cause.kind, CallFailed | Throttled | Budget | Stopped)
}
