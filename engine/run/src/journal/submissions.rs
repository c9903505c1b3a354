//! What a journal says of answers that had a critic or a merge yet to pass.

use fanout_toolspec::Claim;

use super::{Answer, History};

#[derive(Clone, Debug)]
pub struct Submission {
    pub line: usize,
    pub answer: Answer,
    /// Its changes, if it worked in a worktree.
    claim: Option<Claim>,
    pub is_accepted: bool,
}

impl History {
    pub(super) fn submit(&mut self, line: usize, answer: Answer, claim: Option<Claim>) {
        let agent = answer.agent.clone();
        self.uncertain.remove(&agent);
        self.turns.remove(&agent);
        self.unjudged.insert(agent, Submission { line, answer, claim, is_accepted: false });
    }

    pub(crate) fn claim(&self, agent: &str) -> Option<&Claim> {
        self.unjudged.get(agent)?.claim.as_ref()
    }

    /// The names of the worktrees that submissions claim.
    pub fn claims(&self) -> impl Iterator<Item = &str> {
        self.unjudged.values().filter_map(|it| Some(&*it.claim.as_ref()?.name))
    }

    /// The names of those whose changes wait for a person.
    pub fn pending_review(&self) -> impl Iterator<Item = &str> {
        let waiting = self.answers.values().filter(|(_, answer)| answer.awaiting_review);
        waiting.filter_map(|(_, answer)| Some(answer.held.as_ref()?.name()))
    }

    /// Drops the submissions whose changes are not on this machine.
    pub fn retain_claims(&mut self, is_there: impl Fn(&Claim) -> bool) {
        self.unjudged.retain(|_, it| it.claim.as_ref().is_none_or(&is_there));
    }
}
