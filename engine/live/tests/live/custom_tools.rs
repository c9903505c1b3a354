//! Tools that the program adds to its run.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use fanout_core::EventKind;
use fanout_core::source::Source;
use fanout_history::Archive;
use fanout_live::config::{Environment, Layer, Place};
use fanout_live::script::{RunOptions, Script};
use fanout_live::{Config, CustomTool, Report, Run, RunError};
use fanout_provider::{Message, Secrets, ToolResult};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::harness::*;

const KEY: &str = "hunter2-hunter2-hunter2";

#[derive(Deserialize)]
struct Order {
    item: String,
}

fn tool(name: &str) -> CustomTool {
    let order = async |Order { item }| match &*item {
        "missing" => Err("none in stock".into()),
        "cursed" => panic!("the {item} item"),
        "long" => Ok(format!("{KEY} {} end", "word ".repeat(100_000))),
        _ => Ok(format!("ordered {item}")),
    };
    CustomTool::new(name, "Orders an item.", json!({"type": "object"}), order)
}

fn with<'a>(run: Run<'a>, tools: &[CustomTool]) -> Run<'a> {
    tools.iter().cloned().fold(run, Run::tool)
}

async fn run(bench: &mut Bench, tools: &[CustomTool], tasks: Value) -> Result<Report, RunError> {
    let plan = serde_json::from_value(json!({"tasks": tasks})).unwrap();
    bench.attempt(async |run| with(run, tools).execute(plan).await).await
}

fn one_task() -> Value {
    json!([{"id": "a", "goal": "Buy"}])
}

/// A bench whose agents call `name` once, and then answer.
fn calling(name: &'static str, arguments: Value) -> Bench {
    let mut bench = Bench::new();
    bench.script(move |seen| match seen.messages.len() {
        1 => call_tool(name, arguments.clone()),
        _ => answer(seen),
    });
    bench
}

fn last_result(bench: &Bench) -> ToolResult {
    match bench.last_call_of("a").messages.pop() {
        Some(Message::ToolResults(mut results)) => results.remove(0),
        other => panic!("no tool result: {other:?}"),
    }
}

fn offered(seen: &Seen) -> String {
    let names = seen.tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap());
    names.collect::<Vec<_>>().join(" ")
}

#[tokio::test(start_paused = true)]
async fn a_call_runs_without_a_working_folder_and_shows_in_events_and_the_transcript() {
    let mut bench = calling("order", json!({"item": "bolt"}));
    assert_eq!(run(&mut bench, &[tool("order")], one_task()).await.unwrap().summary.agents.done, 1);
    assert_eq!(last_result(&bench).content, "ordered bolt");
    let told = bench.events.iter().filter_map(|event| match &event.kind {
        EventKind::ToolCall { name, subject, ok: true, .. } => Some(format!("{name} {subject}")),
        _ => None,
    });
    assert_eq!(told.collect::<Vec<_>>(), [r#"order {"item":"bolt"}"#]);
    let timeline = Archive::new(bench.store.clone()).timeline(&id(), "a").await.unwrap();
    let transcript: String = timeline.entries().map(|entry| entry.text()).collect();
    assert!(
        transcript.contains("item: bolt") && transcript.contains("ordered bolt"),
        "{transcript}"
    );
}

#[tokio::test]
async fn an_agent_is_offered_what_its_list_its_role_and_its_type_allow() {
    let folder = tempfile::tempdir().unwrap();
    let types = folder.path().join(".fanout/agents");
    std::fs::create_dir_all(&types).unwrap();
    std::fs::write(types.join("scout.md"), "---\ntools: ls\n---\nLook.").unwrap();
    let settings = "[role.buyer]\ntools = ['order']";
    std::fs::write(folder.path().join("fanout.toml"), settings).unwrap();
    let environment = Environment { folder: Some(folder.path().into()), ..Environment::default() };
    let mut bench = Bench::new();
    bench.config = Config::default().load_before_tools(&environment, Layer::default()).unwrap();
    let cases = [
        (json!({"tools": []}), ""),
        (json!({"role": "judge"}), ""),
        (json!({"tools": ["stock", "read"]}), "read stock"),
        (json!({"role": "buyer"}), "order"),
        (json!({"agentType": "scout"}), "ls"),
        (json!({"agentType": "Explore", "tools": ["order", "stock"]}), "stock"),
        (json!({}), ""),
    ];
    let task = |(index, (options, _)): (usize, &(Value, _))| {
        let mut task = options.clone();
        (task["id"], task["goal"]) = (json!(format!("t{index}")), json!("Buy"));
        task
    };
    let tasks: Value = cases.iter().enumerate().map(task).collect();
    run(&mut bench, &[tool("order"), tool("stock").read_only()], tasks).await.unwrap();
    for (index, (options, expected)) in cases[..6].iter().enumerate() {
        assert_eq!(offered(&bench.last_call_of(&format!("t{index}"))), *expected, "{options}");
    }
    let all = offered(&bench.last_call_of("t6"));
    assert!(all.starts_with("read write edit") && all.ends_with(" order stock"), "{all}");

    let error = run(&mut bench, &[], one_task()).await.unwrap_err().to_string();
    assert!(error.starts_with("`tools` of [role.buyer] in fanout.toml: unknown tool `order`"));
}

#[tokio::test(start_paused = true)]
async fn a_script_lists_a_tool_that_was_added_before_the_settings() {
    let text = "export const meta = { name: 'buy', description: 'buys' }
        return agent('Buy', { tools: ['order'] })";
    let script = Script::parse(&Source::new("buy.js", text)).unwrap();
    let mut bench = Bench::new();
    let work = async |run: Run<'_>| {
        let run = with(run, &[tool("order"), tool("stock")]).config(Config::default());
        run.execute_script(&script, RunOptions::default()).await
    };
    bench.attempt(work).await.unwrap();
    assert_eq!((&*offered(&bench.calls()[0]), bench.warnings()), ("order", vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_cannot_be_offered_is_an_error_before_any_call() {
    let untyped = CustomTool::new("x", "", json!({}), async |_: Value| Ok(String::new()));
    let cases = [
        (vec![tool("Read")], "`Read`: a built-in tool has that name"),
        (vec![tool("glob")], "`glob`: a built-in tool has that name"),
        (vec![tool("structured_output")], "a built-in tool has that name"),
        (vec![tool("order"), tool("order")], "`order`: it was added twice"),
        (vec![tool("place order")], "its name must be"),
        (vec![untyped], r#"must have "type": "object""#),
    ];
    for (tools, expected) in cases {
        let mut bench = Bench::new();
        let error = run(&mut bench, &tools, one_task()).await.unwrap_err().to_string();
        assert!(error.contains(expected) && bench.calls().is_empty(), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn what_goes_wrong_in_a_call_goes_back_to_the_model() {
    let cases = [
        ("order", json!({"item": "missing"}), "none in stock"),
        ("order", json!({"item": "cursed"}), "the tool panicked: the cursed item"),
        ("order", json!({}), "bad arguments: missing field `item`"),
        ("stock", json!({}), "there is no tool `stock` here; your tools are: order"),
    ];
    for (name, arguments, expected) in cases {
        let mut bench = calling(name, arguments);
        let tasks = json!([{"id": "a", "goal": "Buy", "tools": ["order"]}]);
        let report = run(&mut bench, &[tool("order"), tool("stock")], tasks).await.unwrap();
        let ToolResult { content, is_error, .. } = last_result(&bench);
        assert_eq!((&*content, is_error, report.summary.agents.done), (expected, true, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn output_is_bounded_and_keys_are_masked() {
    let mut bench = calling("order", json!({"item": "long", "key": KEY}));
    bench.config.tools.secrets.push(Place(KEY.into()));
    run(&mut bench, &[tool("order")], one_task()).await.unwrap();
    let output = last_result(&bench).content;
    assert!(output.starts_with(Secrets::MASK) && output.ends_with(" end"));
    assert!(output.len() < 31_000 && output.contains("bytes of output cut here"));
    assert!(!bench.journal().await.contains(KEY));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_was_cut_off_is_made_again_only_if_it_changes_nothing() {
    for is_read_only in [false, true] {
        let starts = Arc::new(AtomicU32::new(0));
        let counted = starts.clone();
        let slow = CustomTool::new("ship", "", json!({"type": "object"}), move |_: Value| {
            counted.fetch_add(1, Relaxed);
            async {
                tokio::time::sleep(60 * CALL_TIME).await;
                Ok("shipped".to_owned())
            }
        });
        let tools = [if is_read_only { slow.read_only() } else { slow }];
        let mut bench = calling("ship", json!({"to": "Oslo"}));
        bench.cancel_after(5 * CALL_TIME);
        run(&mut bench, &tools, one_task()).await.unwrap();
        assert_eq!(run(&mut bench, &tools, one_task()).await.unwrap().summary.agents.done, 1);

        let is_reported = bench.warnings().iter().any(|it| it.contains(r#"ship: {"to":"Oslo"}"#));
        let is_doubted = last_result(&bench).content.contains("may or may not");
        let expected = if is_read_only { (2, false, false) } else { (1, true, true) };
        assert_eq!((starts.load(Relaxed), is_reported, is_doubted), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_tool_drops_only_the_answers_of_agents_that_get_it() {
    let tasks = json!([{"id": "a", "goal": "Buy"}, {"id": "b", "goal": "Think", "tools": []}]);
    let mut bench = Bench::new();
    run(&mut bench, &[], tasks.clone()).await.unwrap();
    run(&mut bench, &[tool("order"), tool("stock")], tasks.clone()).await.unwrap();
    assert_eq!(bench.callers(), ["a"]);
    run(&mut bench, &[tool("stock"), tool("order")], tasks).await.unwrap();
    assert!(bench.calls().is_empty());
}
