//! The order in which a graph's tasks can run.

use std::collections::HashMap;

use super::Agent;

/// Each task's wave, and the cycles that keep a graph from having an order.
pub(super) struct Order {
    /// By task: 0 if it depends on nothing, otherwise one more than its latest dependency's.
    pub waves: Vec<usize>,
    /// Tasks that each depend on the next, and the last on the first. No two cycles share a task.
    pub cycles: Vec<Vec<usize>>,
}

#[derive(Clone, Copy)]
enum Mark {
    New,
    /// On the path that is being followed, at this depth.
    Open(usize),
    Placed,
}

impl Order {
    /// Depth first with a stack of its own, since a chain may be as long as the plan. Unknown
    /// dependencies are passed over.
    pub fn of(tasks: &[Agent]) -> Self {
        let index: HashMap<_, _> =
            tasks.iter().enumerate().rev().map(|(at, task)| (&task.id, at)).collect();
        let needs =
            |task: usize| tasks[task].inputs_from.iter().filter_map(|id| index.get(id).copied());
        let (mut waves, mut cycles) = (vec![0; tasks.len()], Vec::new());
        let (mut marks, mut roots) = (vec![Mark::New; tasks.len()], 0..tasks.len());
        let mut path = Vec::new();
        loop {
            let next =
                path.last_mut().map_or_else(|| roots.next(), |(_, rest)| Iterator::next(rest));
            match next.map(|task| (task, marks[task])) {
                Some((task, Mark::New)) => {
                    marks[task] = Mark::Open(path.len());
                    path.push((task, needs(task)));
                }
                Some((_, Mark::Open(depth))) => {
                    let cycle: Vec<usize> = path.drain(depth..).map(|(task, _)| task).collect();
                    cycle.iter().for_each(|&task| marks[task] = Mark::Placed);
                    cycles.push(cycle);
                }
                Some((_, Mark::Placed)) => {}
                None => {
                    let Some((task, _)) = path.pop() else { return Self { waves, cycles } };
                    waves[task] = needs(task).map(|need| waves[need] + 1).max().unwrap_or(0);
                    marks[task] = Mark::Placed;
                }
            }
        }
    }
}
