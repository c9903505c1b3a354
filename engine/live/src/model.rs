//! A model in a run, and what its replies have shown about how it counts tokens.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::ModelProfile;

/// How far a tokenizer is believed to stray from the guess by length. Any more is taken for a
/// fixed addition to each request, such as a proxy's own system prompt.
const MAX_RATIO: f64 = 2.0;

#[derive(Debug)]
pub(crate) struct Model {
    pub profile: ModelProfile,
    seen: Mutex<Seen>,
}

/// The input of all calls so far: as guessed from its length, and as the server counted it.
#[derive(Debug, Default)]
struct Seen {
    calls: f64,
    guessed: f64,
    counted: f64,
    refuses_effort: bool,
}

impl Model {
    pub fn new(profile: ModelProfile) -> Self {
        Self { profile, seen: Mutex::default() }
    }

    /// Its name, with the effort that calls really carry.
    pub fn in_use(&self) -> &Arc<str> {
        if self.seen.lock().refuses_effort { &self.profile.spec.name } else { &self.profile.id }
    }

    pub fn forgo_effort(&self) {
        self.seen.lock().refuses_effort = true;
    }

    /// Corrects a guess at a whole request by how such guesses have fared.
    pub fn estimate(&self, guess: u64) -> u64 {
        let Seen { calls, guessed, counted, .. } = *self.seen.lock();
        if guessed == 0.0 {
            return guess;
        }
        let ratio = (counted / guessed).min(MAX_RATIO);
        (guess as f64 * ratio + (counted - guessed * ratio) / calls).round() as u64
    }

    pub fn learn(&self, guess: u64, counted: u64) {
        let mut seen = self.seen.lock();
        seen.calls += 1.0;
        seen.guessed += guess as f64;
        seen.counted += counted as f64;
    }
}
