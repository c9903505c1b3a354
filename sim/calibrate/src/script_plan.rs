//! A script's run as a plan, so that it can be simulated with the agents that it really had.

use std::collections::HashMap;

use fanout_core::plan::{Agent, Phase, Plan};
use fanout_core::{Event, EventKind, NodeKind};

use crate::Comparison;

/// The agents that a script asked for in one try, each after what it is seen to have waited for.
///
/// One that came while none was open begins a phase, as after `parallel`. One that came as
/// another ended reads that one, as in a `pipeline`.
pub fn script_plan(events: &[Event]) -> Plan {
    let (mut phases, mut open, mut ended) = (Vec::<Phase>::new(), 0_usize, None);
    for event in events {
        match &event.kind {
            EventKind::AgentAdded { agent, role, model, kind: NodeKind::Agent, .. } => {
                if open == 0 {
                    phases.push(Phase::default());
                    ended = None;
                }
                open += 1;
                phases.last_mut().expect("the first agent begins one").agents.push(Agent {
                    role: Some(role.to_string()),
                    model: Some(model.to_string()),
                    inputs_from: ended.iter().map(ToString::to_string).collect(),
                    ..Agent::new(&**agent, "")
                });
            }
            EventKind::AgentEnd { agent, .. } => {
                (open, ended) = (open.saturating_sub(1), Some(agent))
            }
            EventKind::AgentReplayed { .. } | EventKind::AgentSkipped { .. } => {
                (open, ended) = (open.saturating_sub(1), None);
            }
            _ => {}
        }
    }
    Plan { phases, ..Plan::default() }
}

impl Comparison {
    /// As [`of`](Self::of), for a script whose last try had the events `latest`.
    pub fn of_script(events: &[Event], latest: &[Event]) -> Option<Self> {
        let plan = script_plan(latest);
        let reads: HashMap<_, _> = plan.agents().map(|it| (&*it.id, &it.inputs_from)).collect();
        // A simulation adds an agent's inputs to its prompt, so calibration must take them out.
        let mut events = events.to_vec();
        for event in &mut events {
            if let EventKind::AgentQueued { agent, inputs, .. } = &mut event.kind {
                let ids = reads.get(&**agent).into_iter().copied().flatten();
                *inputs = ids.map(|id| id.as_str().into()).collect();
            }
        }
        Self::of(&events, &plan)
    }
}
