//! What every store must do.

use fanout_store::{Listing, Log, RunId, Store, StoreError};

/// Makes a test of each case. `$place` gives a guard to keep alive, and an empty store.
macro_rules! conformance {
    ($place:expr $(, $attribute:meta)?) => {
        conformance!(@each $place, [$($attribute)?]:
            lines_come_back_exactly,
            a_range_gives_the_whole_lines_within_it,
            a_reader_follows_a_held_run,
            a_later_holder_appends_to_the_same_log,
            one_holder_at_a_time,
            a_log_is_replaced_whole,
            runs_are_listed_with_their_summaries,
            only_a_free_run_can_be_removed,
            a_stop_request_reaches_only_the_present_holder,
            a_missing_run_is_named
        );
    };
    (@each $place:expr, $attributes:tt: $($case:ident),*) => {
        $(conformance!(@one $place, $attributes: $case);)*
    };
    (@one $place:expr, [$($attribute:meta)?]: $case:ident) => {
        #[tokio::test]
        $(#[$attribute])?
        async fn $case() {
            let (_guard, store) = $place;
            $crate::conformance::$case(&*store).await;
        }
    };
}

pub fn id(text: &str) -> RunId {
    text.parse().unwrap()
}

pub async fn journal(store: &dyn Store, run: &str) -> String {
    store.read(&id(run), Log::Journal, 0).await.unwrap()
}

pub async fn lines_come_back_exactly(store: &dyn Store) {
    let lines = format!("审查 '; --\0\r\n{}\n", "x".repeat(2 << 20));
    let mut hold = store.hold(&id("运行.1")).await.unwrap();
    hold.append(Log::Journal, &lines).await.unwrap();
    hold.append(Log::Transcripts, "other\n").await.unwrap();
    hold.release().await.unwrap();

    assert!(journal(store, "运行.1").await == lines);
    let read = async |log| store.read(&id("运行.1"), log, 0).await.unwrap();
    assert_eq!(read(Log::Transcripts).await, "other\n");
    assert_eq!(read(Log::Transcript(8)).await, "");
}

pub async fn a_range_gives_the_whole_lines_within_it(store: &dyn Store) {
    let mut hold = store.hold(&id("a")).await.unwrap();
    for lines in ["one\ntwo\n", "é\n", "four\n"] {
        hold.append(Log::Events, lines).await.unwrap();
    }
    let ranges = [
        (0..0, ""),
        (0..4, "one\n"),
        (4..9, "two\n"),
        (4..15, "two\né\n"),
        (11..99, "four\n"),
        (16..99, ""),
    ];
    for (bytes, lines) in ranges {
        assert_eq!(store.read_range(&id("a"), Log::Events, bytes).await.unwrap(), lines);
    }
}

pub async fn a_reader_follows_a_held_run(store: &dyn Store) {
    let mut hold = store.hold(&id("a")).await.unwrap();
    let mut seen = 0;
    for lines in ["é\n", "", "two\nthree\n"] {
        hold.append(Log::Events, lines).await.unwrap();
        assert_eq!(store.read(&id("a"), Log::Events, seen).await.unwrap(), lines);
        seen += lines.len() as u64;
    }
    assert_eq!(store.read(&id("a"), Log::Events, 7).await.unwrap(), "three\n");
    assert_eq!(store.read(&id("a"), Log::Events, 99).await.unwrap(), "");
}

pub async fn a_later_holder_appends_to_the_same_log(store: &dyn Store) {
    for line in ["first\n", "second\n"] {
        let mut hold = store.hold(&id("a")).await.unwrap();
        hold.append(Log::Journal, line).await.unwrap();
        let length = journal(store, "a").await.len() as u64;
        assert!(hold.size(Log::Journal).is_none_or(|size| size == length));
        hold.release().await.unwrap();
    }
    assert_eq!(journal(store, "a").await, "first\nsecond\n");
}

pub async fn one_holder_at_a_time(store: &dyn Store) {
    let first = store.hold(&id("a")).await.unwrap();
    assert!(matches!(store.hold(&id("a")).await, Err(StoreError::Held(_))));
    store.hold(&id("b")).await.unwrap();
    drop(first);
    store.hold(&id("a")).await.unwrap();
}

pub async fn a_log_is_replaced_whole(store: &dyn Store) {
    let mut hold = store.hold(&id("a")).await.unwrap();
    hold.append(Log::Events, "a long old line\n").await.unwrap();
    hold.append(Log::Events, "and another\n").await.unwrap();
    hold.replace(Log::Events, "new\n").await.unwrap();
    hold.append(Log::Events, "more\n").await.unwrap();
    assert_eq!(store.read(&id("a"), Log::Events, 0).await.unwrap(), "new\nmore\n");
}

pub async fn runs_are_listed_with_their_summaries(store: &dyn Store) {
    assert_eq!(store.list().await.unwrap(), []);
    let mut ended = store.hold(&id("b")).await.unwrap();
    ended.replace(Log::Summary, "going\n").await.unwrap();
    ended.replace(Log::Summary, "done\n").await.unwrap();
    ended.release().await.unwrap();
    let _active = store.hold(&id("a")).await.unwrap();

    let listing = |run, held, summary: &str| Listing { id: id(run), held, summary: summary.into() };
    let expected = [listing("a", true, ""), listing("b", false, "done\n")];
    assert_eq!(store.list().await.unwrap(), expected);
}

pub async fn only_a_free_run_can_be_removed(store: &dyn Store) {
    let mut kept = store.hold(&id("ab")).await.unwrap();
    kept.append(Log::Journal, "kept\n").await.unwrap();
    let mut hold = store.hold(&id("a")).await.unwrap();
    hold.append(Log::Journal, "line\n").await.unwrap();
    assert!(matches!(store.remove(&id("a")).await, Err(StoreError::Held(_))));

    hold.release().await.unwrap();
    store.remove(&id("a")).await.unwrap();
    assert_eq!(store.list().await.unwrap().len(), 1);
    let _again = store.hold(&id("a")).await.unwrap();
    assert_eq!(journal(store, "a").await, "");
    assert_eq!(journal(store, "ab").await, "kept\n");
}

pub async fn a_stop_request_reaches_only_the_present_holder(store: &dyn Store) {
    let mut hold = store.hold(&id("a")).await.unwrap();
    assert!(!hold.renew().await.unwrap().stop_requested);
    store.request_stop(&id("a")).await.unwrap();
    assert!(hold.renew().await.unwrap().stop_requested);
    hold.release().await.unwrap();

    let mut next = store.hold(&id("a")).await.unwrap();
    assert!(!next.renew().await.unwrap().stop_requested);
}

pub async fn a_missing_run_is_named(store: &dyn Store) {
    let errors = [
        store.read(&id("gone"), Log::Journal, 0).await.unwrap_err(),
        store.remove(&id("gone")).await.unwrap_err(),
        store.request_stop(&id("gone")).await.unwrap_err(),
    ];
    for error in errors {
        assert_eq!(error.to_string(), "there is no run gone");
    }
}
