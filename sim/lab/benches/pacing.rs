//! How near each policy comes to the lower bound, on the shipped scenarios and on random trials.
//!
//! `cargo bench -p fanout-lab --bench pacing` prints both. `-- scenarios` prints the first
//! alone, `-- FIRST..END` the trials of those seeds,
//! and `-- SEED` prints the events of one trial.

use std::ops::Range;

use fanout_core::{Concurrency, Micros, Policy, Settings};
use fanout_gateway::{GatewayConfig, HeaderStyle, MaxTokensCharge};
use fanout_lab::{Experiment, Overrides, Scenario, Simulation, Workload};
use fanout_testkit::trial::{MEASURED, Trial};
use rayon::prelude::*;

const WORST_SHOWN: usize = 10;

/// One policy's figures on one job, averaged over its seeds.
#[derive(Clone, Copy)]
struct Score {
    seconds: f64,
    over_bound: f64,
    throttled: f64,
    lost: f64,
    dollars: f64,
}

/// A job's name and its score under each of [`Policy::ALL`].
struct Scores(String, [Score; 5]);

impl Scores {
    fn measure(name: String, experiment: &Experiment, base: &Settings, seeds: Range<u64>) -> Self {
        let score = |policy| {
            let settings = Settings { policy, concurrency: Concurrency::Auto, ..base.clone() };
            let runs: Vec<_> = seeds.clone().map(|seed| experiment.run(&settings, seed)).collect();
            let mean = |figure: &dyn Fn(&Simulation) -> f64| {
                runs.iter().map(figure).sum::<f64>() / runs.len() as f64
            };
            Score {
                seconds: mean(&|run| run.summary.elapsed.as_secs_f64()),
                over_bound: mean(&|run| {
                    time_without_outages(experiment, run) / run.lower_bound.as_secs_f64()
                }),
                throttled: mean(&|run| run.summary.calls.throttled as f64),
                dollars: mean(&|run| run.summary.total_cost_usd.unwrap_or_default().dollars()),
                lost: mean(&|run| run.summary.agents.lost().into()),
            }
        };
        Self(name, Policy::ALL.map(score))
    }

    fn of(&self, policy: Policy) -> Score {
        self.1[policy as usize]
    }

    fn against_aimd(&self) -> f64 {
        self.of(Policy::Paced).seconds / self.of(Policy::Aimd).seconds
    }

    fn print(&self) {
        let Score { seconds, over_bound, throttled, lost, .. } = self.of(Policy::Paced);
        print!("{seconds:>8.0} {over_bound:>7.3} {throttled:>6.0} {lost:>5.1} | ");
        let Score { over_bound, throttled, .. } = self.of(Policy::Aimd);
        println!("{over_bound:>7.3} {throttled:>6.0} | {}", self.0);
    }
}

fn time_without_outages(experiment: &Experiment, run: &Simulation) -> f64 {
    let elapsed = run.summary.elapsed;
    let incidents = experiment.gateways[0].incidents.iter();
    let outages = incidents.filter(|incident| incident.kind.stops_calls());
    let lost: Micros = outages.map(|outage| outage.end().min(elapsed) - outage.at).sum();
    (elapsed - lost).as_secs_f64()
}

fn print_heading(title: &str) {
    println!("\n{title}\n paced s  /bound   429s  lost |    aimd   429s |");
}

fn print_summary(title: &str, jobs: &[&Scores]) {
    println!(
        "\n{title}\npolicy   time/bound  median     p95   worst  429s a run  lost a run  most lost"
    );
    let count = jobs.len() as f64;
    for policy in Policy::ALL {
        let scores = || jobs.iter().map(|job| job.of(policy));
        let mut ratios: Vec<_> = scores().map(|score| score.over_bound).collect();
        ratios.sort_by(f64::total_cmp);
        let geometric_mean =
            libm::exp(ratios.iter().map(|&ratio| libm::log(ratio)).sum::<f64>() / count);
        let [median, p95, worst] =
            [0.5, 0.95, 1.0].map(|share| ratios[((count - 1.0) * share).round() as usize]);
        let throttled = scores().map(|score| score.throttled).sum::<f64>() / count;
        let lost = scores().map(|score| score.lost).sum::<f64>() / count;
        let most_lost = scores().map(|score| score.lost).fold(0.0, f64::max);
        println!(
            "{:<8} {geometric_mean:>10.3} {median:>7.3} {p95:>7.3} {worst:>7.3} {throttled:>11.1} {lost:>11.3} {most_lost:>10.1}",
            policy.to_string()
        );
    }
    let costs = jobs.iter().map(|job| job.of(Policy::Paced).dollars / job.of(Policy::Aimd).dollars);
    println!("paced costs {:.3} times what aimd does on average", costs.sum::<f64>() / count);
    let slower = jobs.iter().filter(|job| job.against_aimd() > 1.03).count();
    let worst = jobs.iter().map(|job| job.against_aimd()).fold(0.0, f64::max);
    println!(
        "paced is over 3% slower than aimd on {slower} of {count}, and takes at worst {worst:.3} times as long"
    );
}

/// Whether the bound is near what can be reached. It is not where a limit on output can be overdrawn,
/// or holds reservations: the bound grants the first in full and ignores the second.
fn has_tight_bound(gateway: &GatewayConfig) -> bool {
    let limits_output = gateway.per_minute.iter().any(|(dimension, _)| dimension.counts_output());
    !limits_output || gateway.max_tokens_charge == MaxTokensCharge::Kept
}

fn random_trials(seeds: Range<u64>) {
    let measure = |seed| {
        let trial = Trial::realistic(seed);
        let name = format!("seed {seed}: {trial}");
        let scores = Scores::measure(name, &trial.experiment, &trial.settings, seed..seed + 1);
        (trial.experiment.gateways[0].clone(), scores)
    };
    let trials: Vec<_> = seeds.clone().into_par_iter().map(measure).collect();
    let those = |is_wanted: fn(&GatewayConfig) -> bool| -> Vec<_> {
        trials.iter().filter(|(gateway, _)| is_wanted(gateway)).map(|(_, scores)| scores).collect()
    };
    print_worst("furthest from a tight bound", those(has_tight_bound), |job| {
        job.of(Policy::Paced).over_bound
    });
    print_worst("worst against aimd", those(|_| true), Scores::against_aimd);
    print_worst("with most 429s", those(|_| true), |job| job.of(Policy::Paced).throttled);
    print_summary("Random trials with a tight bound", &those(has_tight_bound));
    print_summary(
        "Random trials without headers",
        &those(|gateway| gateway.headers == HeaderStyle::None),
    );
    print_summary(&format!("All random trials, seeds {seeds:?}"), &those(|_| true));
}

fn print_worst(title: &str, mut jobs: Vec<&Scores>, badness: fn(&Scores) -> f64) {
    jobs.sort_by(|a, b| badness(b).total_cmp(&badness(a)));
    print_heading(&format!("Random trials {title}"));
    jobs.iter().take(WORST_SHOWN).for_each(|job| job.print());
}

fn scenarios() {
    let measure = |name: &str| {
        let path = format!("{}/../../scenarios/{name}.toml", env!("CARGO_MANIFEST_DIR"));
        let scenario = Scenario::load(path.as_ref(), &Overrides::default())
            .expect("shipped scenarios are valid");
        let Workload::Plan(plan) = &scenario.workload else { panic!("{name} is not a plan") };
        Scores::measure(name.to_owned(), &scenario.experiment(plan), &scenario.settings, 1..11)
    };
    let all: Vec<_> = MEASURED.split(' ').map(measure).collect();
    print_heading("Scenarios, seeds 1 to 10");
    all.iter().for_each(Scores::print);
    print_summary("All scenarios", &Vec::from_iter(&all));
}

fn print_events(seed: u64) {
    let trial = Trial::realistic(seed);
    let (run, events) = trial.experiment.record(&trial.settings, seed);
    let Simulation { summary, lower_bound, bottleneck, .. } = run;
    eprintln!(
        "{trial}\ntook {} against a bound of {lower_bound} ({bottleneck:?})",
        summary.elapsed
    );
    events.iter().for_each(|event| println!("{}", serde_json::json!(event)));
}

fn main() {
    let number = |text: &str| text.parse().expect("seeds are whole numbers");
    match std::env::args().skip(1).find(|argument| !argument.starts_with('-')) {
        None => {
            random_trials(0..2000);
            scenarios();
        }
        Some(word) if word == "scenarios" => scenarios(),
        Some(seeds) => match seeds.split_once("..") {
            Some((first, end)) => random_trials(number(first)..number(end)),
            None => print_events(number(&seeds)),
        },
    }
}
