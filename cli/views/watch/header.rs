//! The lines above the panes: how far the run is, what it has spent, and what holds it back.

use fanout_core::{Micros, StopReason, Usd};
use fanout_history::{Overview, RunStatus, Status};
use fanout_lab::words::{compact, counted};
use fanout_report::facts;
use ratatui::prelude::*;

use super::feed::Feed;
use crate::views::table::cut;

pub fn lines(feed: &Feed, width: usize) -> Vec<Line<'static>> {
    let status = feed.status();
    let colour = match status {
        RunStatus::Running if !feed.is_aborting => Color::Cyan,
        RunStatus::Ended(StopReason::Done) => Color::Green,
        RunStatus::Ended(StopReason::Failed) => Color::Red,
        _ => Color::Yellow,
    };
    let word = if feed.is_aborting { "aborting".to_owned() } else { status.to_string() };
    let mut first = Line::from(vec![
        format!(" {word} ").fg(colour).reversed().bold(),
        format!(" {}  ", feed.run.id).bold(),
    ]);
    first.push_span(cut(&feed.run.heading.title, width.saturating_sub(first.width())));
    let rest = [progress(feed), spending(&feed.overview), hindrance(feed)];
    [first].into_iter().chain(rest.map(joined)).collect()
}

fn joined(parts: Vec<Span<'static>>) -> Line<'static> {
    let spans = parts.into_iter().flat_map(|part| [" · ".dim(), part]);
    [" ".into()].into_iter().chain(spans.skip(1)).collect()
}

fn progress(feed: &Feed) -> Vec<Span<'static>> {
    let counts = feed.overview.counts();
    let mut parts = vec![format!("{}/{} done", counts.done, counts.total).into()];
    let others = [
        (feed.overview.count(Status::is_active), "running", Color::Cyan),
        (counts.failed as usize, "failed", Color::Red),
        (counts.skipped as usize, "unfinished", Color::Yellow),
    ];
    let others = others.into_iter().filter(|(count, ..)| *count > 0);
    parts.extend(others.map(|(count, word, colour)| format!("{count} {word}").fg(colour)));
    parts.push(feed.now.to_string().into());
    parts.extend(feed.is_running().then(|| time_left(feed)));
    parts
}

fn time_left(feed: &Feed) -> Span<'static> {
    let how = if feed.estimate.latest.is_minimum { "at least" } else { "about" };
    match feed.estimate.latest.end.map(|end| end - feed.now) {
        None => "time left not yet known".dim(),
        Some(left) => format!("{how} {} left", left.max(Micros::secs(1))).bold(),
    }
}

fn spending(overview: &Overview) -> Vec<Span<'static>> {
    let totals = overview.all_tries;
    let cost = overview.budget.usd.is_none().then(|| Span::from(facts::spent(totals.cost())));
    let mut parts = Vec::from_iter(cost);
    let budgets = facts::budgets(overview).into_iter();
    parts.extend(budgets.map(|budget| format!("budget {budget}").into()));
    if !overview.budget.is_limited() {
        parts.push("no budget".dim());
    } else if overview.held_usd > Usd::ZERO && overview.summary.is_none() {
        parts.push(format!("{} held", overview.held_usd).dim());
    }
    let (input, output) = (compact(totals.usage.input), compact(totals.usage.output));
    parts.push(format!("{input} in, {output} out").into());
    parts.push(counted(totals.calls.sent, "call").into());
    let throttled = totals.calls.throttled;
    parts.extend((throttled > 0).then(|| format!("{throttled} throttled").yellow()));
    parts
}

/// What binds a running run or ended a stopped one, then its latest log line.
fn hindrance(feed: &Feed) -> Vec<Span<'static>> {
    let overview = &feed.overview;
    let detail = overview.summary.as_ref().and_then(|it| it.stop_detail.as_ref());
    let main = match (&feed.trouble, feed.status()) {
        (Some(trouble), _) => Some(trouble.clone().red()),
        (_, RunStatus::Running) => Some(binding_limit(overview)),
        (_, RunStatus::Interrupted) => {
            Some("its process is gone; the same --id resumes it".yellow())
        }
        _ => detail.map(|detail| detail.to_string().yellow()),
    };
    let note = overview.notes.last().map(|(_, note)| note.clone().dim());
    main.into_iter().chain(note).collect()
}

fn binding_limit(overview: &Overview) -> Span<'static> {
    let queued = overview.count(|status| status == Status::Queued);
    match overview.binding_limit() {
        Some((reason, calls)) => {
            format!("held back by: {reason} ({})", counted(calls, "call")).yellow()
        }
        None if queued > 0 => {
            let running = overview.count(Status::is_active);
            format!("held back by: concurrency ({running} at once)").into()
        }
        None => "no limit binds".dim(),
    }
}
