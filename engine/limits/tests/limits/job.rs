//! Drives a pacer through a job of one-call prompts, in virtual time.

use std::collections::VecDeque;

use fanout_limits::*;

const FAILURE_TIME: Micros = Micros::millis(50);
const FIRST_TOKEN_TIME: Micros = Micros::millis(100);
const REPLY_TIME: Micros = Micros::secs(1);

pub const DEMAND: Demand = Demand { input: 1000, cached: 0, max_tokens: 2000, yields_to: 0 };
pub const USAGE: Usage = Usage { input: 1000, cached: 0, cache_write: 0, output: 100 };

/// A call as a server gets it.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// In seconds.
    pub at: f64,
    /// There is none for a canary.
    pub prompt: Option<usize>,
    /// The other calls that are being served.
    pub in_flight: usize,
}

pub type Response = Result<LimitReport, CallError>;

pub fn served() -> Response {
    Ok(LimitReport::default())
}

pub fn failed(kind: ErrorKind, status: u16) -> Response {
    Err(CallError::new(kind, status))
}

pub fn throttled_for(seconds: u64) -> CallError {
    let retry_after = Some(Micros::secs(seconds));
    CallError { retry_after, ..CallError::new(ErrorKind::Throttled, 429) }
}

#[derive(Clone, Copy)]
pub struct Job {
    pub prompts: usize,
    pub concurrency: usize,
    pub config: PacerConfig,
    pub deadline: Micros,
    pub patience: Micros,
    /// Whether failures come after the first token.
    pub fails_mid_stream: bool,
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub seconds: f64,
    pub done: usize,
    pub failed: Vec<usize>,
    pub errors: usize,
    pub requests: Vec<Request>,
    pub stop: Option<Recovery>,
    pub warnings: Vec<String>,
}

impl Outcome {
    /// When this prompt was sent, or with `None` the canaries.
    pub fn times_of(&self, prompt: Option<usize>) -> Vec<f64> {
        self.requests.iter().filter(|it| it.prompt == prompt).map(|it| it.at).collect()
    }

    pub fn sent_between(&self, from: f64, to: f64) -> usize {
        self.requests.iter().filter(|it| (from..to).contains(&it.at)).count()
    }
}

enum Due {
    FirstToken(LimitReport),
    End(Result<(), CallError>),
    Retry,
}

impl Job {
    pub fn of(prompts: usize, concurrency: usize) -> Self {
        let (config, deadline, patience) = (PacerConfig::default(), Micros::NEVER, Micros::NEVER);
        Self { prompts, concurrency, config, deadline, patience, fails_mid_stream: false }
    }

    pub fn run(self, mut server: impl FnMut(Request) -> Response) -> Outcome {
        let (mut pacer, mut now) = (Pacer::new(&self.config), Micros::ZERO);
        let mut calls = vec![(SentCall::default(), Retries::default()); self.prompts];
        let mut waiting: VecDeque<_> = (0..self.concurrency.min(self.prompts)).collect();
        let mut unstarted = waiting.len()..self.prompts;
        let (mut agenda, mut outcome) = (Vec::<(Micros, usize, Due)>::new(), Outcome::default());
        while outcome.stop.is_none() && outcome.done + outcome.failed.len() < self.prompts {
            let mut wake_at = Micros::NEVER;
            while let Some(&prompt) = waiting.front() {
                let (call, retries) = &mut calls[prompt];
                match pacer.try_send(now, DEMAND, retries) {
                    Ok(sent) => *call = sent,
                    Err(wait) => {
                        wake_at = wait.until;
                        break;
                    }
                }
                waiting.pop_front();
                let request = Request {
                    at: now.as_secs_f64(),
                    prompt: Some(prompt).filter(|_| !call.is_canary),
                    in_flight: agenda.iter().filter(|it| matches!(it.2, Due::End(Ok(())))).count(),
                };
                outcome.requests.push(request);
                let response = server(request);
                let has_begun = response.is_ok() || self.fails_mid_stream;
                if has_begun {
                    let limits = response.clone().unwrap_or_default();
                    agenda.push((now + FIRST_TOKEN_TIME, prompt, Due::FirstToken(limits)));
                }
                let time = if has_begun { REPLY_TIME } else { FAILURE_TIME };
                agenda.push((now + time, prompt, Due::End(response.map(drop))));
            }
            agenda.sort_by_key(|due| due.0);
            if agenda.first().is_none_or(|due| wake_at < due.0) {
                assert!(now < wake_at && wake_at < Micros::secs(86_400), "stuck at {now}");
                now = wake_at;
                continue;
            }
            let (at, prompt, due) = agenda.remove(0);
            let (call, retries) = &mut calls[prompt];
            now = at;
            match due {
                Due::Retry => waiting.push_back(prompt),
                Due::FirstToken(limits) => pacer.on_first_token(now, call, &limits),
                Due::End(Ok(())) => {
                    pacer.on_replied(now, call, USAGE, None, retries);
                    outcome.done += usize::from(!call.is_canary);
                    waiting.extend(if call.is_canary { Some(prompt) } else { unstarted.next() });
                }
                Due::End(Err(error)) => {
                    let (Self { deadline, patience, .. }, error) = (self, &error);
                    let failure = Failure {
                        now,
                        call,
                        error,
                        deadline,
                        patience,
                        is_charged: false,
                        jitter: &|| 1.0,
                    };
                    let (recovery, warning) = pacer.on_failed(failure, retries);
                    outcome.errors += 1;
                    outcome.warnings.extend(warning);
                    match recovery {
                        Recovery::Requeue => waiting.push_back(prompt),
                        Recovery::RetryAfter(wait) => agenda.push((now + wait, prompt, Due::Retry)),
                        Recovery::Fail => {
                            outcome.failed.push(prompt);
                            waiting.extend(unstarted.next());
                        }
                        stop => outcome.stop = Some(stop),
                    }
                }
            }
        }
        assert!(outcome.stop.is_some() || pacer.in_flight() == 0);
        Outcome { seconds: now.as_secs_f64(), ..outcome }
    }
}

/// The gaps between these times, in milliseconds.
pub fn gaps(times: &[f64]) -> Vec<u64> {
    times.windows(2).map(|pair| ((pair[1] - pair[0]) * 1e3).round() as u64).collect()
}
