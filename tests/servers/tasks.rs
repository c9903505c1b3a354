//! Task graphs through the command: `--trace`, `review`, and compensation commands.

use serde_json::{Value, json};

use crate::harness::{Project, output_of, result_of, start, stop};
use crate::scripted::{Model, Say, texts};

/// A project with this plan, and a model that declines the goal `fail` and repeats any other.
fn graph(plan: Value) -> (Project, Model) {
    let project = Project::of([]);
    project.write("plan.json", &plan.to_string());
    let model = Model::saying(|request| match texts(request, "user")[0] {
        prompt if prompt.ends_with("fail") => Say::Error(400, json!({"message": "no"})),
        prompt => Say::Text(prompt.lines().last().unwrap().to_owned()),
    });
    (project, model)
}

#[test]
fn a_person_reviews_and_the_run_goes_on() {
    let manual = |id, goal| json!({"id": id, "goal": goal, "acceptance": {"type": "manual"}});
    let (project, model) = graph(json!({"tasks": [
        manual("a", "A \u{1b}[2J"), manual("b", "B"), {"id": "c", "goal": "C", "dependsOn": ["a", "b"]}]}));
    let review =
        |args: &[&str], code| output_of(project.fanout().args(["review", "run"]).args(args), code);
    assert!(review(&[], 2).1.contains("run"));
    assert!(output_of(&mut model.run(&project), 3).1.contains("fanout review run"));

    let shown = review(&[], 0).0;
    assert!(shown.contains("\n  B\n") && !shown.contains('\u{1b}'), "{shown}");
    assert!(review(&["--approve"], 2).1.contains("`a`, `b`"));
    assert!(review(&["--approve", "--task", "c"], 2).1.contains("`c` does not wait"));
    review(&["--reject", " ", "--task", "b"], 2);
    review(&["--approve", "--task", "a"], 0);
    review(&["--reject", "say more"], 0);

    result_of(&mut model.run(&project), 3);
    let waiting: Value = serde_json::from_str(&review(&["--json"], 0).0).unwrap();
    assert_eq!(waiting["waiting"][0]["text"], "An earlier attempt at this was rejected: say more");
    review(&["--approve"], 0);
    assert_eq!(result_of(&mut model.run(&project), 0)["finalOutput"], "C");
    assert_eq!(model.requests().len(), 4);
    review(&["--approve"], 2);
}

#[test]
fn the_trace_tells_of_moves_tasks_escalations_and_stops() {
    let (project, model) = graph(json!({"onFail": "escalate", "tasks": [
        {"id": "a", "goal": "A"}, {"id": "b", "goal": "fail", "dependsOn": ["a"]}]}));
    let trace = output_of(model.run(&project).arg("--trace"), 3).1;
    let words = trace.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut rest = &*words;
    for line in [
        "state pending -> executing",
        "done a,",
        "escalated b",
        "failed b:",
        "state executing -> escalated",
        "stop escalated:",
    ] {
        rest = rest.split_once(line).unwrap_or_else(|| panic!("no `{line}` in\n{trace}")).1;
    }
}

/// A chain whose tasks have these compensations, and whose end fails.
fn undoable(compensations: &[&str]) -> (Project, Model) {
    let task = |n: usize| {
        let (goal, undo) =
            compensations.get(n).map_or(("fail", "echo never >> log"), |undo| ("Go", undo));
        let after: Vec<_> = n.checked_sub(1).iter().map(|n| format!("t{n}")).collect();
        json!({"id": format!("t{n}"), "goal": goal, "dependsOn": after, "compensation": undo})
    };
    let tasks: Vec<_> = (0..=compensations.len()).map(task).collect();
    graph(json!({"onFail": "compensate", "tasks": tasks}))
}

#[test]
fn compensations_run_once_each_across_a_kill() {
    let slow = "echo 1 >> log; for _ in $(seq 600); do [ -e killed ] && break; sleep 0.1; done";
    let (project, model) = undoable(&["echo 0 >> log", slow, "echo 2 >> log"]);
    let first = start(&mut model.run(&project));
    project.wait_until("grep -qs 1 log");
    stop(first, "KILL");
    project.write("killed", "");

    let (result, advice) = output_of(&mut model.run(&project), 1);
    assert!(result.contains(r#""state":"failed""#), "{result}");
    assert!(advice.contains("finish it by hand"), "{advice}");
    let (result, advice) = output_of(&mut model.run(&project), 1);
    assert!(result.contains(r#""state":"compensated""#), "{result}");
    assert!(advice.contains("· compensated ·"), "{advice}");
    assert_eq!((&*project.sh("cat log"), model.requests().len()), ("2\n1\n0\n", 4));
    output_of(&mut model.run(&project), 2);
}

#[test]
fn a_compensation_that_fails_is_reported_and_can_be_repeated() {
    let (project, model) = undoable(&["echo 0 >> log", "cat needed >> log"]);
    let (result, advice) = output_of(&mut model.run(&project), 1);
    assert!(result.contains("the compensation of `t1` failed"), "{result}");
    assert!(advice.contains("needed"), "{advice}");

    project.write("needed", "1\n");
    assert_eq!(result_of(&mut model.run(&project), 1)["state"], "compensated");
    assert_eq!(project.sh("cat log"), "0\n1\n");
}
