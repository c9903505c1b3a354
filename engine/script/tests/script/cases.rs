//! The language and its limits. Most of it is in `cases.txt`.

use std::time::Duration;

use fanout_script::{ErrorKind, Output, Reply, Run, RunOptions};
use fanout_testkit::cases::fits;

use crate::harness::*;

fn options_with(settings: &str) -> RunOptions {
    let mut options = options();
    match settings.split_once(' ').unwrap_or_default() {
        ("args", json) => options.args = Some(json.into()),
        ("budget", tokens) => options.budget = tokens.parse().ok(),
        ("timers", count) => options.limits.timers = count.parse().unwrap(),
        ("memory", mib) => options.limits.memory_bytes = mib.parse::<usize>().unwrap() << 20,
        ("compute", ms) => options.limits.compute = Duration::from_millis(ms.parse().unwrap()),
        unknown => assert_eq!(unknown, ("", "")),
    }
    options
}

#[test]
fn every_script_in_the_table_does_what_it_says() {
    let mut wrong = Vec::new();
    for case in include_str!("cases.txt").replace("\n  ", "⏎").split("\n\n").skip(1) {
        let lines = |mark| case.lines().filter_map(move |line| line.strip_prefix(mark));
        let texts =
            lines("> ").map(|body| format!("{META}{body}")).chain(lines(">> ").map(Into::into));
        let (texts, expected): (Vec<_>, Vec<_>) = (texts.collect(), lines("= ").collect());
        assert!(!texts.is_empty() && !expected.is_empty(), "{case}");
        for text in texts {
            let options = options_with(lines("with ").next().unwrap_or_default());
            let seen = transcript(&text.replace('⏎', "\n"), options);
            let missing = expected.iter().filter(|it| !seen.iter().any(|line| fits(line, it)));
            wrong.extend(missing.map(|it| format!("{text}\nlacks: {it}\nin: {seen:#?}")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn meta_is_read_without_running_anything() {
    let text = "// first\n/* second */ export const meta = {
        name: `a`, 'description': \"b\\u0021\", whenToUse: 'c', other: [-1.5e-3, null, true,],
        phases: [{ title: 'One', detail: 'd' }, { title: 'Two' }], };\nwhile (true) {}";
    let meta = parse(text).unwrap().meta().clone();
    assert_eq!([meta.name, meta.description, meta.when_to_use.unwrap()], ["a", "b!", "c"]);
}

#[test]
fn wrappings_and_line_endings_keep_positions() {
    for (before, after) in [("\u{feff}\n", ""), ("```js\n", "\n```\n"), ("#!fanout\n", "")] {
        let text = |body| format!("{before}{META}{body}{after}").replace('\n', "\r\n");
        assert_shows(&text("return 1"), options(), "value 1");
        assert_shows(&text("let a = ;"), options(), "refused test.js:3:9:");
    }
}

#[test]
fn source_past_a_limit_is_refused() {
    for (body, why) in [
        ("fetch(".repeat(500_000), "nested more than 200 deep"),
        ("`${".repeat(500_000), "nested more than 200 deep"),
        (" ".repeat(5 << 20), "larger than 4 MiB"),
    ] {
        assert_shows(&format!("{META}{body}"), options(), why);
    }
}

#[test]
fn waiting_is_not_computing() {
    let script = parse(&format!("{META}await agent('a'); for (let i = 0; i < 3e4; i++); return 1"));
    let mut run = Run::start(&script.unwrap(), options_with("compute 500"));
    let Some(Output::Agent(call)) = run.poll() else { panic!("no call") };
    std::thread::sleep(Duration::from_millis(600));
    run.reply(call.id, Reply::Failed, 0);
    assert_eq!(run.ending(), Some(Ok(Some("1"))));
}

/// How a script ends under a limit of 1 MiB, once `all` holds 40 copies of `reply`.
fn after_answers(reply: &Reply, body: &str) -> Result<(), ErrorKind> {
    let collect = "const all = await parallel(Array(40).fill(() => agent('a')))\n";
    let script = parse(&format!("{META}{collect}{body}")).unwrap();
    let mut run = Run::start(&script, options_with("memory 1"));
    while let Some(output) = run.poll() {
        let Output::Agent(call) = output else { panic!("{output:?}") };
        let is_collected = call.prompt == "a";
        run.reply(call.id, if is_collected { reply.clone() } else { Reply::Failed }, 0);
    }
    run.ending().unwrap().map(drop).map_err(|error| error.kind)
}

#[test]
fn answers_do_not_count_against_the_memory_limit() {
    let text = Reply::Text(format!("{}→", "\"A line.\"\n".repeat(10_000)));
    let json = Reply::Structured(format!("[{}\"→\"]", r#"{"n":1,"of":[]},"#.repeat(2000)));
    for reply in [text, json] {
        for body in [
            "return all",
            "return all.join('\\n')",
            "return { all, report: all.map((it, n) => `# ${n}\\n${it}`).join('') }",
            "await parallel(all.map((it) => () => agent(`Check ${JSON.stringify(it)}`)))",
        ] {
            assert_eq!(after_answers(&reply, body), Ok(()), "{body}");
        }
        let runaway = "for (;;) all.push('x'.repeat(1e6) + all.length, new ArrayBuffer(1e6))";
        assert_eq!(after_answers(&reply, runaway), Err(ErrorKind::Memory));
    }
}

#[test]
fn a_run_after_a_dry_run_still_sees_the_edits_to_a_schema() {
    let body = "const schema = {}; for (schema.title of 'ab') agent('1', { schema })";
    let script = parse(&format!("{META}{body}")).unwrap();
    for follows_dry_run in [false, true] {
        let mut run = Run::start(&script, RunOptions { follows_dry_run, ..options() });
        let Some(Output::Agent(second)) = run.poll().and(run.poll()) else { panic!("no call") };
        assert_eq!(second.options.schema.unwrap().text(), r#"{"title":"b"}"#);
    }
}
