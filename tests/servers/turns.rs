//! An agent resumes from its last finished turn.

use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::harness::{Project, output_of, result_of, start, stop};
use crate::scripted::{Model, Say, agent, obey, texts};

/// An obedient model that serves as many calls as the counter has left.
fn with_quota(calls: i32) -> (Model, Arc<AtomicI32>) {
    let left = Arc::new(AtomicI32::new(calls));
    let counter = left.clone();
    let model = Model::saying(move |request| match counter.fetch_sub(1, Relaxed) {
        1.. => obey(request),
        _ => Say::Error(429, json!("You have used all of your requests per day.")),
    });
    (model, left)
}

fn command(line: &str) -> Value {
    json!([["bash", {"command": line}]])
}

#[test]
fn agents_under_a_daily_quota_finish_on_the_second_day() {
    let turns = |id: &str| Value::from_iter((0..7).map(|n| command(&format!("echo {n} >> {id}"))));
    let ids = (0..10).map(|n| format!("a{n}"));
    let (project, (model, left)) =
        (Project::of(ids.map(|id| agent(&id, turns(&id)))), with_quota(50));
    let first = result_of(&mut model.run(&project), 3);
    left.store(50, Relaxed);
    let second = result_of(&mut model.run(&project), 0);
    assert_eq!((&first["calls"]["ok"], &second["calls"]["sent"]), (&json!(50), &json!(30)));
    assert_eq!(project.sh("cat a?"), "0\n1\n2\n3\n4\n5\n6\n".repeat(10));
    assert_eq!(second["results"]["a0"]["turns"], 8);
    let shown = result_of(project.fanout().args(["show", "run", "--json"]), 0);
    assert!(shown["results"].as_array().unwrap().iter().all(|it| it["toolCalls"] == 7), "{shown}");
}

#[test]
fn earlier_turns_count_against_the_limit_on_turns() {
    let mut endless = agent("a", Value::from_iter((0..9).map(|_| command("true"))));
    endless["maxTurns"] = 4.into();
    let (project, (model, left)) = (Project::of([endless]), with_quota(2));
    result_of(&mut model.run(&project), 3);
    left.store(50, Relaxed);
    assert_eq!(result_of(&mut model.run(&project), 1)["calls"]["sent"], 2);
    // Having failed for good, it starts afresh.
    assert_eq!(result_of(&mut model.run(&project), 1)["calls"]["sent"], 4);
}

#[test]
fn a_changed_prompt_starts_afresh() {
    let turns = json!([command("echo one"), command("echo two")]);
    let (project, (model, left)) = (Project::of([agent("a", turns)]), with_quota(2));
    result_of(&mut model.run(&project), 3);
    left.store(50, Relaxed);
    project.sh("sed s/two/three/ plan.json > new && mv new plan.json");
    assert_eq!(result_of(&mut model.run(&project), 0)["calls"]["sent"], 3);
}

#[test]
fn a_tool_call_that_was_cut_off_is_reported_as_uncertain_and_not_repeated() {
    let turns = json!([command("echo one >> log"), command("echo two >> log; sleep 600")]);
    let (project, model) = (Project::of([agent("a", turns)]), Model::obedient());
    let child = start(&mut model.run(&project));
    project.wait_until("grep -qs two log");
    stop(child, "KILL");

    let (_, said) = output_of(&mut model.run(&project), 0);
    assert!(said.contains("uncertain (1, ending with `bash: echo two"), "{said}");
    let requests = model.requests();
    assert!(texts(&requests[2], "tool")[1].contains("may or may not have taken effect"));
    assert_eq!((requests.len(), project.sh("cat log").as_str()), (3, "one\ntwo\n"));
}

#[test]
fn an_agent_in_a_worktree_goes_on_with_its_changes() {
    let secret = json!([["write", {"path": "ignored", "content": "kept"}]]);
    let mut isolated =
        agent("a", json!([command("echo one >> log"), secret, command("echo two >> log")]));
    isolated["isolation"] = "worktree".into();
    let (project, (model, left)) = (Project::of([isolated]), with_quota(2));
    project.sh("git init -q; printf 'ignored\\nevents.jsonl\\n' > .gitignore; git add .");
    project.sh("git -c user.name=u -c user.email=u@example.com commit -qm first");
    result_of(&mut model.run(&project), 3);
    left.store(50, Relaxed);
    assert_eq!(result_of(&mut model.run(&project), 0)["calls"]["sent"], 2);
    assert_eq!(project.sh("cat log ignored"), "one\ntwo\nkept");
}

#[test]
fn saved_turns_hold_no_credential_and_no_reasoning() {
    let model = Model::saying(|request| match texts(request, "tool").len() {
        0 => {
            let call = json!({"function": {"name": "read", "arguments": "{\"path\": \"env\"}"}});
            Say::Deltas(json!([{"reasoning_content": "a private thought"}, {"tool_calls": [call]}]))
        }
        _ => Say::Error(402, json!("Pay up")),
    });
    let project = Project::of([agent("a", json!([]))]);
    project.write("env", "API_KEY=hunter2hunter2");
    result_of(model.run(&project).args(["--store", "runs"]), 3);
    let stored = project.sh("cat runs/run/*");
    assert!(stored.contains("API_KEY=[redacted]"), "{stored}");
    assert!(!stored.contains("hunter2") && !stored.contains("private thought"), "{stored}");

    result_of(model.run(&project).args(["--store", "runs"]), 3);
    let resumed = model.requests().pop().unwrap();
    assert_eq!(resumed["messages"][2]["reasoning_content"], "");
}
