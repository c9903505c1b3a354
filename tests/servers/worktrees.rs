//! Agents that work in worktrees of their own.

use std::sync::{Arc, Barrier};

use serde_json::{Value, json};

use crate::harness::{Project, result_of, start, stop};
use crate::scripted::{Model, Say, obey, shell_agent, texts};

const TRACES: &str = "git worktree list | sed 1d; git for-each-ref refs/fanout";

/// A repository whose workers are all isolated.
fn repository(agents: impl IntoIterator<Item = Value>, files: &str) -> Project {
    let project = Project::of(agents);
    project.write("fanout.toml", "[role.worker]\nisolation = 'worktree'");
    project.sh(&format!(
        "git init -q; git config user.name A; git config user.email a@example.com
        {files}; git add -A; git commit -qm start"
    ));
    project
}

fn only_task(project: &Project, command: &str, acceptance: Value) {
    let task =
        json!({"id": "t", "goal": shell_agent("", command)["prompt"], "acceptance": acceptance});
    project.write("plan.json", &json!({"tasks": [task]}).to_string());
}

#[test]
fn twenty_agents_edit_a_repository_and_each_edit_is_merged_or_rescued() {
    // The first four all change one line; the others each have their own.
    let agents = (0..20).map(|n| {
        let line = if n < 4 { 1 } else { 3 * n };
        let edit = format!("sed '{line}s/.*/by {n}./' text >new; mv new text; touch own{n}");
        shell_agent(&format!("w{n}"), &format!("{edit}; git commit -qam edit"))
    });
    let project = repository(agents, "seq 70 >text");
    project.sh("echo staged >>text; git add text; echo unstaged >>text");
    let (index, all_edited) = (project.sh("git ls-files --stage"), Arc::new(Barrier::new(4)));
    let model = Model::saying(move |request| {
        if !texts(request, "tool").is_empty() && texts(request, "user")[0].contains("'1s") {
            all_edited.wait();
        }
        obey(request)
    });
    let result = result_of(&mut model.run(&project), 1);
    assert_eq!((&result["agents"]["done"], &result["agents"]["failed"]), (&json!(17), &json!(3)));

    let text = project.sh("cat text");
    assert!(text.ends_with("staged\nunstaged\n") && text.lines().count() == 72);
    for n in 0..20 {
        let (id, edit) = (format!("w{n}"), format!("by {n}."));
        let ok = result["results"][&id]["ok"] == true;
        assert_eq!(
            [text.contains(&edit), project.folder.path().join(format!("own{n}")).exists()],
            [ok; 2]
        );
        let unmerged = result["unmerged"].as_array().unwrap().iter().find(|it| it["agent"] == id);
        assert_eq!(unmerged.is_none(), ok);
        if let Some(patch) = unmerged.and_then(|it| it["place"].as_str()) {
            assert!(std::fs::read_to_string(patch).unwrap().contains(&edit));
            assert!(result["results"][&id]["cause"]["message"].as_str().unwrap().contains(patch));
        }
    }
    assert_eq!(project.sh("git ls-files --stage"), index);
    assert_eq!(project.sh(TRACES), "");
}

#[test]
fn a_run_that_cannot_isolate_makes_no_call() {
    let model = Model::obedient();
    let project = Project::of([json!({"id": "w", "prompt": "p", "isolation": "worktree"})]);
    project.write(
        "job.js",
        "export const meta = {name: 'a', description: 'b'}
        await agent('first'); await agent('second', {isolation: 'worktree'})",
    );
    let (mut plan, mut script) = (model.run(&project), project.fanout());
    script.args(["run", "job.js"]).args(plan.get_args().skip(2));
    for output in [plan.output().unwrap(), script.output().unwrap()] {
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains("not a git repository"));
    }
    assert!(model.requests().is_empty());
}

#[test]
fn only_an_accepted_attempt_is_merged() {
    let project = repository([], "touch tally");
    only_task(&project, "echo one >>tally", json!({"type": "llm-judge", "rubric": "Good?"}));
    let verdicts = std::sync::Mutex::new(vec!["YES", "NO\nTry again."]);
    let model = Model::saying(move |request| match request["tools"].is_null() {
        true => Say::Text(verdicts.lock().unwrap().pop().unwrap().into()),
        false => obey(request),
    });
    let result = result_of(&mut model.run(&project), 0);
    assert_eq!(project.sh("cat tally"), "one\n");
    assert_eq!(result["unmerged"].as_array().unwrap().len(), 1);
}

#[test]
fn scratch_indexes_are_where_a_resume_clears_them() {
    let project = repository([shell_agent("w", "echo one >>tally")], "touch tally");
    project.sh(r#"echo '* filter=spy' >.gitattributes
        git config filter.spy.clean "echo \$GIT_INDEX_FILE >>$PWD/.git/indexes; cat""#);
    result_of(Model::obedient().run(&project).env("FANOUT_HOME", ".git/home"), 0);
    let indexes = project.sh("grep . .git/indexes");
    let is_cleared =
        |it: &str| it.contains("/.git/home/worktrees/") || it.contains("/.git/fanout-run-");
    assert!(indexes.lines().all(is_cleared), "{indexes}");
}

#[test]
fn a_cancelled_agents_changes_are_saved_and_not_merged() {
    let project = repository([shell_agent("w", "echo half >>tally; sleep 300")], "touch tally");
    let run = start(Model::obedient().run(&project).env("FANOUT_HOME", ".git/home"));
    project.wait_until("grep -qs half .git/home/worktrees/*/*/tally");
    let result = stop(run, "INT");
    assert_eq!(project.sh("cat tally; git worktree list | sed 1d"), "");
    let patch = result["unmerged"][0]["place"].as_str().unwrap();
    assert_eq!(project.sh(&format!("git apply {patch}; cat tally")), "half\n");
}

#[test]
fn a_crash_between_the_merge_and_the_journal_applies_nothing_twice() {
    let slow = json!({"id": "slow", "role": "judge", "prompt": "p"});
    let project = repository([shell_agent("w", "echo one >>tally"), slow], "touch tally");
    let model = Model::saying(|request| match request["tools"].is_null() {
        true => Say::Deltas(json!([null, {"content": "Fine."}])),
        false => obey(request),
    });
    let run = || {
        let mut run = model.run(&project);
        run.args(["--store", ".git/runs"])
            .env("FANOUT_HOME", project.folder.path().join(".git/home"));
        run
    };
    let first = start(&mut run());
    let answer = r#"'"type":"answer"' .git/runs/run/journal.jsonl"#;
    project.wait_until(&format!("grep -qs {answer}"));
    stop(first, "KILL");
    model.release();
    project.sh(&format!("grep -v {answer} >cut; mv cut .git/runs/run/journal.jsonl"));

    let result = result_of(&mut run(), 0);
    assert_eq!(project.sh("cat tally"), "one\n");
    assert_eq!(result["results"]["w"]["text"], "Done. [no output]");
    assert_eq!(result["calls"]["sent"], 1);
}

#[test]
fn finished_work_that_got_no_verdict_is_judged_and_merged_on_resume() {
    for signal in ["KILL", "INT"] {
        let project = repository([], "touch tally");
        only_task(&project, "echo one >>tally", json!({"type": "llm-judge", "rubric": "Good?"}));
        let model = Model::saying(|request| match request["tools"].is_null() {
            true => Say::Deltas(json!([{"content": "Y"}, null, {"content": "ES"}])),
            false => obey(request),
        });
        let run = start(&mut model.run(&project));
        project.wait_for_event(r#""type":"first_token","agent":"t#critic""#);
        stop(run, signal);
        assert_eq!(project.sh("cat tally"), "");

        model.release();
        assert_eq!(result_of(&mut model.run(&project), 0)["calls"]["sent"], 1);
        assert_eq!(project.sh(&format!("cat tally; {TRACES}")), "one\n", "{signal}");
    }
}

#[test]
fn changes_under_manual_acceptance_arrive_only_when_approved() {
    let (project, model) = (repository([], "touch tally"), Model::obedient());
    only_task(&project, "echo one >>tally", json!({"type": "manual"}));
    result_of(&mut model.run(&project), 3);
    project.json("review run --json --reject Again");
    for _try in 0..2 {
        result_of(&mut model.run(&project), 3);
    }
    let waiting = project.json("review run --json");
    let patch = waiting["waiting"][0]["patch"].as_str().unwrap();
    assert!(std::fs::read_to_string(patch).unwrap().contains("+one"));
    assert_eq!(project.sh("cat tally"), "");

    project.write("tally", "in the way\n");
    assert!(project.printed("review run --approve", 2).contains("merge conflict in tally"));
    project.write("tally", "");
    project.json("review run --json --approve");
    assert_eq!(result_of(&mut model.run(&project), 0)["calls"]["sent"], 0);
    assert_eq!(project.sh(&format!("cat tally; {TRACES}")), "one\n");
}
