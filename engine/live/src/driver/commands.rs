//! Carries out each of the coordinator's commands.

use std::time::Duration;

use fanout_core::AgentId;
use fanout_run::{Advice, Attempt, Command, Consultation, Message};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{Driver, Note};
use crate::runner::Link;

const COMPENSATION_TIME: Duration = Duration::from_secs(600);

impl Driver<'_> {
    pub(super) fn carry_out(&mut self, command: Command) {
        match command {
            Command::Record(record) => self.record(&record),
            Command::Publish(event) => self.publish(event),
            Command::Result { agent, key, result } => {
                if result.replayed {
                    self.findings.replayed_usage += result.tally.usage;
                }
                match &mut self.run.results {
                    Some(receiver) => receiver(&key, result),
                    None => self.findings.results.push((agent, key, result)),
                }
            }
            Command::Begin { agent, attempt } => self.begin(agent, attempt),
            Command::Direct { agent, directive } => {
                // A runner that is gone has panicked, and the loop will hear of that.
                let _ = self.directives[&agent].send(directive);
            }
            Command::Abort { agent } => {
                self.aborts.get(&agent).into_iter().for_each(|it| it.cancel())
            }
            Command::Discard { agent } => {
                self.directives.remove(&agent);
                self.aborts.remove(&agent);
            }
            Command::Consult { agent, consultation } => self.consult(agent, *consultation),
            Command::Deliver { agent, key, claim, is_for_review } => {
                let (toolbox, outbox) = (self.toolbox.clone(), self.outbox.clone());
                self.tasks.spawn(async move {
                    let (delivery, unmerged) =
                        toolbox.built_in.deliver(key, claim, is_for_review).await;
                    let delivery = Box::new(delivery);
                    outbox.send(Note::Message(Message::Delivered { agent, delivery }));
                    unmerged
                });
            }
            Command::SetAside { key, claim, is_kept } => {
                let toolbox = self.toolbox.clone();
                self.tasks
                    .spawn(async move { toolbox.built_in.set_aside(key, claim, is_kept).await });
            }
            Command::Forget(claim) => self.findings.delivered.push(claim),
            Command::Compensate { agent, key, answer, command } => {
                let (toolbox, hook) =
                    (self.toolbox.clone(), self.run.compensations.get(&key).cloned());
                self.spawn(async move {
                    let result = match hook {
                        Some(hook) => hook(answer).await.map_err(|error| error.to_string()),
                        None => {
                            toolbox
                                .run_command(&command.unwrap_or_default(), COMPENSATION_TIME)
                                .await
                        }
                    };
                    Message::Compensated { agent, result }
                });
            }
        }
    }

    fn begin(&mut self, agent: AgentId, attempt: Box<Attempt>) {
        let (sender, directives) = mpsc::unbounded_channel();
        self.directives.insert(agent, sender);
        let (key, outbox) = (attempt.key.clone(), self.outbox.clone());
        let link = Link { agent, key, directives, outbox, abort: self.abort_signal(agent) };
        let runner = self.runner.clone();
        self.tasks.spawn(async move { runner.run(attempt, link).await });
    }

    fn consult(&mut self, agent: AgentId, consultation: Consultation) {
        let (planner, critic) = (self.run.planner.clone(), self.run.critic.clone());
        let advice = self.abort_signal(agent).run_until_cancelled_owned(async move {
            Box::new(match consultation {
                Consultation::Plan { goal, replies } => {
                    Advice::Plan(planner.plan(&goal, &replies).await)
                }
                Consultation::Judge { work, replies } => {
                    Advice::Judge(critic.judge(&work, &replies).await)
                }
            })
        });
        self.spawn(async move { Message::Advised { agent, advice: advice.await } });
    }

    fn abort_signal(&mut self, agent: AgentId) -> CancellationToken {
        self.aborts.entry(agent).insert_entry(CancellationToken::new()).get().clone()
    }

    fn spawn(&mut self, work: impl Future<Output = Message> + Send + 'static) {
        let outbox = self.outbox.clone();
        self.tasks.spawn(async move {
            outbox.send(Note::Message(work.await));
            None
        });
    }
}
