//! The checked-in JSON Schemas are current, and agree with what the command reads and prints.

use std::fs;
use std::path::Path;

use fanout_core::source::{Document, Source};
use fanout_script::Schema;
use serde_json::{Value, json};

use crate::harness::{Project, Server, result_of};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn schema(of: &str) -> Schema {
    Schema::parse(&fs::read_to_string(format!("{ROOT}/schemas/{of}.json")).unwrap()).unwrap()
}

/// Checks a plan or a scenario against its schema.
pub fn check(name: &str, text: &str) -> Result<(), String> {
    let source = Source::new(name, text);
    let (of, document) = match name.ends_with(".toml") {
        true => ("scenario", Document::toml(&source)),
        false => ("plan", Document::json(&source)),
    };
    schema(of).check(&document.unwrap().into_value().unwrap())
}

#[test]
fn they_are_current() {
    for of in ["plan", "scenario", "result"] {
        let printed = result_of(Project::of([]).fanout().args(["schema", of]), 0);
        assert!(printed == *schema(of).value(), "run: cargo run schema {of} > schemas/{of}.json");
    }
}

#[test]
fn every_shipped_plan_and_scenario_fits() {
    let files =
        ["scenarios", "templates"].map(|it| fs::read_dir(Path::new(ROOT).join(it)).unwrap());
    let paths = files.into_iter().flatten().map(|file| file.unwrap().path().display().to_string());
    for path in paths.filter(|path| !path.ends_with(".js")) {
        assert_eq!(check(&path, &fs::read_to_string(&path).unwrap()), Ok(()), "{path}");
    }
}

#[test]
fn they_accept_and_reject_what_validate_does() {
    let task = |keys| ("p.json", format!(r#"{{"tasks": [{{"id": "a", "goal": "x", {keys}}}]}}"#));
    let scenario = |keys| ("s.toml", format!("phase = [{{ agents = 2 }}]\n{keys}"));
    let project = Project::of([]);
    for ((name, text), is_valid) in [
        (task(r#""acceptance": {"type": "llm-judge", "rubric": "x"}"#), true),
        (task(r#""acceptance": {"type": "contains", "rubric": "x"}"#), false),
        (task(r#""dependsOn": "b""#), false),
        (task(r#""onFail": "ignore""#), false),
        (task(r#""maxTurns": 0"#), false),
        (task(r#""promt": "x""#), false),
        (scenario("engine = { concurrency = 'auto', budget_usd = '$5', timeout = '1h' }"), true),
        (scenario("gateway = { preset = 'openai-build', rpm = 'none', tpm = '1.5M' }"), true),
        (scenario("engine.concurrency = 'many'"), false),
        (scenario("gateway.preset = 'nobody'"), false),
        (scenario("gateway.error_rate = 2"), false),
        (scenario("gateway.first_token = { p50 = 'soon', p99 = '3s' }"), false),
        (scenario("gateway.incident = [{ kind = 'flood' }]"), false),
        (scenario("role.worker.turn = 3"), false),
    ] {
        project.write(name, &text);
        let validated = project.fanout().args(["validate", name]).output().unwrap();
        let verdicts = [validated.status.success(), check(name, &text).is_ok()];
        assert_eq!(verdicts, [is_valid; 2], "{text}");
    }
}

#[test]
fn a_plan_may_name_its_schema() {
    let (project, plan) = (Project::of([]), json!({"$schema": "plan.schema.json", "goal": "x"}));
    project.write("plan.json", &plan.to_string());
    result_of(project.fanout().args(["validate", "plan.json", "--json"]), 0);
    assert_eq!(schema("plan").check(&plan), Ok(()));
}

#[test]
fn real_results_fit_and_damaged_ones_do_not() {
    let project = Project::of_workers(8);
    let gateway = Server::gateway("gateway = { first_token = '10ms', tokens_per_s = 100_000 }");
    let forecast = |command| result_of(project.fanout().args([command, "plan.json", "--json"]), 0);
    let run = |flags: &[&str]| result_of(project.run(&gateway, "openai", "any").args(flags), 0);
    let schema = schema("result");
    for (mut result, place) in [
        (forecast("sim"), "/agents/done"),
        (forecast("tune"), "/rows/0/elapsedMs/p95"),
        (run(&[]), "/results/w0/turns"),
        (run(&["--pilot", "4"]), "/forecast/elapsedMs/p5"),
    ] {
        assert_eq!(schema.check(&result), Ok(()), "{result}");
        *result.pointer_mut(place).unwrap() = Value::from("3");
        assert!(schema.check(&result).is_err(), "{place}");
    }
}
