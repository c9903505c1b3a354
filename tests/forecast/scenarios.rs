//! Reading scenarios, presets and plans.

use std::fs;

use serde_json::{Value, json};

use crate::{Folder, STEADY, event, json_lines, steady};

const PLAN: &str = include_str!("../../scenarios/seven-agents.json");

/// Each error of `validate s.toml`, as `file:line message (help)`.
fn errors(folder: &Folder) -> Vec<String> {
    let output = folder.fanout("validate s.toml --json");
    assert_eq!(output.code, 2);
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let line = |error: &Value| {
        let [file, message, help] = ["file", "message", "help"].map(|key| text(&error[key]));
        format!("{file}:{} {message} ({help})", error["line"])
    };
    json_lines(&output.stdout)[0]["errors"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn every_shipped_scenario_and_preset_runs_to_the_end() {
    let (folder, names) = Folder::copy_of("scenarios");
    folder.write("p.json", PLAN);
    for name in names.iter().filter(|name| name.ends_with(".toml")) {
        let result = folder.json(&format!("sim {name}"));
        assert_eq!(result["agents"]["done"], result["agents"]["total"], "{name}");
    }
    for preset in folder.json("presets").as_array().unwrap() {
        assert!(["source", "date", "assumed"].iter().all(|key| preset[key] != ""), "{preset}");
        let result =
            folder.json(&format!("sim p.json --gateway {}", preset["name"].as_str().unwrap()));
        assert_eq!(result["stopReason"], "done", "{preset}");
    }
}

/// A release adds a folder of its own, and changes none of these.
#[test]
fn the_files_of_every_release_still_open() {
    for release in fs::read_dir("tests/forecast/fixtures").unwrap() {
        let (folder, names) = Folder::copy_of(release.unwrap().path());
        for name in names.iter().filter(|name| !name.ends_with(".js")) {
            let agents = &folder.json(&format!("sim {name}"))["agents"];
            assert!(agents["done"] == agents["total"] && agents["done"] != 0, "{name}: {agents}");
        }
    }
}

#[test]
fn all_of_a_scenarios_mistakes_are_reported_together() {
    fanout_testkit::cases::check("forecast", "scenarios", |text| {
        errors(&Folder::scenario(text)).join("\n") + "\n"
    });
}

#[test]
fn mistakes_in_a_scenario_and_in_its_plan_come_together() {
    let folder = Folder::with(&[
        ("s.toml", "plan = 'p.json'\nnmae = 'x'"),
        ("p.json", "{\"phases\": [\n{\"agents\": []}]}"),
    ]);
    let errors = errors(&folder);
    assert!(errors[0].starts_with("s.toml:2 unknown key"), "{errors:?}");
    assert!(errors[1].starts_with("p.json:2 phase 1 is empty"), "{errors:?}");
}

#[test]
fn too_many_roles_or_turns_are_refused() {
    let endless = Folder::scenario("role.worker.turns = 1e12");
    assert!(errors(&endless).concat().contains("more than 1000000 turns"));
    let roles: String = (0..=1000).map(|role| format!("role.r{role}.turns = 1\n")).collect();
    assert!(errors(&Folder::scenario(&roles)).concat().contains("more than 1000 roles"));
}

#[test]
fn a_file_saved_on_windows_gives_the_same_result() {
    let folder = Folder::scenario(&steady(20, "rpm = 1_000"));
    let windows = format!(
        "\u{feff}{}",
        steady(20, "RPM = '1,000'").replace('\n', "\r\n").replace("role.worker", "role.Worker")
    );
    folder.write("W.TOML", windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    assert_eq!(folder.json("sim W.TOML"), folder.json("sim s.toml"));
}

#[test]
fn each_kind_of_inputs_names_the_right_agents() {
    let phases = "phase = [{ agents = 2 }, { agents = 3, role = 'judge', inputs = 'paired' },\
        { agents = 1, inputs = 'all' }, { agents = 1, role = 'synth', inputs = 'earlier' }]";
    let events = Folder::scenario(phases).events("s.toml");
    let inputs = |agent| &event(&events, "agent_queued", agent)["inputs"];
    assert_eq!(inputs("judge-3"), &json!(["worker-1"]));
    assert_eq!(inputs("worker-3"), &json!(["judge-1", "judge-2", "judge-3"]));
    assert_eq!(inputs("synth-1").as_array().unwrap().len(), 6);
}

#[test]
fn keys_override_a_preset_and_the_flag_overrides_both() {
    let folder =
        Folder::scenario(&steady(1, "preset = 'anthropic-tier-1'\nrpm = 7\ninput_tpm = 'none'"));
    assert!(folder.fanout("sim s.toml").stdout.contains("; 7 requests, 8k output tokens a minute"));
    assert_eq!(folder.json("sim s.toml")["totalCostUsd"], 0.02);
    assert!(folder.fanout("sim s.toml --gateway local").stdout.contains("; 4 calls at once"));
    assert_eq!(folder.json("sim s.toml --gateway local")["totalCostUsd"], 0.0);
    // This preset has no prices of its own.
    assert_eq!(folder.json("sim s.toml --gateway nginx")["totalCostUsd"], 0.02);
    assert!(folder.fanout("sim s.toml --gateway ngnix").stderr.contains("did you mean `nginx`?"));
}

#[test]
fn a_model_has_its_own_speed_and_price() {
    let more = "[[phase]]\nagents = 1\nmodel = 'openai/quick:low'\n[model.quick.gateway]\nfirst_token = 0\n[model.quick.price]\noutput = 0";
    let events = Folder::scenario(&steady(1, more)).events("s.toml");
    let tally = |agent| {
        ["elapsedMs", "costUsd"]
            .map(|key| event(&events, "agent_end", agent)[key].as_f64().unwrap())
    };
    assert_eq!([tally("worker-1"), tally("worker-2")], [[3000.0, 0.02], [2000.0, 0.01]]);
}

#[test]
fn a_bare_plan_says_what_was_assumed_until_it_is_told() {
    let told = format!("{STEADY}[role.synth]\nturns = 1\nprompt_tokens = 1\noutput_tokens = 100");
    let folder = Folder::with(&[("p.json", PLAN), ("g.toml", &told)]);
    let bare = folder.fanout("sim p.json").stdout;
    for what in ["gateway", "speed", "prices", "worker", "judge", "synth"] {
        assert!(bare.contains(&format!("assumed {what}:")), "{bare}");
    }
    assert!(!folder.fanout("sim p.json --gateway g.toml").stdout.contains("assumed"));
    assert_eq!(folder.json("sim p.json --gateway g.toml")["elapsedMs"], 9000.0);
}

#[test]
fn a_bare_plan_is_forecast_with_the_settings_that_would_run_it() {
    let plan =
        r#"{"tasks": [{"id": "a", "goal": "g", "role": "scribe"}, {"id": "b", "goal": "g"}]}"#;
    let folder = Folder::with(&[("p.json", plan)]);
    assert_eq!(folder.fanout("validate p.json").code, 2);
    folder.write("fanout.toml", "[engine]\nconcurrency = 1\n[role.scribe]\nmax_turns = 2");
    assert_eq!(folder.json("sim p.json")["peakConcurrency"], 1);
}
