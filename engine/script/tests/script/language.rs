use serde_json::json;

use crate::harness::*;

#[test]
fn the_result_is_a_return_or_a_default_export() {
    assert_eq!(value("return await agent('a')"), "<a>");
    assert_eq!(
        value("const a = 1\nexport default { a, b: await agent('b') }\nlog('later')"),
        json!({"a": 1, "b": "<b>"})
    );
    assert_eq!(value("export\n  default agent('a')"), "<a>");
    assert_eq!(value("await agent('a')"), json!(null));
}

#[test]
fn a_result_must_be_data() {
    assert!(error("return { review: agent('a') }").to_string().contains("`review` is a promise"));
    assert!(error("return [() => 1]").to_string().contains("function"));
    assert!(error("const a = {}; a.a = a; return a").to_string().contains("circular"));
}

#[test]
fn parallel_keeps_input_order_and_gives_null_for_failures() {
    let played = play(
        "return parallel([() => agent('slow'), () => agent('fail'), agent('b'),\n () => { throw new Error('oops') }])",
    );
    assert_eq!(played.result.unwrap(), json!(["<slow>", null, "<b>", null]));
    assert_eq!(played.elapsed_ms, 60_000);
    assert_eq!(played.warnings.len(), 1);
    assert!(
        played.warnings[0].starts_with("test.js:3:")
            && played.warnings[0].contains("item 3 gave null: Error: oops"),
        "{:?}",
        played.warnings
    );
}

#[test]
fn pipeline_has_no_barrier_between_stages() {
    let played = play(
        "return pipeline(['slow', 'b'], (x) => agent(x), (got, x, i) => agent(`2 ${got} ${x} ${i}`))",
    );
    let prompts: Vec<_> = played.calls.iter().map(|call| &call.prompt).collect();
    assert_eq!(prompts, ["slow", "b", "2 <b> b 1", "2 <slow> slow 0"]);
    assert_eq!(played.result.unwrap(), json!(["<2 <slow> slow 0>", "<2 <b> b 1>"]));
}

#[test]
fn a_null_or_a_throw_ends_a_pipeline_item() {
    let played = play(
        "return pipeline(['fail', 'throw', 'ok'], (x) => x === 'throw' ? x.y.z : agent(x), (x) => agent(x))",
    );
    assert_eq!(played.result.unwrap(), json!([null, null, "<<ok>>"]));
    assert_eq!((played.calls.len(), played.warnings.len()), (3, 1));
}

#[test]
fn wrong_arguments_are_type_errors_at_their_line() {
    for call in [
        "agent(1)",
        "agent('a', { label: 1 })",
        "agent('a', { isolation: 'remote' })",
        "parallel('a')",
        "parallel([1])",
        "pipeline([1], 2)",
        "workflow(3)",
    ] {
        let error = error(&format!("\nawait {call}"));
        assert!(error.to_string().contains("TypeError"), "{call}: {error}");
        assert_eq!(position(&error).0, 3, "{call}");
    }
}

#[test]
fn options_and_phases_reach_the_call() {
    let played = play(
        "agent('a'); phase('One'); agent('b', { sandbox: true, model: null });
         agent('{}', { label: 'c', phase: 'Two', model: 'opus:high', effort: 'low', agentType: 'Plan',
                       isolation: 'worktree', schema: { type: 'object' } })",
    );
    let names: Vec<_> =
        played.calls.iter().map(|call| (&*call.label, call.phase.as_deref())).collect();
    assert_eq!(names, [("agent 1", None), ("One agent 2", Some("One")), ("c", Some("Two"))]);
    let options = &played.calls[2].options;
    let named = [&options.model, &options.effort, &options.agent_type]
        .map(|option| option.as_deref().unwrap());
    assert_eq!(named, ["opus:high", "low", "Plan"]);
    assert!(options.worktree && options.schema.is_some());
}

#[test]
fn a_result_waits_for_unawaited_agents_but_not_for_timers() {
    assert_eq!(play("agent('slow'); setTimeout(() => {}, 1e8); return 1").elapsed_ms, 60_000);
}

#[test]
fn a_rejection_that_nobody_handles_is_reported() {
    let played = play(
        "agent('a').then((text) => text.x.y); const p = agent(1); await agent('slow'); p.catch(() => {})",
    );
    assert_eq!(played.warnings.len(), 1, "{:?}", played.warnings);
    assert!(played.warnings[0].contains("test.js:2:"));
}

#[test]
fn keys_follow_content_and_count_repeats() {
    let keys = |body| play(body).calls.into_iter().map(|call| call.key).collect::<Vec<_>>();
    let first = keys("agent('a'); agent('b'); agent('a')");
    let second = keys("phase('Other'); agent('b'); agent('a'); agent('a')");
    assert_eq!([&first[1], &first[0], &first[2]], [&second[0], &second[1], &second[2]]);
    // Journals hold keys, so this one must never change.
    assert_eq!(first[0], "2e84d49fc997cc56-1");
    for option in [
        "label: 'x'",
        "model: 'x'",
        "effort: 'x'",
        "agentType: 'x'",
        "isolation: 'worktree'",
        "schema: {}",
    ] {
        assert_ne!(
            play(&format!("agent('1', {{ {option} }})")).calls[0].key,
            keys("agent('1')")[0]
        );
    }
}

#[test]
fn args_arrive_as_given() {
    assert_eq!(value("return typeof args"), "undefined");
    let mut options = options();
    options.args = Some(r#""{\"a\": 1}""#.into());
    assert_eq!(play_with("return args", options).result.unwrap(), "{\"a\": 1}");
}

#[test]
fn the_budget_counts_output_tokens() {
    assert_eq!(
        value("return [budget.total, budget.remaining() === Infinity]"),
        json!([null, true])
    );
    let mut options = options();
    options.budget = Some(250);
    let played = play_with(
        "while (true) {\n await agent('a'); log(budget.spent(), budget.remaining()) }",
        options,
    );
    assert_eq!(played.logs, ["100 150", "200 50", "300 0"]);
    let error = played.result.unwrap_err();
    assert!(error.to_string().contains("budget of 250"));
    assert_eq!(position(&error).0, 3);
}

#[test]
fn timers_run_on_the_engines_clock() {
    let played = play(
        "clearTimeout(setTimeout(log, 5, 'cleared'))
         let ticks = 0
         const every = setInterval(() => ++ticks === 3 && clearInterval(every), 1000)
         await new Promise((resolve) => setTimeout(resolve, 3_600_000))
         return ticks",
    );
    assert_eq!(
        (played.result.unwrap(), played.elapsed_ms, played.logs.len()),
        (json!(3), 3_600_000, 0)
    );
    assert!(error("setTimeout(() => null.x); await agent('a')").to_string().contains("TypeError"));
}

#[test]
fn globals_may_be_shadowed_in_sloppy_mode() {
    assert_eq!(
        value("const log = 1, meta = 2; let phase = 3; total = log + meta + phase; return total"),
        6
    );
    assert_eq!(
        value("return [meta.name, cwd, process.cwd()]"),
        json!(["test", "/project", "/project"])
    );
}

#[test]
fn logs_show_any_value() {
    let played = play(
        "log({ a: [1] }); console.warn('x', 2, null, undefined, new Error('e')); log('😀'.slice(0, 1))",
    );
    assert_eq!(played.logs, [r#"{"a":[1]}"#, "x 2 null undefined Error: e", "\u{fffd}"]);
}

#[test]
fn half_an_emoji_does_not_break_a_prompt_or_a_result() {
    assert_eq!(
        value("const half = '😀'.slice(0, 1); return [await agent(half), half]"),
        json!(["<\u{fffd}>", "\u{fffd}"])
    );
}

#[test]
fn standard_objects_answer_as_in_node() {
    for (expression, expected) in [
        (
            "new URL('../b?x=1#h', 'https://WWW.Example.com:8080/a/c/').href",
            json!("https://www.example.com:8080/a/b?x=1#h"),
        ),
        ("new URL('https://e.com/?q=a+b&q=%26').searchParams.getAll('q')", json!(["a b", "&"])),
        (
            "((u) => (u.searchParams.delete('a'), u.hash = '', `${u}`))(new URL('http://e.com?a=1&b=2#c'))",
            json!("http://e.com/?b=2"),
        ),
        ("URL.canParse('no url')", json!(false)),
        (
            "['b', 'A', 'é', 'a', 'f'].sort((a, b) => a.localeCompare(b))",
            json!(["a", "A", "b", "é", "f"]),
        ),
        (
            "['f10', 'f9'].sort(new Intl.Collator('en', { numeric: true }).compare)",
            json!(["f9", "f10"]),
        ),
        ("(1234567.5).toLocaleString()", json!("1,234,567.5")),
        ("[...structuredClone({ m: new Map([[1, [2]]]) }).m]", json!([[1, [2]]])),
        ("new TextEncoder().encode('é').length", json!(2)),
        ("new Date(0).toISOString()", json!("1970-01-01T00:00:00.000Z")),
        (
            "new Date('2024-02-29') instanceof Date && Object.hasOwn({ a: eval('1') }, 'a')",
            json!(true),
        ),
    ] {
        assert_eq!(value(&format!("return {expression}")), expected, "{expression}");
    }
}
