//! Workflow scripts in real runs.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use fanout_core::{ErrorKind, EventKind, Micros, StopReason};
use fanout_live::Report;
use fanout_store::Log;
use serde_json::{Value, json};

use crate::harness::*;

impl Bench {
    /// Runs a script whose prompts say what their agents do. `hopeless` fails, and `flaky` does in
    /// a first try. A JSON array lists replies: text, or the arguments of the result tool. Any
    /// other answer ends in a serial number, so that no two are alike.
    async fn play(&mut self, body: &str) -> Report {
        let tries = self.store.read(&id(), Log::Journal, 0).await.unwrap_or_default();
        let (tries, serial) = (tries.matches(r#""type":"open""#).count(), AtomicU32::new(1));
        self.script(move |Seen { prompt, earlier, .. }| {
            match serde_json::from_str::<Vec<_>>(prompt) {
                Ok(replies) => match &replies[*earlier.min(&(replies.len() - 1))] {
                    Value::String(text) => say(text),
                    result => call_tool("structured_output", result.clone()),
                },
                _ if prompt == "hopeless" || prompt == "flaky" && tries == 0 => {
                    error(ErrorKind::Declined)
                }
                _ => say(format!("{prompt}#{tries}.{}", serial.fetch_add(1, Relaxed))),
            }
        });
        self.run_script(body).await
    }

    /// The first word of each prompt that was sent in the latest try.
    fn sent(&self) -> Vec<String> {
        self.calls().iter().map(|seen| seen.prompt.split(' ').next().unwrap().into()).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn the_result_and_the_failures_are_reported() {
    let mut bench = Bench::new();
    let report = bench.play("log('hello'); return { z: await agent('a', { label: 'first' }), a: await agent('flaky') }").await;
    assert_eq!(report.value.as_deref(), Some(r#"{"z":"a#0.1","a":null}"#));
    assert!(serde_json::to_string(&report).unwrap().contains(r#""value":{"z":"a#0.1","a":null}"#));
    assert_eq!((report.summary.stop_reason, report.summary.agents.failed), (StopReason::Done, 1));
    assert_eq!(report.results[0].1.label.as_deref(), Some("first"));
    let log = EventKind::ScriptLog { text: "hello".into() };
    assert!(bench.events.iter().any(|event| event.kind == log));
    assert_eq!(bench.play("return 'plain'").await.final_output, "plain");
}

#[tokio::test(start_paused = true)]
async fn a_script_may_have_more_agents_than_a_plan_unless_the_settings_say_otherwise() {
    for (max_agents, done) in [(None, 201), (Some(200), 200)] {
        let mut bench = Bench::new();
        bench.config.engine.max_agents = max_agents;
        let report = bench.play("for (let n = 0; n < 201; n++) await agent(`a${n}`)").await;
        assert_eq!(report.summary.agents.done, done);
    }
}

#[tokio::test(start_paused = true)]
async fn a_throw_stops_the_agents_that_are_running() {
    let report = Bench::new().play("agent('slow'); await agent('a')\nnull.x").await;
    assert_eq!((report.summary.stop_reason, report.value), (StopReason::Failed, None));
    assert!(report.summary.stop_detail.unwrap().contains(".js:3:"));
    assert!(report.summary.elapsed < Micros::secs(5));
}

#[tokio::test(start_paused = true)]
async fn an_unchanged_script_replays_whatever_the_order_of_completion() {
    for body in [
        "return pipeline(['slow', 'fast'], (x) => agent(x), (x) => agent(`then ${x}`))",
        "return pipeline(['slow', 'fast'], (x) => agent(x), () => agent('same'))",
        "const order = []; await pipeline(['slow', 'fast'], (x) => agent(x), (x) => order.push(x)); return agent(`${order}`)",
        "const nap = (ms) => new Promise((resolve) => setTimeout(resolve, ms))
         return parallel([() => nap(5000).then(() => agent('a')), () => Promise.race([agent('slow'), nap(9e5)]).then(agent)])",
        "const all = []; while (budget.spent() < 35) all.push(await agent('again')); return all",
    ] {
        let mut bench = Bench::new();
        let first = bench.play(body).await;
        let second = bench.play(body).await;
        assert_eq!((bench.sent(), &second.value), (vec![], &first.value), "{body}");
        assert_eq!((second.summary.total_tokens_out, second.replayed_usage.output), (0, first.summary.total_tokens_out));
        assert_eq!(second.summary.elapsed, Micros::ZERO);
    }
}

#[tokio::test(start_paused = true)]
async fn an_edit_reruns_only_the_calls_that_it_changes() {
    let body = |edited| {
        format!(
            "await agent('setup'); await pipeline(['{edited}', 'slow'], (x) => agent(x), (_, x, i) => agent(`check${{i}}`)); await agent('last')"
        )
    };
    let mut bench = Bench::new();
    bench.play(&body("old")).await;
    bench.play(&body("new")).await;
    assert_eq!(bench.sent(), ["new"]);
    assert!(bench.warnings()[0].contains("changed: up to 3 stored answers may be dropped"));
    bench.play(&body("new")).await;
    assert_eq!(bench.sent(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_fails_again_leaves_what_followed_it_standing() {
    let body = "await parallel([() => agent('slow'), () => agent('hopeless')]); await agent('sum')";
    let mut bench = Bench::new();
    bench.play(body).await;
    for _ in 0..2 {
        bench.play(body).await;
        assert_eq!(bench.sent(), ["hopeless"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stop_between_an_edit_and_its_follower_leaves_nothing_stale() {
    let mut bench = Bench::new();
    bench.play("await agent('slow ' + await agent('old'))").await;
    bench.cancel_after(Duration::from_secs(10));
    let edited = "return agent('slow ' + await agent('new'))";
    let cancelled = bench.play(edited).await;
    assert_eq!((cancelled.summary.stop_reason, cancelled.value), (StopReason::Cancelled, None));
    bench.play(edited).await;
    assert_eq!(bench.sent(), ["slow"]);
}

#[tokio::test(start_paused = true)]
async fn a_journal_cut_after_any_line_resumes_without_paying_twice() {
    let body = "await pipeline(['slow', 'b', 'c'], (x) => agent(x), () => agent('same')); return agent('end')";
    let mut whole = Bench::new();
    whole.play(body).await;
    let journal = whole.journal().await;
    assert!(journal.contains("await pipeline"), "the script is saved");
    for (end, _) in journal.match_indices('\n') {
        let kept = &journal[..=end];
        let mut bench = Bench::after(kept).await;
        assert_eq!(bench.play(body).await.summary.agents.done, 7);
        assert_eq!(bench.sent().len(), 7 - kept.matches(r#""type":"answer""#).count());
    }
}

#[tokio::test(start_paused = true)]
async fn another_model_means_another_answer() {
    let mut bench = Bench::new();
    bench.play("await agent('a')").await;
    bench.config.roles.configure("worker").model = Some("other".into());
    bench.play("await agent('a')").await;
    assert_eq!(bench.sent(), ["a"]);
}

#[tokio::test(start_paused = true)]
async fn models_efforts_and_unknown_types() {
    let mut bench = Bench::new();
    bench.config.roles.configure("worker").model = Some("own".into());
    let options = "[{ model: 'x:low' }, { model: 'x:low', effort: 'max' }, { model: ':high' }, { model: 'inherit', agentType: 'nobody' }]";
    let report =
        bench.play(&format!("for (const options of {options}) await agent('a', options)")).await;
    let models: Vec<_> = bench.calls().into_iter().map(|seen| seen.model).collect();
    assert_eq!(models, ["x:low", "x:max", "own:high", "own"]);
    assert_eq!(report.summary.agents.done, 4);
    assert!(format!("{:?}", bench.events).contains("no agent type `nobody`"));
}

#[tokio::test(start_paused = true)]
async fn tools_roles_and_turns_are_as_in_a_plan() {
    let (mut bench, folder) = (Bench::new(), tempfile::tempdir().unwrap());
    bench.config.tools.folder = Some(folder.path().into());
    bench.config.roles.configure("judge").model = Some("strict".into());
    let options = "[{ tools: [] }, { tools: ['Read', 'WebFetch'] }, { role: 'judge' }, { role: 'nobody', tools: ['ls'] }]";
    bench.play(&format!("for (const options of {options}) await agent('a', options)")).await;
    let calls = bench.calls();
    let names = |seen: &Seen| {
        Value::from_iter(seen.tools.as_array().unwrap().iter().map(|it| it["name"].clone()))
    };
    assert_eq!(Value::from_iter(calls.iter().map(names)), json!([[], ["read"], [], ["ls"]]));
    assert!(calls[2].system.starts_with("You are a judge") && calls[2].model == "strict");
    assert_eq!(calls[3].system, calls[0].system);
    let warnings = bench.warnings();
    assert!(warnings[0].contains("`WebFetch`") && warnings[1].contains("`nobody`"), "{warnings:?}");

    bench.script(|_| call_tool("ls", json!({})));
    bench.run_script("await agent('b', { maxTurns: 2 })").await;
    assert_eq!(bench.calls().len(), 2);
}

async fn structured(replies: Value, schema: Value) -> (Bench, Report) {
    let mut bench = Bench::new();
    let body = format!("return agent(JSON.stringify({replies}), {{ schema: {schema} }})");
    let report = bench.play(&body).await;
    (bench, report)
}

fn count() -> Value {
    json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]})
}

#[tokio::test(start_paused = true)]
async fn a_bad_value_goes_back_with_what_is_wrong() {
    let (bench, report) = structured(json!([{"n": "one"}, "Sorry.", {"n": 1}]), count()).await;
    assert_eq!(report.value.as_deref(), Some(r#"{"n":1}"#));
    let calls = bench.calls();
    assert_eq!(calls[0].tools[0]["parameters"], count());
    assert!(format!("{:?}", calls[1].messages.last()).contains("at /n: want integer"));
    assert_eq!(Vec::from_iter(calls.iter().map(|seen| seen.is_forced)), [false, false, true]);
}

#[tokio::test(start_paused = true)]
async fn text_and_endless_bad_values_give_null() {
    for (reply, calls) in [(json!(r#"{"n": 1}"#), 3), (json!({"m": 1}), 5)] {
        let (bench, report) = structured(json!([reply]), count()).await;
        assert_eq!((report.value.as_deref(), report.summary.agents.failed), (Some("null"), 1));
        assert_eq!(bench.sent().len(), calls);
    }
}

#[tokio::test(start_paused = true)]
async fn a_result_need_not_be_an_object() {
    let (bench, report) = structured(json!([{"value": [1]}]), json!({"type": "array"})).await;
    assert_eq!(report.value.as_deref(), Some("[1]"));
    assert_eq!(bench.calls()[0].tools[0]["parameters"]["type"], "object");
}

#[tokio::test(start_paused = true)]
async fn keys_keep_their_order_both_ways() {
    let schema = r#"{"type":"object","properties":{"why":{},"verdict":{}}}"#;
    let reply = json!([{"why": "so", "verdict": true}]);
    let (bench, report) = structured(reply, schema.parse().unwrap()).await;
    assert_eq!(bench.calls()[0].tools[0]["parameters"].to_string(), schema);
    assert_eq!(report.value.as_deref(), Some(r#"{"why":"so","verdict":true}"#));
}
