//! `llm-judge` acceptance.

use std::sync::Arc;
use std::time::Duration;

use fanout_core::{CauseKind, Concurrency, ErrorKind, StopReason};
use fanout_live::{Critic, Step, Verdict, Work, async_trait};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use crate::harness::*;

fn judged() -> Value {
    json!({"maxAttempts": 2, "tasks": [
        {"id": "a", "goal": "A", "acceptance": {"type": "llm-judge", "rubric": "Good"}},
        {"id": "b", "goal": "B", "dependsOn": ["a"]}]})
}

#[tokio::test(start_paused = true)]
async fn verdicts_are_read_as_models_write_them() {
    use CauseKind::{Rejected, Unjudged};
    for (reply, cause) in [
        ("YES", None),
        ("yes it does", None),
        ("**Verdict:** Yes.", None),
        ("No faults that I can see.\n\nYES", None),
        ("NO it lacks a source", Some(Rejected)),
        ("no", Some(Rejected)),
        ("Answer: No. Yes would need a source.", Some(Rejected)),
        ("It lacks a source.\nVerdict: NO", Some(Rejected)),
        ("No faults found", Some(Unjudged)),
        ("Yes, it is long enough, but it is wrong.\nNO", Some(Unjudged)),
        ("Yesterday's notes are fine", Some(Unjudged)),
    ] {
        let mut bench = Bench::new();
        bench.script(move |seen| if seen.agent == "a#critic" { say(reply) } else { answer(seen) });
        let report = bench.run(&judged()).await;
        let result = report.result("a").unwrap();
        assert_eq!(result.cause.as_ref().map(|it| it.kind), cause, "{reply}");
        let attempts = if cause == Some(Rejected) { 2 } else { 1 };
        assert_eq!(result.tally.turns, attempts, "{reply}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_critic_that_gives_no_verdict_is_asked_once_more() {
    let mut bench = Bench::new();
    bench.script(|seen| say(["It depends.", "YES"][seen.earlier]));
    assert_eq!(bench.run(&judged()).await.summary.stop_reason, StopReason::Done);
    assert_eq!(bench.callers(), ["a", "a#critic", "a#critic", "b"]);
}

#[tokio::test(start_paused = true)]
async fn a_throttled_critic_waits_alone_even_with_one_slot() {
    let (mut bench, reopens) = (Bench::new(), Instant::now() + Duration::from_secs(20));
    bench.config.engine.concurrency = "1".parse::<Concurrency>().unwrap();
    bench.script(move |seen| match &*seen.agent {
        "a#critic" if Instant::now() < reopens => error(ErrorKind::Throttled),
        _ => say("YES"),
    });
    let report = bench.run(&judged()).await;
    assert_eq!((report.summary.agents.done, report.result("a").unwrap().tally.turns), (2, 1));
    assert!(report.summary.calls.throttled > 0);
}

#[tokio::test(start_paused = true)]
async fn an_answer_without_a_verdict_is_judged_on_resume_and_not_made_again() {
    let (judging, redoing) = (&["a#critic", "b"][..], &["a", "a#critic", "b"][..]);
    for (verdict, goal, again) in [
        (error(ErrorKind::QuotaSpent), "A", judging),
        (say("It depends."), "A", judging),
        (say("It depends."), "Edited", redoing),
        (say("NO"), "A", redoing),
    ] {
        let (mut bench, mut plan) = (Bench::new(), judged());
        bench.script(move |seen| if seen.agent == "a" { say("first") } else { verdict.clone() });
        bench.run(&plan).await;
        plan["tasks"][0]["goal"] = json!(goal);
        bench.script(|_| say("YES"));
        assert_eq!(bench.run(&plan).await.summary.agents.done, 2);
        assert_eq!(bench.callers(), again);
        assert_eq!(bench.last_call_of("b").prompt.contains("first"), again == judging);
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_a_crash_left_unjudged_can_still_be_rejected() {
    let mut bench = Bench::new();
    timeout(CALL_TIME * 3 / 2, bench.run(&judged())).await.unwrap_err();
    sleep(CALL_TIME).await;
    let verdicts = ["NO: too short", "YES"];
    bench.script(move |it| {
        say(if it.agent == "a#critic" { verdicts[it.earlier] } else { "second" })
    });
    assert_eq!(bench.run(&judged()).await.summary.agents.done, 2);
    assert_eq!(bench.callers(), ["a", "a#critic", "a#critic", "b"]);
    let retry = bench.last_call_of("a").prompt;
    assert!(retry.contains("a says hi") && retry.contains("too short"), "{retry}");
}

#[tokio::test(start_paused = true)]
async fn the_final_review_can_be_a_critics() {
    let plan = json!({"goal": "Both", "acceptance": {"type": "llm-judge", "rubric": "Agrees"},
                      "tasks": [{"id": "a", "goal": "A"}, {"id": "b", "goal": "B"}]});
    let mut bench = Bench::new();
    bench.script(|it| if it.agent.starts_with('#') { say("NO: they differ") } else { answer(it) });
    let summary = bench.run(&plan).await.summary;
    assert_eq!(summary.stop_detail.as_deref(), Some("the final review failed: they differ"));
    assert!(bench.last_call_of("#review#critic").prompt.contains("a says hi\n\nb says hi"));

    bench.script(|_| say("YES"));
    assert_eq!(bench.run(&plan).await.summary.stop_reason, StopReason::Done);
    assert_eq!(bench.callers(), ["#review#critic"]);
}

struct Slow(Duration);

#[async_trait]
impl Critic for Slow {
    async fn judge(&self, work: &Work, _: &[Arc<str>]) -> Step<Verdict> {
        tokio::time::sleep(self.0).await;
        Step::Done(match work.answer.contains(&work.rubric) {
            true => Verdict::Accept,
            false => Verdict::Reject(format!("say {}", work.rubric)),
        })
    }
}

#[tokio::test(start_paused = true)]
async fn a_critic_of_ones_own_needs_no_model_and_can_be_stopped() {
    for (seconds, ending, callers) in
        [(1, StopReason::Done, &["a", "a", "b"][..]), (99_999, StopReason::Timeout, &["a"])]
    {
        let mut bench = Bench::new();
        bench.script(|seen| say(&seen.prompt));
        let (critic, plan) =
            (Slow(Duration::from_secs(seconds)), serde_json::from_value(judged()).unwrap());
        let report =
            bench.attempt(async |run| run.critic(Arc::new(critic)).execute(plan).await).await;
        assert_eq!(report.unwrap().summary.stop_reason, ending);
        assert_eq!(bench.callers(), callers);
    }
}
