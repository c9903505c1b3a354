use std::convert::Infallible;

use fanout_core::plan::{Agent, Lowered, Plan, ResolvedAgent, Roles};
use fanout_core::source::{Diagnostics, Source};
use fanout_core::{AgentId, Barrier, Micros, ModelSpec, NodeKind, OnFail, Usd};

pub fn parse(text: &str) -> Result<Plan, Diagnostics> {
    Plan::parse(&Source::new("p.json", text), &Roles::default(), 200)
}

pub fn lower(plan: &Plan) -> Lowered {
    let resolve = |agent: &Agent| ResolvedAgent {
        role: Roles::default().of(agent),
        model: ModelSpec::default(),
        prompt_tokens: 10 + agent.prompt.len().div_ceil(4) as u64,
    };
    let Ok(lowered) = plan.lower(|agent| Ok::<_, Infallible>(resolve(agent)));
    lowered
}

#[test]
fn mistakes_are_named_at_their_places() {
    fanout_testkit::cases::check("core", "plans", |text| match parse(text) {
        Ok(plan) => format!("valid, with {} agents\n", plan.agents().count()),
        Err(errors) => errors.iter().map(|error| format!("{error}\n")).collect(),
    });
}

#[test]
fn only_the_first_problems_are_kept_and_fewer_get_a_search_for_a_near_id() {
    let task = |number| Agent {
        inputs_from: vec![format!("task{number}x")],
        ..Agent::new(format!("task{number}"), "go")
    };
    let plan = Plan { tasks: (0..1100).map(task).collect(), ..Plan::default() };
    let problems = plan.problems(&Roles::default(), 2000);
    let searched = problems.iter().filter(|problem| problem.help.contains("did you mean"));
    assert_eq!((problems.len(), searched.count()), (1000, 20));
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
