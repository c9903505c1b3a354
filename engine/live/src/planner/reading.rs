//! Finds the plan in a model's reply, whatever prose or fences surround it.

use fanout_core::plan::{Acceptance, Agent, Phase, Plan};
use fanout_core::source::{Document, Source};
use serde::Deserialize;

use crate::Form;
use crate::{Goal, Proposal};

const KEYS: [&str; 3] = ["\"phases\"", "\"tasks\"", "\"done\""];
/// Each candidate costs a pass over the reply, so only this many are tried.
const MAX_PASSES: usize = 64;
const MAX_FAULTS: usize = 10;

/// The last valid proposal in `reply`, since drafts come first; or what is wrong with the last.
pub(super) fn proposal_in(reply: &str, goal: &Goal) -> Result<Proposal, Vec<String>> {
    let mut readings = candidates(reply).into_iter().rev().map(|it| read(it, goal));
    let nothing = || Err(vec!["the reply holds no whole JSON plan".to_owned()]);
    let last = readings.next().unwrap_or_else(nothing);
    last.or_else(|faults| readings.find_map(Result::ok).ok_or(faults))
}

fn read(object: &str, goal: &Goal) -> Result<Proposal, Vec<String>> {
    #[derive(Deserialize)]
    struct Finished {
        done: bool,
    }
    if goal.round > 1 && serde_json::from_str(object).is_ok_and(|it: Finished| it.done) {
        return Ok(Proposal::Enough);
    }
    let written = Document::json(&Source::new("plan", object)).and_then(Document::into_value);
    let mut plan = confined(written.map_err(|mistakes| listed(mistakes.iter()))?, goal);
    avoid_earlier_ids(&mut plan, goal);
    if goal.form == Form::Tasks {
        phases_to_tasks(&mut plan, goal);
    }
    match goal.problems(&plan).as_slice() {
        _ if goal.round > 1 && plan.needs_planning() => Ok(Proposal::Enough),
        [] => Ok(Proposal::Run(plan)),
        problems => Err(listed(problems.iter())),
    }
}

fn listed(faults: impl Iterator<Item = impl ToString>) -> Vec<String> {
    faults.take(MAX_FAULTS).map(|it| it.to_string()).collect()
}

/// Keeps what is a planner's to say. Models, commands, limits and policies are the user's.
fn confined(written: Plan, goal: &Goal) -> Plan {
    let confine = |agent: Agent| Agent {
        label: agent.label,
        role: agent.role.map(|role| goal.roles.spelling(&role).map_or(role.clone(), Into::into)),
        inputs_from: agent.inputs_from,
        tools: agent.tools,
        acceptance: match agent.acceptance {
            Acceptance::Manual => Acceptance::None,
            automatic => automatic,
        },
        ..Agent::new(agent.id, agent.prompt)
    };
    let phase = |phase: Phase| Phase {
        title: phase.title,
        agents: phase.agents.into_iter().map(confine).collect(),
        ..Phase::default()
    };
    Plan {
        phases: written.phases.into_iter().map(phase).collect(),
        tasks: written.tasks.into_iter().map(confine).collect(),
        ..Plan::default()
    }
}

/// Renames agents that took an id of an earlier round, as models that copy the example do.
/// A reader means the new agent of that name, unless it is that agent itself.
fn avoid_earlier_ids(plan: &mut Plan, goal: &Goal) {
    let is_taken = |id: &String| goal.so_far.agents().any(|earlier| earlier.id == *id);
    let repeated: Vec<_> = plan.agents().map(|it| it.id.clone()).filter(is_taken).collect();
    for Agent { id, inputs_from, .. } in plan.agents_mut() {
        let own = id.clone();
        let inputs = inputs_from.iter_mut().filter(|input| **input != own);
        for name in inputs.chain([id]).filter(|name| repeated.contains(name)) {
            *name = format!("{name}-round{}", goal.round);
        }
    }
}

/// Keeps the order that phases give: an agent with tools may rely on the files of the one before.
fn phases_to_tasks(plan: &mut Plan, goal: &Goal) {
    let mut phase_before: Vec<String> = Vec::new();
    for phase in std::mem::take(&mut plan.phases) {
        let ids = phase.agents.iter().map(|agent| agent.id.clone()).collect();
        for mut task in phase.agents {
            if goal.roles.of(&task).has_tools() {
                let unread = phase_before.iter().filter(|id| !task.inputs_from.contains(id));
                task.inputs_from.extend(unread.cloned().collect::<Vec<_>>());
            }
            plan.tasks.push(task);
        }
        phase_before = ids;
    }
}

/// The balanced objects in `text` that mention a key of a proposal. One may hold another, as a
/// wrapper does, or a stray brace in prose that happens to balance.
fn candidates(text: &str) -> Vec<&str> {
    let is_meant = |object: &str| KEYS.iter().any(|key| object.contains(key));
    let (mut found, mut searched_to, mut passes) = (Vec::new(), 0, 0);
    for (start, _) in text.match_indices('{') {
        if start < searched_to || !text[start + 1..].trim_start().starts_with(['"', '/']) {
            continue;
        }
        match balanced_length(&text[start..]).map(|length| &text[start..start + length]) {
            Some(object) if !is_meant(object) => searched_to = start + object.len(),
            _ if passes == MAX_PASSES => break,
            object => {
                passes += 1;
                found.extend(object);
            }
        }
    }
    found
}

/// Where the object that opens `text` closes. Braces inside strings do not count.
fn balanced_length(text: &str) -> Option<usize> {
    let (mut depth, mut in_string, mut is_escaped) = (0usize, false, false);
    let closing = text.bytes().position(|byte| {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = in_string,
            b'"' => in_string = !in_string,
            b'{' if !in_string => depth += 1,
            b'}' if !in_string => depth -= 1,
            _ => {}
        }
        depth == 0
    });
    closing.map(|at| at + 1)
}
