//! What the pacer learns of the prompt cache.

use fanout_limits::{LastCall, Micros, Pacer, Retries, Usage};

use crate::job::{DEMAND, USAGE};

const LAST_CALL: Option<LastCall> = Some(LastCall { input: 800, ended: Micros::ZERO });

/// A pacer that has seen whether the cache was hit after each of these pauses, in seconds.
fn after(pauses: &[(u64, bool)]) -> Pacer {
    let (mut pacer, retries) = (Pacer::default(), Retries::default());
    for &(pause, is_hit) in pauses {
        let call = pacer.try_send(Micros::secs(pause), DEMAND, &retries).unwrap();
        let usage = Usage { cached: if is_hit { 800 } else { 0 }, ..USAGE };
        pacer.on_replied(Micros::secs(pause), &call, usage, LAST_CALL, &retries);
    }
    pacer
}

#[test]
fn a_cache_is_assumed_to_last_five_minutes() {
    let cached = |seconds| after(&[]).expected_cached(Micros::secs(seconds), LAST_CALL);
    assert_eq!([cached(300), cached(301)], [800, 0]);
    assert_eq!(after(&[]).expected_cached(Micros::ZERO, None), 0);
}

#[test]
fn its_lifetime_lies_between_the_longest_hit_and_the_shortest_miss() {
    assert_eq!(after(&[(40, true), (100, false), (200, false)]).cache_lifetime(), Micros::secs(70));
    assert_eq!(after(&[(100, false), (400, true)]).cache_lifetime(), Micros::secs(400));
}

#[test]
fn a_quick_miss_means_no_cache_unless_there_has_been_a_hit() {
    assert_eq!(after(&[(2, false)]).expected_cached(Micros::secs(1), LAST_CALL), 0);
    assert_eq!(after(&[(1, true), (2, false)]).cache_lifetime(), Micros::secs(300));
}
