//! What a call costs: once it has ended, and at worst beforehand.

use super::Scheduler;
use super::node::Stage;
use crate::budget::Amount;
use crate::{AgentId, Billing, CallError, Doubt, EventKind, Price, Usage, Usd};

impl Scheduler {
    /// Books a call that has ended, and returns its known bill.
    pub(super) fn end_call(
        &mut self,
        agent: AgentId,
        usage: Usage,
        billing: Billing,
        error: Option<&CallError>,
    ) -> Amount {
        self.answered(agent, |stage| stage == Stage::Calling);
        let is_free = error.is_some() && usage == Usage::default();
        let listed = self.price(agent).map(|price| price.cost(usage));
        // Some proxies report zero for a model whose price they do not know.
        let reported = billing.reported_cost.filter(|&cost| cost > Usd::ZERO || listed.is_none());
        let cost = reported.or(listed).or(is_free.then_some(Usd::ZERO));
        if let Some(reported) = reported {
            self.learn_markup(agent, usage, reported);
        }
        let billed = Amount { usd: cost.unwrap_or_default(), tokens: usage.output };
        let mut doubtful = self.most_billed(agent, billing.doubt) - billed;
        if reported.is_some() {
            doubtful.usd = Usd::ZERO;
        }
        self.counts.doubtful_cost += doubtful.usd;

        let node = &mut self.nodes[agent.index()];
        for tally in [&mut node.tally, &mut self.counts.total] {
            tally.usage += usage;
            tally.cost = tally.cost.zip(cost).map(|(sum, cost)| sum + cost);
        }
        let lane = &mut self.lanes[self.graph[agent].model.index()];
        lane.has_news = true;
        lane.has_replied |= error.is_none();
        let turn = node.turn_in_flight();
        self.emit_for(agent, |agent| EventKind::CallEnd {
            agent,
            turn,
            status: error.map_or(200, |error| if error.status == 200 { 0 } else { error.status }),
            usage,
            cost_usd: cost,
            doubtful_cost_usd: doubtful.usd,
            doubtful_tokens_out: doubtful.tokens,
            error: error.map(|error| error.kind),
            retry_after_ms: error.and_then(|error| error.retry_after),
            limits: Box::new(error.map(|error| error.limits).unwrap_or_default()),
        });
        self.settle_reservation(agent, billed, doubtful);
        billed
    }

    /// The most that the call in flight may be billed for; nothing if its bill is not in doubt.
    #[inline]
    fn most_billed(&self, agent: AgentId, doubt: Doubt) -> Amount {
        let node = &self.nodes[agent.index()];
        match doubt {
            Doubt::None => Amount::default(),
            Doubt::UpTo(usage) => self.marked_up(agent, Amount::billed(self.price(agent), usage)),
            Doubt::WorstCase => {
                self.at_worst(agent, node.size.likely_at_most, node.sent_call.demand.max_tokens)
            }
        }
    }

    /// Later reservations follow a router that charges more than the list price.
    fn learn_markup(&mut self, agent: AgentId, usage: Usage, reported: Usd) {
        // A reservation allows for no discount on cached input, so neither does this.
        let listed = Amount::billed(self.price(agent), Usage { cached: 0, ..usage }).usd;
        if listed > Usd::ZERO {
            let lane = &mut self.lanes[self.graph[agent].model.index()];
            lane.markup = lane.markup.max(reported.0 as f64 / listed.0 as f64);
        }
    }

    /// The most that a call of this agent's can come to.
    pub(super) fn at_worst(&self, agent: AgentId, input: u64, output: u64) -> Amount {
        self.marked_up(agent, Amount::at_worst(self.price(agent), input, output))
    }

    /// What a call of this agent's comes to with no cache.
    pub(super) fn at_list_price(&self, agent: AgentId, input: u64, output: u64) -> Amount {
        let usage = Usage { input, output, ..Usage::default() };
        self.marked_up(agent, Amount::billed(self.price(agent), usage))
    }

    /// What reading this much costs this agent, if all of it is cached.
    pub(super) fn at_cached_price(&self, agent: AgentId, input: u64) -> Amount {
        Amount::billed(self.price(agent), Usage { input, cached: input, ..Usage::default() })
    }

    fn marked_up(&self, agent: AgentId, amount: Amount) -> Amount {
        amount.marked_up(self.lanes[self.graph[agent].model.index()].markup)
    }

    #[inline]
    fn price(&self, agent: AgentId) -> Option<&Price> {
        self.graph[self.graph[agent].model].price.as_ref()
    }
}
