//! One frame of the live tree: a header, each phase's progress, and the agents that fit.

use std::ops::Range;

use console::measure_text_width;
use fanout_core::{Micros, WaitReason};
use fanout_history::{Agent, Overview, Phase, Status};
use fanout_lab::words::{compact, counted};
use fanout_report::facts;

use super::lines::{joined, replayed_tokens};
use crate::output::{BAD, BOLD, BUSY, DIM, DONE, Style, WARN};
use crate::views::table::{cut, fit};
use crate::views::{Size, marks};

const BAR_WIDTH: usize = 16;
/// The tokens, tool calls, cost and time at the end of a row.
const FIGURES_WIDTH: usize = 33;
/// In a window narrower than this, rows leave their figures out.
const NARROW: usize = 64;
/// This many failures keep their rows even when running agents go without.
const PINNED_FAILURES: usize = 3;

/// The lines of the tree at `now`, which fit `size`.
pub fn draw(overview: &Overview, title: &str, now: Micros, size: Size) -> Vec<String> {
    let room = size.rows.saturating_sub(1);
    let window = phases_in_view(overview, room);
    let (before, after) = (window.start, overview.phases.len() - window.end);
    let phases = &overview.phases[window];
    let folds = usize::from(before > 0) + usize::from(after > 0);
    let agents = agents_in_view(overview, phases, room.saturating_sub(phases.len() + folds));

    let widest = |texts: &mut dyn Iterator<Item = &String>| {
        texts.map(|text| measure_text_width(text)).max().unwrap_or(0)
    };
    let title_width = widest(&mut phases.iter().map(|phase| &phase.title)).min(size.columns / 4);
    let label_width =
        widest(&mut overview.agents.iter().map(|agent| &agent.label)).min(size.columns / 4);
    let mut lines = vec![header(overview, title, now)];
    lines.extend((before > 0).then(|| format!("{DIM}… {before} earlier{DIM:#}")));
    for (number, phase) in (before..).zip(phases) {
        lines.push(phase_line(overview, phase, title_width));
        let own = agents.iter().filter(|agent| agent.phase == number);
        lines.extend(own.map(|agent| agent_row(agent, now, label_width, size.columns)));
    }
    lines.extend((after > 0).then(|| format!("{DIM}… {after} later{DIM:#}")));
    lines.iter().take(size.rows).map(|line| cut(line, size.columns)).collect()
}

/// Every phase if they leave room for agents; otherwise a few, from the first that is at work.
fn phases_in_view(overview: &Overview, room: usize) -> Range<usize> {
    let (count, most) = (overview.phases.len(), (room / 3).max(1));
    if count <= most + 2 || count + overview.listed().count() <= room {
        return 0..count;
    }
    let first_with = |wanted: fn(Status) -> bool| {
        overview
            .phases
            .iter()
            .position(|phase| overview.agents_in(phase).any(|agent| wanted(agent.status)))
    };
    let first = first_with(Status::is_active).or_else(|| first_with(|status| !status.has_ended()));
    let start = first.unwrap_or(count).min(count - most);
    start..start + most
}

/// Every agent if they fit. Otherwise those that are finished or yet to start fold into their
/// phases' counts, and the rest are shown as far as there is room.
fn agents_in_view<'a>(overview: &'a Overview, phases: &'a [Phase], room: usize) -> Vec<&'a Agent> {
    let all = phases.iter().flat_map(|phase| overview.agents_in(phase));
    if all.clone().count() <= room {
        return all.collect();
    }
    let mut failed =
        all.clone().filter(|agent| matches!(agent.status, Status::Failed | Status::Escalated));
    let mut shown: Vec<&Agent> = failed.by_ref().take(PINNED_FAILURES.min(room / 2)).collect();
    shown.extend(
        all.filter(|agent| agent.status.is_active()).chain(failed).take(room - shown.len()),
    );
    shown.sort_by_key(|agent| agent.status.is_active());
    shown
}

fn header(overview: &Overview, title: &str, now: Micros) -> String {
    let (counts, totals) = (overview.counts(), &overview.totals);
    let budget =
        overview.budget.usd.map(|budget| format!(" of {budget} ({} held)", overview.held_usd));
    let counted = if budget.is_some() { &overview.all_tries } else { totals };
    let spent = counted.cost();
    let replayed = replayed_tokens(overview);
    joined([
        Some(format!("{BOLD}{}{BOLD:#}", cut(title, 24))),
        Some(now.to_string()),
        Some(format!("{}/{} agents", counts.done, counts.total)),
        (counts.failed > 0).then(|| format!("{BAD}{} failed{BAD:#}", counts.failed)),
        Some(facts::spent(spent) + &spent.and(budget).unwrap_or_default()),
        facts::doubtful(counted.doubtful),
        Some(format!("{} in, {} out", compact(totals.usage.input), compact(totals.usage.output))),
        (counts.replayed > 0).then(|| format!("{DIM}{} replayed{DIM:#}", compact(replayed))),
    ])
}

fn phase_line(overview: &Overview, phase: &Phase, title_width: usize) -> String {
    let count = |wanted: fn(Status) -> bool| {
        overview.agents_in(phase).filter(|agent| wanted(agent.status)).count()
    };
    let (total, done, ended) =
        (count(|_| true), count(|status| status == Status::Done), count(Status::has_ended));
    let cells = |part: usize| (part * BAR_WIDTH).checked_div(total).unwrap_or(0);
    let [good, bad] = [cells(done), cells(ended) - cells(done)].map(|cells| "━".repeat(cells));
    let left = "─".repeat(BAR_WIDTH - cells(ended));
    let bar = format!("{DONE}{good}{DONE:#}{BAD}{bad}{BAD:#}{DIM}{left}{DIM:#}");
    let others = [
        (BAD, "failed", count(|status| status == Status::Failed)),
        (BUSY, "running", count(|status| status.is_active() && status != Status::Waiting)),
        (WARN, "throttled", count(|status| status == Status::Waiting)),
        (DIM, "queued", count(|status| status == Status::Queued)),
        (DIM, "skipped", count(|status| status == Status::Skipped)),
    ];
    let others: String = others
        .iter()
        .filter(|(.., count)| *count > 0)
        .map(|(style, word, count)| format!("  {style}{count} {word}{style:#}"))
        .collect();
    format!("{BOLD}{}{BOLD:#} {bar} {done}/{total}{others}", fit(&phase.title, title_width))
}

fn agent_row(agent: &Agent, now: Micros, label_width: usize, columns: usize) -> String {
    let (style, symbol, state) = status_cell(agent);
    let start = format!("  {style}{symbol}{style:#} {}  ", fit(&agent.label, label_width));
    if columns < NARROW || (agent.started.is_none() && !agent.replayed) {
        return format!("{start}{style}{state}{style:#}");
    }
    let used = agent.tally.usage.input + agent.tally.usage.output;
    let tokens = compact(used);
    let tools = match agent.tool_calls {
        0 => String::new(),
        calls => counted(calls, "tool"),
    };
    let cost =
        agent.tally.cost.filter(|_| used > 0).map(|cost| cost.to_string()).unwrap_or_default();
    let state = fit(&state, (columns - measure_text_width(&start) - FIGURES_WIDTH).min(48));
    format!(
        "{start}{style}{state}{style:#}{DIM}{tokens:>7}{tools:>9}{cost:>9}{:>8}{DIM:#}",
        agent.elapsed(now)
    )
}

fn status_cell(agent: &Agent) -> (Style, char, String) {
    let words = match (agent.status, agent.wait, &agent.cause) {
        (_, Some(reason @ (WaitReason::Retry | WaitReason::Ramp)), _) => reason.to_string(),
        (_, Some(WaitReason::Limit(dimension)), _) => format!("throttled: {dimension}"),
        (_, Some(reason), _) => format!("throttled: {reason}"),
        (status, _, Some(cause)) => format!("{status}: {cause}"),
        (Status::Pending, ..) => "waits for earlier agents".to_owned(),
        (Status::Tools, ..) => "running tools".to_owned(),
        (Status::Judged, ..) => "being judged".to_owned(),
        _ => agent.status_text(),
    };
    let (style, symbol) = marks::of_status(agent.status);
    (style, symbol, words)
}

#[cfg(test)]
mod tests {
    use fanout_core::source::Source;
    use fanout_lab::{Overrides, Scenario};

    use super::*;

    /// Frames from all through a simulated run, without their styles.
    fn frames(scenario: &str, size: Size) -> Vec<Vec<String>> {
        let scenario =
            Scenario::parse(&Source::new("s.toml", scenario), &Overrides::default()).unwrap();
        let (_, events) = scenario.forecaster().record(&scenario.settings, 1);
        let mut overview = Overview::default();
        let frame = |batch: &[fanout_core::Event]| {
            batch.iter().for_each(|event| overview.observe(event));
            let lines = draw(&overview, "job", overview.now, size);
            lines.iter().map(|line| console::strip_ansi_codes(line).into_owned()).collect()
        };
        events.chunks(events.len().div_ceil(40)).map(frame).collect()
    }

    #[test]
    fn every_frame_fits_its_window() {
        let phase =
            "[[phase]]\ntitle = \"審査 \\u001b[2J a title that goes on and on\"\nagents = 10\n";
        let scenario = format!(
            "{}[gateway]\nrpm = 60\n[engine]\npolicy = 'classic'\nconcurrency = 30",
            phase.repeat(20)
        );
        for (columns, rows) in [(79, 22), (64, 8), (30, 3), (1, 1), (200, 300)] {
            for frame in frames(&scenario, Size { columns, rows }) {
                assert!(frame.len() <= rows, "{frame:#?}");
                assert!(frame.iter().all(|line| measure_text_width(line) <= columns), "{frame:#?}");
            }
        }
    }

    #[test]
    fn two_hundred_agents_fold_to_those_at_work_and_why_they_wait() {
        let frames =
            frames("phase = [{ agents = 200 }]\ngateway.rpm = 30", Size { columns: 79, rows: 22 });
        let middle = &frames[frames.len() / 2];
        assert!(middle[0].contains("/200 agents") && middle[1].contains("queued"), "{middle:#?}");
        assert!((11..=12).contains(&middle.len()), "{middle:#?}");
        assert!(middle.iter().any(|row| row.contains("throttled: requests")), "{middle:#?}");
    }

    #[test]
    fn a_failure_keeps_its_row_and_its_cause() {
        let scenario = "phase = [{ agents = 200 }]\ngateway.max_in_flight = 25\nengine = { policy = 'classic', concurrency = 30 }";
        let frames = frames(scenario, Size { columns: 120, rows: 10 });
        let middle = &frames[frames.len() / 2];
        assert!(
            middle[0].contains(" failed") && middle[2].contains("failed: refused by a rate limit"),
            "{middle:#?}"
        );
    }
}
