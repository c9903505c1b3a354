//! Limits that refuse nothing and make calls wait. They show in the time to the first token.
//!
//! Each guess at such a limit says how long every call waited. The right one leaves times that
//! are all above zero and far more alike than those that were measured.

use super::sample::{Line, mean, scatter};
use super::timeline::TimedCall;

/// A guess must take this share of the scatter away.
const EXPLAINED: f64 = 0.5;
/// Waits below this share of the calls' time are the server's own work, not a limit.
const NOTABLE: f64 = 0.15;
const FEWEST_WAITS: usize = 4;
/// The steps between the rates that are tried.
const RATE_STEP: f64 = 0.002;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Queue {
    /// This many calls are served at once, and the others wait for a place.
    Places(usize),
    /// Calls are let through at this rate a second.
    Spacing(f64),
}

impl Queue {
    /// The queue that best explains the first tokens, if one does. `loads` are the calls in flight.
    pub fn find(calls: &[TimedCall], loads: &[f64]) -> Option<Self> {
        let timed = |(call, &load): (&TimedCall, _)| Some((load, call.first_token? - call.start));
        let by_load: Vec<_> = calls.iter().zip(loads).filter_map(timed).collect();
        let measured: Vec<f64> = by_load.iter().map(|point| point.1).collect();
        if measured.len() < 2 * FEWEST_WAITS {
            return None;
        }
        let usual =
            mean(calls.iter().filter(|call| call.is_admitted).map(|call| call.end - call.start));
        let span = calls.iter().map(|call| call.end).fold(0.0, f64::max) - calls[0].start;
        let slowest = measured.len() as f64 / span * 0.8;
        let rates = std::iter::successors(Some(slowest), |rate| Some(rate * (1.0 + RATE_STEP)))
            .take_while(|&rate| rate < slowest * 12.0);
        let guesses =
            (1..=measured.len().min(256)).map(Self::Places).chain(rates.map(Self::Spacing));
        let judged = guesses.filter_map(|guess| Some((guess, guess.scatter_left(calls, usual)?)));
        let (best, left) = judged.min_by(|a, b| a.1.total_cmp(&b.1))?;
        // A gateway that slows with every call in flight looks like a queue, but has no limit.
        let slope = Line::through(&by_load).map_or(0.0, |line| line.slope);
        let unloaded: Vec<_> = by_load.iter().map(|(load, time)| time - slope * load).collect();
        let explains = |before: f64, after: f64| after < (1.0 - EXPLAINED) * before;
        (explains(scatter(&measured), left) && !explains(left, scatter(&unloaded))).then_some(best)
    }

    fn scatter_left(self, calls: &[TimedCall], usual_duration: f64) -> Option<f64> {
        let waits = self.waits(calls);
        let rest = calls
            .iter()
            .zip(&waits)
            .filter_map(|(call, wait)| Some(call.first_token? - call.start - wait));
        let rest: Vec<f64> = rest.collect();
        let impossible = rest.iter().filter(|&&time| time < -0.002).count();
        let is_notable = waits.iter().sum::<f64>() >= NOTABLE * usual_duration * rest.len() as f64
            && waits.iter().filter(|&&wait| wait > 0.0).count() >= FEWEST_WAITS;
        (is_notable && impossible * 20 <= rest.len()).then(|| scatter(&rest))
    }

    /// The standard error of a rate, as a share of it: that of a line through the first tokens.
    pub fn rate_error(self, calls: &[TimedCall]) -> f64 {
        let waited = calls.iter().zip(self.waits(calls)).filter(|&(_, wait)| wait > 0.0);
        let points: Vec<_> =
            waited.map(|(call, wait)| (call.start + wait - calls[0].start, call.began())).collect();
        Line::through(&points).map_or(0.0, |line| line.slope_error).max(RATE_STEP)
    }

    /// The standard error of the mean wait. That of a rate adds up while calls keep waiting.
    pub fn wait_error(self, calls: &[TimedCall]) -> f64 {
        let Self::Spacing(rate) = self else { return 0.0 };
        let admitted = calls.iter().filter(|call| call.is_admitted).count() as f64;
        let total = |rate| Self::Spacing(rate).waits(calls).iter().sum::<f64>();
        (total(rate) - total(rate * (1.0 + self.rate_error(calls)))) / admitted
    }

    /// How long each call waited.
    pub fn waits(self, calls: &[TimedCall]) -> Vec<f64> {
        let mut waits = vec![0.0; calls.len()];
        let mut admitted: Vec<usize> =
            (0..calls.len()).filter(|&index| calls[index].is_admitted).collect();
        match self {
            Self::Places(places) => {
                let mut ends: Vec<f64> = admitted.iter().map(|&index| calls[index].end).collect();
                ends.sort_by(f64::total_cmp);
                admitted.sort_by(|&a, &b| calls[a].began().total_cmp(&calls[b].began()));
                for (index, freed) in admitted.into_iter().skip(places).zip(ends) {
                    waits[index] = (freed - calls[index].start).max(0.0);
                }
            }
            Self::Spacing(rate) => {
                let mut release = f64::NEG_INFINITY;
                for index in admitted {
                    release = (release + 1.0 / rate).max(calls[index].start);
                    waits[index] = release - calls[index].start;
                }
            }
        }
        waits
    }
}
