//! What a run leaves for views, read back as they read it.

use std::sync::Arc;
use std::time::Duration;

use fanout_core::ErrorKind;
use fanout_history::{Archive, EntryKind, Place, RunRecord, Status};
use fanout_live::{Call, Executor, ModelProfile, Progress, Reply, Run, async_trait};
use fanout_provider::Warning;
use serde_json::json;
use tokio::time::sleep;

use crate::harness::{Bench, answer, diamond, error, id, priced, say, workers};

const KEY: &str = concat!("sk-", "test-0123456789abcdefghij");

async fn steps(bench: &Bench, agent: &str) -> Vec<String> {
    let archive = Archive::new(bench.store.clone());
    let timeline = archive.timeline(&id(), agent).await.unwrap();
    timeline.entries().map(|entry| entry.text()).collect()
}

async fn record(bench: &Bench) -> RunRecord {
    let archive = Archive::new(bench.store.clone());
    let run = archive.find("te").await.unwrap();
    archive.record(run).await.unwrap()
}

/// Thinks for two seconds, then streams a key a few characters at a time.
struct Streamer;

#[async_trait]
impl Executor for Streamer {
    async fn call(&self, _: Call<'_>, progress: &Progress) -> Reply {
        progress.thinking();
        sleep(Duration::from_secs(2)).await;
        let text = format!("Use \x1b[31m{KEY}\x1b[0m now");
        for piece in text.as_bytes().chunks(3) {
            progress.text(str::from_utf8(piece).unwrap());
            sleep(Duration::from_millis(150)).await;
        }
        say(text)
    }
}

#[tokio::test(start_paused = true)]
async fn a_streamed_key_is_masked_for_views_and_exact_for_resuming() {
    let bench = Bench::new();
    let run = Run::new(Arc::new(Streamer)).stored(bench.store.clone(), id());
    let plan = serde_json::from_value(workers(1)).unwrap();
    let report = run.execute(plan).await.unwrap();
    assert!(report.final_output.contains(KEY) && bench.journal().await.contains(KEY));

    let steps = steps(&bench, "w0").await;
    assert_eq!(steps[3..], ["thought for 2.0s", "Use [redacted] now", "done"]);
    let stored = bench.store.read(&id(), fanout_store::Log::Transcripts, 0).await.unwrap();
    assert!(stored.contains("Use ") && !stored.contains("sk-"));
    assert_eq!(record(&bench).await.output.final_output, "Use [redacted] now");
    let archive = Archive::new(bench.store.clone());
    assert!(archive.search(KEY, 1).await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_timeline_has_the_prompt_and_the_retries_but_no_system_prompt() {
    let mut bench = Bench::new();
    bench.script(|seen| match seen.earlier {
        0 => error(ErrorKind::Server),
        _ => answer(seen),
    });
    bench.run(&workers(1)).await;
    let mut steps = steps(&bench, "w0").await;
    let wait = steps.remove(4);
    assert!(wait.starts_with("waited ") && wait.ends_with("retrying"));
    let again = "turn 1, again · 1.0s · 100 in, 10 out";
    let expected = ["started", "Work", "turn 1 · 1.0s", "server error", again];
    assert_eq!(steps, [&expected[..], &["w0 says hi", "done"]].concat());
}

#[tokio::test(start_paused = true)]
async fn a_resumed_run_shows_what_was_replayed_and_keeps_the_earlier_try() {
    let mut bench = Bench::new();
    bench.profile = |name| ModelProfile { id: format!("{name}:high").into(), ..priced(name) };
    bench.fail("b");
    bench.run(&diamond()).await;
    bench.script(|seen| Reply {
        warnings: vec![Warning::EFFORT_REFUSED, Warning::CutShort],
        ..answer(seen)
    });
    bench.run(&diamond()).await;

    let record = record(&bench).await;
    let (a, b) = (record.agent("a").unwrap(), record.agent("b").unwrap());
    assert_eq!([&a.status_text(), &a.model], ["done, replayed", "default:high"]);
    assert_eq!([&b.status_text(), &b.model], ["done, partial", "default"]);
    assert_eq!(record.output_of(a), "a says hi");
    let overview = &record.overview;
    assert_eq!((overview.totals.calls.sent, overview.all_tries.calls.sent), (2, 6));
    let steps = steps(&bench, "b").await.join("\n");
    assert!(steps.contains("declined to answer\nstarted again"), "{steps}");
}

#[tokio::test(start_paused = true)]
async fn what_a_cancelled_agent_had_said_can_be_read() {
    let mut bench = Bench::new();
    bench.cancel_after(Duration::from_millis(500));
    bench.run(&workers(1)).await;
    let record = record(&bench).await;
    let agent = record.agent("w").unwrap();
    assert_eq!((agent.status, agent.partial), (Status::Stopped, true));
    assert_eq!(record.output_of(agent), "half an ans");
    let archive = Archive::new(bench.store.clone());
    let timeline = archive.timeline(&id(), "w0").await.unwrap();
    assert!(timeline.latest(EntryKind::Error).is_some());
}

#[tokio::test(start_paused = true)]
async fn a_search_finds_goals_labels_and_outputs_in_any_case_and_nothing_else() {
    let mut bench = Bench::new();
    bench.script(|_| say("Die \"Größe\" von C:\\tmp\nist 审查"));
    let agent = json!({"id": "a", "label": "Über (parser)", "prompt": "unsaid"});
    let plan = json!({"objective": "Audit\nthe whole ledger", "phases": [{"agents": [agent]}]});
    bench.run(&plan).await;
    bench.run(&plan).await;
    let archive = Archive::new(bench.store.clone());
    for (text, places) in [
        ("LEDGER", &[Place::Goal][..]),
        ("über (p", &[Place::Label]),
        ("\"GRÖßE\" von c:\\t", &[Place::Output]),
        ("审查", &[Place::Output]),
        ("er", &[Place::Goal, Place::Label]),
        ("unsaid", &[]),
        ("fingerprint", &[]),
        ("nist", &[]),
    ] {
        let found = archive.search(text, 9).await.unwrap();
        let hits = found.iter().flat_map(|run| &run.hits);
        assert_eq!(hits.map(|hit| hit.place).collect::<Vec<_>>(), places, "{text}");
    }
}
