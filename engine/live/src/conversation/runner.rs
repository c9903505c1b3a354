//! The runner that holds an agent's conversation itself, and runs its tools on this machine.

use std::sync::Arc;

use async_trait::async_trait;
use fanout_core::{Cause, CauseKind, Input, Next};
use fanout_job::prompt;
use fanout_run::{Attempt, Directive, Update};

use super::Conversation;
use crate::runner::{Link, Runner};
use crate::toolbox::{Toolbox, Worktree};
use crate::{Executor, Unmerged};

pub(crate) struct ConversationRunner {
    pub executor: Arc<dyn Executor>,
    pub toolbox: Arc<Toolbox>,
}

#[async_trait]
impl Runner for ConversationRunner {
    async fn run(&self, mut attempt: Box<Attempt>, mut link: Link) -> Option<Unmerged> {
        let mut worktree = match self.toolbox.built_in.isolate(&mut attempt).await {
            Ok(worktree) => worktree,
            Err(error) => {
                let result = Err(Cause::new(CauseKind::Workspace, error.to_string()));
                link.update(Update::new(Input::Concluded { agent: link.agent, result }));
                return Unmerged::of(Some(link.key), Err(error));
            }
        };
        let mut conversation = self.begin(*attempt, worktree.as_deref(), &link);
        let (mut input, mut changed_files) =
            (Input::Prepared { agent: link.agent, size: conversation.size() }, None);
        let is_finished = loop {
            let update = self.update(&mut conversation, input, worktree.as_deref());
            link.update(Update { changed_files: changed_files.take(), ..update });
            let Some(directive) = link.directives.recv().await else { break false };
            let progress = link.progress();
            input = match directive {
                Directive::Call { max_tokens, last_turn } => {
                    conversation.call(&*self.executor, max_tokens, last_turn, &progress).await
                }
                Directive::Canary { max_tokens } => {
                    conversation.send_canary(&*self.executor, max_tokens, &progress).await
                }
                Directive::RunTools { watches_files: false } => {
                    conversation.run_tools(&progress).await
                }
                Directive::RunTools { .. } if conversation.has_external_effects() => {
                    changed_files = Some(conversation.effects());
                    conversation.run_tools(&progress).await
                }
                Directive::RunTools { watches_files: true } => {
                    let (calls, tools) =
                        (conversation.effects(), conversation.run_tools(&progress));
                    let (input, changed) = self.toolbox.built_in.watch_files(&calls, tools).await;
                    changed_files = Some(changed);
                    input
                }
                Directive::Finish => break true,
            };
        };
        if let Some(session) = conversation.tool_session.take().filter(|_| conversation.used_tools)
        {
            session.close().await;
        }
        let claim = worktree.take().map(|worktree| worktree.claim());
        if is_finished {
            link.finish(claim);
            return None;
        }
        self.toolbox.built_in.set_aside(link.key, claim?, false).await
    }
}

impl ConversationRunner {
    fn begin(&self, attempt: Attempt, worktree: Option<&Worktree>, link: &Link) -> Conversation {
        let Attempt { instructions, system, assignment, max_tokens, saved, .. } = attempt;
        let model = instructions.model.clone();
        if let Some(system) = system {
            return Conversation::new(max_tokens, model, system.into(), assignment, Arc::default());
        }
        let (system, toolset) = (prompt::system(&instructions), &instructions.toolset);
        let tools = self.toolbox.specs(toolset);
        let mut conversation = Conversation::new(max_tokens, model, system, assignment, tools);
        if let Some(schema) = &instructions.schema {
            conversation.require(schema.clone());
        }
        conversation.tool_session = self.toolbox.session(toolset, worktree);
        if let Some(warning) = self.toolbox.built_in.shell_warning(&toolset.access) {
            link.progress().warn(warning);
        }
        saved.into_iter().for_each(|saved| conversation.restore(saved));
        conversation
    }

    fn update(
        &self,
        conversation: &mut Conversation,
        input: Input,
        worktree: Option<&Worktree>,
    ) -> Update {
        let is_answer = matches!(input, Input::Replied { next: Next::Answer, .. });
        let goes_on = !is_answer && matches!(input, Input::Prepared { .. } | Input::Replied { .. });
        let has_pending_tools = goes_on && conversation.pending_calls().next().is_some();
        let checkpoint =
            goes_on.then(|| conversation.checkpoint(&self.toolbox, worktree)).flatten();
        Update {
            text: conversation.text.clone(),
            cut_short: conversation.cut_short,
            used_tools: conversation.used_tools,
            format_error: is_answer.then(|| conversation.check_structure().err()).flatten(),
            has_turns: conversation.messages.len() > 1,
            pending_effects: has_pending_tools.then(|| conversation.effects()),
            checkpoint,
            ..Update::new(input)
        }
    }
}
