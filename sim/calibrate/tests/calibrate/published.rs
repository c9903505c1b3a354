//! The table behind Marc Brooker's "Exponential Backoff And Jitter" (AWS Architecture Blog, 2015),
//! on fanout's own agenda and backoff. The expected figures are means of 1,000 runs of its
//! simulator, aws-samples/aws-arch-backoff-simulator at 66cb169.
//!
//! 100 clients each read a row's version and write it back. A stale write fails, and the client
//! backs off and reads again.

use fanout_core::random::{Stream, key_of, stream};
use fanout_core::{Backoff, Micros};
use fanout_gateway::Quantity;
use fanout_lab::Agenda;

use crate::assert_near;

const CLIENTS: u32 = 100;
const RUNS: u64 = 100;
const BACKOFF: Backoff = Backoff { base: Micros::millis(5), cap: Micros::secs(2) };

/// The next sleep, from the failures so far, the last sleep and a uniform draw.
type Sleep = fn(u32, Micros, f64) -> Micros;

/// What a client's one message under way is.
#[derive(Clone, Copy)]
enum Message {
    Read,
    Version(u32),
    Write(u32),
    Written(bool),
}

/// The writes and the milliseconds of one run.
fn contend(sleep: Sleep, mut draws: Stream) -> (f64, f64) {
    // The logarithm of this log-normal is normal, with a mean of 10 and a deviation of 2.
    let hops = Quantity::log_normal(libm::exp(10.0), libm::exp(10.0 + 2.0 * 2.326_348), 0.0, None);
    let hop = |draws: &mut Stream| Micros::from(libm::log(hops.quantile(draws.unit())).abs());
    let mut agenda = Agenda::default();
    let mut clients = vec![(Message::Read, 0, BACKOFF.base); CLIENTS as usize];
    for client in 0..CLIENTS {
        agenda.add(hop(&mut draws), client);
    }
    let (mut version, mut writes, mut now) = (0, 0.0, Micros::ZERO);
    while let Some(due) = agenda.next_by(Micros::NEVER) {
        let (message, failures, last_sleep) = &mut clients[due.subject as usize];
        now = due.at;
        let mut arrival = now + hop(&mut draws);
        *message = match *message {
            Message::Read => Message::Version(version),
            Message::Version(read) => Message::Write(read),
            Message::Write(read) => {
                let is_fresh = read == version;
                (version, writes) = (version + u32::from(is_fresh), writes + 1.0);
                Message::Written(is_fresh)
            }
            Message::Written(true) => continue,
            Message::Written(false) => {
                *failures += 1;
                *last_sleep = sleep(*failures, *last_sleep, draws.unit());
                arrival += *last_sleep;
                Message::Read
            }
        };
        agenda.add(arrival, due.subject);
    }
    (writes, now.as_millis_f64())
}

#[test]
fn the_backoff_and_jitter_table_is_reproduced_within_5_percent() {
    let table: [(&str, Sleep, f64, f64); 5] = [
        ("none", |_, _, _| Micros::ZERO, 2423.0, 2029.0),
        ("exponential", |n, _, _| BACKOFF.ceiling(n), 1854.0, 63417.0),
        ("equal jitter", |n, _, draw| BACKOFF.full_jitter(n, 0.5 + draw / 2.0), 812.0, 6602.0),
        ("full jitter", |n, _, draw| BACKOFF.full_jitter(n, draw), 796.0, 4949.0),
        (
            "decorrelated",
            |_, last, draw| {
                (BACKOFF.base + (last * 3 - BACKOFF.base).scaled(draw)).min(BACKOFF.cap)
            },
            1002.0,
            4585.0,
        ),
    ];
    for (name, sleep, published_calls, published_ms) in table {
        let runs = (0..RUNS).map(|seed| contend(sleep, stream(seed, 0, key_of(name), 0)));
        let (calls, ms) = runs.fold((0.0, 0.0), |sum, run| {
            (sum.0 + run.0 / RUNS as f64, sum.1 + run.1 / RUNS as f64)
        });
        println!("{name}: {calls:.0} calls, {ms:.0} ms");
        assert_near(calls, published_calls, 0.05);
        assert_near(ms, published_ms, 0.05);
    }
}
