//! One try of a run: the virtual-time driver of the coordinator.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use fanout_core::random::stream;
use fanout_core::{AgentId, CallError, ErrorKind, Micros, Usd};
use fanout_gateway::{Luck, Request};
use fanout_run::{Advice, Attempt, Command, Consultation, Coordinator, Delivery, Directive};
use fanout_run::{Message, Proposal, Question, Setup, Step, StoreStatus, Update, Verdict};
use fanout_tools::Merged;

use super::Ending;
use super::jobs::Job;
use super::runner::{CALL_SIZE, Runner};
use super::world::World;

const STORE_TIME: Micros = Micros::millis(30);
const WORK_TIME: Micros = Micros::millis(200);

pub(super) struct Process<'a> {
    job: &'a Job,
    world: &'a mut World,
    began: Micros,
    coordinator: Coordinator,
    runners: HashMap<AgentId, (Arc<str>, Runner)>,
    started: HashSet<AgentId>,
    /// What is to happen, by its time and the order in which it was planned.
    agenda: BTreeMap<(Micros, u32), Due>,
    has_budget: bool,
    steps: u32,
    records: u64,
    answers: BTreeMap<Arc<str>, Arc<str>>,
}

enum Due {
    Message(Message),
    /// The store writes all that it has been given.
    Write,
}

impl<'a> Process<'a> {
    pub fn start(job: &'a Job, world: &'a mut World, budget: Option<Usd>) -> Self {
        let (config, history) = (job.config(budget), world.history());
        let setup = Setup {
            config: &config,
            history,
            seed: 1,
            unix_ms: 0,
            hooks: HashSet::new(),
            sharing: None,
        };
        let coordinator = Coordinator::new(job.source(&config), setup).unwrap();
        let (runners, started, agenda, steps, records, answers) = Default::default();
        Self {
            job,
            began: world.now,
            world,
            coordinator,
            has_budget: budget.is_some(),
            runners,
            started,
            agenda,
            steps,
            records,
            answers,
        }
    }

    /// Runs to the end, or is killed after `steps` commands and messages.
    pub fn run(mut self, steps: u32) -> Option<Ending> {
        while self.steps < steps {
            self.steps += 1;
            if let Some(command) = self.coordinator.poll() {
                self.carry_out(command);
            } else if let Some(summary) = self.coordinator.summary().cloned() {
                let product = format!("{:?}", self.coordinator.product(&summary));
                return Some(Ending { summary, answers: self.answers, product, steps: self.steps });
            } else {
                let message = self.wait();
                self.coordinator.handle(self.world.now - self.began, message);
            }
        }
        None
    }

    fn wait(&mut self) -> Message {
        let deadline = self.began + self.coordinator.next_deadline();
        let next = self.agenda.first_entry().filter(|due| due.key().0 <= deadline);
        let Some(((at, _), due)) = next.map(|due| due.remove_entry()) else {
            assert!(deadline < Micros::secs(3600) + self.began, "the run awaits nothing");
            self.world.now = deadline;
            return Message::Tick;
        };
        self.world.now = at;
        match due {
            Due::Message(message) => message,
            Due::Write => {
                self.world.store_all();
                Message::Store(StoreStatus::Written(self.records))
            }
        }
    }

    fn plan(&mut self, after: Micros, due: Due) {
        self.agenda.insert((self.world.now + after, self.steps), due);
    }

    fn update(&mut self, agent: AgentId, after: Micros, update: Update) {
        self.plan(after, Due::Message(Message::Updated { agent, update: Box::new(update) }));
    }

    fn carry_out(&mut self, command: Command) {
        let message = match command {
            Command::Record(record) => {
                if self.world.unstored.is_empty() {
                    self.plan(STORE_TIME, Due::Write);
                }
                self.records += 1;
                return self.world.unstored.push_back(*record);
            }
            Command::Result { key, result, .. } => {
                let earlier = result.ok.then(|| self.answers.insert(key, result.text));
                return assert_eq!(earlier.flatten(), None, "an agent has two results");
            }
            Command::Begin { agent, attempt } => return self.begin(agent, &attempt),
            Command::Direct { agent, directive } => return self.direct(agent, directive),
            Command::Discard { agent } => return drop(self.runners.remove(&agent)),
            Command::Consult { agent, consultation } => {
                Message::Advised { agent, advice: Some(Box::new(self.advise(*consultation))) }
            }
            Command::Deliver { agent, key, claim, .. } => {
                self.world.merge(key, &claim);
                let (files, branches, left_out) = (vec!["file".into()], Vec::new(), Vec::new());
                let delivery = Box::new(Delivery::Merged(Merged { files, branches, left_out }));
                Message::Delivered { agent, delivery }
            }
            Command::Compensate { agent, key, .. } => {
                self.world.compensate(key);
                Message::Compensated { agent, result: Ok(()) }
            }
            // An operation that is aborted may as well answer in its own time.
            Command::Abort { .. }
            | Command::Publish(_)
            | Command::SetAside { .. }
            | Command::Forget(_) => return,
        };
        self.plan(WORK_TIME, Due::Message(message));
    }

    fn begin(&mut self, agent: AgentId, attempt: &Attempt) {
        // An agent that worked around what a budget left undone rightly runs again.
        if self.started.insert(agent) && attempt.system.is_none() && !self.has_budget {
            self.world.check_start(attempt);
        }
        self.world.attempts += 1;
        let mut runner = Runner::new(agent, attempt, self.world.attempts.to_string());
        self.update(agent, Micros::ZERO, runner.prepared());
        self.runners.insert(agent, (attempt.key.clone(), runner));
    }

    fn direct(&mut self, agent: AgentId, directive: Directive) {
        let (key, runner) = self.runners.get_mut(&agent).expect("the node has a runner");
        let (after, update) = match directive {
            Directive::Call { max_tokens, .. } => {
                self.world.calls += 1;
                let luck = Luck::draw(&mut stream(1, self.world.calls, 0, 0));
                let request = Request {
                    input: CALL_SIZE,
                    max_tokens,
                    output: 50,
                    luck,
                    ..Request::default()
                };
                match self.world.gateway.arrive(self.world.now, &request) {
                    Err(refusal) => (refusal.after, runner.fail(*refusal.error)),
                    // It is billed now, as it would be even if the process died.
                    Ok(call) => {
                        self.world.gateway.finish(self.world.now, &call, call.usage);
                        (call.duration, runner.reply(call.usage))
                    }
                }
            }
            Directive::Canary { .. } => {
                (WORK_TIME, runner.fail(CallError::new(ErrorKind::Throttled, 429)))
            }
            Directive::RunTools { watches_files } => {
                if runner.is_writing() {
                    self.world.check_write(key);
                }
                (
                    WORK_TIME,
                    Update {
                        changed_files: watches_files.then(|| vec!["file".into()]),
                        ..runner.run_tools()
                    },
                )
            }
            Directive::Finish => {
                let claim = runner.claim.clone();
                return self.plan(WORK_TIME, Due::Message(Message::Finished { agent, claim }));
            }
        };
        self.update(agent, after, update);
    }

    /// Each adviser asks its model one question first.
    fn advise(&self, consultation: Consultation) -> Advice {
        let question =
            || Question { system: String::new(), inputs: Vec::new(), prompt: "Well?".into() };
        match consultation {
            Consultation::Plan { replies, .. } if replies.is_empty() => {
                Advice::Plan(Step::Ask(question()))
            }
            Consultation::Judge { replies, .. } if replies.is_empty() => {
                Advice::Judge(Step::Ask(question()))
            }
            Consultation::Plan { goal, .. } => Advice::Plan(Step::Done(
                self.job.round(goal.round).map_or(Proposal::Enough, Proposal::Run),
            )),
            Consultation::Judge { work, .. } => {
                Advice::Judge(Step::Done(match work.answer.starts_with("wrong") {
                    true => Verdict::Reject("it errs".into()),
                    false => Verdict::Accept,
                }))
            }
        }
    }
}
