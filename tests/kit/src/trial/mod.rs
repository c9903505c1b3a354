//! Jobs and gateways drawn at random, so that the scheduler is tested and measured on cases that
//! nobody chose. The same seed always gives the same trial.

mod crash;
mod dice;
mod gateways;
mod invariants;
mod scripts;
mod workloads;

use std::fmt;

use fanout_core::{Budget, Concurrency, Dispatch, Micros, Policy, Settings, Usd};
use fanout_gateway::{GatewayConfig, Incident};
use fanout_lab::{Experiment, Scenario};

pub use self::crash::CrashTrial;
use self::dice::Dice;
pub use self::invariants::Violation;

/// The files of `scenarios/` on which pacing is measured, beside random trials.
pub const MEASURED: &str =
    "roomy request-bound input-bound reserving short-burst windowed narrow blind outage";

/// An experiment, and the settings and seed to run it with.
#[derive(Clone, Debug)]
pub struct Trial {
    /// The seed that it was drawn from, and runs with.
    pub seed: u64,
    /// The job and its gateways.
    pub experiment: Experiment,
    /// The settings.
    pub settings: Settings,
    shape: &'static str,
    /// If there is one, it adds the agents, and the experiment has none.
    script: Option<Scenario>,
}

impl Trial {
    /// A job of 40 to 200 agents on a gateway that limits it but can serve every call, under
    /// `paced` and `auto`.
    pub fn realistic(seed: u64) -> Self {
        let mut dice = Dice::new(seed, "realistic");
        let (mut experiment, shape) = workloads::realistic(&mut dice);
        let settings = Settings {
            concurrency: Concurrency::Auto,
            timeout: Micros::secs(48 * 3600),
            ..Settings::default()
        };
        gateways::limit(&mut dice, &mut experiment, &settings, seed);
        Self { seed, experiment, settings, shape, script: None }
    }

    /// A small plan, task graph or script under any policy, with faults, budgets and guardrails
    /// that bite.
    pub fn hostile(seed: u64) -> Self {
        let mut dice = Dice::new(seed, "hostile");
        let (mut experiment, shape) = workloads::tangled(&mut dice);
        let mut settings = Settings {
            policy: if dice.chance(0.6) { Policy::Paced } else { dice.pick(&Policy::ALL) },
            concurrency: dice.pick(&[1, 1, 2, 3, 5, 15].map(Concurrency::Fixed)),
            dispatch: dice.pick(&[Dispatch::Ready, Dispatch::Phases]),
            queue: dice.pick(&[1, 3, 100]),
            max_concurrency: dice.pick(&[4, 64]),
            ..Settings::default()
        };
        settings.concurrency =
            dice.maybe(0.3, |_| Concurrency::Auto).unwrap_or(settings.concurrency);
        gateways::limit(&mut dice, &mut experiment, &settings, seed);
        experiment.gateways.iter_mut().for_each(|gateway| gateways::worsen(&mut dice, gateway));
        settings.budget = Budget {
            usd: dice.maybe(0.2, |dice| Usd::from(dice.spread(0.01, 3.0))),
            tokens: dice.maybe(0.1, |dice| dice.spread(100.0, 50_000.0) as u64),
        };
        settings.timeout =
            dice.maybe(0.1, |dice| dice.time(1.0, 300.0)).unwrap_or(settings.timeout);
        settings.stall_timeout =
            dice.maybe(0.1, |dice| dice.time(2.0, 60.0)).unwrap_or(settings.stall_timeout);
        settings.max_rounds =
            dice.maybe(0.05, |dice| dice.whole(1, 4)).unwrap_or(settings.max_rounds);
        settings.max_agents = dice.maybe(0.05, |dice| dice.whole(1, 20));
        // A script takes the place of the job that the gateways were sized for.
        let models = experiment.gateways.len() as u32;
        let script = dice.maybe(0.2, |dice| scripts::scenario(dice, models));
        if script.is_some() {
            workloads::clear(&mut experiment);
        }
        Self { seed, experiment, settings, shape, script }
    }
}

/// One line that says what was drawn, after its script if it has one.
impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.script {
            Some(script) => write!(f, "{}\nscript", script.source.text())?,
            None => write!(f, "{} of {}", self.shape, self.experiment.graph.agents().len())?,
        }
        for gateway in &self.experiment.gateways {
            for (dimension, limit) in gateway.per_minute.iter() {
                write!(f, ", {} {limit}", dimension.key())?;
            }
            let GatewayConfig { limiter, period, headers, max_tokens_charge: charge, .. } = gateway;
            write!(f, ", {limiter:?} of {period}, headers {headers:?}, max_tokens {charge:?}")?;
            let traits = [
                (gateway.retry_after, "hints"),
                (gateway.rejections_count, "refusals count"),
                (gateway.cache_ttl.is_some(), "cache"),
                (gateway.bills_abandoned, "bills abandoned calls"),
                (gateway.cost_factor.is_some(), "names its cost"),
            ];
            for (_, name) in traits.iter().filter(|(has, _)| *has) {
                write!(f, ", {name}")?;
            }
            if gateway.bad_prompt_rate > 0.0 {
                let GatewayConfig { bad_prompt_rate: rate, bad_prompt_status: status, .. } =
                    gateway;
                write!(f, ", {rate} of prompts get {status}")?;
            }
            if let Some(cap) = gateway.max_in_flight {
                write!(f, ", {cap} in flight ({:?})", gateway.overflow)?;
            }
            for Incident { kind, at, lasts } in &gateway.incidents {
                write!(f, ", {kind:.2?} at {at} for {lasts}")?;
            }
        }
        Ok(())
    }
}
