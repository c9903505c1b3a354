//! A clock for timeouts that stands still while the process is paused.
//!
//! After SIGSTOP or a frozen virtual machine, every ordinary timer is overdue, and fires before the
//! replies that arrived meanwhile are read. So a thread reads this clock at short intervals, and a
//! long gap between two readings is left out of it.

use std::io;
use std::ops::Add;
use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

const HEARTBEAT: Duration = Duration::from_millis(50);
/// A longer gap between two readings is a pause.
const LONGEST_GAP: Duration = Duration::from_millis(200);

static PAUSES: LazyLock<Mutex<Pauses>> = LazyLock::new(|| {
    thread::spawn(|| {
        loop {
            thread::sleep(HEARTBEAT);
            Instant::now();
        }
    });
    Mutex::new(Pauses { last_reading: std::time::Instant::now(), total: Duration::ZERO })
});

struct Pauses {
    last_reading: std::time::Instant,
    total: Duration,
}

/// A moment in the time for which the process has been awake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(std::time::Instant);

impl Instant {
    /// The present moment.
    pub fn now() -> Self {
        let mut pauses = PAUSES.lock();
        let now = std::time::Instant::now();
        let gap = now - std::mem::replace(&mut pauses.last_reading, now);
        if gap > LONGEST_GAP {
            pauses.total += gap;
        }
        Self(now - pauses.total)
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0 + duration)
    }
}

/// Waits until the process has been awake until `deadline`.
pub async fn sleep_until(deadline: Instant) {
    while let now = Instant::now()
        && now < deadline
    {
        tokio::time::sleep(deadline.0 - now.0).await;
    }
}

/// The result of `work`, unless the process is awake for `limit` without one.
pub async fn timeout<T>(limit: Duration, work: impl Future<Output = T>) -> io::Result<T> {
    tokio::select! {
        biased;
        result = work => Ok(result),
        () = sleep_until(Instant::now() + limit) => Err(io::ErrorKind::TimedOut.into()),
    }
}
