//! Scripts through the commands. Their language and stand-ins are tested in their own crates.

use crate::*;

pub fn script(body: &str) -> String {
    format!("export const meta = {{ name: 'test', description: 'a test' }}\n{body}")
}

fn folder(body: &str) -> Folder {
    Folder::with(&[("s.js", &script(body))])
}

#[test]
fn a_forbidden_call_is_refused_with_its_place() {
    let output = folder("await agent(`${Date.now()}`)").fanout("validate s.js");
    assert_eq!(output.code, 2);
    assert!(output.stderr.contains("s.js:2:16"), "{}", output.stderr);
}

#[test]
fn a_crash_on_null_is_a_warning_of_every_command() {
    let folder = folder("const text = await agent('a')\nreturn text.length");
    assert_eq!(folder.json("validate s.js")["warnings"][0]["line"], 3);
    for command in ["validate s.js", "sim s.js --json", "tune s.js --seeds 1 --concurrency 2"] {
        let output = folder.fanout(command);
        assert_eq!(output.code, 0, "{}", output.stderr);
        assert!(
            output.stderr.contains("on null") && output.stderr.contains("s.js:3:"),
            "{}",
            output.stderr
        );
    }
}

#[test]
fn args_come_from_the_flag_or_the_scenario() {
    let folder = folder("await pipeline(Object.keys(args), (key) => (log(key), agent(key)))");
    folder.write("s.toml", "script = 's.js'\nargs = { a = 1 }");
    assert_eq!(folder.json("sim s.toml")["agents"]["total"], 1);
    let events = folder.events(r#"s.toml --args {"z":1,"a":2}"#);
    let logs: Vec<_> = events
        .iter()
        .filter(|event| event["type"] == "script_log")
        .map(|log| &log["text"])
        .collect();
    assert_eq!(logs, ["z", "a"]);
    assert_eq!(folder.fanout("sim s.js --args {oops").code, 2);
    assert_eq!(
        ["validate", "sim", "tune"].map(|command| folder.fanout(&format!("{command} s.js")).code),
        [0, 1, 1]
    );
}

#[test]
fn the_budget_flag_is_the_scripts_total() {
    let folder = folder("if (budget.total !== 500_000) throw new Error('no budget')");
    assert_eq!(folder.fanout("sim s.js --budget 500k").code, 0);
    assert_eq!(folder.fanout("sim s.js").code, 1);
}

#[test]
fn a_forecast_states_its_assumptions_and_the_spread_of_agents() {
    let folder = folder(
        "await pipeline((await agent('list', { schema: { items: { type: 'string' } } })) ?? [], (it) => agent(it))",
    );
    let stdout = folder.fanout("sim s.js --seeds 40").stdout;
    for part in ["arrays of 2 to 5 items", "70% of booleans", "(3 to 6 from p5 to p95)"] {
        assert!(stdout.contains(part), "{stdout}");
    }
}

#[test]
fn saved_workflows_are_listed_and_taken_by_name() {
    let folder = Folder::with(&[
        (".claude/workflows/child.js", &script("return agent('a')")),
        (
            ".pi/ultracode/workflows/both.workflow.js",
            &script("await workflow('child'); await workflow('child')"),
        ),
        (".fanout/workflows/broken.js", "return 1"),
    ]);
    let listed = folder.json("workflows");
    assert_eq!([0, 1, 2].map(|at| &listed[at]["name"]), ["both", "broken", "child"]);
    assert!(folder.fanout("workflows").stdout.contains("invalid: a script must begin"));
    assert_eq!(folder.json("sim both")["agents"]["done"], 2);
    assert!(folder.fanout("sim chidl").stderr.contains("did you mean `child`?"));
}
