//! However a run ends, it names the uncommitted work that it destroyed.

use serde_json::Value;

use crate::harness::{Project, finish, output_of, signal, start, stop};
use crate::scripted::{Model, shell_agent};

fn repository(command: &str) -> Project {
    let project = Project::of([shell_agent("w", command)]);
    project.sh("git init -q; mkdir notes; echo one >notes/a; echo two >'notes/b c'");
    project
}

#[test]
fn the_ending_names_deleted_files_and_a_command_that_brings_them_back() {
    for ending in ["done", "INT", "KILL"] {
        let wait = if ending == "done" { "true" } else { "sleep 300" };
        let project = repository(&format!("test ! -e notes || {{ rm -r notes; {wait}; }}"));
        let model = Model::obedient();
        let run = start(&mut model.run(&project));
        project.wait_until("test ! -e notes");
        let (stdout, stderr) = match ending {
            "done" => finish(run, 0),
            "INT" => {
                signal(&run, ending);
                finish(run, 130)
            }
            _ => {
                stop(run, ending);
                output_of(&mut model.run(&project), 0)
            }
        };
        let lost = &stdout.parse::<Value>().unwrap()["lostWork"];
        assert_eq!(lost[0]["files"].to_string(), r#"["notes/a","notes/b c"]"#, "{ending}");
        let restore = lost[0]["restore"].as_str().unwrap();
        assert!(stderr.contains("in notes/a, notes/b c.") && stderr.contains(restore), "{stderr}");
        assert_eq!(project.sh(&format!("{restore}; cat notes/*")), "one\ntwo\n");
    }
}

#[test]
fn a_run_that_destroys_nothing_says_nothing_and_leaves_no_ref() {
    let project = repository("echo more >>notes/a");
    let (stdout, stderr) = output_of(&mut Model::obedient().run(&project), 0);
    assert!(!stdout.contains("lostWork") && !stderr.contains("Uncommitted"));
    assert_eq!(project.sh("git for-each-ref"), "");
}
