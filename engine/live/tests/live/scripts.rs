//! Workflow scripts in real runs.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fanout_core::source::Source;
use fanout_core::{ErrorKind, Event, EventKind, Micros, StopReason};
use fanout_live::{
    Call, CancellationToken, Config, Executor, Progress, Reply, Report, Run, async_trait,
};
use fanout_provider::{Block, Message, ToolCall, ToolChoice, Turn};
use fanout_script::{Library, RunOptions, Script};
use fanout_store::{Log, MemoryStore, Store};
use serde_json::{Value, json};

use crate::harness::{error, id, say};

const META: &str = "export const meta = { name: 'test', description: 'a test' }\n";

/// A prompt says what its agent does. `slow…` takes a minute, not a second, `hopeless` fails, and
/// `flaky…` fails in the first try of a run.
/// A JSON array lists replies: text, or the arguments of the result tool.
/// Any other answer ends in a serial number, so that no two are alike.
#[derive(Default)]
struct Puppet {
    prompts: Mutex<Vec<String>>,
    /// For each call: its model, whether a tool was forced, its last message, and its tools.
    details: Mutex<Vec<(String, bool, String, Value)>>,
    tries: usize,
}

#[async_trait]
impl Executor for Puppet {
    async fn call(&self, call: Call<'_>, _: &Progress) -> Reply {
        let prompt = call.prompt();
        let serial = {
            let mut prompts = self.prompts.lock().unwrap();
            prompts.push(prompt.to_owned());
            prompts.len()
        };
        let is_forced = matches!(call.tool_choice, ToolChoice::Force(_));
        let detail = (
            call.model.into(),
            is_forced,
            format!("{:?}", call.messages.last()),
            json!(call.tools),
        );
        self.details.lock().unwrap().push(detail);
        tokio::time::sleep(Duration::from_secs(if prompt.starts_with("slow") { 60 } else { 1 }))
            .await;
        let turn =
            call.messages.iter().filter(|message| matches!(message, Message::Assistant(_))).count();
        match serde_json::from_str::<Vec<Value>>(prompt) {
            Ok(replies) => play(&replies[turn.min(replies.len() - 1)]),
            Err(_) if prompt.starts_with("flaky") && self.tries == 0 => error(ErrorKind::Declined),
            Err(_) if prompt == "hopeless" => error(ErrorKind::Declined),
            Err(_) => say(format!("{prompt}#{}.{serial}", self.tries)),
        }
    }
}

fn play(reply: &Value) -> Reply {
    let Value::String(text) = reply else {
        let call = ToolCall {
            id: "1".into(),
            name: "structured_output".into(),
            arguments: Ok(reply.clone()),
        };
        return Reply { turn: Turn { blocks: vec![Block::ToolCall(call)] }, ..say("") };
    };
    say(text)
}

/// One run id in one store.
#[derive(Default)]
struct Stage {
    config: Config,
    store: Arc<MemoryStore>,
    tries: usize,
    puppet: Arc<Puppet>,
    events: Vec<Event>,
    cancel: CancellationToken,
}

impl Stage {
    async fn run(&mut self, body: &str) -> Report {
        let script = Script::parse(&Source::new("test.js", format!("{META}{body}"))).unwrap();
        self.puppet = Arc::new(Puppet { tries: self.tries, ..Puppet::default() });
        self.tries += 1;
        self.events.clear();
        Run::new(self.puppet.clone())
            .config(self.config.clone())
            .stored(self.store.clone(), id())
            .cancel_on(std::mem::take(&mut self.cancel))
            .on_event(|event| self.events.push(event.clone()))
            .execute_script(&script, RunOptions::new(Arc::new(Library::new(Path::new("."), None))))
            .await
            .unwrap()
    }

    /// The first word of each prompt that was sent in the latest try.
    fn sent(&self) -> Vec<String> {
        let prompts = self.puppet.prompts.lock().unwrap();
        prompts.iter().map(|prompt| prompt.split(' ').next().unwrap().to_owned()).collect()
    }

    fn details(&self) -> Vec<(String, bool, String, Value)> {
        self.puppet.details.lock().unwrap().clone()
    }
}

#[tokio::test(start_paused = true)]
async fn the_result_and_the_failures_are_reported() {
    let mut stage = Stage::default();
    let report = stage.run("log('hello'); return { z: await agent('a', { label: 'first' }), a: await agent('flaky') }").await;
    assert_eq!(report.value.as_deref(), Some(r#"{"z":"a#0.1","a":null}"#));
    assert!(serde_json::to_string(&report).unwrap().contains(r#""value":{"z":"a#0.1","a":null}"#));
    assert_eq!((report.summary.stop_reason, report.summary.agents.failed), (StopReason::Done, 1));
    assert_eq!(report.results[0].1.label.as_deref(), Some("first"));
    assert!(
        stage
            .events
            .iter()
            .any(|event| event.kind == EventKind::ScriptLog { text: "hello".into() })
    );
    assert_eq!(stage.run("return 'plain'").await.final_output, "plain");
}

#[tokio::test(start_paused = true)]
async fn a_throw_stops_the_agents_that_are_running() {
    let report = Stage::default().run("agent('slow'); await agent('a')\nnull.x").await;
    assert_eq!((report.summary.stop_reason, report.value), (StopReason::Failed, None));
    assert!(report.summary.stop_detail.unwrap().starts_with("test.js:3:"));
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
        let mut stage = Stage::default();
        let first = stage.run(body).await;
        let second = stage.run(body).await;
        assert_eq!((stage.sent(), &second.value), (vec![], &first.value), "{body}");
        assert_eq!((second.summary.total_tokens_out, second.replayed_usage.output), (0, first.summary.total_tokens_out));
        assert_eq!(second.summary.elapsed, Micros::ZERO);
    }
}

#[tokio::test(start_paused = true)]
async fn an_edit_reruns_what_could_depend_on_it_and_nothing_else() {
    let body = |edited| {
        format!(
            "await agent('setup'); await pipeline(['{edited}', 'slow'], (x) => agent(x), (_, x, i) => agent(`check${{i}}`)); await agent('last')"
        )
    };
    let mut stage = Stage::default();
    stage.run(&body("old")).await;
    stage.run(&body("new")).await;
    assert_eq!(stage.sent(), ["new", "check0", "last"]);
    stage.run(&body("new")).await;
    assert_eq!(stage.sent(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn what_followed_a_failure_runs_again_with_it() {
    let body = "await parallel([() => agent('a'), () => agent('flaky')]); await agent('sum')";
    let mut stage = Stage::default();
    stage.run(body).await;
    stage.run(body).await;
    assert_eq!(stage.sent(), ["flaky", "sum"]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_fails_again_leaves_what_followed_it_standing() {
    let body = "await parallel([() => agent('slow'), () => agent('hopeless')]); await agent('sum')";
    let mut stage = Stage::default();
    stage.run(body).await;
    for _ in 0..2 {
        stage.run(body).await;
        assert_eq!(stage.sent(), ["hopeless"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stop_between_an_edit_and_its_follower_leaves_nothing_stale() {
    let mut stage = Stage::default();
    stage.run("await agent('old'); await agent('slow')").await;
    let cancel = stage.cancel.clone();
    tokio::spawn(async move {
        tokio::time::sleep(Duration::from_secs(10)).await;
        cancel.cancel();
    });
    let edited = "await agent('new'); return await agent('slow')";
    let cancelled = stage.run(edited).await;
    assert_eq!((cancelled.summary.stop_reason, cancelled.value), (StopReason::Cancelled, None));
    stage.run(edited).await;
    assert_eq!(stage.sent(), ["slow"]);
}

#[tokio::test(start_paused = true)]
async fn a_journal_cut_after_any_line_resumes_without_paying_twice() {
    let body = "await pipeline(['slow', 'b', 'c'], (x) => agent(x), () => agent('same')); return agent('end')";
    let mut whole = Stage::default();
    whole.run(body).await;
    let journal = whole.store.read(&id(), Log::Journal, 0).await.unwrap();
    assert!(journal.contains("await pipeline"), "the script is saved");
    for (end, _) in journal.match_indices('\n') {
        let (mut stage, kept) = (Stage::default(), &journal[..=end]);
        stage.store.hold(&id()).await.unwrap().append(Log::Journal, kept).await.unwrap();
        assert_eq!(stage.run(body).await.summary.agents.done, 7);
        assert_eq!(stage.sent().len(), 7 - kept.matches(r#""type":"answer""#).count());
    }
}

#[tokio::test(start_paused = true)]
async fn another_model_means_another_answer() {
    let mut stage = Stage::default();
    stage.run("await agent('a')").await;
    stage.config.roles.configure("worker").model = Some("other".into());
    stage.run("await agent('a')").await;
    assert_eq!(stage.sent(), ["a"]);
}

#[tokio::test(start_paused = true)]
async fn models_efforts_and_unknown_types() {
    let mut stage = Stage::default();
    stage.config.roles.configure("worker").model = Some("own".into());
    let options = "[{ model: 'x:low' }, { model: 'x:low', effort: 'max' }, { model: ':high' }, { model: 'inherit', agentType: 'nobody' }]";
    let report =
        stage.run(&format!("for (const options of {options}) await agent('a', options)")).await;
    let models: Vec<_> = stage.details().into_iter().map(|(model, ..)| model).collect();
    assert_eq!(models, ["x:low", "x:max", "own:high", "own"]);
    assert_eq!(report.summary.agents.done, 4);
    assert!(format!("{:?}", stage.events).contains("no agent type `nobody`"));
}

async fn structured(replies: Value, schema: Value) -> (Stage, Report) {
    let mut stage = Stage::default();
    let report = stage
        .run(&format!("return agent(JSON.stringify({replies}), {{ schema: {schema} }})"))
        .await;
    (stage, report)
}

fn count() -> Value {
    json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]})
}

#[tokio::test(start_paused = true)]
async fn a_bad_value_goes_back_with_what_is_wrong() {
    let (stage, report) = structured(json!([{"n": "one"}, "Sorry.", {"n": 1}]), count()).await;
    assert_eq!(report.value.as_deref(), Some(r#"{"n":1}"#));
    let details = stage.details();
    assert_eq!(details[0].3[0]["parameters"], count());
    assert!(details[1].2.contains("at /n: want integer"), "{}", details[1].2);
    assert_eq!(
        details.iter().map(|(_, is_forced, ..)| *is_forced).collect::<Vec<_>>(),
        [false, false, true]
    );
}

#[tokio::test(start_paused = true)]
async fn text_and_endless_bad_values_give_null() {
    for (reply, calls) in [(json!(r#"{"n": 1}"#), 3), (json!({"m": 1}), 5)] {
        let (stage, report) = structured(json!([reply]), count()).await;
        assert_eq!((report.value.as_deref(), report.summary.agents.failed), (Some("null"), 1));
        assert_eq!(stage.sent().len(), calls);
    }
}

#[tokio::test(start_paused = true)]
async fn a_result_need_not_be_an_object() {
    let (stage, report) = structured(json!([{"value": [1]}]), json!({"type": "array"})).await;
    assert_eq!(report.value.as_deref(), Some("[1]"));
    assert_eq!(stage.details()[0].3[0]["parameters"]["type"], "object");
}

#[tokio::test(start_paused = true)]
async fn keys_keep_their_order_both_ways() {
    let schema = r#"{"type":"object","properties":{"why":{},"verdict":{}}}"#;
    let reply = json!([{"why": "so", "verdict": true}]);
    let (stage, report) = structured(reply, schema.parse().unwrap()).await;
    assert_eq!(stage.details()[0].3[0]["parameters"].to_string(), schema);
    assert_eq!(report.value.as_deref(), Some(r#"{"why":"so","verdict":true}"#));
}
