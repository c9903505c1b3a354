use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use fanout_core::{ContentKind, Event, EventKind, Micros};
use fanout_history::{Archive, Bounds, EntryKind, Follower, Timeline, TranscriptFollower, bounded};
use fanout_store::{Hold, Log, MemoryStore, Renewal, RunId, Store, StoreError};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::content;

const BOUNDS: Bounds = Bounds { head: 1_000, tail: 9_000, run: 32_000 };

type Entries = Vec<(EntryKind, String)>;

struct Run {
    store: Arc<dyn Store>,
    id: RunId,
}

impl Run {
    fn new() -> Self {
        Self { store: Arc::new(MemoryStore::default()), id: "r".parse().unwrap() }
    }

    async fn hold(&self) -> Box<dyn Hold> {
        self.bound(self.store.hold(&self.id).await.unwrap()).await
    }

    async fn bound(&self, hold: Box<dyn Hold>) -> Box<dyn Hold> {
        bounded(hold, self.store.clone(), self.id.clone(), BOUNDS).await.unwrap()
    }

    fn archive(&self) -> Archive {
        Archive::new(self.store.clone())
    }

    async fn size(&self) -> usize {
        self.store.read(&self.id, Log::Transcripts, 0).await.unwrap().len()
    }

    async fn timeline(&self, agent: &str) -> Entries {
        entries(&self.archive().timeline(&self.id, agent).await.unwrap())
    }
}

fn entries(timeline: &Timeline) -> Entries {
    timeline.entries().map(|it| (it.kind, it.text())).collect()
}

fn lines(events: &[Event]) -> String {
    events.iter().map(|event| serde_json::to_string(event).unwrap() + "\n").collect()
}

fn warning(agent: &str, message: &str) -> Event {
    let kind = EventKind::Warning { agent: Some(agent.into()), message: message.into() };
    Event { kind, at: Micros::ZERO }
}

/// Writes the numbers as the agent's text, `batch` lines at a time.
async fn count(hold: &mut dyn Hold, agent: &str, numbers: Range<usize>, batch: usize) {
    let piece = |n| content(agent, ContentKind::Text, &format!("第{n} "));
    for pieces in numbers.map(piece).collect::<Vec<_>>().chunks(batch) {
        hold.append(Log::Events, &lines(pieces)).await.unwrap();
    }
}

#[tokio::test]
async fn a_long_transcript_keeps_its_start_and_its_end_with_one_mark_between() {
    for batch in [1, 7, 1000] {
        let run = Run::new();
        count(&mut *run.hold().await, "short", 0..2, batch).await;
        // No one try passes the limit.
        for first in (0..1000).step_by(200) {
            count(&mut *run.hold().await, "a", first..first + 200, batch).await;
        }
        assert!((8_800..=10_100).contains(&run.size().await));
        let [(_, head), (mark, _), (_, tail)] = &run.timeline("a").await[..] else {
            panic!("{:?}", run.timeline("a").await);
        };
        assert!(head.starts_with("第0 第1 ") && tail.ends_with("第998 第999 "));
        assert_eq!(*mark, EntryKind::Cut);
        assert!((7..=9).contains(&(tail.matches('第').count() / head.matches('第').count())));
        assert_eq!(run.timeline("short").await, [(EntryKind::Text, "第0 第1 ".into())]);
    }
}

#[tokio::test]
async fn a_second_cut_replaces_a_mark_that_fits_within_the_head() {
    let run = Run::new();
    let mut hold = run.hold().await;
    for n in 0..50 {
        let piece = content("a", ContentKind::Text, &format!("{n:600}"));
        hold.append(Log::Events, &lines(&[piece])).await.unwrap();
    }
    assert_eq!(run.timeline("a").await.iter().filter(|it| it.0 == EntryKind::Cut).count(), 1);
}

#[tokio::test]
async fn a_full_run_marks_each_transcript_that_it_cuts_in_any_try() {
    let run = Run::new();
    let agents = ["a", "b", "c", "d", "e"];
    for agent in agents {
        let mut hold = run.hold().await;
        count(&mut *hold, agent, 0..220, 5).await;
        hold.append(Log::Events, &lines(&[warning(agent, "last")])).await.unwrap();
    }
    assert!((31_900..=32_000).contains(&run.size().await));
    for agent in agents {
        let timeline = run.timeline(agent).await;
        let [.., (_, text), (_, last)] = &timeline[..] else { panic!("{timeline:?}") };
        assert_eq!((text.contains("are full"), &**last), (agent >= "d", "warning: last"));
    }
}

#[tokio::test]
async fn a_follower_has_each_piece_once_after_a_cut() {
    let run = Run::new();
    let (mut hold, mut follower) = (run.hold().await, TranscriptFollower::new(run.id.clone()));
    let (archive, agent) = (run.archive(), "a".into());
    for numbers in [0..3, 3..8, 8..500, 500..1000] {
        count(&mut *hold, "a", numbers, 50).await;
        let followed = follower.poll(&archive, &agent).await.unwrap().unwrap();
        assert_eq!(entries(&followed), run.timeline("a").await);
        assert!(follower.poll(&archive, &agent).await.unwrap().is_none());
    }
}

/// Refuses every other append.
struct Flaky(Box<dyn Hold>, bool);

#[async_trait]
impl Hold for Flaky {
    async fn append(&mut self, log: Log, lines: &str) -> Result<(), StoreError> {
        self.1 = !self.1;
        if self.1 {
            return Err(StoreError::Unavailable { place: "here".into(), cause: "away".into() });
        }
        self.0.append(log, lines).await
    }

    async fn replace(&mut self, log: Log, lines: &str) -> Result<(), StoreError> {
        self.0.replace(log, lines).await
    }

    async fn renew(&mut self) -> Result<Renewal, StoreError> {
        self.0.renew().await
    }

    async fn release(self: Box<Self>) -> Result<(), StoreError> {
        self.0.release().await
    }
}

const AGENTS: [&str; 3] = ["a", "a\"b", "读者[1]"];

/// Writes each batch and then looks at one agent. Whatever reads it must see what it would in a
/// log of that agent alone.
async fn write_and_follow(batches: Vec<(Vec<(usize, bool)>, usize)>) {
    let run = Run::new();
    let flaky = Flaky(run.store.hold(&run.id).await.unwrap(), false);
    let (mut hold, archive) = (run.bound(Box::new(flaky)).await, run.archive());
    let mut events = Follower::new(run.id.clone());
    let mut follower = TranscriptFollower::new(run.id.clone());
    let (mut alone, mut followed) = (AGENTS.map(|_| Timeline::default()), Timeline::default());
    for (round, (batch, watched)) in batches.into_iter().enumerate() {
        let event = |(n, (agent, is_text)): (usize, (usize, bool))| {
            let text = format!(r#"{round}.{n} "agent":"a" "#);
            let event = match is_text {
                true => content(AGENTS[agent], ContentKind::Text, &text),
                false => warning(AGENTS[agent], &text),
            };
            alone[agent].observe(&event);
            event
        };
        let batch = lines(&batch.into_iter().enumerate().map(event).collect::<Vec<_>>());
        while hold.append(Log::Events, &batch).await.is_err() {}

        let new_lines = events.poll(&archive).await.unwrap();
        new_lines.events().for_each(|(bytes, event)| follower.observe(bytes, &event));
        let changed = follower.poll(&archive, &AGENTS[watched].into()).await.unwrap();
        followed = changed.unwrap_or(followed);
        assert_eq!(entries(&followed), entries(&alone[watched]));
        assert_eq!(run.timeline(AGENTS[watched]).await, entries(&alone[watched]));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn agents_that_share_the_logs_each_get_their_own_lines_in_order(
        batches in prop::collection::vec((prop::collection::vec((0..3usize, any::<bool>()), 0..8), 0..3usize), 1..10),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(write_and_follow(batches));
    }
}
