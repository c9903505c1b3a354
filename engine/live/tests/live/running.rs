use std::sync::Arc;

use fanout_core::{CallError, Concurrency, ErrorKind, Micros, StopReason, Usage, Usd};
use fanout_live::{Agent, Call, CancellationToken, Executor, ModelProfile, Plan, Progress};
use fanout_live::{JobError, RunError};
use fanout_live::{Reply, Run, async_trait};
use fanout_provider::{Turn, Warning};
use serde_json::json;

use crate::harness::*;

#[tokio::test(start_paused = true)]
async fn one_worker_gives_an_output_a_bill_and_a_whole_chain_of_events() {
    let mut bench = Bench::new();
    let report = serde_json::to_value(bench.run(&workers(1)).await).unwrap();

    assert_eq!(report["finalOutput"], "w0 says hi");
    assert_eq!(report["totalCostUsd"], 0.01);
    assert_eq!(
        report["results"]["w0"],
        json!({"ok": true, "text": "w0 says hi", "costUsd": 0.01, "tokensIn": 100, "tokensCached": 0,
               "tokensCacheWrite": 0, "tokensOut": 10, "turns": 1, "elapsedMs": 1000.0})
    );
    let mut types = bench.events.iter().map(|event| json!(event)["type"].clone());
    let chain = "run_start phase_start agent_queued agent_start call_start call_end agent_end phase_end run_end";
    for expected in chain.split(' ') {
        assert!(types.any(|found| found == expected), "{expected}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_final_output_joins_the_last_phases_answers_and_no_failure() {
    let mut bench = Bench::new();
    bench.fail("w1");
    let report = bench.run(&workers(3)).await;
    assert_eq!(report.final_output, "w0 says hi\n\nw2 says hi");
    assert!(report.result("w1").unwrap().cause.as_ref().unwrap().message.contains("declined"));
}

#[tokio::test(start_paused = true)]
async fn an_empty_answer_is_no_success() {
    let mut bench = Bench::new();
    bench.script(|_| say(" \n"));
    let report = bench.run(&workers(1)).await;
    assert_eq!(report.summary.agents.done, 0);
    assert_eq!(report.summary.total_tokens_out, 10 * report.summary.calls.sent);
}

#[tokio::test(start_paused = true)]
async fn a_broken_reply_is_charged_but_is_no_part_of_the_answer() {
    let mut bench = Bench::new();
    bench.script(|seen| match seen.earlier {
        0 => {
            let error = CallError { usage: usage(1), ..CallError::new(ErrorKind::Unavailable, 0) };
            Reply { turn: Turn::from_text("Par"), ..Reply::failed(error) }
        }
        _ => say("Paris"),
    });
    let report = bench.run(&workers(1)).await;
    assert_eq!((&*report.final_output, report.summary.total_tokens_out), ("Paris", 11));
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_was_cut_short_says_so_in_every_try() {
    let mut bench = Bench::new();
    bench.script(|_| Reply { warnings: vec![Warning::CutShort], ..say("The first") });
    assert!(bench.run(&workers(1)).await.result("w0").unwrap().cut_short);
    assert!(bench.warnings()[0].contains("cut short"));
    assert!(bench.run(&workers(1)).await.result("w0").unwrap().cut_short);
}

#[tokio::test(start_paused = true)]
async fn a_truncated_reply_is_not_sent_again() {
    let mut bench = Bench::new();
    bench.script(|_| error(ErrorKind::Truncated));
    let report = bench.run(&json!({"tasks": [{"id": "a", "goal": "Think"}]})).await;
    assert_eq!((report.summary.agents.failed, bench.calls().len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_bad_key_stops_the_run_at_the_first_reply() {
    let mut bench = Bench::new();
    bench.script(|_| error(ErrorKind::Fatal));
    let summary = bench.run(&workers(50)).await.summary;
    assert_eq!((summary.stop_reason, summary.elapsed), (StopReason::Failed, CALL_TIME.into()));
}

#[tokio::test(start_paused = true)]
async fn a_spent_quota_suspends_the_run_and_fails_nobody() {
    let mut bench = Bench::new();
    bench.config.engine.concurrency = Concurrency::Fixed(1);
    bench.script(|seen| {
        if seen.agent.as_str() < "w3" { answer(seen) } else { error(ErrorKind::QuotaSpent) }
    });
    let summary = bench.run(&workers(6)).await.summary;
    assert_eq!((summary.stop_reason, summary.agents.failed), (StopReason::Suspended, 0));

    bench.script(answer);
    assert_eq!(bench.run(&workers(6)).await.summary.agents.done, 6);
    assert_eq!(bench.callers(), ["w3", "w4", "w5"]);
}

#[tokio::test(start_paused = true)]
async fn a_wait_beyond_the_deadline_suspends_at_once() {
    let mut bench = Bench::new();
    bench.config.engine.timeout = Micros::secs(600);
    let retry_after = Some(Micros::secs(90_000));
    bench.script(move |_| {
        Reply::failed(CallError { retry_after, ..CallError::new(ErrorKind::Throttled, 429) })
    });
    let summary = bench.run(&workers(2)).await.summary;
    assert_eq!(summary.stop_reason, StopReason::Suspended);
    assert!(summary.elapsed < Micros::secs(5));
    assert!(summary.stop_detail.as_ref().unwrap().contains("25h"), "{summary:?}");
}

#[tokio::test(start_paused = true)]
async fn cancelling_keeps_partial_output_and_usage_and_resumes() {
    let mut bench = Bench::new();
    bench.config.engine.concurrency = Concurrency::Fixed(1);
    bench.cancel_after(CALL_TIME * 3 / 2);
    let report = bench.run(&workers(3)).await;
    let stopped = report.result("w1").unwrap();
    assert_eq!(report.summary.stop_reason, StopReason::Cancelled);
    assert_eq!((stopped.ok, &*stopped.text, stopped.tally.usage.output), (false, "half an ans", 3));
    assert_eq!(report.final_output, "w0 says hi");

    assert_eq!(bench.run(&workers(3)).await.summary.agents.done, 3);
    assert_eq!(bench.callers(), ["w1", "w2"]);
}

#[tokio::test(start_paused = true)]
async fn a_run_cancelled_beforehand_sends_nothing() {
    let mut bench = Bench::new();
    bench.cancel.cancel();
    assert_eq!(bench.run(&workers(3)).await.summary.calls.sent, 0);
}

#[tokio::test(start_paused = true)]
async fn an_executor_that_never_returns_can_still_be_cancelled() {
    struct Stuck(CancellationToken);

    #[async_trait]
    impl Executor for Stuck {
        async fn call(&self, _: Call<'_>, _: &Progress) -> Reply {
            self.0.cancel();
            std::future::pending().await
        }
    }

    let cancel = CancellationToken::new();
    let plan = Plan { tasks: vec![Agent::new("a", "Wait")], ..Plan::default() };
    let run = Run::new(Arc::new(Stuck(cancel.clone()))).cancel_on(cancel);
    let summary = tokio::spawn(run.execute(plan)).await.unwrap().unwrap().summary;
    assert_eq!(summary.stop_reason, StopReason::Cancelled);
    assert!(summary.elapsed < Micros::secs(1));
}

#[tokio::test(start_paused = true)]
async fn an_unknown_price_is_not_free_and_bars_a_dollar_budget() {
    let mut bench = Bench::new();
    bench.profile = ModelProfile::named;
    bench.config.engine.budget.usd = Some(Usd::from(5.0));
    let error = bench.try_run(&workers(1)).await.unwrap_err();
    assert!(error.to_string().contains("the price of default is unknown"));
    assert!(bench.calls().is_empty());

    bench.config.engine.budget.usd = None;
    assert_eq!(bench.run(&workers(1)).await.summary.total_cost_usd, None);
}

#[tokio::test(start_paused = true)]
async fn a_plan_built_in_code_is_validated() {
    let plan = json!({"tasks": [{"id": "a", "goal": "Loop", "dependsOn": ["a"]}]});
    let mut bench = Bench::new();
    assert!(matches!(bench.try_run(&plan).await, Err(RunError::Job(JobError::Plan(_)))));
    assert_eq!(bench.store.list().await.unwrap(), []);
}

#[tokio::test(start_paused = true)]
async fn calls_that_overflow_a_shared_pool_together_pass_with_fewer_in_flight() {
    /// A server with room for two calls at once.
    struct Pool(tokio::sync::Semaphore);

    #[async_trait]
    impl Executor for Pool {
        async fn call(&self, _: Call<'_>, progress: &Progress) -> Reply {
            let room = self.0.try_acquire();
            progress.first_token(Default::default());
            tokio::time::sleep(CALL_TIME).await;
            if room.is_ok() { say("fits") } else { error(ErrorKind::Crowded) }
        }
    }

    let run = Run::new(Arc::new(Pool(tokio::sync::Semaphore::new(2))));
    let summary = run.execute(serde_json::from_value(workers(20)).unwrap()).await.unwrap().summary;
    assert_eq!(summary.agents.done, 20);
    assert!((1..20).contains(&summary.calls.failed), "{:?}", summary.calls);
}

#[tokio::test(start_paused = true)]
async fn sizes_are_learnt_from_a_servers_count_unless_it_dropped_input() {
    // The limit on `b`'s tokens leaves for its output whatever its input is expected not to take.
    let plan = json!({"tasks": [{"id": "a", "goal": "the ".repeat(500)},
                                {"id": "b", "goal": "the ".repeat(500), "dependsOn": ["a"], "maxTokens": 2000}]});
    for (input, usage_is_exact, expected) in [(1000, true, 1000..1050), (200, false, 550..650)] {
        let mut bench = Bench::new();
        bench.script(move |_| Reply {
            usage_is_exact,
            ..Reply::text("ok", Usage { input, ..usage(1) })
        });
        bench.run(&plan).await;
        assert!(expected.contains(&(2000 - bench.last_call_of("b").max_tokens)));
    }
}

#[tokio::test(start_paused = true)]
async fn results_can_be_taken_as_they_come_and_are_then_not_kept() {
    let mut bench = Bench::new();
    for replayed in [false, true] {
        let (sender, results) = std::sync::mpsc::channel();
        let plan = serde_json::from_value(diamond()).unwrap();
        let take = move |id: &str, result| sender.send((id.to_owned(), result)).unwrap();
        let report = bench.attempt(async |run| run.on_result(take).execute(plan).await).await;
        let results: Vec<_> = results.iter().collect();
        assert_eq!(results.iter().map(|(id, _)| &**id).collect::<Vec<_>>(), ["a", "b", "j", "s"]);
        assert!(results.iter().all(|(_, result)| result.ok && result.replayed == replayed));
        assert!(report.unwrap().results.is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_is_freed_once_its_readers_have_ended() {
    let chain = (0..4_u8).map(|n| {
        let inputs = Vec::from_iter(n.checked_sub(1).map(|before| format!("t{before}")));
        json!({"id": format!("t{n}"), "prompt": "Go on", "inputsFrom": inputs})
    });
    let plan = serde_json::from_value(json!({"tasks": Vec::from_iter(chain)})).unwrap();
    let (mut texts, (sender, alive)) = (Vec::new(), std::sync::mpsc::channel());
    let take = move |_: &str, result: fanout_live::AgentResult| {
        sender.send(texts.first().map(std::sync::Weak::strong_count)).unwrap();
        texts.push(std::sync::Arc::downgrade(&result.text));
    };
    Bench::new().attempt(async |run| run.on_result(take).execute(plan).await).await.unwrap();
    assert_eq!(alive.iter().last(), Some(Some(0)));
}
