"""The benchmark's tables and chart."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from statistics import median


@dataclass(frozen=True)
class Result:
    """One real run. A forecast is its 5th, 50th and 95th percentiles."""

    case: str
    workload: str
    policy: str
    concurrency: str
    is_recommended: bool
    seconds: float
    forecast_seconds: tuple[float, float, float]
    cost: float
    forecast_cost: tuple[float, float, float]
    lost: int

    @property
    def time_error(self) -> float:
        return abs(self.forecast_seconds[1] / self.seconds - 1)

    @property
    def cost_error(self) -> float:
        return abs(self.forecast_cost[1] / self.cost - 1)

    @property
    def is_inside(self) -> bool:
        return self.forecast_seconds[0] <= self.seconds <= self.forecast_seconds[2]

    @property
    def width(self) -> float:
        low, middle, high = self.forecast_seconds
        return (high - low) / middle


def trials(results: list[Result]) -> list[list[Result]]:
    return [list(runs) for _, runs in groupby(results, lambda run: (run.case, run.workload))]


def regret(runs: list[Result]) -> float | None:
    """How much longer the recommended concurrency really took than the best one tried."""
    paced = [run for run in runs if run.policy == "paced"]
    chosen = [run.seconds for run in paced if run.is_recommended]
    return chosen[0] / min(run.seconds for run in paced) - 1 if chosen and paced[1:] else None


def markdown(rows: Iterable[Iterable[str]]) -> str:
    head, *body = [list(row) for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *body])


def trial_row(runs: list[Result]) -> list[str]:
    errors, lost_time = [run.time_error for run in runs], regret(runs)
    return [
        runs[0].case,
        runs[0].workload,
        f"{median(errors):.1%} / {max(errors):.1%}",
        f"{max(run.cost_error for run in runs):.1%}",
        f"{sum(run.is_inside for run in runs)} of {len(runs)}",
        f"{median(run.width for run in runs):.0%}",
        "" if lost_time is None else f"+{lost_time:.1%}",
    ]


def targets(workload: str, runs: list[Result]) -> list[tuple[str, str, str, bool]]:
    """Each target that applies: what it is, its bound, the figure, and whether it is met."""
    inside = sum(run.is_inside for run in runs) / len(runs)
    widths = f"{inside:.0%}, median width {median(run.width for run in runs):.0%}"
    bounds = []
    if workload == "even":
        bounds += [
            ("median error in time", 0.03, median(run.time_error for run in runs)),
            ("worst error in time", 0.10, max(run.time_error for run in runs)),
            ("worst error in cost", 0.05, max(run.cost_error for run in runs)),
        ]
    if regrets := [lost for trial in trials(runs) if (lost := regret(trial)) is not None]:
        bounds.append(("recommended over best, worst", 0.05, max(regrets)))
    rows = [(what, f"≤ {most:.0%}", f"{got:.1%}", got <= most) for what, most, got in bounds]
    return [*rows, ("runs inside the 90% range", "≥ 80%", widths, inside >= 0.8)]


def summary(results: list[Result]) -> tuple[str, bool]:
    """The tables, and whether every target is met."""
    rows, is_met = [["Workload", "What", "Target", "Measured", ""]], True
    for workload in sorted({run.workload for run in results}):
        runs = [run for run in results if run.workload == workload]
        for what, target, figure, met in targets(workload, runs):
            rows.append([workload, what, target, figure, "met" if met else "**missed**"])
            is_met &= met
    heads = ["Limit", "Workload", "Time error, median / worst", "Cost error, worst"]
    heads += ["Inside range", "Range width", "Recommended over best"]
    by_trial = markdown([heads, *map(trial_row, trials(results))])
    lost = sum(run.lost for run in results)
    return f"{markdown(rows)}\n\n{by_trial}\n\n{len(results)} runs; {lost} agents lost.", is_met


def chart(results: list[Result]) -> str:
    """Forecast against actual on logarithmic axes, each forecast with its range."""
    times = [time for run in results for time in (run.seconds, *run.forecast_seconds)]
    least, most, size, margin = min(times) * 0.9, max(times) * 1.1, 560, 56
    colours = {"nginx": "#0072b2", "litellm": "#d55e00", "llama": "#009e73"}

    def x(seconds: float) -> float:
        share = math.log(seconds / least) / math.log(most / least)
        return round(margin + share * (size - margin - 16), 1)

    def y(seconds: float) -> float:
        return round(size - x(seconds), 1)

    def line(start: tuple[float, float], end: tuple[float, float], style: str) -> str:
        return f'<path d="M{x(start[0])} {y(start[1])}L{x(end[0])} {y(end[1])}" {style}/>'

    def text(left: float, top: float, words: object, style: str = 'text-anchor="middle"') -> str:
        return f'<text x="{left}" y="{top}" {style}>{words}</text>'

    parts = [f'<rect width="{size}" height="{size}" fill="#fff"/>']
    for tick in (t for t in (5, 10, 20, 30, 50, 100, 200, 300, 500) if least < t < most):
        parts += [line((tick, least), (tick, most), 'stroke="#e4e4e4"')]
        parts += [line((least, tick), (most, tick), 'stroke="#e4e4e4"')]
        parts += [text(x(tick), size - margin + 18, tick), text(margin - 16, y(tick) + 4, tick)]
    parts.append(line((least, least), (most, most), 'stroke="#555"'))
    for run in results:
        colour, (low, middle, high) = colours[run.case.split()[0]], run.forecast_seconds
        fill = colour if run.workload == "even" else "#fff"
        parts += [line((run.seconds, low), (run.seconds, high), f'stroke="{colour}" opacity=".4"')]
        dot = f'cx="{x(run.seconds)}" cy="{y(middle)}" r="3" stroke="{colour}" fill="{fill}"'
        parts += [f"<circle {dot}/>"]
    keys = [*colours.items(), ("filled: even; hollow: wide; bar: 90% range", "#333")]
    for row, (name, colour) in enumerate(keys):
        parts.append(text(margin + 12, 36 + 18 * row, name, f'fill="{colour}"'))
    parts.append(text(size / 2, size - 12, "Actual time (s)"))
    parts.append(
        text(-size / 2, 16, "Forecast (s)", 'transform="rotate(-90)" text-anchor="middle"')
    )
    frame = f'xmlns="http://www.w3.org/2000/svg" width="{size}" height="{size}" font-size="13"'
    return "\n".join([f'<svg {frame} font-family="sans-serif">', *parts, "</svg>\n"])
