//! What follows a failed call under `paced`.

use super::Pacer;
use crate::backoff::{QUICK, QUICK_RETRIES};
use crate::breaker::TripReason;
use crate::estimator::LimitEstimator;
use crate::history::Admission;
use crate::{CallError, ErrorKind, Failure, Micros, Recovery, Retries, SentCall};

/// Refusals with no wait hint suspend the run after this long.
const LONGEST_EPISODE: Micros = Micros::secs(600);
/// A quota that stays spent for this long is not a limit by the minute.
const QUOTA_CONFIRMED: Micros = Micros::secs(60);
/// A server that has worked, and then denies every call for this long, stops the run.
const DENIAL_CONFIRMED: Micros = Micros::secs(15);
/// How long a run of one agent waits for a server that has never answered, behind a proxy that does.
const LONE_CALL_PATIENCE: Micros = Micros::secs(30);
/// How long a denied call waits for other calls to show whether they are denied too.
const DENIAL_WAIT: Micros = Micros::secs(1);
/// A call that keeps meeting a limit in mid-stream is billed each time, so it cannot go on for ever.
const MID_STREAM_RETRIES: u32 = 24;

impl Pacer {
    /// A call gave no usable reply. Returns what to do next, and anything to tell the user.
    pub fn on_failed(
        &mut self,
        failure: Failure<'_>,
        retries: &mut Retries,
    ) -> (Recovery, Option<String>) {
        (self.recover(failure, retries), self.warning.take())
    }

    fn recover(&mut self, failure: Failure<'_>, retries: &mut Retries) -> Recovery {
        use ErrorKind::*;
        let Failure { now, call, error, .. } = failure;
        self.attribution.on_ended(call);
        let was_concurrent = !call.was_first_in_flight || self.last_number != call.number;
        let was_queued =
            !call.has_first_token && self.longest_recent_first_token * 2 > now - call.sent_at;
        match error.kind {
            Unavailable if self.attribution.fails_only_prompts() => {
                self.on_ended(now, call, error.usage);
                return self.on_fault(failure, retries);
            }
            Throttled | QuotaMaybeSpent | Unavailable | Unreachable if !call.has_first_token => {
                return self.on_refused(failure, retries);
            }
            TooLarge { .. } | QuotaSpent | ContextOverflow | BadRequest => {
                self.on_not_admitted(now, call, error, false);
            }
            _ => self.on_ended(now, call, error.usage),
        }
        match error.kind {
            Silent if was_concurrent && was_queued => {}
            Server | Cut | Silent | Unreachable => return self.on_fault(failure, retries),
            BadRequest if call.is_canary && self.is_checking_rejections => {
                return self.on_canary_denied(failure, format!("every call fails: {error}"));
            }
            Forbidden | Fatal if call.is_canary => {
                return self.on_canary_denied(failure, error.to_string());
            }
            Forbidden | Fatal => return self.on_denied(failure, retries),
            _ => {}
        }
        self.breaker.on_served(now, call);
        match error.kind {
            QuotaSpent => Recovery::Suspend(error.to_string()),
            Throttled | QuotaMaybeSpent | Unavailable => self.on_mid_stream_limit(failure, retries),
            Crowded | Silent if was_concurrent => self.reduce_concurrency(),
            // The server read the canary before it objected, so it works.
            _ if call.is_canary => {
                self.on_served(now, call, true);
                Recovery::Requeue
            }
            BadRequest => {
                if self.attribution.on_failed(now, call, retries) {
                    self.is_checking_rejections = true;
                    self.attribution.probe_with_canaries(now);
                }
                Recovery::Fail
            }
            _ => Recovery::Fail,
        }
    }

    /// A server error, a broken connection or silence: an outage, or this call's own fault.
    fn on_fault(&mut self, failure: Failure<'_>, retries: &mut Retries) -> Recovery {
        let Failure { now, call, error, patience, .. } = failure;
        let was_last_try = retries
            .needs_success_since
            .is_some_and(|since| self.attribution.has_served(since, retries));
        let is_streak = !call.is_canary && self.attribution.on_failed(now, call, retries);
        // What a proxy says of the server behind it is seldom about the prompt, or the settings.
        let is_from_proxy = error.is_from_proxy()
            || (error.kind == ErrorKind::Cut && !call.has_first_token && error.usage.input == 0);
        let patience = match patience {
            Micros::ZERO if is_from_proxy => LONE_CALL_PATIENCE,
            _ if is_from_proxy => Micros::NEVER,
            patience => patience,
        };
        if self.attribution.has_never_worked(now, patience) {
            self.attribution.drop_suspicion();
            self.breaker.end();
            retries.needs_success_since = None;
            let is_spent = retries.spent >= QUICK_RETRIES && !call.is_canary;
            return if is_spent { Recovery::Fail } else { self.retry(failure, &mut retries.spent) };
        }
        if is_streak || call.is_canary || self.breaker.is_outage() {
            if call.is_canary {
                self.warn_once(Notice::Outage, error);
            }
            self.attribution.suspect_outage(now, call);
            // A stall may only be a long thought, which a canary would not show.
            if failure.is_charged
                && self.attribution.has_answered()
                && error.kind != ErrorKind::Silent
            {
                self.attribution.probe_with_canaries(now);
            }
            retries.needs_success_since = None;
            return self.wait_out(TripReason::Outage, failure);
        }
        self.breaker.on_served(now, call);
        let allowed = self.attribution.retries_allowed();
        if was_last_try && retries.spent >= allowed {
            return Recovery::Fail;
        }
        let is_next_last = retries.spent + 1 >= allowed;
        retries.needs_success_since =
            self.attribution.evidence_needed(retries).filter(|_| is_next_last);
        self.retry(failure, &mut retries.spent)
    }

    /// The server objects to every request. One that has worked is given a moment to recover.
    fn on_canary_denied(&mut self, failure: Failure<'_>, why: String) -> Recovery {
        let lasted = self.breaker.lockout_lasted(failure.now);
        if !self.attribution.has_answered() || lasted >= DENIAL_CONFIRMED {
            return Recovery::Abandon(why);
        }
        self.attribution.probe_with_canaries(failure.now);
        self.wait_out(TripReason::Lockout, failure)
    }

    /// A 401, 403 or 404: the key or the model is wrong, or a firewall dislikes this one prompt.
    fn on_denied(&mut self, failure: Failure<'_>, retries: &mut Retries) -> Recovery {
        let Failure { now, call, error, patience, .. } = failure;
        // There is no sign that the server works: it has served no call, and none is under way.
        let is_unusable =
            self.in_flight == 0 && !self.attribution.has_served(Micros::ZERO, retries);
        // No prompt causes a 401, or a fatal error with no status. A lone agent has no others to spare.
        let needs_no_canary = matches!(error.status, 0 | 401) || patience == Micros::ZERO;
        if error.kind == ErrorKind::Fatal && is_unusable && needs_no_canary {
            return Recovery::Abandon(error.to_string());
        }
        self.breaker.on_served(now, call);
        if retries.was_denied && self.attribution.has_served(retries.last_failed, retries) {
            return Recovery::Fail;
        }
        retries.note_failure(now, call);
        (retries.was_denied, retries.needs_success_since) = (true, Some(now));
        Recovery::RetryAfter(DENIAL_WAIT)
    }

    fn on_mid_stream_limit(&mut self, failure: Failure<'_>, retries: &mut Retries) -> Recovery {
        match failure.error.kind {
            _ if retries.waits < MID_STREAM_RETRIES => self.retry(failure, &mut retries.waits),
            ErrorKind::QuotaMaybeSpent => Recovery::Suspend(failure.error.to_string()),
            _ => Recovery::Fail,
        }
    }

    fn retry(&self, failure: Failure<'_>, count: &mut u32) -> Recovery {
        let hint = failure.error.retry_after.unwrap_or_default();
        let wait = QUICK.full_jitter(*count, (failure.jitter)()).max(hint);
        *count += 1;
        self.suspension_for_hint(failure).unwrap_or(Recovery::RetryAfter(wait))
    }

    fn suspension_for_hint(
        &self,
        Failure { now, error, deadline, .. }: Failure<'_>,
    ) -> Option<Recovery> {
        suspension(now, error.retry_after?, deadline).map(Recovery::Suspend)
    }

    /// Why a caller should be suspended, if the latest wait hint outlasts its `deadline`.
    pub(crate) fn suspension(&self, now: Micros, deadline: Micros) -> Option<String> {
        suspension(now, self.breaker.hint_left(now)?, deadline)
    }

    /// A limit or an outage refused the call. That costs its agent nothing.
    fn on_refused(&mut self, failure: Failure<'_>, retries: &mut Retries) -> Recovery {
        let Failure { now, call, error, .. } = failure;
        if error.kind == ErrorKind::Unavailable && call.is_canary {
            (retries.spent, retries.needs_success_since) = (0, None);
        } else if error.kind == ErrorKind::Unavailable {
            let is_singled_out = self.attribution.singles_out(retries) && !self.breaker.is_outage();
            retries.note_failure(now, call);
            retries.needs_success_since = is_singled_out.then_some(now);
            if is_singled_out {
                self.on_not_admitted(now, call, error, false);
                self.breaker.on_served(now, call);
                let is_spent = retries.spent >= QUICK_RETRIES;
                return if is_spent {
                    Recovery::Fail
                } else {
                    self.retry(failure, &mut retries.spent)
                };
            }
        }
        let is_limit = match error.kind {
            ErrorKind::Unavailable => {
                self.breaker.is_brief(now)
                    && (self.limits_by_503 || self.breaker.is_recurrence(now))
            }
            // Once it has been seen to pass, it is a limit to learn like any other.
            ErrorKind::QuotaMaybeSpent => self.breaker.has_lockout_passed(),
            kind => kind == ErrorKind::Throttled,
        };
        self.on_not_admitted(now, call, error, is_limit);
        if error.kind == ErrorKind::Unavailable
            && std::mem::replace(&mut self.limits_by_503, is_limit)
            && !is_limit
        {
            // It was an outage after all, and tells nothing about any limit.
            self.history.discount_latest_refusals();
            self.estimator = None;
        }
        self.has_been_reached |= error.kind != ErrorKind::Unreachable;
        if error.kind == ErrorKind::Unavailable && !is_limit {
            self.attribution.doubt_unavailability(now, call);
        }
        if error.kind != ErrorKind::QuotaMaybeSpent {
            return self
                .wait_out(if is_limit { TripReason::Limit } else { TripReason::Outage }, failure);
        }
        if self.breaker.lockout_lasted(call.sent_at) >= QUOTA_CONFIRMED {
            let error = CallError { kind: ErrorKind::QuotaSpent, ..error.clone() };
            return Recovery::Suspend(error.to_string());
        }
        self.warn_once(Notice::Quota, error);
        self.wait_out(TripReason::Lockout, failure)
    }

    /// Opens the circuit breaker, and queues this call again.
    fn wait_out(&mut self, reason: TripReason, failure: Failure<'_>) -> Recovery {
        let Failure { now, call, error, .. } = failure;
        self.pilot_probe.on_refused(now, call.sent_at, error);
        if self.breaker.is_fresh(call) {
            self.ramp.on_refused(now - call.sent_at);
        }
        self.breaker.on_refused(now, call, error.retry_after, reason);
        let unexplained_for = self.breaker.unexplained_for(now);
        if !self.has_been_reached && self.breaker.repeats() >= QUICK_RETRIES {
            Recovery::Abandon(error.to_string())
        } else if unexplained_for >= LONGEST_EPISODE {
            Recovery::Suspend(format!("every call has been refused for {unexplained_for}: {error}"))
        } else {
            self.suspension_for_hint(failure).unwrap_or(Recovery::Requeue)
        }
    }

    /// The call never took a place or a charge. If it `met_a_limit`, something must explain that.
    fn on_not_admitted(
        &mut self,
        now: Micros,
        call: &SentCall,
        error: &CallError,
        met_a_limit: bool,
    ) {
        self.in_flight -= 1;
        self.history.set_admission(call.number, Admission::Explained);
        self.meters.refund(call.sent_at.as_secs_f64(), &call.demand);
        self.meters.read(&self.history, call.number, &error.limits);
        let is_fresh = self.breaker.is_fresh(call);
        if met_a_limit && !self.meters.on_refused(&self.history, call, error, is_fresh) {
            let hint = error.retry_after.map(Micros::as_secs_f64);
            self.history.set_admission(call.number, Admission::Unexplained { hint });
            self.estimator.get_or_insert_with(|| Box::new(LimitEstimator::new(&self.history)));
        }
        if let Some(estimator) = &mut self.estimator {
            estimator.on_not_admitted(
                &self.history,
                call.number,
                (now - call.sent_at).as_secs_f64(),
            );
        }
    }

    /// Calls are failing for want of room that they share, so fewer go at once.
    fn reduce_concurrency(&mut self) -> Recovery {
        self.room = self.room.min((f64::from(self.in_flight + 1) * 0.7).floor()).max(1.0);
        Recovery::Requeue
    }

    fn warn_once(&mut self, notice: Notice, error: &CallError) {
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
            let action = match notice {
                Notice::Outage => "Every call fails, so they go one at a time until one succeeds",
                Notice::Quota => "If it has not passed in a minute, the run will be suspended",
            };
            self.warning = Some(format!("{}. {action}.", error.to_string().trim_end_matches('.')));
        }
    }
}

fn suspension(now: Micros, hint: Micros, deadline: Micros) -> Option<String> {
    (now + hint >= deadline)
        .then(|| format!("the gateway says to wait {hint}, which is past the run's timeout"))
}

/// What the user is told of, once for each model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Notice {
    Outage,
    Quota,
}
