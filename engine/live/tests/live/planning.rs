//! Goals that are planned when they are run.

use std::sync::Arc;

use fanout_core::plan::{Agent, Plan};
use fanout_core::{ErrorKind, RunState, StopReason};
use fanout_live::{Draft, Form, Goal, Planner, Proposal, Report, Step, Strategy, async_trait};
use serde_json::{Value, json};

use crate::harness::*;

const GOAL: &str = "Überprüfe die ganze Codebasis gründlich\nand say what is wrong";

fn graph() -> Value {
    json!({"tasks": [{"id": "w", "goal": "Run `ls` {here} }", "tools": ["read"]},
                     {"id": "s", "role": "Synth", "goal": "Sum up", "dependsOn": ["w"]}]})
}

/// A bench whose planners give these replies in turn, the last for ever.
fn planning(replies: &[&dyn ToString]) -> Bench {
    let replies: Vec<_> = replies.iter().map(|reply| reply.to_string()).collect();
    let mut bench = Bench::new();
    bench.script(move |seen| match seen.agent.strip_prefix("#plan") {
        Some(round) => {
            let index = round.parse().map_or(0, |round: usize| round - 1) + seen.earlier;
            say(&replies[index.min(replies.len() - 1)])
        }
        None => answer(seen),
    });
    bench
}

async fn draft(bench: &mut Bench, form: Form) -> Draft {
    bench.attempt(async |run| run.draft(GOAL, form).await).await.unwrap()
}

async fn pursue(bench: &mut Bench, plan: Value, rounds: u32) -> Report {
    let strategy = Strategy { form: Form::Tasks, rounds: rounds.try_into().unwrap() };
    let plan = serde_json::from_value(plan).unwrap();
    bench.attempt(async |run| run.pursue(plan, strategy).await).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_goal_is_planned_once_however_often_it_resumes() {
    let (mut bench, plan) = (planning(&[&graph()]), json!({"goal": GOAL}));
    let report = bench.run(&plan).await;
    assert_eq!((report.summary.agents.total, report.summary.calls.sent), (2, 3));
    assert_eq!(report.final_output, "s says hi");
    assert_eq!(bench.states(), [RunState::Planning, RunState::Executing, RunState::Done]);

    assert_eq!(bench.run(&plan).await.final_output, "s says hi");
    assert!(bench.calls().is_empty() && bench.states().is_empty());

    bench.run(&json!({"goal": "Something else"})).await;
    assert_eq!(bench.callers(), ["#plan", "s", "w"]);
}

#[tokio::test(start_paused = true)]
async fn a_plan_is_found_among_prose_fences_and_drafts() {
    for reply in [
        json!({"thoughts": "easy", "plan": graph()}).to_string(),
        format!("Plan for {{x}}:\n```json\n{:#}\n```\nsee [2]", graph()),
        format!("An \"open {{\" brace, {{\"a\": 1}} and {{\"b\n{} {{\"note\": 2}}", graph()),
        format!(r#"First {{"tasks": [{{"id": "x", "goal": "draft"}}]}}, but better: {}"#, graph()),
    ] {
        let Draft { plan, fallback, summary } = draft(&mut planning(&[&reply]), Form::Tasks).await;
        assert_eq!((fallback, summary.calls.sent), (None, 1), "{reply}");
        assert_eq!(plan.tasks[0].prompt, "Run `ls` {here} }");
    }
}

#[tokio::test(start_paused = true)]
async fn an_illegal_plan_gets_one_repair_turn_that_names_its_faults() {
    let circular =
        json!({"tasks": [{"id": "a", "goal": "A", "dependsOn": ["a"], "tools": ["web"]}]});
    let mut bench = planning(&[&circular, &graph()]);
    assert_eq!(draft(&mut bench, Form::Tasks).await.plan.tasks.len(), 2);
    let repair = bench.last_call_of("#plan").prompt;
    assert!(repair.contains("`a` → `a`") && repair.contains("no tool \"web\""), "{repair}");
}

#[tokio::test(start_paused = true)]
async fn whatever_goes_wrong_one_worker_takes_the_goal() {
    let cut = &graph().to_string()[..90];
    let mut benches: Vec<_> =
        [&"Sure!" as &dyn ToString, &cut, &"{\"tasks\": []}", &"{\"".repeat(200_000)]
            .map(|reply| (planning(&[reply]), 2))
            .into();
    for kind in [ErrorKind::Declined, ErrorKind::Fatal] {
        let mut bench = Bench::new();
        bench.script(move |_| error(kind));
        benches.push((bench, 1));
    }
    for (mut bench, calls) in benches {
        let Draft { plan, fallback, .. } = draft(&mut bench, Form::Phases).await;
        let agents: Vec<_> = plan.agents().map(|it| (it.label(), &*it.prompt)).collect();
        assert_eq!(agents, [("Überprüfe die ganze Code", GOAL)]);
        assert_eq!((fallback.is_some(), bench.calls().len()), (true, calls));
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_says_that_it_fell_back() {
    let mut bench = Bench::new();
    bench.fail("#plan");
    assert_eq!(bench.run(&json!({"goal": GOAL})).await.final_output, "worker says hi");
    assert!(bench.warnings()[0].contains("one worker takes the goal"));
}

#[tokio::test(start_paused = true)]
async fn a_wrong_key_does_not_cost_the_run_its_plan() {
    let mut bench = Bench::new();
    bench.script(|_| error(ErrorKind::Fatal));
    let plan = json!({"goal": GOAL});
    assert_eq!(bench.run(&plan).await.summary.stop_reason, StopReason::Failed);
    let mut mended = planning(&[&graph()]);
    mended.store = bench.store;
    assert_eq!(mended.run(&plan).await.final_output, "s says hi");
}

#[tokio::test(start_paused = true)]
async fn a_wrong_role_is_refused_before_the_planner_is_paid() {
    let mut bench = planning(&[&graph()]);
    bench.config.roles.configure("synth").tools = Some(vec!["raed".into()]);
    assert!(bench.try_run(&json!({"goal": GOAL})).await.is_err());
    assert!(bench.calls().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_planner_cannot_reach_past_the_users_settings() {
    let task = json!({"id": "a", "goal": "A", "model": "dear", "compensation": "true", "maxTurns": 999,
                      "acceptance": {"type": "manual"}});
    let plan = draft(&mut planning(&[&json!({"tasks": [task]})]), Form::Tasks).await.plan;
    assert_eq!(plan.tasks, [Agent::new("a", "A")]);

    let mut bench = planning(&[&json!({"tasks": [{"id": "a", "goal": "A", "tools": ["bash"]}]})]);
    bench.config.roles.configure("worker").tools = Some(vec!["read".into()]);
    assert!(draft(&mut bench, Form::Tasks).await.fallback.unwrap().contains("bash"));
}

#[tokio::test(start_paused = true)]
async fn phases_become_a_graph_when_one_was_asked_for() {
    let plan = draft(&mut planning(&[&diamond()]), Form::Tasks).await.plan;
    assert_eq!((plan.phases.len(), plan.tasks.len()), (0, 4));
}

#[tokio::test(start_paused = true)]
async fn rounds_go_on_until_the_planner_has_enough() {
    let again = json!({"tasks": [{"id": "w", "goal": "Look closer"},
                                 {"id": "s", "role": "synth", "goal": "Again", "dependsOn": ["s", "w"]}]});
    let mut bench = planning(&[&graph(), &again, &json!({"done": true})]);
    let plan = json!({"goal": GOAL, "acceptance": {"type": "contains", "anyOf": ["s-round2"]}});

    let report = pursue(&mut bench, plan.clone(), 5).await;
    assert_eq!(report.summary.stop_reason, StopReason::Done);
    assert_eq!(&*report.final_output, "s-round2 says hi");
    assert_eq!(bench.callers(), ["#plan", "#plan2", "#plan3", "s", "s-round2", "w", "w-round2"]);
    assert!(bench.last_call_of("#plan2").prompt.contains("s says hi"));
    let inputs = bench.last_call_of("s-round2").prompt;
    assert!(inputs.contains("s says hi") && inputs.contains("w-round2 says hi"));

    pursue(&mut bench, plan, 5).await;
    assert!(bench.calls().is_empty());
}

#[tokio::test(start_paused = true)]
async fn rounds_stop_at_their_number_and_more_can_be_had_later() {
    let (mut bench, plan) = (planning(&[&graph()]), json!({"goal": GOAL}));
    assert_eq!(pursue(&mut bench, plan.clone(), 2).await.summary.agents.done, 4);
    assert_eq!(pursue(&mut bench, plan, 3).await.summary.agents.done, 6);
    assert_eq!(bench.callers(), ["#plan3", "s-round3", "w-round3"]);
}

#[tokio::test(start_paused = true)]
async fn a_later_round_that_cannot_be_planned_leaves_the_earlier_answer() {
    let mut bench = planning(&[&graph(), &"Hm."]);
    let report = pursue(&mut bench, json!({"goal": GOAL}), 3).await;
    assert_eq!(report.final_output, "s says hi");
    assert!(bench.warnings()[0].contains("round 2 could not be planned"));
}

#[tokio::test(start_paused = true)]
async fn a_planner_of_ones_own_needs_no_model_and_is_checked() {
    struct PerLine;
    #[async_trait]
    impl Planner for PerLine {
        async fn plan(&self, goal: &Goal, _: &[Arc<str>]) -> Step<Proposal> {
            let tasks = goal.text.lines().map(|line| Agent::new(line, line)).collect();
            Step::Done(Proposal::Run(Plan { tasks, ..Plan::default() }))
        }
    }
    for (goal, callers) in [("x\ny", &["x", "y"][..]), ("x\nx", &["worker"])] {
        let mut bench = Bench::new();
        let work = bench
            .attempt(async |run| run.planner(Arc::new(PerLine)).execute(Plan::of_goal(goal)).await);
        work.await.unwrap();
        assert_eq!(bench.callers(), callers);
    }
}
