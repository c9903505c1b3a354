//! Jobs that do not get to their end: no verdict may take them for finished.

use serde_json::{Value, json};

use crate::scripts::script;
use crate::{Folder, number, steady};

const TUNE: &str = "tune s.toml --concurrency 4..6 --seeds 2";

fn flags(result: &Value) -> String {
    let flags = result["toFinish"]["flags"].as_array().unwrap_or_else(|| panic!("{result}"));
    flags.iter().map(|word| word.as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_run_that_stops_early_meets_no_expectation_of_time_or_cost() {
    let expect = "[expect]\ntime = '20h'\ncost_usd = 100";
    for (gateway, flag, why) in [
        ("", "--timeout 10s", "the job stops early (timeout)"),
        ("", "--budget-usd 0.5", "the job stops early (budget)"),
        ("incident = [{ kind = 'outage', at = '1s' }]", "", "(suspended)"),
        ("context_window = 10", "", "no agent finishes"),
    ] {
        let folder = Folder::scenario(&steady(60, &format!("{gateway}\n{expect}")));
        for command in ["sim s.toml", "tune s.toml -c 5 --policy paced --seeds 1"] {
            let output = folder.fanout(&format!("{command} {flag}"));
            let missed =
                output.stderr.lines().filter(|it| it.starts_with("missed") && it.ends_with(why));
            assert_eq!((output.code, missed.count()), (1, 2), "{}", output.stderr);
        }
        assert!(folder.read("reports/s.html").contains(why));
    }
}

#[test]
fn a_time_or_cost_that_comes_from_losing_much_of_the_job_is_not_met() {
    for (gateway, allowance, code) in [
        ("rpm = 20", "", 1),
        ("rpm = 20", "agents_lost = 90", 0),
        ("bad_prompt_rate = 0.03", "", 0),
    ] {
        let expect = format!("{gateway}\n[expect]\ntime = '20h'\ncost_usd = 100\n{allowance}");
        let folder = Folder::scenario(&steady(100, &expect));
        let output = folder.fanout("sim s.toml --policy classic -c 50 --json");
        let result: Value = serde_json::from_str(&output.stdout).unwrap();
        assert!(result["agents"]["failed"].as_u64() > Some(0), "{gateway}");
        let missed = output.stderr.matches("of 100 agents are lost").count();
        assert_eq!((output.code, missed), (code, 2 * code as usize), "{}", output.stderr);
    }
}

#[test]
fn tune_says_that_the_job_does_not_finish_and_what_it_needs() {
    // Sixty calls of three seconds take 30 seconds, six at a time.
    let folder = Folder::scenario(&steady(60, ""));
    let said = folder.fanout(&format!("{TUNE} --timeout 10s")).stdout;
    for text in [said, folder.read("reports/s.html")] {
        assert!(
            text.contains("The job does not finish: it stops at the timeout of 10.0s."),
            "{text}"
        );
        assert!(text.contains("pass --timeout 33s, at concurrency 6 with the paced"), "{text}");
        assert!(!text.contains("Use concurrency") && !text.contains('▸'), "{text}");
    }
    let result = folder.json(&format!("{TUNE} --timeout 10s"));
    assert_eq!(result["finishes"], false);
    assert_eq!(result["recommended"], json!({"policy": "paced", "concurrency": 6}));
    assert_eq!(result["toFinish"]["elapsedMs"]["p50"], 30_000.0);
    assert_eq!(folder.json(&format!("{TUNE} {}", flags(&result)))["finishes"], true);
}

#[test]
fn a_baseline_that_ends_in_time_by_giving_up_is_not_recommended() {
    let result = Folder::scenario(&steady(60, "rpm = 10")).json(&format!("{TUNE} --timeout 1m"));
    assert_eq!(
        (&result["finishes"], &result["recommended"]["policy"]),
        (&json!(false), &json!("paced"))
    );
    assert_eq!(result["toFinish"]["agentsLost"], 0.0);
}

#[test]
fn a_setting_that_finishes_in_time_needs_no_flag() {
    let result = Folder::scenario(&steady(60, "")).json(&format!("{TUNE} --timeout 31s"));
    assert!(result["finishes"] == true && result["toFinish"].is_null(), "{result}");
    assert_eq!(result["recommended"]["concurrency"], 6);
}

#[test]
fn the_flags_that_sim_names_let_every_seed_finish() {
    let folder = Folder::scenario(&steady(60, "error_rate = 0.1"));
    folder.write(
        "wide.js",
        script("await parallel([...Array(30)].map((_, n) => () => agent(`${n}`)))"),
    );
    folder.write("long.js", script("for (let n = 0; n < 9; n++) await agent(`${n}`)"));
    for (input, limits) in [
        ("s.toml", "--timeout 2s"),
        ("s.toml", "--budget-usd 0.5"),
        ("s.toml", "--budget-tokens 2k"),
        ("s.toml", "--timeout 5s --budget-usd 0.9"),
        ("wide.js", "--max-agents 7"),
        ("long.js", "--max-rounds 2"),
    ] {
        let results = |flags: &str| {
            crate::json_lines(
                &folder.fanout(&format!("sim {input} --seeds 3 --json {flags}")).stdout,
            )
        };
        let flags = flags(&results(limits)[0]);
        let names = |flags: &str| flags.split(' ').step_by(2).collect::<String>();
        assert_eq!(names(&flags), names(limits));
        let reasons: Vec<_> = results(&flags).iter().map(|it| it["stopReason"].clone()).collect();
        assert_eq!(reasons, ["done"; 3], "{flags}");
        let said = folder.fanout(&format!("sim {input} --seeds 3 {limits}")).stdout;
        assert!(said.contains(&format!("To finish, pass {flags},")), "{said}");
    }
}

#[test]
fn the_timeout_that_is_named_is_little_more_than_the_job_takes() {
    let result = Folder::scenario(&steady(200, "rpm = 1")).json("sim s.toml --timeout 1m");
    let minutes: f64 = flags(&result)["--timeout ".len()..].trim_end_matches('m').parse().unwrap();
    let times = minutes * 60e3 / number(&result["toFinish"]["elapsedMs"]["p50"]);
    assert!((1.05..1.25).contains(&times), "{result}");
}

#[test]
fn a_job_that_no_flag_lets_finish_gets_no_recommendation() {
    let folder = Folder::scenario(&steady(60, "incident = [{ kind = 'outage', at = '1s' }]"));
    let result = folder.json(TUNE);
    assert!(result["recommended"].is_null() && result["toFinish"].is_null(), "{result}");
    let report = folder.read("reports/s.html");
    assert!(report.contains("a gateway that stays down") && !report.contains("recommend"));
}

#[test]
fn a_script_that_wants_args_gives_its_own_reason_and_no_forecast() {
    for (guard, sim_code) in [
        ("return { blocked: 'needs files' }", 0),
        ("{ log('needs files'); return }", 0),
        ("throw new Error('needs files')", 1),
    ] {
        let body =
            format!("if (!args?.files) {guard}\nawait pipeline(args.files, (it) => agent(it))");
        let folder = Folder::with(&[("s.js", &script(&body))]);
        for (command, code) in [("tune", 1), ("sim", sim_code), ("validate", 0)] {
            let output = folder.fanout(&format!("{command} s.js"));
            let said = output.stderr;
            assert!(said.contains("needs files") && said.contains("--args"), "{said}");
            assert!(output.code == code && !output.stdout.contains('$'), "{}", output.stdout);
        }
        assert_eq!(folder.json(r#"sim s.js --args {"files":["a"]}"#)["agents"]["done"], 1);
    }
    let folder = Folder::with(&[("s.js", &script("return 'nothing to do'"))]);
    assert!(folder.json("sim s.js")["noAgents"].as_str().unwrap().contains("nothing to do"));
    folder.write("s.toml", "script = 's.js'\nexpect.cost_usd = 1");
    assert_eq!(folder.fanout("sim s.toml").code, 1);
}
