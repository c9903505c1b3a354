//! Ctrl-C, and the other signals that end a run.

use fanout_live::CancellationToken;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::{Error, Exit, output::note};

/// From now on, the first signal cancels, and the second exits at once.
pub fn cancel_on_signals(cancel: CancellationToken) -> Result<(), Error> {
    if !is_hangup_ignored() {
        // A closing terminal may send several, so a hangup never counts as the second signal.
        let (mut hangup, cancel) = (listen(SignalKind::hangup())?, cancel.clone());
        tokio::spawn(async move {
            hangup.recv().await;
            cancel.cancel();
        });
    }
    tokio::spawn(obey(Signals::listen()?, cancel));
    Ok(())
}

/// Whether the process is meant to outlive its terminal, as under `nohup`.
#[expect(unsafe_code, reason = "no safe interface reads a signal's disposition")]
fn is_hangup_ignored() -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut current);
        current.sa_sigaction == libc::SIG_IGN
    }
}

fn listen(kind: SignalKind) -> Result<Signal, Error> {
    signal(kind).map_err(Error::failed)
}

async fn obey(mut signals: Signals, cancel: CancellationToken) {
    signals.next().await;
    cancel.cancel();
    note("Stopping. Press Ctrl-C again to exit at once.");
    signals.next().await;
    note("Exited at once.");
    std::process::exit(Exit::Cancelled as i32);
}

/// Ctrl-C, and the request to end that service managers and CI send.
pub struct Signals([Signal; 2]);

impl Signals {
    pub fn listen() -> Result<Self, Error> {
        Ok(Self([listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?]))
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}
