//! A call's way through its gateway.

use fanout_core::{AgentId, Billing, CallError, Doubt, ErrorKind, Input, Micros, Next, Usage};
use fanout_gateway::{Admission, Ending, Request};

use super::{Awaiting, Driver};

impl Driver<'_> {
    #[inline]
    pub(super) fn call(&mut self, agent: AgentId, max_tokens: u64, last_turn: bool) {
        let work = self.work(agent);
        work.conversation.request.max_tokens = max_tokens;
        work.is_last_turn = last_turn || work.conversation.is_on_last_turn();
        work.is_canary = false;
        let request = work.conversation.request;
        self.send(agent, &request);
    }

    pub(super) fn canary(&mut self, agent: AgentId, max_tokens: u64) {
        let work = self.work(agent);
        work.is_canary = true;
        let request = work.conversation.canary(max_tokens);
        self.send(agent, &request);
    }

    #[inline]
    fn send(&mut self, agent: AgentId, request: &Request) {
        let model = self.scheduler.graph()[agent].model;
        let work = self.agents[agent.index()].work.as_mut().expect("the agent has started");
        match self.gateways[model.index()].arrive(self.now, request) {
            Err(refusal) => self.wait(agent, Awaiting::Refusal(refusal.error), refusal.after),
            Ok(call) if call.queued => {
                work.call = Some(call);
                self.in_line.insert((model, call.ticket), agent);
                self.wait(agent, Awaiting::Place, self.settings.stall_timeout);
            }
            Ok(call) => {
                work.call = Some(call);
                self.serve(agent);
            }
        }
    }

    /// The call has a place, and its first token is on the way.
    #[inline]
    fn serve(&mut self, agent: AgentId) {
        let (now, stall_timeout) = (self.now, self.settings.stall_timeout);
        self.work(agent).since = now;
        let &Admission { first_token, arrived, .. } = self.admission(agent);
        let patience = arrived + stall_timeout - now;
        if first_token > patience {
            self.wait(agent, Awaiting::Stall, patience);
        } else {
            self.wait(agent, Awaiting::FirstToken, first_token);
        }
    }

    #[inline]
    pub(super) fn on_due(&mut self, agent: AgentId) {
        match std::mem::replace(&mut self.work(agent).awaiting, Awaiting::Nothing) {
            Awaiting::Nothing => {}
            Awaiting::Tools => self.end_tools(agent),
            Awaiting::Refusal(error) => {
                self.tell(Input::CallFailed { agent, error, amended: None })
            }
            Awaiting::Place => self.leave_line(agent, ErrorKind::Silent),
            Awaiting::Stall => self.break_off(agent, ErrorKind::Silent, 0),
            Awaiting::FirstToken => self.on_first_token(agent),
            Awaiting::End if self.admission(agent).ending == Ending::Cut => {
                self.break_off(agent, ErrorKind::Cut, 0)
            }
            Awaiting::End if self.admission(agent).ending == Ending::ErrorFinish => {
                self.break_off(agent, ErrorKind::Server, 0)
            }
            Awaiting::End => {
                let model = self.scheduler.graph()[agent].model;
                match self.gateways[model.index()].relay(self.now) {
                    Micros::ZERO => self.on_reply(agent),
                    backlog => self.wait(agent, Awaiting::Backlog, backlog),
                }
            }
            Awaiting::Backlog => self.on_reply(agent),
        }
    }

    /// Does nothing if the operation has been answered since the scheduler asked.
    pub(super) fn abort(&mut self, agent: AgentId) {
        let Some(work) = self.agent(agent).work.as_mut() else {
            return;
        };
        work.serial = 0;
        match std::mem::replace(&mut work.awaiting, Awaiting::Nothing) {
            Awaiting::Nothing => {}
            Awaiting::Tools => self.end_tools(agent),
            Awaiting::Refusal(error) => {
                self.tell(Input::CallFailed { agent, error, amended: None })
            }
            Awaiting::Place => self.leave_line(agent, ErrorKind::Aborted),
            Awaiting::FirstToken | Awaiting::End | Awaiting::Backlog | Awaiting::Stall => {
                self.break_off(agent, ErrorKind::Aborted, 0)
            }
        }
    }

    #[inline]
    fn on_first_token(&mut self, agent: AgentId) {
        let &Admission { ending, first_token, duration, limits, .. } = self.admission(agent);
        let streaming = duration - first_token;
        match ending {
            Ending::ServerError => return self.break_off(agent, ErrorKind::Server, 500),
            Ending::Hang => {
                self.wait(agent, Awaiting::Stall, streaming + self.settings.stall_timeout)
            }
            Ending::Complete | Ending::Cut | Ending::ErrorFinish => {
                self.wait(agent, Awaiting::End, streaming)
            }
        }
        self.tell(Input::FirstToken { agent, limits });
    }

    #[inline]
    fn on_reply(&mut self, agent: AgentId) {
        let (now, usage) = (self.now, self.finish(agent));
        let billing = self.billing(agent, usage);
        let work = self.work(agent);
        let next = if work.is_last_turn { Next::Answer } else { Next::Tools };
        if !work.is_canary {
            work.conversation.on_reply(now, usage);
            self.agent(agent).answer = usage.output;
        }
        self.tell(Input::Replied { agent, usage, billing, text_tokens: usage.output, next });
    }

    fn break_off(&mut self, agent: AgentId, kind: ErrorKind, status: u16) {
        let (usage, mut error) = (self.finish(agent), Box::new(CallError::new(kind, status)));
        if error.billing.doubt == Doubt::None {
            error.billing = self.billing(agent, usage);
        }
        error.usage = usage;
        let work = self.work(agent);
        if !work.is_canary {
            work.conversation.on_failure();
        }
        self.tell(Input::CallFailed { agent, error, amended: None });
    }

    /// What a reply that ends with its usage says of its bill.
    #[inline]
    fn billing(&self, agent: AgentId, usage: Usage) -> Billing {
        let graph = self.scheduler.graph();
        let model = graph[agent].model;
        let config = self.gateways[model.index()].config();
        let price = graph[model].price.as_ref();
        let reported_cost = price.and_then(|price| config.reported_cost(price, usage));
        Billing { reported_cost, doubt: Doubt::None }
    }

    fn leave_line(&mut self, agent: AgentId, kind: ErrorKind) {
        let model = self.scheduler.graph()[agent].model;
        let call = *self.admission(agent);
        self.in_line.remove(&(model, call.ticket));
        self.gateways[model.index()].finish(self.now, &call, Usage::default());
        self.tell(Input::CallFailed {
            agent,
            error: Box::new(CallError::new(kind, 0)),
            amended: None,
        });
    }

    /// Ends a call that has a place, hands the place on, and returns the call's bill.
    #[inline]
    fn finish(&mut self, agent: AgentId) -> Usage {
        let graph = self.scheduler.graph();
        let model = graph[agent].model;
        let work = self.agents[agent.index()].work.as_ref().expect("the agent has started");
        let (call, served): (_, Micros) =
            (work.call.as_ref().expect("its call was admitted"), self.now - work.since);
        let usage = call.usage_after(served);
        self.workload.add_call(
            graph.subject_of(agent).unwrap_or(agent),
            model,
            call,
            served,
            usage.output,
        );
        if let Some(ticket) = self.gateways[model.index()].finish(self.now, call, usage) {
            let next = self.in_line.remove(&(model, ticket)).expect("the gateway's queue is ours");
            self.serve(next);
        }
        usage
    }

    #[inline]
    fn admission(&mut self, agent: AgentId) -> &Admission {
        self.work(agent).call.as_ref().expect("its call was admitted")
    }
}
