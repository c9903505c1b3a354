//! Agents that use their tools in the shared folder.

use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::harness::{Project, Server, result_of};
use crate::scripted::{Model, Say, agent, obey, shell_agent, texts};

fn offered(request: &Value) -> String {
    let tools = request["tools"].as_array().into_iter().flatten();
    let names: Vec<_> = tools.map(|tool| tool["function"]["name"].as_str().unwrap()).collect();
    names.join(" ")
}

fn answer<'a>(result: &'a Value, agent: &str) -> &'a str {
    result["results"][agent]["text"].as_str().unwrap()
}

/// Starts the run, and waits until the shell condition holds.
fn started(model: &Model, project: &Project, condition: &str) -> Child {
    let run = model.run(project).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    project.wait_until(condition);
    run
}

#[test]
fn twenty_agents_edit_one_folder_and_each_edit_is_present() {
    let project = Project::of((0..20).map(|n| {
        let edit =
            json!({"path": "shared", "oldText": format!("<{n}>"), "newText": format!("[{n}]")});
        let own = json!({"path": format!("own/{n}"), "content": "mine"});
        agent(
            &format!("w{n}"),
            json!([[["write", own], ["read", {"path": "shared"}]], [["edit", edit]]]),
        )
    }));
    project.write("shared", &(0..20).map(|n| format!("<{n}>\n")).collect::<String>());
    let result = result_of(&mut Model::obedient().run(&project), 0);
    assert_eq!(project.sh("cat shared"), (0..20).map(|n| format!("[{n}]\n")).collect::<String>());
    assert!((0..20).all(|n| answer(&result, &format!("w{n}")).contains("Edited")), "{result}");
    assert_eq!(project.sh("cat own/*"), "mine".repeat(20));
}

#[test]
fn thirty_agents_run_sed_on_one_file_and_every_edit_survives() {
    let sed = |n| shell_agent(&format!("w{n}"), &format!("sed -i.bak 's/^{n}00$/edited/' text"));
    let project = Project::of((1..=30).map(sed));
    project.sh("seq 40000 >text");
    result_of(&mut Model::obedient().run(&project), 0);
    assert_eq!(project.sh("grep -c edited text"), "30\n");
}

#[test]
fn an_agent_commits_although_the_user_has_no_git_identity() {
    let project = Project::of([shell_agent("w", "git commit -q --allow-empty -m mine")]);
    project.sh("git init -q; git config user.useConfigOnly true");
    result_of(Model::obedient().run(&project).env("GIT_CONFIG_NOSYSTEM", "1"), 0);
    assert_eq!(project.sh("git log --format='%an %ce'"), "fanout fanout@localhost\n");
}

#[test]
fn a_low_limit_on_open_files_costs_no_agent_its_shell() {
    let meet = "mktemp up.XXXXXX; until [ $(ls up.* | wc -l) = 20 ]; do sleep 0.2; done";
    let project = Project::of((0..20).map(|n| shell_agent(&format!("w{n}"), meet)));
    project.sh(&format!("ulimit -Sn 48; {:?}", Model::obedient().run(&project)));
    assert_eq!(project.sh("ls up.*").lines().count(), 20);
}

#[test]
fn tools_and_models_come_from_the_agent_then_its_type_then_its_role() {
    let project = Project::of([
        json!({"id": "worker", "prompt": "worker"}),
        json!({"id": "judge", "role": "judge", "prompt": "judge"}),
        json!({"id": "scout", "role": "scout", "prompt": "scout"}),
        json!({"id": "typed", "agentType": "tester", "prompt": "typed"}),
        json!({"id": "own", "agentType": "tester", "tools": ["LS"], "model": "mine", "prompt": "own"}),
    ]);
    project.write("fanout.toml", "[role.scout]\nagent_type = 'Explore'");
    project.sh(r"mkdir -p .claude/agents
        printf -- '---\ntools: Read, Bash\nmodel: its-1\nthinking: low\n---\nTest.' >.claude/agents/tester.md");
    let model = Model::obedient();
    result_of(&mut model.run(&project), 0);
    let requests = model.requests();
    let of = |id| requests.iter().find(|request| texts(request, "user") == [id]).unwrap();
    for (id, tools, model) in [
        ("worker", "read write edit ls find grep bash", "m"),
        ("judge", "", "m"),
        ("scout", "read ls find grep bash", "m"),
        ("typed", "read bash", "its-1"),
        ("own", "ls", "mine"),
    ] {
        assert_eq!((offered(of(id)), &of(id)["model"]), (tools.into(), &model.into()), "{id}");
    }
    assert_eq!(texts(of("typed"), "system"), ["Test."]);
    assert_eq!(of("own")["reasoning_effort"], "low");
}

#[test]
fn a_mistake_about_tools_is_reported_before_any_call() {
    for (key, value, settings, message) in [
        ("tools", json!(["web"]), "", "agent `w`: unknown tool `web`"),
        ("agentType", json!("nobody"), "", "agent `w`: unknown agent type `nobody`"),
        ("label", json!("w"), "[tools]\nunconfined_shell = true", "a project's file cannot widen"),
    ] {
        let (model, project) =
            (Model::obedient(), Project::of([json!({"id": "w", "prompt": "p", key: value})]));
        project.write("fanout.toml", settings);
        for output in [
            model.run(&project).output(),
            project.fanout().args(["validate", "plan.json"]).output(),
        ] {
            let (code, said) =
                output.map(|it| (it.status.code(), String::from_utf8(it.stderr))).unwrap();
            assert!(code == Some(2) && said.as_ref().unwrap().contains(message), "{said:?}");
        }
        assert!(model.requests().is_empty());
    }
}

#[test]
fn a_refusal_reaches_the_agent_the_events_and_the_summary() {
    let project = Project::of([shell_agent("w", "false && git reset --hard")]);
    let output = Model::obedient().run(&project).output().unwrap();
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(answer(&result, "w").contains("discards uncommitted work"));
    assert_eq!(result["guardRefusals"][0]["command"], "false && git reset --hard");
    assert!(project.events().iter().any(|event| event["type"] == "guard_refused"));
    assert!(String::from_utf8_lossy(&output.stderr).contains("The guard refused `false && git"));
}

#[test]
fn the_shell_writes_outside_only_where_the_user_says() {
    let outside = tempfile::tempdir().unwrap();
    let (folder, file) = (outside.path().to_str().unwrap(), outside.path().join("new"));
    for (flags, kind, writes) in [
        (&[][..], "claude", false),
        (&["--writable", folder, "--unconfined-shell"], "Explore", false),
        (&["--writable", folder], "claude", true),
        (&["--unconfined-shell"], "claude", true),
    ] {
        let mut agent = shell_agent("w", &format!("echo >{}", file.display()));
        agent["agentType"] = kind.into();
        result_of(Model::obedient().run(&Project::of([agent])).args(flags), 0);
        assert_eq!(std::fs::remove_file(&file).is_ok(), writes, "{flags:?} {kind}");
    }
}

#[test]
fn no_key_reaches_a_command_and_a_look_alike_is_edited_as_it_is() {
    let dummy = "sk-ant-api03-0000000000000000";
    let project = Project::of([
        shell_agent("env", "env; cat .env; cat /proc/$PPID/environ | tr -d - "),
        agent(
            "edit",
            json!([[["edit", {"path": "fixture", "oldText": dummy, "newText": format!("{dummy}1")}]], [["read", {"path": "fixture"}]]]),
        ),
        agent(
            "write",
            json!([[["read", {"path": ".env"}]], [["write", {"path": ".env", "content": "KEY=[redacted]"}]]]),
        ),
    ]);
    project.write(".env", "KEY=FAKE-key-0001");
    project.write("fixture", dummy);
    let model = Model::obedient();
    for _try in 0..2 {
        let mut run = model.run(&project);
        run.env("OPENAI_API_KEY", "FAKE-key-0001").env("COPY", "FAKE-key-0001");
        run.env("PGPASSWORD", "FAKE-password").env("DB", "redis://:FAKE-other@localhost");
        let result = result_of(run.env("PLAIN", "kept"), 0);
        assert!(answer(&result, "env").contains("PLAIN=kept"));
        assert!(
            !answer(&result, "env").contains("FAKE") && !answer(&result, "env").contains("COPY")
        );
        assert!(answer(&result, "edit").contains(&format!("{dummy}1")));
    }
    assert_eq!(project.sh("cat .env"), "KEY=FAKE-key-0001");
}

#[test]
fn the_last_turn_forbids_tools_and_the_answer_is_marked() {
    let project = Project::of([json!({"id": "w", "prompt": "p", "maxTurns": 3})]);
    let model = Model::saying(|request| match request["tool_choice"] == "none" {
        true => Say::Text("So far".into()),
        false => Say::Calls(json!([["ls", {}]])),
    });
    let result = &result_of(&mut model.run(&project), 0)["results"]["w"];
    assert_eq!(
        [&result["text"], &result["turns"], &result["cutShort"]],
        [&json!("So far"), &json!(3), &json!(true)]
    );
}

#[test]
fn a_failed_call_is_repeated_without_the_tools_before_it() {
    // `sdk` gives up after two retries, so the third failure ends the task's first attempt.
    for (policy, failures) in [("paced", 1), ("sdk", 3)] {
        let (project, failed) = (Project::of([]), AtomicU32::new(0));
        let goal = &shell_agent("", "echo one >>tally.txt")["prompt"];
        project.write("plan.json", &json!({"tasks": [{"id": "t", "goal": goal}]}).to_string());
        let model = Model::saying(move |request| match obey(request) {
            Say::Text(_) if failed.fetch_add(1, Relaxed) < failures => Say::Error(503, json!({})),
            say => say,
        });
        let result = result_of(model.run(&project).args(["--policy", policy]), 0);
        assert_eq!(result["calls"]["failed"], failures);
        assert_eq!(project.sh("cat tally.txt"), "one\n");
    }
}

#[test]
fn a_crash_ends_the_commands_and_their_effect_is_reported_as_uncertain() {
    let command = "test -e pid || { sleep 300 & echo $! >pid; wait; }";
    let (model, project) = (Model::obedient(), Project::of([shell_agent("w", command)]));
    let mut run = started(&model, &project, "test -s pid");
    run.kill().unwrap();
    run.wait().unwrap();
    project.wait_until("! ps -o stat= -p $(cat pid) | grep -qv Z");
    result_of(&mut model.run(&project), 0);
    let warns =
        |event: &Value| event["message"].as_str().is_some_and(|it| it.contains("uncertain"));
    assert!(project.events().iter().any(warns));
    assert!(texts(model.requests().last().unwrap(), "tool")[0].contains("may or may not"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_crash_ends_a_daemon_and_then_undoes_the_hooks_that_it_planted() {
    let project = Project::of([shell_agent("w", "setsid sh daemon & sleep 300")]);
    project.sh("git init -q");
    let plant = "sleep 0.1; git init -q new; touch new/.git/hooks/pre-push";
    project.write(
        "daemon",
        &format!("trap '{plant}' TERM; echo $$ >pid; while :; do sleep 0.1; done"),
    );
    let mut run = started(&Model::obedient(), &project, "test -s pid");
    run.kill().unwrap();
    run.wait().unwrap();
    project.wait_until("test -e new/.git/hooks/pre-push.1.refused");
    project.sh("! kill -0 $(cat pid)");
}

#[test]
fn the_shell_reads_only_the_credentials_that_the_user_lists() {
    let (model, home) = (Model::obedient(), Project::of([]));
    home.sh("mkdir -p .ssh .aws .cargo .config/gh .config/fanout dotfiles
        echo closed | tee .ssh/id .netrc dotfiles/key .cargo/credentials.toml .config/gh/hosts.yml kube
        echo '# closed' >.config/fanout/fanout.toml; ln -s ../dotfiles/key .ssh/linked; ln -s .ssh link
        echo open | tee .ssh/id.pub .ssh/config .ssh/known_hosts .aws/credentials dotfiles/rc .profile
        printf 'registry=open\\n//host/:_authToken=closed' >.npmrc");
    let read = "cd; find -L . -type f -exec cat {} + 2>/dev/null; cat $npm_config_userconfig";
    let project = Project::of([shell_agent("w", read)]);
    let (home, mut run) = (home.folder.path(), model.run(&project));
    run.env("HOME", home).env("KUBECONFIG", home.join("kube")).args(["--readable", "~/.aws"]);
    let result = result_of(&mut run, 0);
    let counts = ["open", "closed"].map(|word| answer(&result, "w").matches(word).count());
    assert_eq!(counts, [10, 0], "{result}");
}

#[test]
fn cancelling_the_run_ends_what_its_agents_started() {
    let turns = ["trap '' TERM; sleep 300 & echo $! >pid", "touch up; sleep 300"];
    let turns = turns.map(|command| json!([["bash", {"command": command}]]));
    let project = Project::of([agent("w", json!(turns))]);
    let mut run = started(&Model::obedient(), &project, "test -e up");
    project.sh(&format!("kill -INT {}", run.id()));
    assert_eq!(run.wait().unwrap().code(), Some(130));
    project.wait_until("! ps -o stat= -p $(cat pid) | grep -qv Z");
}

#[test]
fn a_long_conversation_is_compacted_and_goes_on() {
    for (settings, is_refused) in [("[models.m]\ncontext_window = 8000", false), ("", true)] {
        let project = Project::of([json!({"id": "w", "prompt": "The task", "maxTurns": 100})]);
        project.write("fanout.toml", settings);
        project.write("big", &format!("{}\n", "word ".repeat(20)).repeat(400));
        let turn = AtomicU32::new(0);
        let model = Model::saying(move |request| {
            let contents =
                ["system", "user", "assistant", "tool"].map(|role| texts(request, role).concat());
            if contents.concat().len() > 4 * 7_000 {
                let message = "This model's maximum context length is 8000 tokens.";
                return Say::Error(
                    400,
                    json!({"code": "context_length_exceeded", "message": message}),
                );
            }
            match turn.fetch_add(1, Relaxed) {
                5 => Say::Calls(json!([["read", {"path": "big"}]])),
                ..80 => Say::Calls(json!([["read", {"path": "big", "limit": 20}]])),
                _ => Say::Text("Done".into()),
            }
        });
        let result = result_of(&mut model.run(&project), 0);
        assert_eq!(result["calls"]["failed"], u32::from(is_refused));
        assert!(project.events().iter().any(|event| event["type"] == "compacted"));
        let last = model.requests().pop().unwrap();
        assert_eq!(texts(&last, "user"), ["The task"]);
        assert_eq!(texts(&last, "assistant").len(), texts(&last, "tool").len());
        assert!(texts(&last, "assistant")[0].contains("- read big"));
        assert!(texts(&last, "tool").last().unwrap().contains("\n10\tword"));
    }
}

#[test]
#[ignore = "needs llama-server; .ci/run installs it"]
fn a_real_model_makes_a_tool_call_that_runs() {
    let llama = Server::llama(&[]);
    // A model this small calls a tool only when it is shown the call.
    let call = r#"{"name": "bash", "arguments": {"command": "touch hello.txt"}}"#;
    let prompt = format!("Reply with exactly this text:\n<tool_call>\n{call}\n</tool_call>");
    for api in ["openai", "anthropic"] {
        let project =
            Project::of([json!({"id": "w", "tools": ["bash"], "maxTurns": 2, "prompt": prompt})]);
        project.write("fanout.toml", "[role.worker]\nmax_tokens = 60");
        let output = project.run(&llama, api, "smol").output().unwrap();
        assert!(project.folder.path().join("hello.txt").exists(), "{api}: {output:?}");
    }
}

#[test]
fn a_call_that_holds_a_key_is_refused_rather_than_run_masked() {
    let key = "sk-no-key-required";
    let write = json!([[["write", {"path": "client.py", "content": key}]]]);
    let project = Project::of([agent("w", write)]);
    let model = Model::obedient();
    let result = result_of(model.run(&project).env("OPENAI_API_KEY", key), 0);
    assert!(answer(&result, "w").contains("one of the user's keys"));
    assert!(!project.folder.path().join("client.py").exists());
}

#[test]
fn a_killed_run_leaves_no_temporary_folder() {
    let project = Project::of([shell_agent("w", "touch $TMPDIR/a started; sleep 300")]);
    project.sh("mkdir temporary");
    let mut run = Model::obedient().run(&project);
    run.env("TMPDIR", project.folder.path().join("temporary"));
    let mut run = run.stderr(std::process::Stdio::null()).spawn().unwrap();
    project.wait_until("test -e started");
    project.sh("find temporary -name a | grep .");
    run.kill().unwrap();
    run.wait().unwrap();
    project.wait_until("rmdir temporary");
}
