//! Tunes a scenario from Rust: `FANOUT_SCENARIO=path cargo bench`.
//!
//! Each concurrency from 5 to 15 is measured twice: in finished agents per simulated minute, and in
//! the CPU time that scheduling and simulating one run takes. A third group checks that a call
//! costs about the same in a job a hundred times the size.

mod clocks;

use std::hint::black_box;
use std::ops::RangeInclusive;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use criterion::measurement::Measurement;
use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use fanout_core::source::{Diagnostics, Source};
use fanout_core::{Concurrency, Settings};
use fanout_lab::{Forecaster, Overrides, Row, Scenario, SweepSetting, Verdict, sweep};

use clocks::{CpuTime, SimulatedTime};

const DEFAULT: &str = include_str!("../../scenarios/default.toml");
const LEVELS: RangeInclusive<u32> = 5..=15;
const VERDICT_SEEDS: u64 = 30;

fn main() -> ExitCode {
    tune().map_or_else(
        |errors| {
            eprintln!("{errors}");
            ExitCode::from(2)
        },
        |()| ExitCode::SUCCESS,
    )
}

fn tune() -> Result<(), Diagnostics> {
    let scenario = match std::env::var_os("FANOUT_SCENARIO") {
        Some(path) => Scenario::load(Path::new(&path), &Overrides::default())?,
        None => built_in(DEFAULT)?,
    };
    let job = scenario.forecaster();
    let levels: Vec<Concurrency> = LEVELS.map(Concurrency::Fixed).collect();
    let grid = SweepSetting::grid(&[scenario.settings.policy], &levels);
    let rows = sweep(&*job, &scenario.settings, &grid, 1..1 + VERDICT_SEEDS, &|| ());

    measure_throughput(&mut configured(SimulatedTime), &*job, &scenario.settings, &rows);
    let mut criterion = configured(CpuTime);
    measure_engine(&mut criterion, &*job, &scenario.settings, &grid);
    measure_scale(&mut criterion)?;
    criterion.final_summary();

    let verdict = Verdict::new(&rows, &*job, &scenario.environment);
    println!("Charts: target/criterion/report/index.html\n");
    verdict.explanation().iter().for_each(|sentence| println!("{sentence}"));
    println!("Best setting for {}: {}", scenario.name, verdict.headline());
    Ok(())
}

fn built_in(text: &str) -> Result<Scenario, Diagnostics> {
    Scenario::parse(&Source::new("default.toml", text), &Overrides::default())
}

fn configured<M: Measurement>(measurement: M) -> Criterion<M> {
    Criterion::default()
        .with_measurement(measurement)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_millis(1500))
        .sample_size(30)
        .nresamples(10_000)
        .configure_from_args()
}

/// Every iteration has a new seed, so the spread is that of the workload and the gateway.
fn measure_throughput(
    criterion: &mut Criterion<SimulatedTime>,
    job: &dyn Forecaster,
    base: &Settings,
    rows: &[Row],
) {
    let mut group = criterion.benchmark_group("simulated throughput");
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(1));
    for Row { setting, agents_per_minute: rate, .. } in rows {
        if rate.p5 == rate.p95 {
            // Criterion cannot estimate the density of samples that are all the same.
            println!(
                "simulated throughput/{}: always {:.2} agents/min",
                setting.concurrency, rate.p50
            );
            continue;
        }
        let (settings, mut seeds) = (setting.over(base), 1..);
        let seconds_per_agent = |seed| {
            let summary = job.run(&settings, seed).summary;
            summary.elapsed.as_secs_f64() / f64::from(summary.agents.done.max(1))
        };
        group.bench_function(BenchmarkId::from_parameter(setting.concurrency), |bencher| {
            bencher.iter_custom(|runs| {
                seeds.by_ref().take(runs as usize).map(seconds_per_agent).sum()
            });
        });
    }
}

fn measure_engine(
    criterion: &mut Criterion<CpuTime>,
    job: &dyn Forecaster,
    base: &Settings,
    grid: &[SweepSetting],
) {
    let mut group = criterion.benchmark_group("engine CPU per run");
    group.sampling_mode(SamplingMode::Flat);
    for setting in grid {
        let (settings, mut seed) = (setting.over(base), 0);
        group.bench_function(BenchmarkId::from_parameter(setting.concurrency), |bencher| {
            bencher.iter(|| {
                seed += 1;
                black_box(job.run(&settings, seed))
            });
        });
    }
}

/// The target is that 20,000 agents keep at least half the calls per CPU-second of 200.
fn measure_scale(criterion: &mut Criterion<CpuTime>) -> Result<(), Diagnostics> {
    let mut group = criterion.benchmark_group("calls per CPU-second by agents");
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    for agents in [200, 20_000] {
        let (workers, judges) =
            (format!("agents = {}", agents / 2), format!("agents = {}", agents / 2 - 1));
        let phases = DEFAULT
            .replace("agents = 100", &workers)
            .replace("agents = 99\n", &format!("{judges}\n"));
        // The synth reads every judge, which at this size no token limit would admit.
        let scenario = built_in(&format!(
            "{phases}input_tpm = 'none'\n[engine]\nmax_agents = {agents}\ntimeout = '30d'"
        ))?;
        let job = scenario.forecaster();
        group.throughput(Throughput::Elements(job.run(&scenario.settings, 1).summary.calls.sent));
        group.bench_function(BenchmarkId::from_parameter(agents), |bencher| {
            bencher.iter(|| black_box(job.run(&scenario.settings, 1)))
        });
    }
    Ok(())
}
