//! What earlier releases stored must open whole.

use fanout_core::Event;
use serde_json::Value;

use crate::harness::{KIT, Project};
use crate::scripted::{Model, Say};

fn stored() -> Project {
    let project = Project::of([]);
    project.sh(&format!("cp -R '{KIT}/stored/.' ."));
    project
}

/// Whether `now` says all that `then` did. It may say more.
fn covers(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (_, Value::Object(then)) => then.iter().all(|(key, then)| covers(&now[key], then)),
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| covers(now, then))
        }
        _ => now == then,
    }
}

#[test]
fn they_are_shown_as_they_were() {
    let (project, shown) = (stored(), include_str!("stored/shown.json").parse::<Value>().unwrap());
    for (what, then) in shown.as_object().unwrap() {
        let now = project.json(&format!("show {what} --json --store runs"));
        assert!(covers(&now, then), "{what}: {now}");
    }
    let found = project.json("runs --search MILK --json --store runs");
    assert_eq!(found.as_array().unwrap().len(), 6);
    // Views pass over a line that they cannot read.
    for line in project.sh("cat runs/*/events.jsonl runs/*/transcript*").lines() {
        serde_json::from_str::<Event>(line).expect(line);
    }
}

#[test]
fn they_are_reported_and_resume_without_repeating_finished_work() {
    let (project, model) = (stored(), Model::saying(|_| Say::Text("One note.".into())));
    for job in ["plan.json", "tasks.json", "script.js"] {
        let [done, resumed] = [("done", 0), ("half", 1)].map(|(state, calls)| {
            let id = format!("{}-{state} --store runs", job.split('.').next().unwrap());
            project.printed(&format!("report {id} --out page.html"), 0);
            assert!(project.sh("cat page.html; rm page.html").contains("It says: buy milk."));
            let run = format!("run {job} --id {id} --json --model m --base-url {}", model.url);
            let result = project.json(&run);
            assert!(result["calls"]["sent"] == calls && result["agents"]["done"] == 2, "{result}");
            result["finalOutput"].clone()
        });
        assert_eq!(done, resumed);
    }
}
