//! A pilot, its calibration, the rest of its run, and the report that compares them.

use crate::harness::{FANOUT, Project, Server, result_of};

const GATEWAY: &str = r#"
    role.worker.output_tokens = { min = 20, max = 30 }
    gateway = { first_token = "0.2s", tokens_per_s = 500, rpm = 6000 }"#;

#[test]
fn a_pilot_forecasts_the_rest_and_its_work_is_kept() {
    let (project, gateway) = (Project::of_workers(30), Server::gateway(GATEWAY));
    let run = |flags: &[&str]| {
        let mut command = project.run(&gateway, "openai", "any");
        result_of(command.args(["--id", "job", "--price", "2,10"]).args(flags), 0)
    };
    let pilot = run(&["--pilot", "10"]);
    let forecast = &pilot["forecast"];
    assert_eq!(pilot["stopReason"], "pilot");
    assert_eq!([&pilot["agents"]["done"], &forecast["agents"]], [10, 20]);
    assert!(forecast["elapsedMs"]["p5"].as_f64() < forecast["elapsedMs"]["p95"].as_f64());

    project.printed("calibrate job --out measured.toml", 0);
    let measured = project.sh("cat measured.toml");
    assert!(measured.contains("rpm = 6000  # the headers of 10 calls"), "{measured}");
    assert!(!measured.contains("Describe"));

    let rest = run(&[]);
    assert_eq!([&rest["agents"]["replayed"], &gateway.ledger()["admitted"]], [10, 30]);
    let cost = rest["totalCostUsd"].as_f64().unwrap();
    let whole = project.json("sim plan.json --gateway measured.toml --json");
    let share = whole["totalCostUsd"].as_f64().unwrap() * 2.0 / 3.0;
    for expected in [forecast["costUsd"]["p50"].as_f64().unwrap(), share] {
        assert!((expected / cost - 1.0).abs() < 0.15, "{expected} for {cost}");
    }

    project.json("report job --out job.html --json");
    let page = project.sh("cat job.html");
    assert!(page.contains("Forecast and actual") && page.contains("calibrated on the pilot"));
}

#[test]
fn calibrate_writes_nothing_from_a_source_that_it_cannot_use() {
    let project = Project::of_workers(1);
    project.write("log.csv", "input_tokens,output_tokens,latency\n1,2,3\n");
    for (source, out, message) in [
        ("log.csv", "out.toml", "log.csv: `latency` could be in seconds or in milliseconds"),
        ("log.csv", "log.csv", "log.csv is the input"),
        ("nothing", "out.toml", "`nothing` is neither a file nor a stored run"),
    ] {
        let said = project.printed(&format!("calibrate {source} --out {out}"), 2);
        assert!(said.contains(message), "{said}");
    }
    project.sh("test ! -e out.toml && grep -q latency log.csv");
}

#[test]
fn a_pilot_that_measured_nothing_has_a_null_forecast() {
    let (project, gateway) =
        (Project::of_workers(4), Server::gateway("gateway.context_window = 1"));
    let pilot = result_of(project.run(&gateway, "openai", "any").args(["--pilot", "1"]), 1);
    assert_eq!(pilot.get("forecast"), Some(&serde_json::Value::Null), "{pilot}");
}

#[test]
fn calibrate_refuses_a_huge_log_without_reading_it() {
    let project = Project::of([]);
    std::fs::File::create(project.folder.path().join("log.csv")).unwrap().set_len(2 << 30).unwrap();
    let said = project.sh(&format!("ulimit -v 1000000; ! '{FANOUT}' calibrate log.csv 2>&1"));
    assert!(said.contains("log.csv: the file is larger than 1024 MiB"), "{said}");
}
