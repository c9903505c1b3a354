//! Keeping to the limits that headers show, and to those that the user stated.

mod account;
mod meter;
mod shape;
mod trust;

use self::account::Account;
use self::meter::Meter;
use self::shape::Shape;
use super::Demand;
use super::history::{Entry, History};
use super::tariff::{Tariff, UsualCall};
use crate::{Dimension, LimitReport, PerDimension};

/// A gateway can show ever new limits. Past this many, those that it no longer shows are dropped.
const MOST_METERS: usize = 12;

#[derive(Debug)]
pub(super) struct Meters {
    shown: Vec<Meter>,
    /// Each is taken as a bucket that holds a minute, until headers show that same limit.
    stated: Vec<(Dimension, u64, Account)>,
    pub usual: UsualCall,
}

impl Meters {
    pub fn new(stated: &PerDimension<u64>) -> Self {
        let open = |(dimension, &limit): (_, &u64)| {
            (dimension, limit.max(1), Account::new(Tariff::plain(dimension)))
        };
        Self {
            shown: Vec::new(),
            stated: stated.iter().map(open).collect(),
            usual: UsualCall::default(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.shown.is_empty() && self.stated.is_empty()
    }

    /// The last limit to have room for a call, and when it will, unless all have now.
    #[inline]
    pub fn holding(&mut self, now: f64, demand: &Demand) -> Option<(f64, Dimension)> {
        let shown = self
            .shown
            .iter_mut()
            .map(|meter| (meter.ready_at(now, demand, &self.usual), meter.dimension));
        let stated = self.stated.iter().map(|&(dimension, limit, account)| {
            (account.fits_at(Shape::per_minute(limit), now, demand), dimension)
        });
        shown.chain(stated).filter(|&(at, _)| at > now + 1e-6).max_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// Follows an entry as it is added to the history.
    #[inline]
    pub fn follow(&mut self, entry: &Entry) {
        self.shown.iter_mut().for_each(|meter| meter.follow(entry));
        self.stated
            .iter_mut()
            .for_each(|(_, limit, account)| account.apply(Shape::per_minute(*limit), entry));
    }

    /// Takes back the charge for a call that was turned away.
    pub fn refund(&mut self, demand: &Demand) {
        self.shown.iter_mut().for_each(|meter| meter.live.refund(demand));
        self.stated.iter_mut().for_each(|(.., account)| account.refund(demand));
    }

    /// Takes in the headers of the call at entry `number`. One with no reset says too little of
    /// how its limit recovers, which is left to `blind`.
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

    /// Takes in a refusal, and says whether its headers explain it. It `is_news` unless the call
    /// was sent before an earlier refusal had come.
    pub fn on_refused(
        &mut self,
        limits: &LimitReport,
        demand: &Demand,
        hint: Option<f64>,
        is_news: bool,
    ) -> bool {
        let mut is_explained = false;
        for meter in &mut self.shown {
            let explains =
                limits[meter.dimension].is_some_and(|header| meter.explains(&header, demand));
            meter.trust.on_refused(hint, explains && is_news);
            is_explained |= explains;
        }
        is_explained
    }
}
