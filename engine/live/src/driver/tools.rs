//! Gives agents their tools, and sees that what they change arrives once or is reported.

use std::path::PathBuf;
use std::sync::Arc;

use fanout_core::{Acceptance, AgentId, Cause, CauseKind, EventKind, Input, random};
use fanout_tools::{Held, Merged, Worktree, WorktreeError};
use tokio::task::JoinSet;

use super::{Driver, Note, Outbox};
use crate::journal::Record;
use crate::report::{Refusal, Unmerged};
use crate::toolbox::Delivery;

/// How many of an earlier try's calls an agent is reminded of.
const REMINDERS: usize = 30;

/// What the driver keeps about one node's changes to files.
#[derive(Default)]
pub(super) struct Work {
    /// From the attempt's start until its answer is accepted.
    worktree: Option<Box<Worktree>>,
    /// What it changed there, if that waits for a person.
    pub held: Option<Box<Held>>,
    /// The calls of earlier tries that may have changed something and led to no stored answer.
    pub uncertain: Vec<String>,
}

/// What the run's report says about tools.
#[derive(Default)]
pub(crate) struct Findings {
    pub refusals: Vec<Refusal>,
    pub unmerged: Vec<Unmerged>,
    /// Worktrees whose changes are being saved.
    saving: JoinSet<Option<Unmerged>>,
    said_shell_is_off: bool,
}

pub(crate) enum ToolNews {
    Isolated(AgentId, Box<Worktree>),
    Held(AgentId, Box<Held>),
    Unmerged(Unmerged),
}

impl Driver<'_> {
    /// Seats an agent whose conversation has just begun, and answers its start.
    pub(super) fn equip(&mut self, agent: AgentId) {
        let (key, node) = (self.graph()[agent].key.clone(), &self.nodes[agent.index()]);
        if self.toolbox.withholds_shell(&node.brief.access)
            && !std::mem::replace(&mut self.findings.said_shell_is_off, true)
        {
            let why = "this system cannot confine a shell, so agents have none; \
                       --unconfined-shell turns it on";
            self.warn(None, why);
        }
        let node = &mut self.nodes[agent.index()];
        match &mut node.conversation {
            Some(conversation) if !node.brief.isolated => {
                conversation.desk = self.toolbox.desk(&key, &node.brief.access, None);
                let size = conversation.size();
                self.answer(Input::Prepared { agent, size });
            }
            _ => self.isolate(agent, key),
        }
    }

    fn isolate(&mut self, agent: AgentId, key: Arc<str>) {
        self.set_aside(agent);
        let (toolbox, outbox) = (self.toolbox.clone(), self.outbox.clone());
        let node = &mut self.nodes[agent.index()];
        let (access, was_cut_off) =
            (node.brief.access.clone(), !std::mem::take(&mut node.work.uncertain).is_empty());
        let (question, label) = (self.question(agent), self.graph()[agent].label.clone());
        self.operate(agent, move |mut conversation, _| async move {
            let begin = async {
                if was_cut_off
                    && let Some((delivery, merged)) = toolbox.redeliver(&key, question).await?
                {
                    conversation.adopt(delivery);
                    return Ok(outbox.conclude_merge(agent, &key, Ok(merged)));
                }
                let worktree = toolbox.worktrees().await?.create(&label).await?;
                conversation.desk = toolbox.desk(&key, &access, Some(&worktree));
                outbox.send(Note::Tools(ToolNews::Isolated(agent, Box::new(worktree))));
                Ok(Input::Prepared { agent, size: conversation.size() })
            };
            let input = (begin.await)
                .unwrap_or_else(|error| outbox.conclude_merge(agent, &key, Err(error)));
            (conversation, input)
        });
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
        let node = &self.nodes[agent.index()];
        let calls = &node.work.uncertain;
        let last = calls.last().filter(|_| !node.brief.isolated)?;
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

    /// Runs an agent's tools. Calls that may change something are in the journal first.
    pub(super) fn run_tools(&mut self, agent: AgentId) {
        let conversation = self.nodes[agent.index()].conversation.as_ref();
        let calls = conversation.map(|it| it.effects()).unwrap_or_default();
        let journalled = (!calls.is_empty()).then(|| {
            let agent = self.graph()[agent].key.clone();
            self.writer.record(&Record::Acting { agent, calls });
            self.journalled()
        });
        self.operate(agent, move |mut conversation, progress| async move {
            if let Some(journalled) = journalled {
                tokio::select! {
                    () = journalled => {}
                    () = progress.aborted() => {}
                }
            }
            let input = conversation.run_tools(&progress).await;
            (conversation, input)
        });
    }

    /// Concludes `agent`. If that accepts an isolated agent's answer, its changes are merged
    /// first. With a critic or a person to come they wait, so that rejected work never arrives.
    pub(super) fn accept(&mut self, agent: AgentId, result: Result<(), Cause>) {
        let owner = self.graph().subject_of(agent).unwrap_or(agent);
        let is_final = result.is_ok() && self.graph().critic_of(agent).is_none();
        let node = &mut self.nodes[owner.index()];
        let Some(worktree) = node.work.worktree.take_if(|_| is_final) else {
            return self.tell(Input::Concluded { agent, result });
        };
        if self.graph()[owner].acceptance == Acceptance::Manual {
            return self.hold_for_review(owner, *worktree);
        }
        let node = &self.nodes[owner.index()];
        let delivery = Delivery {
            text: node.text.to_string(),
            cut_short: node.cut_short,
            question: self.question(owner),
        };
        let (toolbox, outbox) = (self.toolbox.clone(), self.outbox.clone());
        let key = self.graph()[owner].key.clone();
        self.operations.spawn(async move {
            let merged = toolbox.deliver(&key, *worktree, &delivery).await;
            outbox.send(Note::Input(outbox.conclude_merge(agent, &key, merged)));
        });
    }

    fn hold_for_review(&mut self, agent: AgentId, worktree: Worktree) {
        let (outbox, key) = (self.outbox.clone(), self.graph()[agent].key.clone());
        self.operations.spawn(async move {
            let input = match worktree.hold().await {
                Ok(held) => {
                    if let Some(held) = held {
                        outbox.send(Note::Tools(ToolNews::Held(agent, Box::new(held))));
                    }
                    Input::Concluded { agent, result: Ok(()) }
                }
                Err(error) => outbox.conclude_merge(agent, &key, Err(error)),
            };
            outbox.send(Note::Input(input));
        });
    }

    /// Saves and removes the worktree of an attempt that was not accepted, if it has one.
    pub(super) fn set_aside(&mut self, agent: AgentId) {
        let Some(worktree) = self.nodes[agent.index()].work.worktree.take() else {
            return;
        };
        let key = self.graph()[agent].key.clone();
        self.findings
            .saving
            .spawn(async move { unmerged(Some(key), &worktree.abandon().await.transpose()?) });
    }

    /// Clears the worktrees that earlier runs left behind.
    pub(super) async fn clear_leftovers(&mut self) {
        let cleared = self.toolbox.clear_leftovers().await;
        (self.findings.unmerged).extend(cleared.iter().filter_map(|saved| unmerged(None, saved)));
    }

    /// Waits until every worktree's changes are safe.
    pub async fn take_findings(&mut self) -> Findings {
        let mut findings = std::mem::take(&mut self.findings);
        let saved = std::mem::take(&mut findings.saving).join_all().await;
        findings.unmerged.extend(saved.into_iter().flatten());
        findings
    }

    pub(super) fn hear_tools(&mut self, news: ToolNews) {
        match news {
            ToolNews::Isolated(agent, own) => self.nodes[agent.index()].work.worktree = Some(own),
            ToolNews::Held(agent, held) => {
                self.findings.unmerged.push(Unmerged {
                    agent: Some(self.graph()[agent].key.clone()),
                    place: held.patch.clone(),
                });
                self.nodes[agent.index()].work.held = Some(held);
            }
            ToolNews::Unmerged(changes) => self.findings.unmerged.push(changes),
        }
    }

    /// A hash of all that an agent's answer depends on.
    fn question(&self, agent: AgentId) -> u64 {
        let inputs = self.graph()[agent].inputs.iter();
        let inputs = inputs.map(|input| &*self.nodes[input.index()].text);
        let fingerprint = self.nodes[agent.index()].brief.fingerprint();
        random::key_of(&inputs.chain([&*fingerprint]).collect::<Vec<_>>().join("\0"))
    }
}

impl Outbox {
    /// Tells how the changes of the agent `key` fared, and gives the conclusion of node `agent`.
    fn conclude_merge(
        &self,
        agent: AgentId,
        key: &Arc<str>,
        merged: Result<Merged, WorktreeError>,
    ) -> Input {
        let result = match merged {
            Ok(Merged { files, branches, left_out }) => {
                if !left_out.is_empty() {
                    let names = left_out[..left_out.len().min(5)].join(", ");
                    let warning =
                        format!("ignored files that its commands made were not merged: {names}");
                    self.send(Note::Event(EventKind::Warning {
                        agent: Some(key.clone()),
                        message: warning.into(),
                    }));
                }
                let agent = key.clone();
                self.send(Note::Event(EventKind::Merged { agent, files, branches, left_out }));
                Ok(())
            }
            Err(error) => {
                let cause = Cause::new(CauseKind::Workspace, error.to_string());
                if let Some(changes) = unmerged(Some(key.clone()), &Err(error)) {
                    self.send(Note::Tools(ToolNews::Unmerged(changes)));
                }
                Err(cause)
            }
        };
        Input::Concluded { agent, result }
    }
}

fn unmerged(agent: Option<Arc<str>>, saved: &Result<PathBuf, WorktreeError>) -> Option<Unmerged> {
    let place = match saved {
        Ok(patch) | Err(WorktreeError::Rescued { patch, .. }) => patch.display().to_string(),
        Err(WorktreeError::Kept { place, .. }) => place.clone(),
        Err(WorktreeError::Setup(_)) => return None,
    };
    Some(Unmerged { agent, place })
}
