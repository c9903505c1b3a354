use std::fs;
use std::sync::Arc;

use fanout_core::{Concurrency, ErrorKind, StopReason, Usd, random};
use fanout_live::Reply;
use fanout_live::config::Place;
use fanout_live::journal::History;
use fanout_store::FileStore;
use proptest::prelude::*;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::harness::*;

#[tokio::test(start_paused = true)]
async fn a_finished_run_resumes_for_nothing_whatever_the_scheduling() {
    let mut bench = Bench::new();
    let first = bench.run(&diamond()).await;
    bench.config.engine.concurrency = Concurrency::Fixed(1);
    bench.config.engine.budget.tokens = Some(1);
    let mut relabelled = diamond();
    relabelled["phases"][0]["agents"][0]["label"] = json!("new");
    let second = bench.run(&relabelled).await;

    assert!(bench.calls().is_empty());
    assert_eq!((second.summary.stop_reason, second.summary.agents.replayed), (StopReason::Done, 4));
    assert_eq!(second.final_output, first.final_output);
    assert_eq!(second.result("a").unwrap().tally, first.result("a").unwrap().tally);
    assert_eq!(second.summary.total_cost_usd, Some(Usd::ZERO));
}

#[tokio::test(start_paused = true)]
async fn a_budget_covers_all_tries_and_can_be_raised() {
    let mut bench = Bench::new();
    bench.config.roles.configure("worker").max_tokens = 10.try_into().unwrap();
    bench.config.engine.budget.usd = Some(Usd::from(0.035));
    for _ in 0..3 {
        assert_eq!(bench.run(&workers(5)).await.summary.stop_reason, StopReason::Budget);
    }
    let history = History::parse(&bench.journal().await).unwrap();
    assert_eq!((history.spent().usd, history.spent().tokens), (Usd::from(0.03), 30));

    bench.config.engine.budget.usd = Some(Usd::from(1.0));
    assert_eq!(bench.run(&workers(5)).await.summary.agents.done, 5);
    assert_eq!(bench.calls().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_phases_budget_covers_all_tries_too() {
    let (mut bench, mut plan) = (Bench::new(), workers(5));
    bench.config.roles.configure("worker").max_tokens = 10.try_into().unwrap();
    for (budget, calls) in [(25, 2), (25, 0), (50, 3)] {
        plan["phases"][0]["budgetTokens"] = json!(budget);
        bench.run(&plan).await;
        assert_eq!(bench.calls().len(), calls);
    }
}

#[tokio::test(start_paused = true)]
async fn calls_in_flight_at_a_crash_count_against_the_budget() {
    let mut bench = Bench::new();
    bench.config.roles.configure("worker").max_tokens = 10.try_into().unwrap();
    bench.config.engine.budget.tokens = Some(45);
    let crash = timeout(CALL_TIME / 2, bench.run(&workers(5))).await;
    let lost = bench.calls().len();
    assert!(crash.is_err() && lost > 0);
    sleep(CALL_TIME).await;

    bench.run(&workers(5)).await;
    assert_eq!((lost + bench.calls().len(), bench.warnings().len()), (4, 1));
    bench.run(&workers(5)).await;
    assert_eq!((bench.calls().len(), bench.warnings().len()), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_was_refused_holds_nothing_in_later_tries() {
    let mut bench = Bench::new();
    bench.config.engine.budget.tokens = Some(100_000);
    bench.script(|_| error(ErrorKind::QuotaSpent));
    bench.run(&workers(2)).await;
    assert_eq!(History::parse(&bench.journal().await).unwrap().spent().tokens, 0);
}

#[tokio::test(start_paused = true)]
async fn a_key_in_a_prompt_or_a_goal_is_not_stored_and_costs_no_rerun() {
    let prompt = "Why is FAKE-key-0001 refused?";
    for plan in
        [json!({"tasks": [{"id": "a", "goal": prompt}]}), json!({"goal": prompt, "tasks": []})]
    {
        let mut bench = Bench::new();
        bench.config.tools.secrets = vec![Place("FAKE-key-0001".into())];
        assert_eq!(bench.run(&plan).await.summary.agents.done, 1);
        let stored = bench.journal().await + &bench.store.list().await.unwrap()[0].summary;
        assert!(stored.contains("Why is [redacted]") && !stored.contains("FAKE"), "{stored}");
        bench.run(&plan).await;
        assert!(bench.calls().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn answers_about_one_folder_are_not_given_for_another_unless_it_moved() {
    let (first, second) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let mut bench = Bench::new();
    bench.config.tools.folder = Some(first.path().into());
    bench.script(|seen| if seen.earlier == 0 { call_tool("ls", json!({})) } else { answer(seen) });
    bench.config.keeps_runs_in_place = true;
    bench.run(&workers(1)).await;

    bench.config.tools.folder = Some(second.path().into());
    let error = bench.try_run(&workers(1)).await.unwrap_err();
    assert!(error.to_string().contains("resume it there"), "{error}");
    drop(first);
    assert_eq!(bench.run(&workers(1)).await.summary.agents.replayed, 1);
}

#[tokio::test(start_paused = true)]
async fn a_journal_of_the_first_format_still_resumes() {
    let mut bench = Bench::after(include_str!("format-1.jsonl")).await;
    assert_eq!(bench.run(&diamond()).await.final_output, "s says hi");
    assert!(bench.calls().is_empty());
}

/// Stored runs hold these values. If one changes, users pay for their answers again.
#[tokio::test(start_paused = true)]
async fn fingerprints_are_those_of_the_first_release() {
    let mut bench = Bench::new();
    bench.config.system_prompts.insert("judge".into(), "Be fair".into());
    let plan = json!({"goal": "Goal", "tasks": [
        {"id": "a", "goal": "Go"},
        {"id": "b", "goal": "读", "role": "judge", "model": "other:high", "dependsOn": ["a"],
         "tools": ["read"], "acceptance": {"type": "contains", "anyOf": ["hi"]}}]});
    bench.run(&plan).await;
    let history = History::parse(&bench.journal().await).unwrap();
    let fingerprints = ["a", "b"].map(|agent| &*history.answer(agent).unwrap().fingerprint);
    assert_eq!(fingerprints, ["1e24b5dc12892c89", "4413817461c0c691"]);
}

#[tokio::test(start_paused = true)]
async fn a_journal_that_cannot_be_read_is_left_alone_and_nothing_is_spent() {
    let cases = [
        ("{\"type\":\"open\",\"format\":3}\n", "it has format 3"),
        ("{\"type\":\"open\",\"format\":1,\"unixMs\":0}\noops\n", "line 2 is damaged"),
    ];
    for (journal, complaint) in cases {
        let mut bench = Bench::after(journal).await;
        let error = bench.try_run(&diamond()).await.unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
        assert_eq!((bench.calls().len(), &*bench.journal().await), (0, journal));
    }
}

/// A graph in which task `n` reads the earlier tasks that the bits of `edges[n]` name.
fn graph(edges: &[u8]) -> Value {
    let task = |(n, bits): (usize, &u8)| {
        let inputs: Vec<_> =
            (0..n).filter(|m| bits >> m & 1 == 1).map(|m| format!("t{m}")).collect();
        json!({"id": format!("t{n}"), "goal": "Go", "dependsOn": inputs})
    };
    json!({"onFail": "degrade", "tasks": edges.iter().enumerate().map(task).collect::<Vec<_>>()})
}

/// An answer that depends on all that the agent read, so that a stale one shows.
fn digest(seen: &Seen) -> Reply {
    say(format!("{} 读了 {}", seen.agent, random::key_of(&seen.prompt)))
}

/// Invariant 8, on a journal of two tries: one in which `failing` failed, and one that mended it.
async fn cut_and_resume(edges: &[u8], failing: usize, cut: prop::sample::Index) {
    let (plan, folder) = (graph(edges), tempfile::tempdir().unwrap());
    let mut bench = Bench::new();
    bench.store = Arc::new(FileStore::new(folder.path()));
    let failing = format!("t{failing}");
    bench.script(move |seen| match seen.agent == failing {
        true => error(ErrorKind::Declined),
        false => digest(seen),
    });
    bench.run(&plan).await;
    bench.script(digest);
    let whole = bench.run(&plan).await;

    let path = folder.path().join("test/journal.jsonl");
    let bytes = fs::read(&path).unwrap();
    fs::write(&path, &bytes[..cut.index(bytes.len() + 1)]).unwrap();
    let recorded = History::parse(&bench.journal().await).unwrap();
    let resumed = bench.run(&plan).await;

    assert_eq!(resumed.final_output, whole.final_output);
    for (agent, result) in &whole.results {
        assert_eq!(resumed.result(agent).unwrap().text, result.text);
        let was_recorded = recorded.answer(agent).is_some_and(|answer| answer.text == result.text);
        assert_eq!(bench.callers().contains(&agent.to_string()), !was_recorded, "{agent}");
    }
    bench.run(&plan).await;
    assert!(bench.calls().is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_journal_cut_at_any_byte_resumes_to_the_same_result_and_pays_for_nothing_twice(
        edges in prop::collection::vec(any::<u8>(), 1..8),
        failing in 0..8_usize,
        cut: prop::sample::Index,
    ) {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build().unwrap();
        runtime.block_on(cut_and_resume(&edges, failing, cut));
    }
}
