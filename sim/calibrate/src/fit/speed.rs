//! How fast a gateway answers, and how that changes with input and load.

use fanout_lab::words::{counted, grouped};

use super::role::write_or_assume;
use super::sample::{FEW, Line, Sample, Unit, mean};
use super::timeline::TimedCall;
use crate::evidence::LoggedCall;
use crate::writer::{ScenarioWriter, rounded, seconds};

/// A reply that takes less than this many seconds after its first token was not streamed.
const INSTANT: f64 = 0.001;
/// Input or load that changes a time by less than this share, from least to most, is left out.
const NOTABLE: f64 = 0.05;

/// An answered call, less the time that it waited in a queue.
#[derive(Clone, Copy)]
struct Service {
    first_token: Option<f64>,
    duration: Option<f64>,
    uncached: f64,
    output: f64,
    /// The other calls being served as it began, and on average until it ended.
    others: Option<(f64, f64)>,
}

impl Service {
    fn streaming(&self) -> Option<f64> {
        Some((self.duration? - self.first_token?).max(INSTANT / 10.0)).filter(|_| self.output > 0.0)
    }
}

/// `waits` are those of the calls in `timeline`, and their mean has the standard error `wait_error`.
pub(super) fn write(
    writer: &mut ScenarioWriter,
    calls: &[&LoggedCall],
    timeline: &[TimedCall],
    waits: &[f64],
    wait_error: f64,
    inherits: bool,
) {
    let mut services = services(calls, timeline, waits);
    let streamed =
        services.iter().filter_map(Service::streaming).filter(|&time| time >= INSTANT).count();
    let timed = services.iter().filter(|service| service.first_token.is_some()).count();
    if timed == 0 || streamed * 2 < services.iter().filter_map(Service::streaming).count() {
        match split_durations(&mut services) {
            Some((first_token, basis)) => writer.set("first_token", seconds(first_token), basis),
            None => write_or_assume(writer, "first_token", None, "call"),
        }
        for key in ["input_delay", "load_delay"].into_iter().filter(|_| inherits) {
            writer.set(key, seconds(0.0), "assumed: first tokens were not logged");
        }
    } else {
        write_first_token(writer, &services, wait_error, inherits);
    }
    write_speed(writer, &services);
}

fn services(calls: &[&LoggedCall], timeline: &[TimedCall], waits: &[f64]) -> Vec<Service> {
    let service = |call: &&LoggedCall| Service {
        first_token: call.first_token,
        duration: call.duration,
        uncached: call.usage.input.saturating_sub(call.usage.cached) as f64,
        output: call.usage.output as f64,
        others: None,
    };
    let mut services: Vec<Service> = calls.iter().map(service).collect();
    let served = timeline.iter().zip(waits).filter(|(call, _)| call.is_admitted);
    let served: Vec<_> = served
        .map(|(call, wait)| (call.index, *wait, (call.start + wait).min(call.began()), call.end))
        .collect();
    let load = Occupancy::of(served.iter().map(|&(_, _, from, to)| (from, to)));
    for (rank, (index, wait, from, to)) in served.into_iter().enumerate() {
        let service = &mut services[index];
        let wait = wait.min(service.first_token.unwrap_or(wait));
        service.first_token = service.first_token.map(|time| time - wait);
        service.duration = service.duration.map(|time| time - wait);
        service.others = (to > from).then(|| (load.before(from, rank), load.mean(from, to) - 1.0));
    }
    let answered = services.into_iter().zip(calls).filter(|(_, call)| call.is_answered());
    answered.map(|(service, _)| service).collect()
}

fn write_first_token(
    writer: &mut ScenarioWriter,
    services: &[Service],
    wait_error: f64,
    inherits: bool,
) {
    let timed = || services.iter().filter_map(|service| Some((service, service.first_token?)));
    let by_input: Vec<_> = timed().map(|(service, time)| (service.uncached, time)).collect();
    let loads: Vec<_> = timed().map(|(service, _)| service.others.unwrap_or_default().0).collect();
    let per_token = reading_time(&by_input, &loads);
    let unread = || timed().map(|(service, time)| (service, time - per_token * service.uncached));
    let by_load: Vec<_> =
        unread().filter_map(|(service, time)| Some((service.others?.0, time))).collect();
    let per_other = rising(&by_load).map_or(0.0, |line| line.slope);
    let alone = unread().zip(&loads).map(|((_, time), load)| (time - per_other * load).max(0.0));
    let error = libm::hypot(wait_error, load_error(&by_load));
    let whole = Sample::of(Unit::Seconds, timed().map(|(_, time)| time));
    if let Some((alone, whole)) = Sample::of(Unit::Seconds, alone).zip(whole) {
        let parts = if per_token + per_other > 0.0 { ", with the delay below" } else { "" };
        writer.set("first_token", alone.doubted(error).quantity(), whole.described("call") + parts);
    }
    if per_token > 0.0 || inherits {
        let basis = basis(&by_input, "with", "uncached tokens");
        writer.set("input_delay", seconds(1000.0 * per_token), basis);
    }
    if per_other > 0.0 || inherits {
        writer.set("load_delay", seconds(per_other), basis(&by_load, "beside", "others"));
    }
}

/// What a token of input adds to the wait at one and the same load. A run's first calls are both
/// uncached and crowded, and a crowd's delay must not be charged to a long prompt later.
fn reading_time(by_input: &[(f64, f64)], loads: &[f64]) -> f64 {
    let usual_load = mean(loads.iter().copied());
    let at_usual_load = |values: Vec<f64>| {
        let points: Vec<_> = loads.iter().copied().zip(values).collect();
        let slope = Line::through(&points).map_or(0.0, |line| line.slope);
        points.into_iter().map(move |(load, value)| value - slope * (load - usual_load))
    };
    let (inputs, times): (Vec<_>, Vec<_>) = by_input.iter().copied().unzip();
    // Reading cannot take longer than the whole wait.
    let most = mean(times.iter().copied()) / mean(inputs.iter().copied());
    let points: Vec<_> = at_usual_load(inputs).zip(at_usual_load(times)).collect();
    // Nor does it grow faster than the square of the input, which is twice as steep.
    let line = rising(&points).filter(|line| !line.is_steeper_than(2.0 * most));
    line.map_or(0.0, |line| line.slope.min(most))
}

fn write_speed(writer: &mut ScenarioWriter, services: &[Service]) {
    // Some servers set a call's speed as it begins, and others share their time as it goes.
    let loads: [fn((f64, f64)) -> f64; 2] = [|others| others.0, |others| others.1];
    let against = |load: fn((f64, f64)) -> f64| {
        let point = |service: &Service| {
            Some((load(service.others?), service.streaming()? / service.output))
        };
        let points: Vec<_> = services.iter().filter_map(point).collect();
        (load, rising(&points), points)
    };
    let [at_start, throughout] = loads.map(against);
    let clarity = |line: Option<Line>| line.map_or(0.0, Line::clarity);
    let (load, line, points) =
        if clarity(at_start.1) > clarity(throughout.1) { at_start } else { throughout };
    // At worst, calls share one processor evenly.
    let slowdown = line.map_or(0.0, |line| line.slope / line.intercept.max(line.slope));
    let alone = services.iter().filter_map(|service| {
        let crowding = 1.0 + slowdown * service.others.map_or(0.0, load);
        Some((service.output / service.streaming()? * crowding, service.output))
    });
    write_or_assume(writer, "tokens_per_s", Sample::weighted(Unit::Speed, alone.collect()), "call");
    match points.iter().any(|&(others, _)| others >= 0.5) {
        true => writer.set("load_slowdown", rounded(slowdown), basis(&points, "beside", "others")),
        false => writer.set("load_slowdown", 0, "assumed: no calls are known to have overlapped"),
    }
}

/// The line of a time against a count, if it clearly rises.
fn rising(points: &[(f64, f64)]) -> Option<Line> {
    let (least, most) = count_range(points);
    Line::through(points).filter(|line| {
        points.len() >= FEW
            && line.is_steeper_than(0.0)
            && most - least >= 0.5
            && line.slope * (most - least) > NOTABLE * (line.intercept + line.slope * least)
    })
}

/// How far a time may be off at some other load, up to the most that was seen. An effect too small
/// to be told from none may still be there.
fn load_error(points: &[(f64, f64)]) -> f64 {
    let (usual, most) = (mean(points.iter().map(|point| point.0)), count_range(points).1);
    let distance = libm::hypot(most / 12_f64.sqrt(), most / 2.0 - usual);
    let line = Line::through(points).filter(|line| line.slope_error.is_finite());
    line.map_or(0.0, |line| line.slope_error * distance)
}

fn count_range(points: &[(f64, f64)]) -> (f64, f64) {
    points.iter().fold((f64::INFINITY, 0.0), |(least, most), &(count, _)| {
        (least.min(count.max(0.0)), most.max(count))
    })
}

fn basis(points: &[(f64, f64)], relation: &str, counts: &str) -> String {
    let (least, most) = count_range(points);
    let calls = counted(grouped(points.len() as u64), "call");
    match points.len() {
        0 => "assumed: no call shows it".to_owned(),
        _ => format!("{calls}, {relation} {least:.0} to {most:.0} {counts}"),
    }
}

/// Without first tokens, the part of a call's time that does not grow with its output stands in.
fn split_durations(services: &mut [Service]) -> Option<(f64, String)> {
    let points: Vec<_> =
        services.iter().filter_map(|service| Some((service.output, service.duration?))).collect();
    let shortest = points.iter().map(|point| point.1).min_by(f64::total_cmp)?;
    let calls = counted(grouped(points.len() as u64), "call");
    let (fixed, basis) = match Line::through(&points) {
        Some(line) => (
            line.intercept,
            format!(
                "{calls}: not logged, so the part of their time that does not grow with output"
            ),
        ),
        None => (shortest / 4.0, format!("assumed: a quarter of the time of {calls}")),
    };
    let fixed = fixed.clamp(0.0, 0.95 * shortest.max(0.0));
    services.iter_mut().for_each(|service| service.first_token = Some(fixed));
    Some((fixed, basis))
}

/// How many calls were being served, over time.
struct Occupancy {
    /// Each time that the count changed, the count from then on, and its integral until then.
    steps: Vec<(f64, f64, f64)>,
    ends: Vec<f64>,
}

impl Occupancy {
    fn of(spans: impl Iterator<Item = (f64, f64)> + Clone) -> Self {
        let mut changes: Vec<_> =
            spans.clone().flat_map(|(from, to)| [(from, 1.0), (to, -1.0)]).collect();
        changes.sort_by(|a, b| a.0.total_cmp(&b.0));
        let steps = changes.into_iter().scan((0.0, 0.0, 0.0), |step, (at, change)| {
            *step = (at, step.1 + change, step.2 + step.1 * (at - step.0));
            Some(*step)
        });
        let mut ends: Vec<_> = spans.map(|(_, to)| to).collect();
        ends.sort_by(f64::total_cmp);
        Self { steps: steps.collect(), ends }
    }

    fn step(&self, at: f64) -> (f64, f64, f64) {
        self.steps[self.steps.partition_point(|step| step.0 <= at).max(1) - 1]
    }

    /// Those ahead of the call with this `rank` by arrival, as its service began.
    fn before(&self, at: f64, rank: usize) -> f64 {
        let earlier = rank.saturating_sub(self.ends.partition_point(|&end| end <= at));
        (self.step(at).1 - 1.0).clamp(0.0, earlier as f64)
    }

    fn mean(&self, from: f64, to: f64) -> f64 {
        let integral = |at: f64| {
            let (since, count, until_then) = self.step(at);
            until_then + count * (at - since)
        };
        (integral(to) - integral(from)) / (to - from)
    }
}
