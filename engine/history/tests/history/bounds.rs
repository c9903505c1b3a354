use std::ops::Range;
use std::sync::Arc;

use fanout_core::ContentKind;
use fanout_history::{Archive, Bounds, EntryKind, Follower, IndexLine, bounded, transcript_of};
use fanout_store::{Hold, Log, MemoryStore, RunId, Store};

use crate::content;

const BOUNDS: Bounds = Bounds { head: 1_000, tail: 9_000, run: 32_000 };

struct Shelf {
    store: Arc<dyn Store>,
    id: RunId,
}

impl Shelf {
    fn new() -> Self {
        Self { store: Arc::new(MemoryStore::default()), id: "r".parse().unwrap() }
    }

    async fn hold(&self) -> Box<dyn Hold> {
        let hold = self.store.hold(&self.id).await.unwrap();
        let hold = bounded(hold, self.store.clone(), self.id.clone(), BOUNDS);
        hold.await.unwrap()
    }

    async fn size(&self, agent: &str) -> usize {
        let log = self.store.read(&self.id, transcript_of(agent), 0);
        log.await.unwrap().len()
    }

    async fn timeline(&self, agent: &str) -> Vec<(EntryKind, String)> {
        let archive = Archive::new(self.store.clone());
        let timeline = archive.timeline(&self.id, agent).await.unwrap();
        timeline.entries().map(|it| (it.kind, it.text())).collect()
    }
}

fn line(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap() + "\n"
}

/// Writes the numbers as the agent's text, `batch` lines at a time.
async fn count(hold: &mut dyn Hold, agent: &str, numbers: Range<usize>, batch: usize) {
    let entry = line(&IndexLine::Agent(agent.into(), agent.into()));
    hold.append(Log::Index, &entry).await.unwrap();
    let piece = |n| line(&content(agent, ContentKind::Text, &format!("第{n} ")));
    for lines in numbers.map(piece).collect::<Vec<_>>().chunks(batch) {
        let log = transcript_of(agent);
        hold.append(log, &lines.concat()).await.unwrap();
    }
}

#[tokio::test]
async fn a_long_transcript_keeps_its_start_and_its_end_with_one_mark_between() {
    for batch in [1, 7, 1000] {
        let shelf = Shelf::new();
        count(&mut *shelf.hold().await, "a", 0..1000, batch).await;
        assert!((9_500..=10_000).contains(&shelf.size("a").await));
        let [(_, head), (mark, _), (_, tail)] = &shelf.timeline("a").await[..] else {
            panic!("{:?}", shelf.timeline("a").await);
        };
        assert!(head.starts_with("第0 第1 ") && tail.ends_with("第998 第999 "));
        assert_eq!(*mark, EntryKind::Cut);
        assert!((8..=11).contains(&(tail.matches('第').count() / head.matches('第').count())));
    }
}

#[tokio::test]
async fn a_second_cut_replaces_a_mark_that_fits_within_the_head() {
    let shelf = Shelf::new();
    let mut hold = shelf.hold().await;
    for n in 0..50 {
        let piece = line(&content("a", ContentKind::Text, &format!("{n:600}")));
        hold.append(transcript_of("a"), &piece).await.unwrap();
    }
    let steps = shelf.timeline("a").await;
    assert_eq!(steps.iter().filter(|it| it.0 == EntryKind::Cut).count(), 1);
}

#[tokio::test]
async fn a_full_run_marks_each_transcript_that_it_cuts_in_any_try() {
    let shelf = Shelf::new();
    let agents = ["a", "b", "c", "d", "e"];
    for agent in agents {
        let mut hold = shelf.hold().await;
        count(&mut *hold, agent, 0..300, 5).await;
        hold.release().await.unwrap();
    }
    let mut total = 0;
    for agent in agents {
        total += shelf.size(agent).await;
    }
    assert!((30_000..=32_000).contains(&total), "{total}");
    for agent in ["d", "e"] {
        let (kind, text) = shelf.timeline(agent).await.pop().unwrap();
        assert!(kind == EntryKind::Cut && text.contains("are full"), "{text}");
    }
}

#[tokio::test]
async fn a_follower_reads_each_line_once_and_starts_over_after_a_cut() {
    let shelf = Shelf::new();
    let (mut hold, archive) = (shelf.hold().await, Archive::new(shelf.store.clone()));
    let mut follower = Follower::new(shelf.id.clone(), transcript_of("a"));
    for numbers in [0..0, 0..3, 3..3, 3..8] {
        count(&mut *hold, "a", numbers.clone(), 2).await;
        let news = follower.poll(&archive).await.unwrap();
        assert_eq!(news.events().count(), numbers.len());
        assert!(!news.starts_over);
    }
    count(&mut *hold, "a", 8..500, 500).await;
    follower.poll(&archive).await.unwrap();
    count(&mut *hold, "a", 500..1000, 500).await;
    assert!(follower.poll(&archive).await.unwrap().starts_over);
    assert!(follower.poll(&archive).await.unwrap().is_empty());
}
