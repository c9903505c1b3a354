//! What a run prints off a terminal, seen through `sim --watch`.

use crate::{Folder, steady};

fn log(scenario: &str, flags: &str) -> String {
    Folder::scenario(scenario).fanout(&format!("sim s.toml --watch --json {flags}")).stderr
}

#[test]
fn a_small_run_has_a_line_for_each_agent() {
    let expected = "run s
    0ms  Phase 1
  900ms    worker-3 failed: refused by a rate limit (429)
   3.0s    worker-1 done: 3.0s, 1.1k tokens, $0.0200
   3.0s    worker-2 done: 3.0s, 1.1k tokens, $0.0200
✗ s · 1 FAILED · 2 of 3 agents done · 3.0s · 2k in, 200 out · $0.0400
";
    assert_eq!(log(&steady(3, "max_in_flight = 2"), "--policy classic"), expected);
}

#[test]
fn a_large_run_has_progress_lines_and_its_failures_by_cause() {
    let log = log(&steady(2000, "rpm = 500"), "--policy classic -c 50 --max-agents 2000");
    let count = |part| log.lines().filter(|line| line.contains(part)).count();
    assert!(count(" of 2000 agents done") >= 5 && log.lines().count() < 20, "{log}");
    // Once as it first happens, and once with the number that it came to.
    assert_eq!(count("failed: refused by a rate limit (429)"), 2, "{log}");
    assert_eq!(count(" more failed: "), 1, "{log}");
}

#[test]
fn a_long_wait_is_announced_with_its_end() {
    let log = log(&steady(3, "rpm = 2\nlimiter = 'window'"), "");
    let waits: Vec<_> = log.lines().filter(|line| line.contains("go again at")).collect();
    assert!(waits.len() == 1 && waits[0].ends_with("go again at 1m 00s"), "{log}");
}
