//! A run that was paused or killed buys nothing twice.

use serde_json::{Value, json};

use crate::harness::{Project, finish, output_of, signal, start, stop};
use crate::run::{orders, project, run, servant};
use crate::scripted::{Model, Say, agent};

#[test]
fn replies_that_arrive_during_a_pause_are_not_silence() {
    let (project, model) = (project(&["wait"; 10]), servant());
    project.write("fanout.toml", "[engine]\nstall_timeout = '3s'");
    let line = format!(
        "run plan.json -c 10 --policy classic --events events.jsonl --model m --base-url {}",
        model.url
    );
    let child = start(&mut project.command(&line));
    project.wait_until("[ $(cat events.jsonl | grep -c first_token) = 10 ]");
    signal(&child, "STOP");
    model.release();
    project.sh("sleep 4");
    signal(&child, "CONT");
    finish(child, 0);
    assert_eq!(orders(&model).len(), 10);
}

#[test]
fn a_command_that_ends_during_a_pause_has_not_timed_out() {
    let command = "touch began; until [ -e go ]; do sleep 0.05; done; echo ended";
    let project =
        Project::of([agent("a", json!([[["bash", {"command": command, "timeout": 2}]]]))]);
    let model = Model::obedient();
    let child = start(run(&project, &model).arg("--unconfined-shell"));
    project.wait_until("[ -e began ]");
    signal(&child, "STOP");
    // Past the command's limit, and the five seconds that its launcher is given to report.
    project.sh("touch go; sleep 7.5");
    signal(&child, "CONT");
    assert_eq!(finish(child, 0).0.trim(), "Done. ended");
}

#[test]
fn a_pause_is_not_computing() {
    let (project, model) = (Project::of([]), Model::saying(|_| Say::Text("go".into())));
    let meta = "export const meta = { name: 'test', description: 'a test' }";
    let work = "if (await agent('a') === 'go') for (let n = 0; n < 3e6; n++); return 'finished'";
    project.write("s.js", &format!("{meta}\n{work}"));
    let line = format!("run s.js --events events.jsonl --model m --base-url {}", model.url);
    let child = start(&mut project.command(&line));
    project.wait_for_event("agent_end");
    signal(&child, "STOP");
    project.sh("sleep 5.5");
    signal(&child, "CONT");
    assert_eq!(finish(child, 0).0, "finished\n");
}

#[test]
fn repeating_a_killed_command_names_its_run_and_how_to_resume_it() {
    let script = "export const meta = { name: 'test', description: 'a test' }
        await agent('say one'); await agent(args)";
    for (job, other_job) in [
        ("run plan.json", "run other.json"),
        (r#"run s.js --args "wait""#, r#"run s.js --args "other""#),
        ("ask wait", "ask other"),
    ] {
        let (project, model) = (project(&["say one", "wait"]), servant());
        project.write("s.js", script);
        project.sh("sed s/wait/other/ plan.json >other.json");
        let flags = format!("-c 1 --model m --events events.jsonl --base-url {}", model.url);
        let command = |job| project.command(&format!("{job} {flags}"));
        let child = start(&mut command(job));
        let is_listed = || project.printed("runs --json", 0).contains(r#""folder":"#);
        while !(orders(&model).contains(&"wait".into()) && is_listed()) {
            project.sh("sleep 0.05");
        }
        stop(child, "KILL");
        model.release();
        let killed: Value = project.json("runs --json")[0]["id"].take();

        assert!(!output_of(&mut command(other_job), 0).1.contains("unfinished"), "{job}");
        let stderr = output_of(&mut command(job), 0).1;
        let mut lines = stderr.lines();
        assert!(lines.next().unwrap().contains(killed.as_str().unwrap()), "{stderr}");

        let (before, hint) = (orders(&model).len(), lines.next().unwrap());
        let words = shlex::split(hint.split_once("run: fanout ").unwrap().1).unwrap();
        output_of(project.fanout().args(words), 0);
        assert_eq!(orders(&model)[before..], ["wait"], "{job}");
        assert!(!output_of(&mut command(job), 0).1.contains("unfinished"), "{job}");
    }
}
