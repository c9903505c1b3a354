#!/usr/bin/env python3
"""Forecast against actual, on servers that others wrote. docs/accuracy.md has the method.

For each server and workload: a pilot of 40 agents, `fanout calibrate`, and then for each setting a
forecast of a fresh job of 200 agents, and a real run of it. Exits with 1 if a target is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from cases import CASES, HERE, SERVE, Case, endpoint, shared_server, write_job
from results import Result, chart, summary

PILOT_AGENTS = 40
SEEDS = 200
CONCURRENCIES = ["5", "10", "15", "auto"]
POLICIES = ["paced", "sdk"]
# Runs side by side. nginx is started afresh for each; the others' processor time must not run short.
AT_ONCE = {"nginx": 16, "litellm": 3, "llama": 1}
# Runs open with a burst. These many seconds keep one's burst from slowing another's.
APART = {"nginx": 0.2, "litellm": 2, "llama": 0}
STARTING = threading.Lock()


@dataclass(frozen=True)
class Trial:
    """One server's limit and one workload."""

    fanout: Path
    case: Case
    workload: str
    folder: Path

    def command(self, job: str, *arguments: str, key: str = "none") -> str:
        environment = {"PATH": os.environ["PATH"], "OPENAI_API_KEY": key}
        environment |= {"FANOUT_HOME": str(self.folder / "home"), "HOME": str(self.folder)}
        ended = subprocess.run(
            [self.fanout, *arguments],
            cwd=self.folder / job,
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )
        # A run that lost agents ends with 1, and is a result like any other.
        if ended.returncode > 1 or not ended.stdout:
            raise RuntimeError(f"{self.case.name}: {arguments} failed:\n{ended.stderr}")
        return ended.stdout

    def run(self, port: int, job: str, run_id: str, *flags: str) -> None:
        with STARTING:
            time.sleep(APART[self.case.server])
        with endpoint(self.case, port) as server:
            model = ["--api", "openai", "--base-url", server.url, "--model", server.model]
            arguments = ["plan.json", *model, "--price", "3,15", "--id", run_id, "--json", *flags]
            result = self.command(job, "run", *arguments, key=server.key)
        (self.folder / f"{run_id}.json").write_text(result)
        print(f"{self.case.name}, {self.workload}: {run_id} is done", file=sys.stderr)

    def compare(self) -> list[Result]:
        """Only the pilot's events go into the forecasts."""
        gateway = self.folder / "gateway.toml"
        gateway.write_text(self.command("pilot", "calibrate", "pilot"))
        job = ["plan.json", "--gateway", str(gateway), "--json", "--seeds"]
        sweep = ["--policy", "paced", "--concurrency", ",".join(CONCURRENCIES)]
        tuned = json.loads(self.command("job", "tune", *job, "50", *sweep))["recommended"]
        results = []
        for policy, concurrency in self.settings_run():
            real = json.loads((self.folder / f"{policy}-{concurrency}.json").read_text())
            setting = ["--policy", policy, "--concurrency", concurrency]
            lines = self.command("job", "sim", *job, str(SEEDS), *setting).splitlines()
            runs = [json.loads(line) for line in lines]
            results.append(
                Result(
                    case=self.case.name,
                    workload=self.workload,
                    policy=policy,
                    concurrency=concurrency,
                    is_recommended=(policy, concurrency) == ("paced", str(tuned["concurrency"])),
                    seconds=real["elapsedMs"] / 1000,
                    forecast_seconds=spread([run["elapsedMs"] / 1000 for run in runs]),
                    cost=real["totalCostUsd"],
                    forecast_cost=spread([run["totalCostUsd"] for run in runs]),
                    lost=real["agents"]["total"] - real["agents"]["done"],
                )
            )
        return results

    def settings_run(self) -> list[tuple[str, str]]:
        settings = [(policy, count) for policy in POLICIES for count in CONCURRENCIES]
        return [each for each in settings if (self.folder / f"{'-'.join(each)}.json").exists()]


def spread(values: list[float]) -> tuple[float, float, float]:
    twentieths = statistics.quantiles(values, n=20, method="inclusive")
    return twentieths[0], twentieths[9], twentieths[18]


def settings(trial: Trial, is_short: bool) -> list[tuple[str, str]]:
    """The short form keeps all of nginx, and thins out the servers that run few at once."""
    match trial.case.server, trial.workload:
        case "litellm", "even" if is_short:
            return [("paced", count) for count in CONCURRENCIES] + [("sdk", "10")]
        case "llama", "even" if is_short:
            return [("paced", "10")]
        case "litellm" | "llama", _ if is_short:
            return []
        case _:
            return [(policy, count) for policy in POLICIES for count in CONCURRENCIES]


def measure(server: str, trials: list[Trial], is_short: bool, most: int) -> None:
    seed = uuid.uuid4().hex[:8]
    # Each line's runs go one after another. A shared server has one for each limit, so that one
    # storm of refusals does not meet another.
    lines: dict[object, list[tuple[Trial, list[str]]]] = {}
    for trial in trials:
        for job in ("pilot", "job"):
            write_job(
                trial.folder / job, trial.case, trial.workload, f"{seed}{trial.folder.name}{job}"
            )
        runs = [["pilot", "pilot", "--pilot", str(PILOT_AGENTS), "--concurrency", "auto"]]
        for policy, count in settings(trial, is_short):
            runs.append(["job", f"{policy}-{count}", "--policy", policy, "--concurrency", count])
        for run in runs:
            line = len(lines) if server == "nginx" else trial.case
            lines.setdefault(line, []).append((trial, run))
    with shared_server(server) as port, ThreadPoolExecutor(min(AT_ONCE[server], most)) as pool:
        # A server's first calls and refusals are slow, once, while it loads its code.
        trials[0].run(port, "pilot", "warm-up", "--pilot", "30")
        list(pool.map(lambda line: [trial.run(port, *run) for trial, run in line], lines.values()))


def build() -> Path:
    subprocess.run(["cargo", "build", "--release"], cwd=HERE, check=True)
    return HERE.parents[1] / "target/release/fanout"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true", help="the form that takes 10 minutes")
    parser.add_argument(
        "--only", nargs="+", default=[""], help="cases, such as nginx or 'tpm-even'"
    )
    parser.add_argument("--fanout", type=Path, help="the program (default: build it)")
    parser.add_argument("--keep", type=Path, help="keep the runs here, or reuse those that are")
    parser.add_argument("--chart", type=Path, help="write forecast against actual to this SVG file")
    parser.add_argument("--at-once", type=int, default=16, help="the most runs side by side")
    options = parser.parse_args()
    fanout = (options.fanout or build()).resolve()
    if "FANOUT_SERVERS" not in os.environ:
        installed = subprocess.check_output([SERVE.with_name("install")], text=True)
        os.environ["FANOUT_SERVERS"] = installed.strip()

    with tempfile.TemporaryDirectory() as scratch:
        root = (options.keep or Path(scratch)).resolve()
        trials = [
            Trial(fanout, case, workload, root / f"{case.name} {workload}".replace(" ", "-"))
            for case in CASES
            for workload in ("even", "wide")
        ]
        trials = [trial for trial in trials if settings(trial, options.short)]
        trials = [trial for trial in trials if any(w in trial.folder.name for w in options.only)]
        for server in AT_ONCE:
            new = [t for t in trials if t.case.server == server and not t.folder.exists()]
            if new:
                measure(server, new, options.short, options.at_once)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            results = [result for some in pool.map(Trial.compare, trials) for result in some]
        (root / "results.json").write_text(json.dumps([asdict(result) for result in results]))

    text, is_met = summary(results)
    print(text)
    if options.chart:
        options.chart.write_text(chart(results))
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
