//! `fanout run` as a process: its output, signals, crashes, keys and exit codes.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::harness::{FANOUT, Project, result_of};
use crate::mock::{Mock, wait_until};
use crate::scripted::{Model, shell_agent};

const KEY: &str = "FAKE-key-0001";

/// One agent for each order, named `a0`, `a1` and so on.
pub fn project(orders: &[&str]) -> Project {
    let agent = |(n, order)| json!({"id": format!("a{n}"), "tools": [], "prompt": order});
    Project::of(orders.iter().enumerate().map(agent))
}

/// Runs the project's plan as `test`, one agent at a time.
pub fn run(project: &Project, mock: &Mock) -> Command {
    let mut command = project.fanout();
    command.args(["run", "plan.json", "--id", "test", "--concurrency", "1", "--model", "m"]);
    command.args(["--base-url", &mock.url, "--events", "events.jsonl"]);
    command
}

/// Starts a run, and waits until `a1` has begun its reply.
pub fn start(project: &Project, command: &mut Command) -> Child {
    let child =
        command.arg("--json").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_for_event(project, r#""type":"first_token","agent":"a1""#);
    child
}

pub fn wait_for_event(project: &Project, text: &str) {
    let path = project.folder.path().join("events.jsonl");
    wait_until(text, || fs::read_to_string(&path).is_ok_and(|events| events.contains(text)));
}

pub fn signal(child: &Child, name: &str) {
    let kill = format!("kill -{name} {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

/// The result and the stderr of a run that exits with `code`.
pub fn finish(child: Child, code: i32) -> (Value, String) {
    let output = child.wait_with_output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(code), "{stderr}");
    (serde_json::from_slice(&output.stdout).unwrap_or_default(), stderr)
}

#[test]
fn stdout_carries_the_exact_final_output_and_nothing_else() {
    let project = project(&["say 一\u{1b}[0m", "say two"]);
    let output = run(&project, &Mock::start()).output().unwrap();
    assert!(output.status.success());
    assert_eq!(String::from_utf8(output.stdout).unwrap(), "一\u{1b}[0m\n\ntwo\n");
}

#[test]
fn a_scenario_runs_with_its_own_price() {
    let (project, mock) = (project(&[]), Mock::start());
    project.write(
        "load.toml",
        "phase = [{role = 'judge', agents = 3}]\nprice = {input = 1000, output = 0}",
    );
    let mut command = project.fanout();
    let result = result_of(
        command.args(["run", "load.toml", "--json", "--model", "m", "--base-url", &mock.url]),
        0,
    );
    assert_eq!((&result["agents"]["done"], &result["totalCostUsd"]), (&json!(3), &json!(0.3)));
}

#[test]
fn bad_input_exits_2_and_sends_nothing() {
    let (project, mock) = (project(&["say one"]), Mock::start());
    let cases = [
        (["--budget-usd", "1"], "price of m is unknown"),
        (["--store", "mysql://db"], "unknown store"),
        (["--store", "plan.json"], "plan.json"),
        (["--price", "3"], "two prices"),
    ];
    for (flags, complaint) in cases {
        let output = run(&project, &mock).args(flags).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && stderr.contains(complaint), "{stderr}");
    }
    assert!(mock.orders().is_empty());
}

#[test]
fn a_signal_keeps_partial_work_and_says_how_to_resume() {
    for name in ["INT", "TERM"] {
        let (project, mock) = (project(&["say one", "wait", "say three"]), Mock::start());
        let child = start(&project, &mut run(&project, &mock));
        signal(&child, name);
        let (result, stderr) = finish(child, 130);
        assert_eq!(result["stopReason"], "cancelled");
        assert_eq!(result["results"]["a1"]["text"], "Partly");
        assert!(result["results"]["a1"]["tokensOut"].as_u64() > Some(0));
        assert!(stderr.contains("--id test"), "{stderr}");

        mock.release();
        let result = result_of(run(&project, &mock).arg("--json"), 0);
        assert_eq!(result["finalOutput"], "one\n\nPartly done\n\nthree");
        assert_eq!(mock.orders(), ["say one", "wait", "wait", "say three"]);
    }
}

#[test]
fn a_run_has_one_process_and_a_killed_one_frees_it_at_once() {
    let (project, mock) = (project(&["say one", "wait"]), Mock::start());
    let mut first = start(&project, &mut run(&project, &mock));
    let second = run(&project, &mock).output().unwrap();
    assert_eq!(second.status.code(), Some(2));
    assert!(String::from_utf8(second.stderr).unwrap().contains("in use by another process"));
    assert_eq!(project.events()[0]["type"], "run_start", "the first one's events are intact");
    first.kill().unwrap();
    first.wait().unwrap();

    let elsewhere = Mock::start();
    elsewhere.release();
    assert_eq!(result_of(run(&project, &elsewhere).arg("--json"), 0)["agents"]["done"], 2);
    assert_eq!(elsewhere.orders(), ["wait"]);
}

#[test]
fn a_journal_that_cannot_grow_suspends_the_run_and_resumes() {
    let order = format!("say {}", "x".repeat(10_000));
    let (project, mock) = (project(&[&*order; 10]), Mock::start());
    let arguments = [
        "run",
        "plan.json",
        "--id",
        "test",
        "--store",
        "runs",
        "--concurrency",
        "1",
        "--json",
        "--model",
        "m",
        "--base-url",
        &mock.url,
    ];
    // Files may reach 250 blocks of 512 bytes: room for the plan and two answers.
    let mut cramped = Command::new("sh");
    cramped.args(["-c", r#"trap '' XFSZ; ulimit -f 250; exec "$@""#, "sh", FANOUT]).args(arguments);
    let result = result_of(
        cramped.current_dir(&project.folder).env_clear().env("HOME", project.folder.path()),
        3,
    );
    assert!(result["stopDetail"].as_str().unwrap().contains("journal.jsonl"));
    assert_eq!(mock.orders().len(), 3);

    let result = result_of(project.fanout().args(arguments), 0);
    assert_eq!((&result["agents"]["replayed"], mock.orders().len()), (&json!(2), 3 + 8));
}

#[test]
fn a_key_that_the_server_echoes_is_nowhere_to_be_found() {
    let (project, mock) = (project(&["leak", "deny", "say never"]), Mock::start());
    let output = run(&project, &mock)
        .args(["--json", "--store", "runs"])
        .env("OPENAI_API_KEY", KEY)
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(mock.orders(), ["leak", "deny"]);
    assert_eq!(mock.requests()[0].key.as_deref(), Some(KEY));

    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let everything = printed + &text_under(project.folder.path());
    assert!(everything.contains("Incorrect API key") && !everything.contains(KEY));
}

fn text_under(path: &Path) -> String {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| text_under(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path).unwrap(),
    }
}

#[test]
fn only_a_server_that_the_user_names_is_sent_the_key() {
    for (variable, key) in
        [("UNRELATED", None), ("FANOUT_BASE_URL", Some(KEY)), ("OPENAI_BASE_URL", Some(KEY))]
    {
        let (project, mock) = (project(&["say one"]), Mock::start());
        project.write("fanout.toml", &format!("model = 'm'\nbase_url = '{}'", mock.url));
        let mut command = project.fanout();
        command
            .args(["run", "plan.json", "--json"])
            .env("OPENAI_API_KEY", KEY)
            .env(variable, &mock.url);
        result_of(&mut command, 0);
        assert_eq!(mock.requests()[0].key.as_deref(), key, "{variable}");
    }
}

#[test]
fn a_refusal_for_want_of_a_withheld_key_says_why() {
    let (project, mock) = (project(&["deny"]), Mock::start());
    project.write("fanout.toml", &format!("model = 'm'\nbase_url = '{}'", mock.url));
    let result = result_of(
        project.fanout().args(["run", "plan.json", "--json"]).env("OPENAI_API_KEY", KEY),
        1,
    );
    assert!(result["stopDetail"].as_str().unwrap().contains("your key was not sent"));
}

#[test]
fn a_stream_that_goes_quiet_is_repeated() {
    let (project, mock) = (project(&["say one", "wait"]), Mock::start());
    project.write("fanout.toml", "engine.stall_timeout = '2s'");
    let child = start(&project, &mut run(&project, &mock));
    wait_for_event(&project, r#""kind":"silent""#);
    mock.release();
    assert_eq!(finish(child, 0).0["finalOutput"], "one\n\nPartly done");
}

#[test]
fn time_in_tools_is_not_a_stall() {
    let (project, model) =
        (Project::of([shell_agent("a", "sleep 3; echo rested")]), Model::obedient());
    project.write("fanout.toml", "engine.stall_timeout = '2s'");
    let result = result_of(model.run(&project).arg("--unconfined-shell"), 0);
    assert!(result["finalOutput"].as_str().unwrap().contains("rested"));
    assert_eq!(result["calls"]["sent"], 2);
}
