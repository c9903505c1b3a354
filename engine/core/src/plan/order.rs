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

impl Order {
    /// Unknown dependencies are passed over.
    pub fn of(tasks: &[Agent]) -> Self {
        let index: HashMap<&str, usize> =
            tasks.iter().enumerate().rev().map(|(at, task)| (&*task.id, at)).collect();
        let needs = |task: &Agent| {
            task.inputs_from.iter().filter_map(|id| index.get(&**id).copied()).collect()
        };
        let needs: Vec<Vec<usize>> = tasks.iter().map(needs).collect();
        let mut walk =
            Walk { needs: &needs, marks: vec![Mark::New; tasks.len()], cycles: Vec::new() };
        (0..tasks.len()).for_each(|task| walk.visit(task));
        Self {
            waves: walk.marks.iter().map(|mark| mark.wave().unwrap_or(0)).collect(),
            cycles: walk.cycles,
        }
    }
}

#[derive(Clone, Copy)]
enum Mark {
    New,
    /// On the path that is being followed, at this depth.
    Open(usize),
    Placed(usize),
}

impl Mark {
    fn wave(self) -> Option<usize> {
        match self {
            Self::Placed(wave) => Some(wave),
            Self::New | Self::Open(_) => None,
        }
    }
}

struct Walk<'a> {
    needs: &'a [Vec<usize>],
    marks: Vec<Mark>,
    cycles: Vec<Vec<usize>>,
}

impl Walk<'_> {
    /// Depth first with a stack of its own, since a chain may be as long as the plan.
    fn visit(&mut self, root: usize) {
        if !matches!(self.marks[root], Mark::New) {
            return;
        }
        self.marks[root] = Mark::Open(0);
        let mut path = vec![(root, self.needs[root].iter())];
        while let Some((task, unvisited)) = path.last_mut() {
            let task = *task;
            match unvisited.next().map(|&need| (need, self.marks[need])) {
                Some((need, Mark::New)) => {
                    self.marks[need] = Mark::Open(path.len());
                    path.push((need, self.needs[need].iter()));
                }
                Some((_, Mark::Open(depth))) => {
                    let cycle: Vec<usize> = path.drain(depth..).map(|(task, _)| task).collect();
                    cycle.iter().for_each(|&task| self.marks[task] = Mark::Placed(0));
                    self.cycles.push(cycle);
                }
                Some((_, Mark::Placed(_))) => {}
                None => {
                    let latest =
                        self.needs[task].iter().filter_map(|&need| self.marks[need].wave()).max();
                    self.marks[task] = Mark::Placed(latest.map_or(0, |wave| wave + 1));
                    path.pop();
                }
            }
        }
    }
}
