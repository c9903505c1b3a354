//! Draws of the kinds that a trial is made from.

use fanout_core::Micros;
use fanout_core::random::{Stream, key_of, stream};

pub(super) struct Dice(Stream);

impl Dice {
    pub fn new(seed: u64, purpose: &str) -> Self {
        Self(stream(seed, key_of("trial"), key_of(purpose), 0))
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.0.chance(probability)
    }

    pub fn maybe<T>(&mut self, probability: f64, draw: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.chance(probability).then(|| draw(self))
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.below(choices.len())]
    }

    /// From `least` to `most`, both included.
    pub fn whole(&mut self, least: u32, most: u32) -> u32 {
        least + self.0.below((most - least + 1) as usize) as u32
    }

    /// From `least` to `most`, each doubling as likely as another.
    pub fn spread(&mut self, least: f64, most: f64) -> f64 {
        least * libm::pow(most / least, self.0.unit())
    }

    pub fn time(&mut self, least_secs: f64, most_secs: f64) -> Micros {
        Micros::from_secs_f64(self.spread(least_secs, most_secs))
    }
}
