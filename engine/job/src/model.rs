//! A model in a run, and what its replies have shown about how it counts tokens.

use std::sync::Arc;

use fanout_core::ModelSpec;
use fanout_provider::Tokenizer;
use parking_lot::Mutex;

use crate::AnyError;

/// How far a tokenizer is believed to stray from the guess. Any more is taken for a
/// fixed addition to each request, such as a proxy's own system prompt.
const MAX_RATIO: f64 = 2.0;
/// A generous count is never scaled down further than this, whatever the server has counted.
const LEAST_SHARE: f64 = 0.7;
/// Allows for text that is denser than any so far.
const MARGIN: f64 = 1.1;

/// The models that a job may use.
pub trait Models: Send + Sync {
    /// Describes the model that an agent or its role names, or with `None` the job's own.
    fn model(&self, name: Option<&str>) -> Result<ModelProfile, AnyError>;

    /// The name of the model that a script or an agent type means by a `pattern`, such as `haiku`.
    /// With `None`, the agent gets the job's own model and the user a warning.
    fn match_model(&self, pattern: &str) -> Option<String>;
}

/// What is known about a model.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelProfile {
    /// The model with its effort, as each call will name it. If this changes between tries
    /// of a run, its agents run again.
    pub id: Arc<str>,
    /// Its price and stated limits. Profiles with one `spec.name` share a pacer.
    pub spec: ModelSpec,
    /// The most tokens that a request and its reply may hold, if known.
    pub context_window: Option<u64>,
}

impl ModelProfile {
    /// A model of which only the name is known.
    pub fn named(name: &str) -> Self {
        let spec = ModelSpec { name: name.into(), ..ModelSpec::default() };
        Self { id: name.into(), spec, context_window: None }
    }
}

/// A model in use.
#[derive(Debug)]
pub struct Model {
    /// What was known of it beforehand.
    pub profile: ModelProfile,
    /// How it counts text.
    pub tokenizer: Tokenizer,
    seen: Mutex<Seen>,
}

/// The input of all calls so far: as guessed from its text, and as the server counted it.
#[derive(Debug, Default)]
struct Seen {
    calls: f64,
    guessed: f64,
    counted: f64,
    /// The largest share of a generous count that the server's own has come to.
    largest_share: Option<f64>,
    refuses_effort: bool,
}

impl Model {
    /// A model that has not replied yet.
    pub fn new(profile: ModelProfile) -> Self {
        Self { tokenizer: Tokenizer::of(&profile.id), profile, seen: Mutex::default() }
    }

    /// Its name, with the effort that calls really carry.
    pub fn in_use(&self) -> &Arc<str> {
        if self.seen.lock().refuses_effort { &self.profile.spec.name } else { &self.profile.id }
    }

    /// Notes that its server refuses the effort.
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

    /// A count that the server's is not expected to pass, given a generous count of the text.
    pub fn likely_at_most(&self, generous: u64) -> u64 {
        let share = self.seen.lock().largest_share.map(|it| (it * MARGIN).max(LEAST_SHARE));
        (generous as f64 * share.unwrap_or(1.0)).ceil() as u64
    }

    /// Learns from a request that the server `counted`.
    pub fn learn(&self, guess: u64, generous: u64, counted: u64) {
        let mut seen = self.seen.lock();
        let share = counted as f64 / generous.max(1) as f64;
        seen.largest_share = Some(seen.largest_share.map_or(share, |largest| largest.max(share)));
        seen.calls += 1.0;
        seen.guessed += guess as f64;
        seen.counted += counted as f64;
    }
}
