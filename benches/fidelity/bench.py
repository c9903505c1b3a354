#!/usr/bin/env python3
"""Forecast against actual, on servers that others wrote. docs/accuracy.md has the method.

For each limit, workload and setting: a pilot of 40 agents, `fanout calibrate`, a forecast of a
fresh job of 200 agents, and a real run of it. Exits with 1 if a target is missed.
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
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path

from cases import CASES, HERE, SERVE, Case, endpoint, serving, write_job
from results import Result, chart, summary

PILOT_AGENTS = 40
SEEDS = 200
CONCURRENCIES = ["5", "10", "15", "auto"]
SETTINGS = [(policy, count) for policy in ("paced", "sdk") for count in CONCURRENCIES]
# Trials side by side, each with servers of its own. Their processor time must not run short.
AT_ONCE = {"nginx": 8, "litellm": 6, "llama": 1}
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

    def measure(self, port: int, settings: list[tuple[str, str]]) -> None:
        """Each run has a pilot of its own, or one unlucky sample would make them all miss."""
        self.write("job")
        for policy, count in settings:
            self.pilot(port, f"pilot-{policy}-{count}")
            self.run(port, "job", f"{policy}-{count}", "--policy", policy, "--concurrency", count)

    def pilot(self, port: int, name: str) -> None:
        self.write(name)
        self.run(port, name, name, "--pilot", str(PILOT_AGENTS), "--concurrency", "auto")

    def write(self, job: str) -> None:
        write_job(self.folder / job, self.case, self.workload, uuid.uuid4().hex[:8])

    def forecast(self, command: str, setting: tuple[str, str], *flags: str) -> str:
        """Only the events of the setting's pilot go into it."""
        pilot = "-".join(["pilot", *setting])
        gateway = self.folder / f"{pilot}.toml"
        gateway.write_text(self.command(pilot, "calibrate", pilot))
        job = ["plan.json", "--gateway", str(gateway), "--policy", setting[0], "--json"]
        return self.command("job", command, *job, *flags)

    def compare(self) -> list[Result]:
        settings = [each for each in SETTINGS if (self.folder / f"{'-'.join(each)}.json").exists()]
        tried = [count for policy, count in settings if policy == "paced"]
        sweep = ["--seeds", "50", "--concurrency", ",".join(tried)]
        tuned = json.loads(self.forecast("tune", settings[0], *sweep))["recommended"]
        results = []
        for policy, concurrency in settings:
            real = json.loads((self.folder / f"{policy}-{concurrency}.json").read_text())
            flags = ["--seeds", str(SEEDS), "--concurrency", concurrency]
            lines = self.forecast("sim", (policy, concurrency), *flags).splitlines()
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


def spread(values: list[float]) -> tuple[float, float, float]:
    twentieths = statistics.quantiles(values, n=20, method="inclusive")
    return twentieths[0], twentieths[9], twentieths[18]


def settings(trial: Trial, is_short: bool) -> list[tuple[str, str]]:
    """The short form keeps the fewer runs, the longer a server's take."""
    if not is_short:
        return SETTINGS
    match trial.case.server, trial.workload:
        case "nginx", "even":
            return [("paced", count) for count in CONCURRENCIES] + [("sdk", "10"), ("sdk", "auto")]
        case "nginx", "wide":
            return [("paced", count) for count in CONCURRENCIES]
        case "litellm", "even":
            return [("paced", "5"), ("paced", "auto"), ("sdk", "10")]
        case "llama", "even":
            return [("paced", "10")]
        case _:
            return []


def measure(trials: list[Trial], is_short: bool, at_once: int) -> None:
    with ExitStack() as servers, ThreadPoolExecutor(at_once) as pool:
        ports = [servers.enter_context(serving(trial.case)) for trial in trials]
        # A server's first calls and refusals are slow, once, while it loads its code.
        list(pool.map(lambda trial, port: trial.pilot(port, "warm-up"), trials, ports))
        list(pool.map(Trial.measure, trials, ports, [settings(each, is_short) for each in trials]))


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
    parser.add_argument("--at-once", type=int, default=8, help="the most runs side by side")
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
        for server, at_once in AT_ONCE.items():
            new = [t for t in trials if t.case.server == server and not t.folder.exists()]
            measure(new, options.short, min(at_once, options.at_once))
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
