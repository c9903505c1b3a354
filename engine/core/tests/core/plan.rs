use std::convert::Infallible;

use fanout_core::plan::{Agent, Casting, Lowered, Plan, Roles};
use fanout_core::source::{Diagnostics, Source};
use fanout_core::{AgentId, Barrier, Micros, ModelSpec, NodeKind, OnFail, Usd};

pub fn parse(text: &str) -> Result<Plan, Diagnostics> {
    Plan::parse(&Source::new("p.json", text), &Roles::default(), 200)
}

pub fn lower(plan: &Plan) -> Lowered {
    let cast = |agent: &Agent| Casting {
        role: Roles::default().of(agent),
        model: ModelSpec::default(),
        preamble_tokens: 10,
    };
    let Ok(lowered) = plan.lower(|agent| Ok::<_, Infallible>(cast(agent)));
    lowered
}

fn errors(text: &str) -> Vec<String> {
    parse(text).unwrap_err().iter().map(ToString::to_string).collect()
}

#[test]
fn mistakes_of_form_and_of_meaning_come_together_and_once_each() {
    let text = r#"{"phases": [
{"agents": [{"id": "write", "promt": "a"},
{"id": "write", "prompt": ["b"], "role": "wroker"}]},
{"title": "Idle", "agents": []},
{"agents": [7, {"id": "j", "prompt": "c", "inputsFrom": ["wirte", "k"]},
{"id": "k", "prompt": "d"}]}]}"#;
    let expected = [
        "p.json:2:29: unknown key `promt` (did you mean `prompt`?)",
        "p.json:3:8: duplicate id `write` (give each agent an id of its own)",
        "p.json:3:27: expected a string, found a list",
        "p.json:3:42: unknown role `wroker` (did you mean `worker`?)",
        "p.json:4:29: phase `Idle` is empty (add an agent, or remove the phase)",
        "p.json:5:13: expected a table of keys and values, found integer `7`",
        "p.json:5:58: agent `j` reads `wirte`, which does not exist (did you mean `write`?)",
        "p.json:5:67: agent `j` reads `k`, which is not in an earlier phase (move agent `j` to a later phase than `k`)",
    ];
    assert_eq!(errors(text), expected);
}

#[test]
fn a_cycle_is_spelled_out() {
    let text = r#"{"tasks": [{"id": "start", "goal": "g", "dependsOn": ["a"]},
        {"id": "a", "goal": "g", "dependsOn": ["b"]}, {"id": "b", "goal": "g", "dependsOn": ["c"]},
        {"id": "c", "goal": "g", "dependsOn": ["a"]}, {"id": "d", "goal": "g", "dependsOn": ["d"]}]}"#;
    let errors = errors(text);
    assert_eq!(errors.len(), 2);
    assert!(errors[0].contains("cycle: `a` → `b` → `c` → `a` "), "{errors:?}");
    assert!(errors[1].contains("cycle: `d` → `d` "), "{errors:?}");
}

#[test]
fn a_goal_alone_is_left_to_the_planner() {
    assert!(parse(r#"{"goal": "Tidy up", "tasks": []}"#).unwrap().needs_planning());
    assert!(errors(r#"{"objective": "Tidy up", "phases": []}"#)[0].contains("no phases"));
}

#[test]
fn only_agents_with_tools_always_wait_for_the_barrier() {
    let text = r#"{"phases": [{"budgetUsd": 2, "agents": [{"id": 1, "prompt": "12345678"},]}, // Comments pass.
        {"agents": [{"id": "j", "role": "Judge", "prompt": "p", "inputsFrom": [1], "label": null},
                    {"id": "k", "role": "judge", "prompt": "p", "tools": ["read"]}]}]}"#;
    let graph = lower(&parse(text).unwrap()).graph;
    let shape: Vec<_> =
        graph.agents().iter().map(|agent| (agent.barrier, agent.max_turns)).collect();
    assert_eq!(shape, [(Barrier::Always, 16), (Barrier::ByDispatch, 4), (Barrier::Always, 4)]);
    assert_eq!((graph[AgentId(0)].prompt_tokens, graph[AgentId(0)].on_fail), (12, OnFail::Degrade));
    assert_eq!(graph.phases()[0].budget.usd, Some(Usd::from(2.0)));
}

#[test]
fn tasks_become_waves_with_their_critics_and_a_final_review() {
    let text = r#"{"goal": "g", "acceptance": {"type": "manual"}, "maxAttempts": 5, "tasks": [
        {"id": "b", "goal": "g", "dependsOn": ["a"], "onFail": "degrade", "maxDurationMs": 60000},
        {"id": "a", "goal": "g", "acceptance": {"type": "llm-judge", "rubric": "Is it right?"}}]}"#;
    let Lowered { graph, agents } = lower(&parse(text).unwrap());
    let nodes: Vec<_> =
        graph.agents().iter().map(|node| (&*node.key, node.kind, node.phase.0)).collect();
    use NodeKind::*;
    assert_eq!(
        nodes,
        [("a", Agent, 0), ("a#critic", Critic, 0), ("b", Agent, 1), ("#review", FinalReview, 1)]
    );
    assert!(agents.iter().map(|agent| &*agent.id).eq(nodes.iter().map(|node| node.0)));
    assert_eq!(graph[AgentId(0)].on_fail, OnFail::Retry { max_attempts: 5 });
    assert_eq!(graph[AgentId(2)].max_duration, Some(Micros::secs(60)));
    assert_eq!(graph[AgentId(3)].inputs, [AgentId(2)]);
}
