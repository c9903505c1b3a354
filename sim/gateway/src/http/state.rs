//! The gateways on the real clock, and what they remember of past calls.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use fanout_core::random::{key_of, stream};
use fanout_core::{Micros, Usage, Usd};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::Setup;
use super::prompt::Prompt;
use crate::{Admission, Ending, Gateway, Ledger, Luck, PreviousCall, Refusal, Request};

const LUCK: u64 = key_of("served call");
const PROMPT: u64 = key_of("served prompt");

/// Distinct requests remembered for each gateway. Past this it forgets them all, as a restart would.
const REMEMBERED_REQUESTS: usize = 500_000;

pub(super) struct Shared {
    pub setup: Setup,
    first_call: OnceLock<Instant>,
    /// The gateway of each of `setup.models`, then the shared one.
    lanes: Vec<Mutex<Lane>>,
}

struct Lane {
    gateway: Gateway,
    history: HashMap<u64, History>,
    /// Wakes each queued call, by ticket.
    waiting: HashMap<u64, oneshot::Sender<()>>,
}

/// What has happened to one distinct request.
#[derive(Clone, Copy, Default)]
struct History {
    admissions: u64,
    last_success: Option<PreviousCall>,
}

impl Shared {
    pub fn new(setup: Setup) -> Self {
        let configs = setup.models.iter().map(|(_, config)| config).chain([&setup.gateway]);
        let lanes = configs.map(|config| {
            let gateway = Gateway::new(config.clone());
            Mutex::new(Lane { gateway, history: HashMap::new(), waiting: HashMap::new() })
        });
        Self { lanes: lanes.collect(), first_call: OnceLock::new(), setup }
    }

    pub fn lane_of(&self, model: &str) -> usize {
        let models = &self.setup.models;
        models.iter().position(|(name, _)| name == model).unwrap_or(models.len())
    }

    pub fn config(&self, lane: usize) -> &crate::GatewayConfig {
        self.setup.models.get(lane).map_or(&self.setup.gateway, |(_, config)| config)
    }

    pub fn ledgers(&self) -> impl Iterator<Item = Ledger> {
        (0..self.lanes.len()).map(|lane| self.lane(lane).gateway.ledger())
    }

    /// Admits a call or turns it away.
    ///
    /// Its luck depends on its content and on how often that was admitted before, so neither the
    /// order of arrival nor a refusal changes it, and a retry after a fault gets new luck.
    pub fn admit(self: &Arc<Self>, prompt: &Prompt) -> Result<AdmittedCall, Refusal> {
        let (lane_index, key) = (self.lane_of(&prompt.model), prompt.key());
        let mut lane = self.lane(lane_index);
        if lane.history.len() >= REMEMBERED_REQUESTS {
            lane.history.clear();
        }
        let repeat = lane.history.get(&key).map_or(0, |history| history.admissions);
        let mut draws = stream(self.setup.seed, key, LUCK, repeat);
        let request = Request {
            input: prompt.input_tokens,
            max_tokens: prompt.max_tokens.unwrap_or(self.setup.max_tokens),
            output: self.setup.output_tokens.count(draws.unit()).min(self.setup.max_tokens).max(1),
            previous: prompt
                .prefixes
                .iter()
                .rev()
                .find_map(|key| lane.history.get(key)?.last_success),
            prompt_draw: stream(self.setup.seed, prompt.first_key(), PROMPT, 0).unit(),
            luck: Luck::draw(&mut draws),
        };
        let admission = lane.gateway.arrive(self.now(), &request)?;
        lane.history.entry(key).or_default().admissions += 1;
        let place = admission.queued.then(|| {
            let (sender, receiver) = oneshot::channel();
            lane.waiting.insert(admission.ticket, sender);
            receiver
        });
        Ok(AdmittedCall {
            shared: self.clone(),
            lane: lane_index,
            key,
            place,
            began: Instant::now(),
            admission,
            hits_cap: request.output > request.max_tokens,
            seed: key ^ self.setup.seed ^ repeat,
        })
    }

    fn lane(&self, index: usize) -> MutexGuard<'_, Lane> {
        self.lanes[index].lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn now(&self) -> Micros {
        self.first_call.get_or_init(Instant::now).elapsed().into()
    }
}

/// An admitted call. Dropping it bills what it has streamed and frees its place, however it ended.
pub(super) struct AdmittedCall {
    shared: Arc<Shared>,
    lane: usize,
    key: u64,
    /// Set while the call is queued.
    place: Option<oneshot::Receiver<()>>,
    began: Instant,
    pub admission: Admission,
    /// Whether the reply would have been longer than the request allows.
    pub hits_cap: bool,
    /// Picks the reply's content.
    pub seed: u64,
}

impl AdmittedCall {
    pub async fn wait_for_place(&mut self) {
        if let Some(place) = &mut self.place {
            let _ = place.await;
            (self.place, self.began) = (None, Instant::now());
        }
    }

    /// How long its end waits, if it is ready now.
    pub fn relay(&self) -> Micros {
        self.shared.lane(self.lane).gateway.relay(self.shared.now())
    }

    /// The cost that its reply names, if replies do.
    pub fn reported_cost(&self) -> Option<Usd> {
        let price = self.shared.setup.prices.get(self.lane)?;
        self.shared.config(self.lane).reported_cost(price, self.admission.usage)
    }

    /// How long it has been served.
    pub fn served(&self) -> Micros {
        self.began.elapsed().into()
    }
}

impl Drop for AdmittedCall {
    fn drop(&mut self) {
        let (admission, served) = (&self.admission, self.served());
        let was_served = self.place.is_none();
        let usage = if was_served { admission.usage_after(served) } else { Usage::default() };
        let mut lane = self.shared.lane(self.lane);
        let now = self.shared.now();
        if was_served && served >= admission.duration && admission.ending == Ending::Complete {
            let success = PreviousCall { input: usage.input, ended: now };
            lane.history.entry(self.key).or_default().last_success = Some(success);
        }
        lane.waiting.remove(&admission.ticket);
        let next = lane.gateway.finish(now, admission, usage);
        if let Some(place) = next.and_then(|ticket| lane.waiting.remove(&ticket)) {
            let _ = place.send(());
        }
    }
}
