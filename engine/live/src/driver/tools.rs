//! Gives agents their tools, and keeps track of calls that may have changed something.

use fanout_core::{AgentId, CauseKind, Input};
use fanout_tools::Worktree;

use super::{Driver, Note};
use crate::LostWork;
use crate::journal::Record;

/// How many of an earlier try's calls an agent is reminded of.
const REMINDERS: usize = 30;

impl Driver<'_> {
    /// Gives a new conversation its tools, and tells the scheduler that the agent is prepared.
    pub(super) fn attach_tools(&mut self, agent: AgentId, own: Option<&Worktree>) {
        let node = &mut self.nodes[agent.index()];
        let conversation = node.conversation.as_mut().expect("the agent has started");
        conversation.tool_session = self.toolbox.session(&node.brief.access, own);
        let size = conversation.size();
        if self.toolbox.withholds_shell(&node.brief.access)
            && !std::mem::replace(&mut self.findings.said_shell_is_off, true)
        {
            let why = "this system cannot confine a shell, so agents have none; \
                       --unconfined-shell turns it on";
            self.warn(None, why);
        }
        self.answer(Input::Prepared { agent, size });
    }

    /// Carries on an attempt whose call to the model failed, rather than repeat its tools.
    pub(super) fn continue_attempt(&mut self, agent: AgentId) -> bool {
        let cause = self.scheduler.last_failure(agent).map(|cause| cause.kind);
        let conversation = self.nodes[agent.index()].conversation.as_ref();
        match (cause, conversation.filter(|it| it.is_under_way())) {
            (Some(CauseKind::CallFailed | CauseKind::Throttled), Some(conversation)) => {
                let size = conversation.size();
                self.answer(Input::Prepared { agent, size });
                true
            }
            _ => false,
        }
    }

    /// Warns the user of what an earlier try may have left in the shared folder, and gives the
    /// same in words for the agent.
    pub(super) fn uncertain_effects(&mut self, agent: AgentId) -> Option<String> {
        let calls = self.history.uncertain(&self.graph()[agent].key);
        let last = calls.last().filter(|_| !self.nodes[agent.index()].brief.isolated)?;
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

    /// The user's uncommitted work that this try or an earlier one destroyed.
    pub(super) async fn lost_work(&mut self) -> Vec<LostWork> {
        let (toolbox, is_resumed) = (self.toolbox.clone(), self.history.may_have_written());
        toolbox.lost_work(is_resumed).await.unwrap_or_else(|error| {
            let kept = "any that there was is kept under refs/fanout/uncommitted";
            self.warn(
                None,
                format!("cannot tell whether uncommitted work was lost ({error}); {kept}"),
            );
            Vec::new()
        })
    }

    /// Runs an agent's tools. Calls that may change something are in the journal first.
    pub(super) fn run_tools(&mut self, agent: AgentId) {
        let conversation = self.nodes[agent.index()].conversation.as_ref();
        let calls = conversation.map(|it| it.effects()).unwrap_or_default();
        let (toolbox, outbox) = (self.toolbox.clone(), self.outbox.clone());
        let (may_change, is_isolated) = (!calls.is_empty(), self.node(agent).brief.isolated);
        // Comparing the folder takes time, so it is done only where it can save an answer.
        let is_watched =
            may_change && !is_isolated && self.history.cares_about_changes_by(&self.key(agent));
        let journalled = may_change.then(|| {
            self.writer.record(&Record::Acting { agent: self.key(agent), calls });
            self.journalled()
        });
        if may_change && !is_watched {
            // A worktree's changes count when they are merged.
            self.record_changes(agent, !is_isolated);
        }
        self.operate(agent, move |mut conversation, progress| async move {
            if let Some(journalled) = journalled {
                progress.unless_aborted(journalled).await;
            }
            let before = if is_watched { Some(toolbox.files.digest().await) } else { None };
            let input = conversation.run_tools(&progress).await;
            if let Some(before) = before {
                let has_changed = toolbox.files.digest().await != before;
                outbox.send(Note::Ended(Box::new(move |it| it.record_changes(agent, has_changed))));
            }
            (conversation, input)
        });
    }
}
