//! Invariant 1: every legal plan is accepted, and each single corruption of one is named.

use fanout_core::plan::{Acceptance, Agent, Phase, Plan};
use fanout_core::random::{self, Stream};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::plan::{lower, parse};

fn draw_agent(draws: &mut Stream, id: String, earlier: &[String]) -> Agent {
    let acceptances = [
        Acceptance::None,
        Acceptance::Manual,
        Acceptance::Contains { any_of: vec!["PASS".into()] },
        Acceptance::LlmJudge { rubric: "right?".into() },
    ];
    Agent {
        role: Some(["worker", "judge", "synth"][draws.below(3)].into()),
        inputs_from: earlier.iter().filter(|_| draws.chance(0.3)).cloned().collect(),
        acceptance: acceptances[draws.below(4)].clone(),
        ..Agent::new(id, "Say \"héllo\"\n<b>世界</b>")
    }
}

/// Two to five phases, or the same agents as tasks in a shuffled order.
fn draw_plan(draws: &mut Stream) -> Plan {
    let mut plan = Plan::default();
    for number in 0..2 + draws.below(4) {
        let earlier: Vec<String> = plan.agents().map(|agent| agent.id.clone()).collect();
        let agents = (0..=draws.below(6))
            .map(|index| draw_agent(draws, format!("a{number}-{index}"), &earlier));
        plan.phases.push(Phase { agents: agents.collect(), ..Phase::default() });
    }
    if draws.chance(0.5) {
        plan.tasks = plan.phases.drain(..).flat_map(|phase| phase.agents).collect();
        plan.tasks.sort_by_cached_key(|_| draws.below(1000));
    }
    plan
}

fn agent_at(plan: &mut Plan, index: usize) -> &mut Agent {
    plan.agents_mut().nth(index).unwrap()
}

/// Breaks one rule, and returns the words that must name the breach.
fn corrupt(plan: &mut Plan, draws: &mut Stream) -> String {
    let count = plan.agents().count();
    let victim = draws.below(count);
    let id = agent_at(plan, victim).id.clone();
    let is_graph = plan.phases.is_empty();
    let mut append = |agent| {
        plan.phases.last_mut().map_or(&mut plan.tasks, |phase| &mut phase.agents).push(agent)
    };
    match draws.below(8) {
        0 => {
            append(Agent::new(&id, "again"));
            format!("duplicate id `{id}`")
        }
        1 => {
            (count..=200).for_each(|extra| append(Agent::new(format!("x{extra}"), "more")));
            "has 201".into()
        }
        2 => {
            agent_at(plan, victim).inputs_from.push("ghost".into());
            "`ghost`, which does not exist".into()
        }
        3 => {
            agent_at(plan, victim).prompt.clear();
            format!("`{id}` has no")
        }
        4 => {
            agent_at(plan, victim).role = Some("jester".into());
            "unknown role `jester`".into()
        }
        5 => {
            append(Agent { inputs_from: vec![id], ..Agent::new("last", "go") });
            agent_at(plan, 0).inputs_from.push("last".into());
            let first = agent_at(plan, 0).id.clone();
            agent_at(plan, count).inputs_from = vec![first];
            if is_graph { "dependency cycle" } else { "`last`, which is not in an earlier phase" }
                .into()
        }
        6 if !is_graph => {
            plan.phases.insert(1, Phase::default());
            "phase 2 is empty".into()
        }
        _ => {
            *plan = Plan::default();
            "no phases".into()
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_legal_plan_is_accepted_unchanged(seed: u64) {
        let plan = draw_plan(&mut random::stream(seed, 0, 0, 0));
        prop_assert_eq!(&parse(&serde_json::to_string(&plan).unwrap()).unwrap(), &plan);
        let lowered = lower(&plan);
        for (node, agent) in lowered.graph.agents().iter().zip(&lowered.agents) {
            prop_assert!(node.inputs.iter().map(|&input| &*lowered.graph[input].key).eq(&agent.inputs_from));
        }
    }

    #[test]
    fn one_corruption_gives_one_error_that_names_it(seed: u64) {
        let draws = &mut random::stream(seed, 0, 0, 0);
        let mut plan = draw_plan(draws);
        let words = corrupt(&mut plan, draws);
        let errors = parse(&serde_json::to_string_pretty(&plan).unwrap()).unwrap_err();
        let [error] = errors.iter().as_slice() else { panic!("{errors}") };
        prop_assert!(error.message().contains(&words), "{error} does not say {words}");
        prop_assert!(error.position().is_some() && error.help().is_some());
    }
}
