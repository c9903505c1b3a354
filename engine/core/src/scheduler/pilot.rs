//! A pilot: a few agents run as they would in the whole job, and the others wait.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::Scheduler;
use crate::random::{key_of, stream};
use crate::{AgentId, NodeKind};

/// After this many of a role's agents have not fitted, it is taken from its first, which wait for
/// least, until one more does not.
const MAX_MISFITS: u32 = 20;

#[derive(Debug, Default)]
pub(super) struct Pilot {
    /// How many more agents may be chosen.
    room: usize,
    chosen: BTreeSet<AgentId>,
    has_left_some_out: bool,
}

impl Pilot {
    pub fn new(agents: u32) -> Self {
        Self { room: agents as usize, ..Self::default() }
    }
}

/// The agents of one role that have yet to be tried.
#[derive(Default)]
struct Pool {
    candidates: Vec<AgentId>,
    size: usize,
    taken: usize,
    misfits: u32,
}

impl Pool {
    /// The least goes next. Every role gets one, and then more in proportion to its size.
    fn turn(&self) -> f64 {
        self.taken as f64 / self.size as f64
    }
}

impl Scheduler {
    /// Fills the pilot from the newest nodes, each with all that it has to wait for.
    pub(super) fn choose_pilots(&mut self, first_new: usize) {
        let Some(mut pilot) = self.pilot.take() else { return };
        let fresh = self.graph.ids().skip(first_new);
        let fresh: Vec<_> = fresh.filter(|&agent| self.is_open_agent(agent)).collect();
        let mut pools = self.pools(&fresh);
        while let Some(pool) = pools
            .values_mut()
            .filter(|pool| !pool.candidates.is_empty() && pool.misfits <= MAX_MISFITS)
            .min_by(|a, b| a.turn().total_cmp(&b.turn()))
        {
            let candidate = pool.candidates.pop().expect("the pool is not empty");
            let Some(group) = self.with_prerequisites(candidate, &pilot) else {
                pool.misfits += 1;
                if pool.misfits == MAX_MISFITS {
                    pool.candidates.sort_by_key(|&agent| Reverse(agent));
                }
                continue;
            };
            for agent in &group {
                pools.entry(self.graph[*agent].role.index()).and_modify(|pool| pool.taken += 1);
            }
            pilot.room -= group.len();
            pilot.chosen.extend(group);
        }
        pilot.has_left_some_out |= fresh.iter().any(|agent| !pilot.chosen.contains(agent));
        self.pilot = Some(pilot);
    }

    /// By role, shuffled: plans are often sorted by size, and their first agents a poor sample.
    fn pools(&self, agents: &[AgentId]) -> BTreeMap<usize, Pool> {
        let mut pools = BTreeMap::<_, Pool>::new();
        for &agent in agents {
            let pool = pools.entry(self.graph[agent].role.index()).or_default();
            pool.candidates.push(agent);
            pool.size += 1;
        }
        for pool in pools.values_mut() {
            pool.candidates.sort_by_cached_key(|&agent| {
                stream(0, self.graph.draw_key(agent), const { key_of("pilot") }, 0).unit().to_bits()
            });
        }
        pools
    }

    /// What choosing `agent` adds to the pilot, if there is room for that.
    fn with_prerequisites(&self, agent: AgentId, pilot: &Pilot) -> Option<BTreeSet<AgentId>> {
        let (mut group, mut pending) = (BTreeSet::new(), vec![agent]);
        while let Some(agent) = pending.pop() {
            if !self.is_open_agent(agent) || pilot.chosen.contains(&agent) || !group.insert(agent) {
                continue;
            }
            if group.len() > pilot.room {
                return None;
            }
            let spec = &self.graph[agent];
            pending.extend(spec.dependencies());
            if self.has_barrier(agent) {
                pending.extend(
                    self.graph.ids().take_while(|&other| self.graph[other].phase < spec.phase),
                );
            }
        }
        Some(group)
    }

    fn is_open_agent(&self, agent: AgentId) -> bool {
        self.graph[agent].kind == NodeKind::Agent && self.outcome(agent).is_none()
    }

    pub(super) fn waits_out_pilot(&self, agent: AgentId) -> bool {
        self.pilot.as_ref().is_some_and(|pilot| {
            self.graph[agent].kind == NodeKind::Agent && !pilot.chosen.contains(&agent)
        })
    }

    pub(super) fn is_pilot_over(&self) -> bool {
        self.pilot.as_ref().is_some_and(|pilot| {
            pilot.has_left_some_out
                && self.counts.operations == 0
                && pilot.chosen.iter().all(|&agent| self.outcome(agent).is_some())
        })
    }
}
