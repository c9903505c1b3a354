//! Admission, service and accounting.

use std::collections::VecDeque;

use fanout_core::{CallError, Dimension, ErrorKind, LimitReading, Micros, Usage};

use crate::headers::{report, whole_seconds};
use crate::quota::Quota;
use crate::{
    Admission, Ending, GatewayConfig, HeaderStyle, IncidentKind, MaxTokensCharge, Overflow, Request,
};

/// One model behind a gateway. It has no clock: each method is told the time, which never goes back.
#[derive(Clone, Debug)]
pub struct Gateway {
    config: GatewayConfig,
    quotas: Vec<Quota>,
    serving: u32,
    queue: VecDeque<u64>,
    /// With `spacing`, when the next call may be let through.
    next_release: Micros,
    handling_time: Micros,
    /// When it will have looked at every call so far.
    busy_until: Micros,
    ledger: Ledger,
}

/// A gateway's own account of what it did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ledger {
    /// Calls admitted.
    pub admitted: u64,
    /// Calls turned away, for any reason.
    pub refused: u64,
    /// Tokens billed.
    pub usage: Usage,
    /// The most calls served at once.
    pub peak_in_flight: u32,
}

/// A call that was turned away.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    /// How long the answer takes.
    pub after: Micros,
    /// The answer.
    pub error: Box<CallError>,
    /// The rate limit that refused it, if one did.
    pub limit: Option<Dimension>,
}

impl Gateway {
    /// A gateway at time zero, with every limit whole.
    pub fn new(config: GatewayConfig) -> Self {
        let quotas = config
            .per_minute
            .iter()
            .map(|(dimension, &limit)| Quota::new(&config, dimension, limit))
            .collect();
        Self {
            handling_time: config.handling_time.time(0.5),
            busy_until: Micros::ZERO,
            config,
            quotas,
            serving: 0,
            queue: VecDeque::new(),
            next_release: Micros::ZERO,
            ledger: Ledger::default(),
        }
    }

    /// A gateway that has served `calls`, each sent at its time. Its clock starts again at `now`.
    pub fn after(
        config: GatewayConfig,
        calls: impl Iterator<Item = (Micros, Usage)>,
        now: Micros,
    ) -> Self {
        let mut gateway = Self::new(config);
        let Self { config, quotas, .. } = &mut gateway;
        for (sent, usage) in calls {
            let uncounted = if config.cached_input_counts { 0 } else { usage.cached };
            let input = usage.input.saturating_sub(uncounted);
            for quota in quotas.iter_mut() {
                let output = if quota.dimension.counts_output() { usage.output } else { 0 };
                quota.advance(sent.min(now), &[]);
                quota.open_window();
                quota.charge(
                    config.charge_on_arrival(quota.dimension, input, 0).saturating_add(output),
                );
            }
        }
        if now > Micros::ZERO {
            quotas.iter_mut().for_each(|quota| quota.restart_clock(now));
        }
        gateway
    }

    /// What it is like.
    pub fn config(&self) -> &GatewayConfig {
        &self.config
    }

    /// What it has done so far.
    pub fn ledger(&self) -> Ledger {
        self.ledger
    }

    /// Admits a call or turns it away.
    #[inline]
    pub fn arrive(&mut self, now: Micros, request: &Request) -> Result<Admission, Refusal> {
        self.advance(now);
        self.quotas.iter_mut().for_each(Quota::open_window);
        let cached = self.cached_input(now, request);
        let counted_input =
            request.input - if self.config.cached_input_counts { 0 } else { cached };
        let backlog = self.busy_until - now;
        self.busy_until = now + backlog + self.handling_time;
        if let Some(refusal) = self.refusal(now, request, counted_input) {
            self.ledger.refused += 1;
            return Err(Refusal { after: backlog + refusal.after, ..refusal });
        }
        for quota in &mut self.quotas {
            quota.charge(self.config.charge_on_arrival(
                quota.dimension,
                counted_input,
                request.max_tokens,
            ));
        }
        let mut admission = self.serve(now, request, cached, counted_input);
        let held = backlog.max(self.space_out(now));
        admission.first_token += held;
        admission.duration += held;
        self.ledger.admitted += 1;
        if admission.queued {
            self.queue.push_back(admission.ticket);
        } else {
            self.serving += 1;
            self.ledger.peak_in_flight = self.ledger.peak_in_flight.max(self.serving);
        }
        Ok(admission)
    }

    /// How long the end of a reply that is ready now waits its turn behind calls to be looked at.
    #[inline]
    pub fn relay(&mut self, now: Micros) -> Micros {
        if self.busy_until > now {
            self.busy_until += self.handling_time;
        }
        self.busy_until - now
    }

    /// Ends a call, at its own end or because the client hung up, and bills it. It has used
    /// `usage` so far. Returns the ticket of the queued call that gets its place.
    #[inline]
    pub fn finish(&mut self, now: Micros, call: &Admission, usage: Usage) -> Option<u64> {
        let place_in_queue = self.queue.binary_search(&call.ticket);
        let is_billed_whole = self.config.bills_abandoned && place_in_queue.is_err();
        let usage = if is_billed_whole { call.usage } else { usage };
        self.ledger.usage += usage;
        for quota in self.quotas.iter_mut().filter(|quota| quota.dimension.counts_output()) {
            quota.advance(now, &self.config.incidents);
            match self.config.max_tokens_charge {
                MaxTokensCharge::None => quota.charge(usage.output),
                MaxTokensCharge::Refunded => {
                    quota.refund(call.max_tokens.saturating_sub(usage.output), call.arrived)
                }
                MaxTokensCharge::Kept => {}
            }
        }
        if let Ok(position) = place_in_queue {
            self.queue.remove(position);
            return None;
        }
        let next = self.queue.pop_front();
        self.serving -= u32::from(next.is_none());
        next
    }

    /// How long a call that is admitted now is held back to keep its distance from the last.
    #[inline]
    fn space_out(&mut self, now: Micros) -> Micros {
        let Some(rpm) = self.config.per_minute.requests.filter(|_| self.config.spacing) else {
            return Micros::ZERO;
        };
        let release = self.next_release.max(now);
        self.next_release = release + Micros(Micros::secs(60).0 / rpm.max(1));
        release - now
    }

    #[inline]
    fn advance(&mut self, now: Micros) {
        for quota in &mut self.quotas {
            quota.advance(now, &self.config.incidents);
        }
    }

    #[inline]
    fn incidents(&self, now: Micros) -> impl Iterator<Item = IncidentKind> {
        self.config
            .incidents
            .iter()
            .filter(move |incident| incident.covers(now))
            .map(|incident| incident.kind)
    }

    #[inline]
    fn is_full(&self) -> bool {
        self.config.max_in_flight.is_some_and(|cap| self.serving >= cap)
    }

    #[inline]
    fn cached_input(&self, now: Micros, request: &Request) -> u64 {
        match (self.config.cache_ttl, request.previous) {
            (Some(ttl), Some(previous)) if now <= previous.ended + ttl => {
                previous.input.min(request.input)
            }
            _ => 0,
        }
    }

    #[inline]
    fn refusal(&mut self, now: Micros, request: &Request, counted_input: u64) -> Option<Refusal> {
        let (error, limit) = match self.trouble(now, request) {
            Some(error) => (error, None),
            None => self.throttle(counted_input, request.max_tokens)?,
        };
        Some(Refusal { after: self.config.reject_time.time(request.luck.latency), error, limit })
    }

    /// A refusal that has nothing to do with limits.
    #[inline]
    fn trouble(&self, now: Micros, request: &Request) -> Option<Box<CallError>> {
        for incident in self.incidents(now) {
            let error = match incident {
                IncidentKind::Outage { status } => error_of(status),
                IncidentKind::Disconnect => CallError::new(ErrorKind::Cut, 0),
                IncidentKind::Quota => CallError::new(ErrorKind::QuotaMaybeSpent, 429),
                IncidentKind::Credit => CallError::new(ErrorKind::QuotaSpent, 402),
                IncidentKind::Slow { .. } | IncidentKind::Neighbour { .. } => continue,
            };
            return Some(error.into());
        }
        if request.prompt_draw > 1.0 - self.config.bad_prompt_rate {
            return Some(error_of(self.config.bad_prompt_status).into());
        }
        let window = self.config.context_window.filter(|&window| request.input > window)?;
        let detail = format!("prompt is too long: {} tokens > {window} maximum", request.input);
        Some(
            CallError {
                detail: Some(detail.into()),
                ..CallError::new(ErrorKind::ContextOverflow, 400)
            }
            .into(),
        )
    }

    /// A 429 from a rate limit, or a bare one from the cap on calls in flight.
    #[inline]
    fn throttle(
        &mut self,
        counted_input: u64,
        max_tokens: u64,
    ) -> Option<(Box<CallError>, Option<Dimension>)> {
        let config = &self.config;
        let charge =
            |quota: &Quota| config.charge_on_arrival(quota.dimension, counted_input, max_tokens);
        let crowded = config.overflow == Overflow::Reject && self.is_full();
        if !crowded && self.quotas.iter().all(|quota| quota.has_room(charge(quota))) {
            return None;
        }
        let short = self.quotas.iter().filter(|quota| !quota.has_room(charge(quota)));
        let worst = short.max_by_key(|quota| {
            (charge(quota) > quota.capacity(), quota.time_until_room(charge(quota)))
        });
        let worst = worst.map(|quota| (quota.dimension, quota.capacity(), charge(quota)));
        if config.rejections_count {
            let requests =
                self.quotas.iter_mut().filter(|quota| quota.dimension == Dimension::Requests);
            requests.for_each(Quota::charge_down_to_zero);
        }
        let mut error = Box::new(CallError::new(ErrorKind::Throttled, 429));
        // A client that obeyed a wait of zero could stop the virtual clock.
        error.retry_after = config.fixed_retry_after.map(|wait| wait.max(Micros::millis(1)));
        let Some((dimension, limit, requested)) = worst else {
            return Some((error, None));
        };
        match config.headers {
            HeaderStyle::Litellm => {}
            HeaderStyle::Refusals => {
                error.limits[dimension] = Some(LimitReading { limit, remaining: 0, reset: None })
            }
            style => error.limits = report(style, &self.quotas),
        }
        if requested > limit {
            error.kind = ErrorKind::TooLarge { limit, requested };
        } else if config.retry_after && error.retry_after.is_none() {
            error.retry_after = self
                .quotas
                .iter()
                .map(|quota| whole_seconds(quota.time_until_room(charge(quota))))
                .max();
        }
        Some((error, Some(dimension)))
    }

    #[inline]
    fn serve(&self, now: Micros, request: &Request, cached: u64, counted_input: u64) -> Admission {
        let config = &self.config;
        let slowdown: f64 = self
            .incidents(now)
            .map(|incident| if let IncidentKind::Slow { factor } = incident { factor } else { 1.0 })
            .product();
        let (ending, streamed) = config.ending(request.luck.fault);
        let output = (request.output.min(request.max_tokens) as f64 * streamed) as u64;
        let cache_write = if config.cache_ttl.is_some() { request.input - cached } else { 0 };
        let usage = match ending {
            Ending::ServerError => Usage::default(),
            _ => Usage { input: request.input, cached, cache_write, output },
        };
        // A call that has to queue takes the place of one of those being served.
        let others = self.serving - u32::from(self.is_full());
        let first_token =
            Micros::from_secs_f64(config.first_token.quantile(request.luck.latency) * slowdown)
                + Micros((config.input_delay * (request.input - cached)).0 / 1000)
                + config.load_delay * u64::from(others);
        let speed = config.tokens_per_s.quantile(request.luck.speed)
            / (1.0 + config.load_slowdown * f64::from(others));
        Admission {
            arrived: now,
            queued: self.is_full(),
            limits: report(config.headers, &self.quotas),
            first_token,
            duration: first_token + Micros::from_secs_f64(output as f64 / speed * slowdown),
            ending,
            usage,
            counted_input,
            max_tokens: request.max_tokens,
            ticket: self.ledger.admitted,
        }
    }
}

/// What a client makes of a status that comes with no telling words.
fn error_of(status: u16) -> CallError {
    let kind = match status {
        401 | 404 | 405 | 407 | 501 => ErrorKind::Fatal,
        403 => ErrorKind::Forbidden,
        503 | 529 => ErrorKind::Unavailable,
        500.. => ErrorKind::Server,
        _ => ErrorKind::BadRequest,
    };
    CallError::new(kind, status)
}

impl GatewayConfig {
    /// What a call takes from a limit as it is admitted.
    #[inline]
    pub fn charge_on_arrival(
        &self,
        dimension: Dimension,
        counted_input: u64,
        max_tokens: u64,
    ) -> u64 {
        let reserved = if self.max_tokens_charge == MaxTokensCharge::None { 0 } else { max_tokens };
        match dimension {
            Dimension::Requests => 1,
            Dimension::InputTokens => counted_input,
            Dimension::OutputTokens => reserved,
            Dimension::Tokens => counted_input.saturating_add(reserved),
        }
    }

    /// What a call has taken from a limit once it has ended.
    #[inline]
    pub fn net_charge(
        &self,
        dimension: Dimension,
        counted_input: u64,
        max_tokens: u64,
        output: u64,
    ) -> u64 {
        match self.max_tokens_charge {
            MaxTokensCharge::Kept => self.charge_on_arrival(dimension, counted_input, max_tokens),
            _ => {
                self.charge_on_arrival(dimension, counted_input, 0)
                    + if dimension.counts_output() { output } else { 0 }
            }
        }
    }

    /// How a call with this draw ends, and the share of its output that it streams.
    #[inline]
    fn ending(&self, draw: f64) -> (Ending, f64) {
        let past_errors = draw - self.error_rate;
        let past_cuts = past_errors - self.cut_rate;
        if past_errors < 0.0 {
            (Ending::ServerError, 0.0)
        } else if past_cuts < 0.0 {
            (Ending::Cut, past_errors / self.cut_rate)
        } else if past_cuts < self.hang_rate {
            (Ending::Hang, past_cuts / self.hang_rate)
        } else if past_cuts - self.hang_rate < self.error_finish_rate {
            (Ending::ErrorFinish, (past_cuts - self.hang_rate) / self.error_finish_rate)
        } else {
            (Ending::Complete, 1.0)
        }
    }
}
