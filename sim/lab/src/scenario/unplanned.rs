//! A stand-in for the plan of a goal that is planned only when it is run.

use fanout_core::plan::{Agent, JUDGE, Plan, SYNTH};

/// The workers that a planner is assumed to call for.
const WORKERS: usize = 4;

pub(super) fn assumption() -> String {
    format!(
        "a planner splits the goal into {WORKERS} workers, a judge for each and a synth; \
         to forecast the real plan, have `fanout plan` write it"
    )
}

/// `plan` with the tasks of the [`assumption`].
pub(super) fn typical_plan(plan: &Plan) -> Plan {
    let goal = plan.purpose().unwrap_or_default();
    let reader = |id: String, role: &str, inputs_from| Agent {
        role: Some(role.to_owned()),
        inputs_from,
        ..Agent::new(id, goal)
    };
    let pair = |number| {
        let worker = Agent::new(format!("worker-{number}"), goal);
        let judge = reader(format!("judge-{number}"), JUDGE, vec![worker.id.clone()]);
        [worker, judge]
    };
    let mut tasks: Vec<_> = (1..=WORKERS).flat_map(pair).collect();
    let all = tasks.iter().map(|task| task.id.clone()).collect();
    tasks.push(reader("synth".to_owned(), SYNTH, all));
    Plan { tasks, ..plan.clone() }
}
