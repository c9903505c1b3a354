//! Sees that what an isolated agent changes arrives once, or is reported.
//!
//! Its answer is in the journal, with a claim on its worktree, before anything is merged. So a
//! later try can take the work on from wherever this one died. Merges begin in the order in which
//! their answers were accepted.

use fanout_core::{Acceptance, AgentId, Cause, CauseKind, EventKind, Input};
use fanout_toolspec::Merged;

use super::State;
use super::write_ahead::Irreversible;
use crate::{Command, Delivery};

impl State {
    /// Concludes `agent`. If that accepts an isolated agent's answer, its changes are merged
    /// first. With a critic or a person to come they wait, so that rejected work never arrives.
    pub(super) fn accept(&mut self, agent: AgentId, result: Result<(), Cause>) {
        let is_final = result.is_ok() && self.graph().critic_of(agent).is_none();
        match is_final && self.nodes[self.owner(agent)].claim.is_some() {
            true => self.once_stored(agent, Irreversible::Delivery),
            false => self.tell(Input::Concluded { agent, result }),
        }
    }

    /// Without the answer in the journal, a later try could not know that the changes had arrived.
    pub(super) fn deliver(&mut self, agent: AgentId, is_stored: bool) {
        let owner = self.owner(agent);
        let Some(claim) = self.nodes[owner].claim.clone().filter(|_| is_stored) else {
            let why = "its answer could not be stored, so its changes were not merged";
            let result = Err(Cause::new(CauseKind::Unjudged, why));
            return self.tell(Input::Concluded { agent, result });
        };
        let is_for_review = self.graph()[owner].acceptance == Acceptance::Manual;
        let key = self.key(owner);
        self.commands.push_back(Command::Deliver { agent, key, claim, is_for_review });
    }

    pub(super) fn on_delivered(&mut self, agent: AgentId, delivery: Delivery) {
        let (owner, mut result) = (self.owner(agent), Ok(()));
        match delivery {
            Delivery::Merged(Merged { files, branches, left_out }) => {
                self.record_changes(owner, files.first().or(branches.first()));
                if !left_out.is_empty() {
                    let names = left_out[..left_out.len().min(5)].join(", ");
                    let warning = "ignored files that its commands made were not merged";
                    self.warn(Some(owner), format!("{warning}: {names}"));
                }
                self.announce(EventKind::Merged {
                    agent: self.key(owner),
                    files,
                    branches,
                    left_out,
                });
            }
            Delivery::Pending(changes) => self.nodes[owner].pending = changes.map(Box::new),
            Delivery::Failed(why) => {
                result = Err(Cause::new(CauseKind::Workspace, why));
                self.nodes[owner].claim = None;
            }
        }
        self.tell(Input::Concluded { agent, result });
    }

    /// Saves the changes of an answer that was not accepted. If they are `is_kept`, the next try
    /// can still have them judged and merged.
    pub(super) fn set_aside(&mut self, agent: AgentId, is_kept: bool) {
        if let Some(claim) = self.nodes[agent].claim.take() {
            self.commands.push_back(Command::SetAside { key: self.key(agent), claim, is_kept });
        }
    }

    /// The node whose changes are at stake: for a critic, its subject.
    fn owner(&self, agent: AgentId) -> AgentId {
        self.graph().subject_of(agent).unwrap_or(agent)
    }
}
