use crate::{Folder, Output, json_lines, steady};

const DEFAULT: &str = include_str!("../../scenarios/default.toml");

#[test]
fn a_seed_gives_the_same_line_alone_or_among_others_on_any_threads() {
    let folder = Folder::scenario(DEFAULT);
    let lines = folder.fanout_on_threads("sim s.toml --seed 4 --seeds 5 --json", 3).stdout;
    assert_eq!(lines, folder.fanout_on_threads("sim s.toml --seed 4 --seeds 5 --json", 1).stdout);
    let results = json_lines(&lines);
    assert!(results.iter().map(|result| result["seed"].as_u64().unwrap()).eq(4..9));
    assert_eq!(results[2], folder.json("sim s.toml --seed 6"));
    assert_ne!(results[0]["elapsedMs"], results[1]["elapsedMs"]);
}

#[test]
fn each_missed_expectation_fails_sim_and_tune() {
    let outcome = |command: &str, thresholds: &str| {
        let folder = Folder::scenario(&steady(10, &format!("[expect]\n{thresholds}")));
        folder.fanout(&format!("{command} s.toml --concurrency 5 --seeds 2"))
    };
    for command in ["sim", "tune"] {
        let met = "time = '6s'\ncost_usd = 0.2\nagents_lost = 0\nthrottled = 0";
        assert_eq!(outcome(command, met).code, 0);
        let Output { code, stderr, .. } = outcome(command, "time = '5.9s'\ncost_usd = 0.2");
        assert!(
            code == 1 && stderr.contains("missed [expect] time: 6.0s is over 5.9s"),
            "{stderr}"
        );
        assert_eq!(outcome(command, "cost_usd = 0.19").code, 1);
    }
    for threshold in ["agents_lost = 0", "throttled = 0"] {
        let folder = Folder::scenario(&steady(10, &format!("rpm = 2\n[expect]\n{threshold}")));
        assert_eq!(folder.fanout("sim s.toml --policy classic").code, 1);
    }
}

#[test]
fn output_never_overwrites_the_input() {
    let folder = Folder::scenario(DEFAULT);
    assert_eq!(folder.fanout("sim s.toml --events ./s.toml").code, 2);
    assert_eq!(folder.fanout("tune s.toml --out s.toml").code, 2);
    let run = folder.fanout("run s.toml --model m --base-url http://127.0.0.1:1 --events s.toml");
    assert!(run.stderr.contains("is the input"), "{}", run.stderr);
    assert_eq!(folder.read("s.toml"), DEFAULT);
}

#[test]
fn a_job_is_priced_as_the_model_that_the_settings_name() {
    let folder = Folder::scenario(&steady(1, ""));
    folder.write("p.json", r#"{"tasks": [{"id": "a", "goal": "x"}]}"#);
    folder.write("fanout.toml", "model = 'haiku'");
    let cost = |flag| folder.json(&format!("sim p.json {flag}"))["totalCostUsd"].as_f64();
    assert_eq!(cost("--model haiku"), cost(""));
    assert!(cost("--model opus") > cost(""));
    folder.write("linked.toml", "plan = 'p.json'");
    let linked = |flag| folder.json(&format!("sim linked.toml {flag}"))["totalCostUsd"].as_f64();
    assert_eq!(linked("--model haiku"), linked(""));
    assert!(linked("--model opus") > linked(""));
}
