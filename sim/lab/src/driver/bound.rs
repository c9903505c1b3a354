//! The least time in which any schedule could have made the calls that a run really made.

use fanout_core::{AgentId, Barrier, Dimension, Graph, Micros, ModelId, StatedLimits};
use fanout_gateway::{Admission, GatewayConfig, Limiter, MaxTokensCharge, Overflow};

use crate::Bottleneck;

/// The admitted calls and the tool runs of one run. A critic's calls count as its subject's.
#[derive(Debug, Default)]
pub(super) struct Workload {
    calls: Vec<CallDemand>,
    /// By agent: its calls and tools, end to end.
    busy: Vec<Micros>,
}

#[derive(Clone, Copy, Debug)]
struct CallDemand {
    agent: AgentId,
    model: ModelId,
    /// How much of its agent's work came before it.
    offset: Micros,
    duration: Micros,
    counted_input: u64,
    max_tokens: u64,
    output: u64,
}

/// Part of the demand on something scarce, and the time that must still pass once it is met.
#[derive(Clone, Copy, Debug)]
struct Claim {
    then: Micros,
    amount: u64,
}

impl Workload {
    #[inline]
    pub fn add_tools(&mut self, agent: AgentId, time: Micros) {
        *self.busy_mut(agent) += time;
    }

    #[inline]
    pub fn add_call(
        &mut self,
        agent: AgentId,
        model: ModelId,
        call: &Admission,
        duration: Micros,
        output: u64,
    ) {
        let busy = self.busy_mut(agent);
        let offset = std::mem::replace(busy, *busy + duration);
        self.calls.push(CallDemand {
            agent,
            model,
            offset,
            duration,
            counted_input: call.counted_input,
            max_tokens: call.max_tokens,
            output,
        });
    }

    #[inline]
    fn busy_mut(&mut self, agent: AgentId) -> &mut Micros {
        if self.busy.len() <= agent.index() {
            self.busy.resize(agent.index() + 1, Micros::ZERO);
        }
        &mut self.busy[agent.index()]
    }

    pub fn lower_bound(
        &mut self,
        graph: &Graph,
        gateways: &[&GatewayConfig],
        ceiling: u32,
    ) -> (Micros, Bottleneck) {
        self.busy.resize(graph.agents().len(), Micros::ZERO);
        let chains = self.chains(graph);
        let slot_time = Micros(self.busy.iter().copied().sum::<Micros>().0 / u64::from(ceiling));
        let mut bounds = vec![
            (slot_time, Bottleneck::Concurrency),
            (chains.iter().copied().max().unwrap_or_default(), Bottleneck::Chain),
        ];
        for (model, &config) in (0..).map(ModelId).zip(gateways) {
            let demand = ModelDemand {
                workload: self,
                chains: &chains,
                model,
                config,
                is_only_model: gateways.len() == 1,
                ceiling,
            };
            bounds.extend(config.per_minute.iter().map(|(dimension, _)| {
                (demand.time_for(dimension), Bottleneck::Limit(model, dimension))
            }));
            bounds.extend(
                config
                    .max_in_flight
                    .filter(|&cap| cap < ceiling)
                    .map(|cap| (demand.time_at_cap(cap), Bottleneck::InFlight(model))),
            );
        }
        bounds
            .into_iter()
            .reduce(|longest, bound| if bound.0 > longest.0 { bound } else { longest })
            .expect("there are two at least")
    }

    /// The limit that the user stated, if it holds the run back for longer than `bound`.
    pub fn stated_bottleneck(
        &mut self,
        graph: &Graph,
        gateways: &[&GatewayConfig],
        ceiling: u32,
        bound: Micros,
    ) -> Option<Bottleneck> {
        let models = || (0..).map(ModelId).zip(gateways);
        models().find(|&(model, _)| graph[model].limits != StatedLimits::default())?;
        let as_stated = |(model, &config): (ModelId, &&GatewayConfig)| {
            let StatedLimits { per_minute, max_in_flight } = graph[model].limits;
            GatewayConfig { per_minute, max_in_flight, ..config.clone() }
        };
        let stated: Vec<_> = models().map(as_stated).collect();
        let (time, bottleneck) = self.lower_bound(graph, &Vec::from_iter(&stated), ceiling);
        let (model, dimension, limit) = match bottleneck {
            _ if time <= bound => return None,
            Bottleneck::Limit(model, unit) => {
                (model, Some(unit), graph[model].limits.per_minute[unit]?)
            }
            Bottleneck::InFlight(model) => (model, None, graph[model].limits.max_in_flight?.into()),
            _ => return None,
        };
        Some(Bottleneck::Stated(model, dimension, limit))
    }

    /// By agent: the longest chain of work that begins with it. Only barriers that no dispatch
    /// lifts are links of a chain.
    fn chains(&self, graph: &Graph) -> Vec<Micros> {
        let mut chains = self.busy.clone();
        let (mut phase, mut behind_barrier, mut behind_own_barrier) =
            (None, Micros::ZERO, Micros::ZERO);
        for agent in graph.ids().rev() {
            if phase.replace(graph[agent].phase) != Some(graph[agent].phase) {
                behind_barrier = behind_own_barrier;
            }
            let after = graph
                .dependents(agent)
                .iter()
                .map(|next| chains[next.index()])
                .fold(behind_barrier, Micros::max);
            chains[agent.index()] += after;
            if graph[agent].barrier == Barrier::Always {
                behind_own_barrier = behind_own_barrier.max(chains[agent.index()]);
            }
        }
        chains
    }
}

/// What a run asked of one model.
struct ModelDemand<'a> {
    workload: &'a Workload,
    chains: &'a [Micros],
    model: ModelId,
    config: &'a GatewayConfig,
    is_only_model: bool,
    ceiling: u32,
}

impl ModelDemand<'_> {
    fn calls(&self) -> impl DoubleEndedIterator<Item = &CallDemand> {
        self.workload.calls.iter().filter(|call| call.model == self.model)
    }

    /// The time from a call's admission to the end of its chain.
    fn tail(&self, call: &CallDemand) -> Micros {
        self.chains[call.agent.index()] - call.offset
    }

    fn time_at_cap(&self, cap: u32) -> Micros {
        let claims = self
            .calls()
            .map(|call| Claim { then: self.tail(call) - call.duration, amount: call.duration.0 });
        latest_end(claims.collect(), |micros| micros * 1e-6 / f64::from(cap))
    }

    fn time_for(&self, dimension: Dimension) -> Micros {
        let supply = self.config.supply(dimension).expect("the gateway has this limit");
        let charge = |call: &CallDemand, output| {
            self.config.net_charge(dimension, call.counted_input, call.max_tokens, output)
        };
        let is_charged_late =
            dimension.counts_output() && self.config.max_tokens_charge == MaxTokensCharge::None;
        let claims = self
            .calls()
            .map(|call| Claim { then: self.tail(call), amount: charge(call, call.output) });
        let overdraft = if is_charged_late { self.largest_overdraft() } else { 0.0 };
        let with_overdraft =
            latest_end(claims.collect(), |units| supply.time_to_give(units, overdraft));
        if !is_charged_late || !self.is_only_model || self.config.limiter != Limiter::Bucket {
            return with_overdraft;
        }
        // A bucket's overdraft must be paid off before the call that follows can be admitted.
        let mut next_tails: Vec<_> =
            self.chains.iter().zip(&self.workload.busy).map(|(&chain, &own)| chain - own).collect();
        let claims = self.calls().rev().flat_map(|call| {
            let next_tail = std::mem::replace(&mut next_tails[call.agent.index()], self.tail(call));
            let output = if next_tail > Micros::ZERO { call.output } else { 0 };
            [
                Claim { then: self.tail(call), amount: charge(call, 0) },
                Claim { then: next_tail, amount: output },
            ]
        });
        with_overdraft.max(latest_end(claims.collect(), |units| supply.time_to_give(units, 0.0)))
    }

    /// The most output that can be in flight, and so not yet charged.
    fn largest_overdraft(&self) -> f64 {
        let mut largest = vec![0; self.chains.len()];
        self.calls().for_each(|call| {
            largest[call.agent.index()] = call.output.max(largest[call.agent.index()])
        });
        largest.sort_unstable();
        let is_capped = self.config.overflow == Overflow::Reject;
        let in_flight = self
            .config
            .max_in_flight
            .filter(|_| is_capped)
            .map_or(self.ceiling, |cap| cap.min(self.ceiling));
        largest.iter().rev().take(in_flight as usize).sum::<u64>() as f64
    }
}

/// All claims that must be followed by some time or more cannot be met before `time_to_meet` their
/// sum, and that time must pass after the last of them. This is the latest such end, over all times.
fn latest_end(mut claims: Vec<Claim>, time_to_meet: impl Fn(f64) -> f64) -> Micros {
    claims.sort_unstable_by_key(|claim| claim.then);
    let mut sum = 0.0;
    let ends = claims.iter().rev().map(|claim| {
        sum += claim.amount as f64;
        Micros((time_to_meet(sum) * 1e6) as u64) + claim.then
    });
    ends.max().unwrap_or_default()
}
