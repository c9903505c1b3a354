//! The seam between a run and whatever carries out one whole attempt of an agent.

use std::sync::Arc;

use async_trait::async_trait;
use fanout_core::AgentId;
use fanout_run::{Attempt, Directive, Message, Update};
use fanout_toolspec::Claim;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use crate::driver::{Note, Outbox};
use crate::{Progress, Unmerged};

/// Carries out attempts, each in a task of its own.
#[async_trait]
pub(crate) trait Runner: Send + Sync {
    /// Sees one attempt through. It reports when the attempt is ready, and then follows the
    /// link's directives until there are no more. Returns any changes that it had to set aside.
    async fn run(&self, attempt: Box<Attempt>, link: Link) -> Option<Unmerged>;
}

/// A runner's line to its run.
pub(crate) struct Link {
    pub agent: AgentId,
    pub key: Arc<str>,
    pub directives: UnboundedReceiver<Directive>,
    pub outbox: Outbox,
    pub abort: CancellationToken,
}

impl Link {
    /// What one call, or one run of tools, reports to as it goes.
    pub fn progress(&self) -> Progress {
        Progress::new(self.agent, self.key.clone(), self.outbox.clone(), self.abort.clone())
    }

    pub fn update(&self, update: Update) {
        let message = Message::Updated { agent: self.agent, update: Box::new(update) };
        self.outbox.send(Note::Message(message));
    }

    pub fn finish(&self, claim: Option<Claim>) {
        self.outbox.send(Note::Message(Message::Finished { agent: self.agent, claim }));
    }
}
