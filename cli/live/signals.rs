//! Ctrl-C.

use fanout_live::CancellationToken;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::{Error, Exit, output::note};

/// From now on, the first signal cancels, and the second exits at once.
pub fn cancel_on_signals(cancel: CancellationToken) -> Result<(), Error> {
    tokio::spawn(obey(Signals::listen()?, cancel));
    Ok(())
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
        let listen = |kind| signal(kind).map_err(Error::failed);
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
