//! `runs`, `show`, `report`, `remove` and `abort`, on runs that the command made.

use std::process::Child;

use serde_json::{Value, json};

use crate::harness::{self, Project, Server, result_of, stop};
use crate::scripted::{Model, Say, agent, obey, texts};

const KEY: &str = concat!("ghp_", "0123456789abcdefghij0123456789abcdef");
const FORMULA: &str = "=1+1;=2+2\n```\n<script>alert(1)</script> \x1b[2Jwiped";

/// A finished run, `run`: one agent reads a key, one answers with hostile text, and one fails.
pub fn finished() -> Project {
    let project = Project::of([
        agent("reader", json!([[["read", {"path": "env.txt"}]]])),
        json!({"id": "sly", "label": "审查 | <b>\x1b[31m", "prompt": "Be sly"}),
        json!({"id": "doomed", "prompt": "Fail"}),
    ]);
    project.write("env.txt", &format!("found {KEY} here"));
    let model = Model::saying(|request| match texts(request, "user")[0] {
        "Be sly" => Say::Text(FORMULA.to_owned()),
        "Fail" => Say::Error(400, json!({"message": format!("no use for {KEY}")})),
        _ => obey(request),
    });
    let result = result_of(&mut model.run(&project), 1);
    assert!(result["results"]["reader"]["text"].as_str().unwrap().contains(KEY));
    project
}

/// A gateway whose replies stream for a minute.
pub fn slow_gateway() -> Server {
    Server::gateway(
        "[role.worker]\noutput_tokens = 1200\n[gateway]\nfirst_token = \"10ms\"\ntokens_per_s = 20",
    )
}

/// Starts the project's plan, and waits until its first agent has said something.
pub fn start(project: &Project, gateway: &Server, id: &str) -> Child {
    let child = harness::start(project.run(gateway, "openai", "m:high").args(["--id", id]));
    let has_spoken = (0..1200).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        let shown = project.fanout().args(["show", id, "--json"]).output();
        let shown: Value = serde_json::from_slice(&shown.unwrap().stdout).unwrap_or_default();
        shown["results"][0]["text"].as_str() > Some("")
    });
    assert!(has_spoken);
    child
}

#[test]
fn no_view_or_export_has_a_key_or_a_control_sequence() {
    let project = finished();
    project.printed("report r --out page.html", 0);
    let mut views = vec![project.sh("cat page.html"), project.sh("cat events.jsonl")];
    for format in ["text", "markdown", "json", "csv"] {
        for agent in ["", " --agent reader", " --agent 审查", " --agent doomed"] {
            views.push(project.printed(&format!("show r --format {format}{agent}"), 0));
        }
    }
    for line in ["show r --format perfetto", "runs --json", "runs --search found"] {
        views.push(project.printed(line, 0));
    }
    for view in &views {
        let leaks = [KEY, "\x1b", "\\u001b"].map(|bad| view.contains(bad));
        assert_eq!(leaks, [false; 3], "{view}");
    }
    assert!(views[0].contains("found [redacted] here") && !views[0].contains("<script"));
}

#[test]
fn the_users_own_key_is_masked_whatever_its_shape() {
    const OWN: &str = "plain9876543";
    let model = Model::saying(|_| Say::Text("hello".to_owned()));
    for (ending, code) in [("return { k }", 0), ("throw new Error(k)", 1)] {
        let project = Project::of([]);
        let meta = format!("export const meta = {{ name: 'n', description: 'use {OWN}' }}");
        let body = format!("const k = '{OWN}'; phase(k); log(k); await agent(k, {{ label: k }})");
        project.write("s.js", &format!("{meta}\n{body}\n{ending}"));
        let run = format!("run s.js --json --id run --model m --base-url {}", model.url);
        result_of(project.command(&run).env("OPENAI_API_KEY", OWN), code);
        for line in ["show run --json", "runs --json", "runs --search n"] {
            let view = project.printed(line, 0);
            assert!(view.contains("[redacted]") && !view.contains(OWN), "{view}");
        }
    }
}

#[test]
fn the_list_has_the_cost_of_every_try() {
    let project = Project::of_workers(2);
    project.write("fanout.toml", "[price]\ninput = 100\noutput = 100");
    let model = Model::saying(|_| Say::Text("hello".to_owned()));
    let lists = [(); 2].map(|()| {
        result_of(&mut model.run(&project), 0);
        project.printed("runs", 0)
    });
    let [first, resumed] =
        (lists.each_ref()).map(|list| list.split([' ', '\n']).find(|it| it.starts_with('$')));
    assert!(first > Some("$0.00") && first == resumed, "{lists:?}");
}

#[test]
fn the_clock_of_a_silent_run_goes_on() {
    let project = Project::of_workers(1);
    let run = start(&project, &slow_gateway(), "job");
    let elapsed = || project.json("show job --json")["results"][0]["elapsedMs"].as_f64();
    let (before, after) = (elapsed(), elapsed());
    stop(run, "KILL");
    assert!(before < after, "{before:?}, then {after:?}");
}

#[test]
fn an_agents_timeline_has_its_tool_calls_and_what_the_server_said() {
    let project = finished();
    let steps = |agent: &str| -> Vec<String> {
        let shown = project.json(&format!("show run --json --agent {agent}"));
        let step = |it: &Value| format!("{} {}", it["kind"], it["text"]).replace('"', "");
        shown["timeline"].as_array().unwrap().iter().map(step).collect()
    };
    let has = |agent, start, part| {
        let is_it = |step: &String| step.starts_with(start) && step.contains(part);
        assert!(steps(agent).iter().any(is_it), "{:#?}", steps(agent));
    };
    has("reader", "tool ", "read env.txt");
    has("reader", "tool_result ", "found [redacted] here");
    has("reader", "turn ", "turn 2");
    has("doomed", "error ", "(400): no use for");
    assert!(project.printed("show run --agent nobody", 2).contains("no agent `nobody`"));
}

#[test]
fn exports_keep_text_as_text() {
    let project = finished();
    project.printed("show run --out out/run.csv", 0);
    let csv = project.sh("cat out/run.csv");
    assert!(csv.starts_with('\u{feff}') && csv.contains(",\"'=1+1;=2+2\n"), "{csv}");

    let markdown = project.printed("show run --format md", 0);
    assert!(markdown.contains(r"| 审查 \| \<b\> | done |"), "{markdown}");
    assert!(markdown.contains("````text\n=1+1;=2+2\n```\n<script>"), "{markdown}");

    let trace = project.json("show run --format perfetto");
    let named =
        |name| trace["traceEvents"].as_array().unwrap().iter().filter(move |it| it["name"] == name);
    assert_eq!((named("thread_name").count(), named("call").count()), (3, 3));
    assert!(named("call").all(|call| call["ph"] == "X" && call["dur"].as_u64() > Some(0)));
}

#[test]
fn a_simulated_run_is_shown_from_its_events() {
    let project = Project::of_workers(3);
    let simulated = project.json("sim plan.json --json --events sim.jsonl");
    let shown = project.json("show sim.jsonl --json");
    for field in ["agents", "calls", "totalCostUsd", "totalTokensOut", "elapsedMs"] {
        assert_eq!(shown[field], simulated[field], "{field}");
    }
    assert!(project.printed("show sim.jsonl --agent w1", 0).contains("turn 1"));
    assert!(project.printed("report sim.jsonl --out sim.jsonl", 2).contains("is the input"));

    // As PowerShell's `>` saves it.
    project
        .sh(r"(printf '\377\376'; iconv -f UTF-8 -t UTF-16LE sim.jsonl) >wide; mv wide sim.jsonl");
    assert_eq!(project.json("show sim.jsonl --json")["calls"], shown["calls"]);
    project.sh("dd if=/dev/null of=sim.jsonl bs=1048576 seek=1025");
    assert!(project.printed("show sim.jsonl", 2).contains("larger than 1024 MiB"));
    assert!(project.printed("show plan.json", 2).contains("not a file that --events wrote"));
}

#[test]
fn a_run_is_aborted_from_another_process_and_only_then_removed() {
    let (project, gateway) = (Project::of_workers(2), slow_gateway());
    let [aborted, killed] = ["job-1", "job-2"].map(|id| start(&project, &gateway, id));
    assert!(project.printed("abort", 2).contains("job-2, job-1"));
    assert!(project.printed("show job", 2).contains("job-1, job-2"));
    assert!(project.printed("remove job-1", 2).contains("is running"));
    assert_eq!(project.json("remove --older-than 0s --json")["removed"], json!([]));

    assert_eq!(project.json("abort job-1 --json")["status"], "cancelled");
    harness::finish(aborted, 130);
    let first = &project.json("show job-1 --json")["results"][0];
    assert_eq!((&first["partial"], &first["model"]), (&json!(true), &json!("m:high")));

    stop(killed, "KILL");
    assert_eq!(project.json("runs --json")[0]["status"], "interrupted");
    let (_, advice) = harness::output_of(&mut project.command("runs"), 0);
    assert!(advice.contains("To resume") && advice.contains("--id job-2"), "{advice}");
    assert_eq!(project.json("show job-2 --json")["results"][0]["status"], "stopped");

    for (line, code) in [
        ("remove job-1 job", 2),
        ("remove --older-than 1", 2),
        ("remove --older-than 1d", 0),
        ("remove job-1 --dry-run", 0),
    ] {
        project.printed(line, code);
    }
    assert_eq!(project.printed("remove job-2", 0), "Removed job-2\n");
    assert_eq!(project.printed("remove --older-than 1ms", 0), "Removed job-1\n");
    assert_eq!(project.json("runs --json"), json!([]));
}

#[test]
fn only_its_owner_can_read_a_stored_run() {
    let project = Project::of_workers(1);
    let model = Model::saying(|_| Say::Text("hello".to_owned()));
    result_of(model.run(&project).args(["--store", "kept"]), 0);
    assert_eq!(project.sh("ls kept/run/transcript* >/dev/null; find kept/run -perm /077"), "");
}
