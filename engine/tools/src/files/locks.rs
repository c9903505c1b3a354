//! Readers-writer locks on paths, by which calls that name the same file take turns.
//!
//! A call takes all of its locks at once or none, so there is no deadlock. The table belongs to
//! the process, so runs that share a folder within it take turns too.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fanout_guard::{Intent, PathPattern};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use crate::{ToolError, lock};

/// How long a call keeps others from a file, unless it is known to write there and they may too.
/// It may be a server, or `tail -f`.
const LEASE: Duration = Duration::from_secs(10);
/// How long a known writer keeps other writers waiting before they are refused. It is longer than
/// a command's default timeout.
const LONGEST_WRITE: Duration = Duration::from_secs(130);

static HOLDERS: Mutex<Vec<Arc<Holder>>> = Mutex::new(Vec::new());
static RELEASED: Notify = Notify::const_new();

type Files = BTreeMap<PathPattern, Intent>;

struct Holder {
    files: Files,
    since: Instant,
}

/// A call's locks, which are released when this is dropped.
pub(crate) struct FileLocks(Arc<Holder>);

impl FileLocks {
    pub async fn acquire(files: Files) -> Result<Self, ToolError> {
        loop {
            let released = RELEASED.notified();
            let deadline = {
                let mut holders = lock(&HOLDERS);
                let Some(deadline) = blocked_until(&holders, &files)? else {
                    let holder = Arc::new(Holder { files, since: Instant::now() });
                    holders.push(holder.clone());
                    return Ok(Self(holder));
                };
                deadline
            };
            // Either way, the table is read again.
            let _ = timeout_at(deadline, released).await;
        }
    }
}

impl Drop for FileLocks {
    fn drop(&mut self) {
        lock(&HOLDERS).retain(|holder| !Arc::ptr_eq(holder, &self.0));
        RELEASED.notify_waiters();
    }
}

/// When to look again at the latest, or `None` if the files are free.
fn blocked_until(holders: &[Arc<Holder>], wanted: &Files) -> Result<Option<Instant>, ToolError> {
    const BUSY: &str = "is being written by another agent's long command; nothing was done: \
        retry later, or use another file";
    let now = Instant::now();
    for holder in holders {
        for (theirs, &their_intent) in &holder.files {
            for (ours, &our_intent) in wanted.iter().filter(|(ours, _)| ours.overlaps(theirs)) {
                let limit = match (their_intent, our_intent) {
                    (Intent::Read, Intent::Read) => continue,
                    (Intent::Write, Intent::Write) => LONGEST_WRITE,
                    (Intent::Write, Intent::MayWrite) if ours.is_file() => LONGEST_WRITE,
                    _ => LEASE,
                };
                if now < holder.since + limit {
                    return Ok(Some(holder.since + limit));
                } else if limit == LONGEST_WRITE {
                    return Err(ToolError::about(&ours.to_string(), BUSY));
                }
            }
        }
    }
    Ok(None)
}
