//! What earlier releases stored must open whole, and resume without buying an answer again.

use fanout_core::Event;
use fanout_testkit::store_server::{Kind, Server};
use serde_json::{Value, json};

use crate::harness::{KIT, Project};
use crate::scripted::{Model, Say, texts};

#[test]
fn in_a_folder() {
    let project = stored();
    // Views pass over a line that they cannot read.
    for line in project.sh("cat runs/*/events.jsonl runs/*/transcript*").lines() {
        serde_json::from_str::<Event>(line).expect(line);
    }
    check(&project, "runs", include_str!("stored/shown/folder.json"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL, which .ci/run installs"]
async fn on_postgres() {
    let server = Server::start(Kind::Postgres).await;
    server.load(include_str!("stored/postgres.sql"));
    check(&stored(), &server.url(), include_str!("stored/shown/postgres.json"));
}

#[tokio::test]
#[ignore = "needs Redis, which .ci/run installs"]
async fn on_redis() {
    let server = Server::start(Kind::Redis).await;
    server.load(include_str!("stored/redis.txt"));
    check(&stored(), &server.url(), include_str!("stored/shown/redis.json"));
}

fn stored() -> Project {
    let project = Project::of([]);
    project.sh(&format!("cp -R '{KIT}/stored/.' ."));
    project
}

fn check(project: &Project, store: &str, shown: &str) {
    for (what, then) in shown.parse::<Value>().unwrap().as_object().unwrap() {
        let now = project.json(&format!("show {what} --json --store {store}"));
        assert!(covers(&now, then), "{what}: {now}");
    }
    let found = project.json(&format!("runs --search MILK --json --store {store}"));
    assert_eq!(found.as_array().unwrap().len(), 8);

    for job in ["plan.json", "tasks.json", "script.js"] {
        let [done, resumed] = [("done", &[][..]), ("half", &["Sum up"])].map(|(state, left)| {
            let id = format!("{}-{state} --store {store}", job.split('.').next().unwrap());
            project.printed(&format!("report {id} --out page.html"), 0);
            assert!(project.sh("cat page.html; rm page.html").contains("It says: buy milk."));
            resume(project, &format!("{job} --id {id}"), left)["finalOutput"].take()
        });
        assert_eq!(done, resumed);
    }

    // An agent that was cut off has what it did in each format, once.
    let what = "plan-half --agent last";
    let timeline = &project.json(&format!("show {what} --json --store {store}"))["timeline"];
    let texts = timeline.as_array().unwrap().iter().map(|entry| entry["text"].as_str().unwrap());
    let texts: Vec<_> = texts.filter_map(|text| text.lines().last()?.split(" · ").next()).collect();
    let resumed = "started again, as the run was resumed";
    let both = ["started", "Sum up", "turn 1", resumed, "Sum up", "turn 1", "One note.", "done"];
    assert_eq!(texts, both);
    let finished = "plan-done --agent reader";
    let now = project.json(&format!("show {finished} --json --store {store}"));
    assert!(now["timeline"].to_string().contains("read notes.txt"), "{now}");

    // The call that was in flight still counts, at the $0.01 that was reserved for it.
    let job = format!("plan.json --id budget-half --store {store} --price 1,2 --budget-usd");
    let model = Model::saying(|_| Say::Text("One note.".into()));
    let mut command = project.command(&format!("run {job} 0.005 --model m"));
    assert!(!command.args(["--base-url", &model.url]).output().unwrap().status.success());
    assert_eq!(model.requests().len(), 0);
    resume(project, &format!("{job} 1"), &["Sum up"]);

    let rows = resume(project, &format!("rows.js --id rows-done --store {store}"), &["Row 1"]);
    let value = json!(["Row 0: buy milk.", "One note.", "Row 2: buy milk.", "Row 3: buy milk."]);
    assert_eq!(rows["value"], value);
}

/// The result of a run that must finish, and send only the prompts that end in the lines `left`.
fn resume(project: &Project, job: &str, left: &[&str]) -> Value {
    let model = Model::saying(|_| Say::Text("One note.".into()));
    let result = project.json(&format!("run {job} --json --model m --base-url {}", model.url));
    let requests = model.requests();
    let sent = requests.iter().flat_map(|request| texts(request, "user")[0].lines().last());
    assert_eq!(sent.collect::<Vec<_>>(), left, "{job}");
    assert_eq!(result["agents"]["done"], result["agents"]["total"], "{job}");
    result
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
