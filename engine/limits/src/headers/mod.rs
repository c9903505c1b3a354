//! Keeping to the limits that headers show, and to those that the user stated.

mod meter;
mod named;
mod shape;
mod tracker;
mod trust;

use self::meter::Meter;
use self::named::NamedLimit;
use self::shape::Shape;
use self::tracker::Tracker;
use crate::charging::{AverageCall, ChargingRule};
use crate::history::{Entry, History};
use crate::{
    CallError, Demand, Dimension, LimitReport, Micros, PerDimension, SentCall, is_telling_wait,
};

/// A gateway can show ever new limits. Past this many, those that it no longer shows are dropped.
const MOST_METERS: usize = 12;

#[derive(Debug, Default)]
pub(crate) struct Meters {
    shown: Vec<Meter>,
    /// Each is taken as a bucket that holds a minute, until headers show that same limit.
    stated: Vec<(Dimension, u64, Tracker)>,
    named: Vec<NamedLimit>,
    /// Whether refusals that name a limit have told of different waits, so that none is a window.
    waits_vary: bool,
    pub average: AverageCall,
}

impl Meters {
    /// Replaces the stated limits. Calls that were sent before count against them.
    pub fn set_stated(&mut self, history: &History, limits: &PerDimension<u64>) {
        let earlier = std::mem::take(&mut self.stated);
        for (dimension, &limit) in limits.iter() {
            if self.shown.iter().any(|meter| (meter.dimension, meter.limit) == (dimension, limit)) {
                continue;
            }
            let limit = limit.max(1);
            let replay = || {
                let mut tracker = Tracker::new(ChargingRule::plain(dimension));
                let entries = history.between(history.first(), history.end());
                entries.for_each(|entry| tracker.apply(Shape::per_minute(limit), entry));
                tracker
            };
            let kept = earlier.iter().find(|stated| (stated.0, stated.1) == (dimension, limit));
            self.stated.push((dimension, limit, kept.map_or_else(replay, |stated| stated.2)));
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.shown.is_empty() && self.stated.is_empty() && self.named.is_empty()
    }

    /// The last limit to have room for a call, and when it will, unless all have now.
    #[inline]
    pub fn blocking_limit(&mut self, now: f64, demand: &Demand) -> Option<(f64, Dimension)> {
        let shown = self
            .shown
            .iter_mut()
            .map(|meter| (meter.ready_at(now, demand, &self.average), meter.dimension));
        let stated = self.stated.iter().map(|&(dimension, limit, tracker)| {
            (tracker.fits_at(Shape::per_minute(limit), now, demand), dimension)
        });
        let named =
            self.named.iter_mut().map(|limit| (limit.ready_at(now, demand), limit.dimension));
        shown
            .chain(stated)
            .chain(named)
            .filter(|&(at, _)| at > now + 1e-6)
            .max_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// Follows an entry as it is added to the history.
    #[inline]
    pub fn follow(&mut self, entry: &Entry) {
        self.shown.iter_mut().for_each(|meter| meter.follow(entry));
        self.named.iter_mut().for_each(|limit| limit.follow(entry));
        self.stated
            .iter_mut()
            .for_each(|(_, limit, tracker)| tracker.apply(Shape::per_minute(*limit), entry));
    }

    /// Takes back the charge for a call that was turned away.
    pub fn refund(&mut self, sent_at: f64, demand: &Demand) {
        self.named.iter_mut().for_each(|limit| limit.refund(sent_at, demand));
        self.shown.iter_mut().for_each(|meter| meter.live.refund(demand));
        self.stated.iter_mut().for_each(|(.., tracker)| tracker.refund(demand));
    }

    /// Takes in the headers of the call at entry `number`. One with no reset says too little of
    /// how its limit recovers.
    #[inline]
    pub fn read(&mut self, history: &History, number: u64, limits: &LimitReport) {
        for (dimension, header) in
            limits.iter().filter(|(_, header)| header.reset.is_some() && header.limit > 0)
        {
            let name = (dimension, header.limit);
            let index = self
                .shown
                .iter()
                .position(|meter| (meter.dimension, meter.limit) == name)
                .unwrap_or_else(|| {
                    self.stated.retain(|&(dimension, limit, _)| (dimension, limit) != name);
                    self.shown.push(Meter::new(dimension, header.limit));
                    self.shown.len() - 1
                });
            self.shown[index].read(history, number, header);
        }
        if !limits.is_empty() {
            self.shown.iter_mut().for_each(|meter| meter.trust.on_headers());
        }
        if self.shown.len() > MOST_METERS {
            self.shown.retain(|meter| !meter.trust.is_dormant());
        }
    }

    /// Takes in a refusal, and says whether its headers explain it. It `is_fresh` unless the call
    /// was sent before an earlier refusal had come.
    pub fn on_refused(
        &mut self,
        history: &History,
        call: &SentCall,
        error: &CallError,
        is_fresh: bool,
    ) -> bool {
        let hint = error.retry_after.map(Micros::as_secs_f64);
        let mut is_explained = false;
        for meter in &mut self.shown {
            let header = error.limits[meter.dimension];
            let explains = header.is_some_and(|header| meter.explains(&header, &call.demand));
            meter.trust.on_refused(hint, explains && is_fresh);
            is_explained |= explains;
        }
        match error.limits.spent().zip(hint.filter(|&hint| is_telling_wait(hint))) {
            Some((name, wait)) => self.on_named(history, call, name, wait, is_fresh),
            None => is_explained,
        }
    }

    fn on_named(
        &mut self,
        history: &History,
        call: &SentCall,
        name: (Dimension, u64),
        wait: f64,
        is_fresh: bool,
    ) -> bool {
        let explain = |spare| NamedLimit::explaining(history, call.number, name, wait, spare);
        let Some(known) = self.named.iter().position(|limit| limit.dimension == name.0) else {
            let found = explain(true).filter(|_| !self.waits_vary);
            return found.map(|limit| self.named.push(limit)).is_some();
        };
        let limit = &mut self.named[known];
        self.waits_vary |= limit.wait != wait;
        if is_fresh
            && limit.has_spared_too_much(&call.demand)
            && let Some(dearer) = explain(false).filter(|_| !self.waits_vary)
        {
            *limit = dearer;
            return true;
        }
        let is_valid = !self.waits_vary
            && (!is_fresh || limit.on_refused(call.sent_at.as_secs_f64(), &call.demand));
        if !is_valid {
            self.named.remove(known);
        }
        is_valid
    }
}
