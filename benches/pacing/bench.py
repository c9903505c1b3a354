#!/usr/bin/env python3
"""Every figure of docs/pacing.md: the schedules, then the simulator's speed beside SimPy's.

Needs `pip install simpy==4.1.2`. With a built binary as its argument, it measures only the speed.
"""

import json
import resource
import statistics
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
REPEATS = 5


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=ROOT).stdout


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fanout_speed(fanout: Path) -> float:
    before = children_cpu_seconds()
    lines = output_of(fanout, "sim", "scenarios/request-bound.toml", "--seeds", "4000", "--json")
    seconds = children_cpu_seconds() - before
    calls = [json.loads(line)["calls"] for line in lines.splitlines()]
    return float(sum(run["sent"] - run["throttled"] for run in calls)) / seconds


def main() -> None:
    if len(sys.argv) > 1:
        fanout = Path(sys.argv[1]).resolve()
    else:
        print(output_of("cargo", "bench", "--package", "fanout-lab", "--bench", "pacing"))
        output_of("cargo", "build", "--release")
        fanout = ROOT / "target/release/fanout"
    pairs = [
        (fanout_speed(fanout), float(output_of(sys.executable, HERE / "simpy_model.py")))
        for _ in range(REPEATS)
    ]
    ours, peer = (statistics.median(speeds) for speeds in zip(*pairs, strict=True))
    print(f"Admitted calls per CPU-second, median of {REPEATS}")
    print(f"fanout {ours:,.0f}, SimPy {peer:,.0f}: {ours / peer:.1f} times as many")


if __name__ == "__main__":
    main()
