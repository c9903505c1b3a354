//! A run under what the system does to its process: few open files, a hangup, no terminal.

use std::io::{BufRead, BufReader};
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Project, Server, finish, output_of, signal, start, stop};
use crate::run::{begin, project, run, servant};
use crate::scripted::{Model, shell_agent};

/// `command`, started by a shell after `setup`.
fn after(setup: &str, command: &Command) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{setup}; exec \"$@\""), "sh"]).arg(command.get_program());
    shell.args(command.get_args()).current_dir(command.get_current_dir().unwrap()).env_clear();
    shell.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell
}

#[test]
fn a_hard_limit_on_open_files_lowers_the_concurrency() {
    let with_shells =
        Project::of((0..60).map(|n| shell_agent(&format!("w{n}"), "sleep 0.3; echo ran")));
    for (project, most, answer) in
        [(Project::of_workers(200), 96, "Done."), (with_shells, 32, "ran")]
    {
        let mut run = project.run_at(&Model::obedient().url, "openai", "m");
        let (result, stderr) = output_of(&mut after("ulimit -n 256", run.args(["-c", "500"])), 0);
        assert!(
            stderr.contains(&format!("at most {most} agents run at once, not 500")),
            "{stderr}"
        );
        let result: Value = result.parse().unwrap();
        assert_eq!(
            (&result["peakConcurrency"], &result["calls"]["failed"]),
            (&json!(most), &json!(0))
        );
        let mut results = result["results"].as_object().unwrap().values();
        assert!(results.all(|it| it["text"].as_str().unwrap().contains(answer)), "{result}");
    }
}

#[test]
fn a_hangup_ends_a_run_in_order_though_nobody_reads_its_output() {
    let (project, model) = (project(&["say one", "wait"]), servant());
    let mut command = after("exec >/dev/full 2>&1", &run(&project, &model));
    let child = begin(&project, &mut command);
    signal(&child, "HUP");
    finish(child, 130);
    assert_eq!(project.events().last().unwrap()["stopReason"], "cancelled");
}

#[test]
fn a_run_under_nohup_outlives_a_hangup() {
    let (project, model) = (project(&["say one", "wait"]), servant());
    let child = begin(&project, &mut after("trap '' HUP", &run(&project, &model)));
    signal(&child, "HUP");
    model.release();
    finish(child, 0);
}

#[test]
fn off_a_terminal_a_run_says_when_its_wait_ends_and_goes_on_reporting() {
    let project = Project::of_workers(2);
    let limits = "rpm = 1, fixed_retry_after = '5m', headers = 'none'";
    let gateway = Server::gateway(&format!("gateway = {{ {limits}, first_token = '10ms' }}"));
    let mut child = start(&mut project.run(&gateway, "openai", "m"));
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let wait = lines.find(|line| line.contains("go again at ")).unwrap();
    let (_, end) = wait.split_once("go again at ").unwrap();
    let progress = lines.find(|line| line.contains(" of 2 agents done")).unwrap();
    assert!(end.ends_with(" UTC"), "{wait}");
    assert!(progress.contains(&format!("until {end}")), "{progress}");
    assert_eq!(stop(child, "TERM")["stopReason"], "cancelled");
}
