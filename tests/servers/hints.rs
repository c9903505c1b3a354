//! The commands that messages suggest work when they are pasted.

use serde_json::json;

use crate::harness::{Project, Server};

#[test]
fn each_hint_leads_to_the_next_on_the_same_store() {
    let task = json!({"id": "my notes", "prompt": "x", "acceptance": {"type": "manual"}});
    let project = Project::of([task]);
    let gateway = Server::gateway("gateway = { first_token = '10ms', tokens_per_s = 100_000 }");
    let hint_of = |line: &str, code| {
        let output = project.fanout().args(&shlex::split(line).unwrap()[1..]).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(code), "{line}: {stderr}");
        stderr.split('`').find(|part| part.starts_with("fanout ")).unwrap_or_default().to_owned()
    };
    let (store, model) =
        ("--store \"it's here\"", format!("--model m --base-url {}", gateway.url()));
    let run = format!("fanout run plan.json --id job {model} {store}");
    let approve = hint_of(&hint_of(&run, 3), 0);
    hint_of(&approve, 0);
    hint_of(&run, 0);
    for (mistake, lists) in [("show nothing", "runs"), ("show job --agent nobody", "show job")] {
        let hint = hint_of(&format!("fanout {mistake} {store}"), 2);
        assert_eq!(hint, format!("fanout {lists} {store}"));
    }
    hint_of(&hint_of(&format!("fanout plan Count --out 'a plan.json' {model}"), 0), 0);
}

#[test]
fn a_guessed_command_is_answered_by_its_meaning() {
    let project = Project::of([]);
    for (guess, tip) in [("resume job", "its --id"), ("Cancel", "fanout abort"), ("tuen", "'tune'")]
    {
        let said = project.printed(guess, 2);
        assert!(said.contains(tip) && !said.contains("remove"), "{said}");
    }
}
