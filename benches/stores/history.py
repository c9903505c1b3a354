"""Measures `runs`, a search and `watch` against their targets.

Usage: python3 benches/stores/history.py target/release/fanout [RUNS]
"""

import fcntl
import json
import os
import pty
import select
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from contextlib import AbstractContextManager
from pathlib import Path

import servers

FANOUT = str(Path(sys.argv[1]).resolve())
RUNS = int(sys.argv[2]) if len(sys.argv) > 2 else 1000
FOLLOW_SECONDS = 20
# What a listing or a search reads is copied. The rest is only linked, to save the disk.
COPIED = {"journal.jsonl", "index.jsonl", "summary.jsonl", "run.lock"}


def gateway(tokens_per_s: int) -> AbstractContextManager[str]:
    return servers.gateway(
        FANOUT,
        "role.worker.output_tokens = { min = 200, max = 600 }\n"
        f"gateway = {{ first_token = '10ms', tokens_per_s = {tokens_per_s} }}",
    )


def start(name: str, agents: int, url: str) -> subprocess.Popen[bytes]:
    workers = [{"id": f"w{n}", "prompt": f"Review part {n}."} for n in range(agents)]
    Path("plan.json").write_text(json.dumps({"phases": [{"agents": workers}]}))
    command = [FANOUT, "run", "plan.json", "--id", name, "--model", "m", "--base-url", url]
    command += ["--concurrency", "64", "--max-agents", "1000"]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def multiply(run: Path) -> None:
    for number in range(1, RUNS):
        copy = run.with_name(f"copy-{number}")
        copy.mkdir()
        for file in run.iterdir():
            if file.name in COPIED:
                shutil.copy(file, copy)
            else:
                os.link(file, copy / file.name)


def report(what: str, seconds: list[float], target: str) -> None:
    print(f"{what:42} {statistics.median(seconds) * 1000:6.0f} ms   target {target}")


def timed(*arguments: str) -> float:
    began = time.perf_counter()
    subprocess.run([FANOUT, *arguments], check=True, capture_output=True)
    return time.perf_counter() - began


def watch(name: str, seconds: float) -> tuple[float, float]:
    """The time to the first whole frame, and the share of a core used from start to end."""
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
    began = time.perf_counter()
    viewer = subprocess.Popen(
        [FANOUT, "watch", name], stdin=terminal, stdout=terminal, start_new_session=True
    )
    drawn = b""
    while b"quit" not in drawn:
        assert viewer.poll() is None
        if select.select([screen], [], [], 1)[0]:
            drawn += os.read(screen, 1 << 16)
    opened = time.perf_counter() - began
    while time.perf_counter() < began + seconds:
        if select.select([screen], [], [], 0.1)[0]:
            os.read(screen, 1 << 16)
    os.write(screen, b"q")
    usage = os.wait4(viewer.pid, 0)[2]
    return opened, (usage.ru_utime + usage.ru_stime) / (time.perf_counter() - began)


def main() -> None:
    with gateway(tokens_per_s=100_000) as url:
        assert start("small", 200, url).wait() == 0
        assert start("large", 1000, url).wait() == 0
    small = next(Path().rglob("small"))
    multiply(small)
    print(f"{RUNS} runs of 200 agents, each with a journal of", end=" ")
    print(f"{(small / 'journal.jsonl').stat().st_size // 1000} kB. Medians of 5.")
    report("runs", [timed("runs") for _ in range(5)], "100 ms")
    for text, kind in [("Nowhere to be", "no run"), ("e", "every output")]:
        times = [timed("runs", "--search", text) for _ in range(5)]
        report(f"runs --search, for text in {kind}", times, "1 s")
    report("watch opens 1,000 agents", [watch("large", 0)[0] for _ in range(5)], "200 ms")

    with gateway(tokens_per_s=100) as url, start("live", 1000, url) as run:
        time.sleep(10)
        share = watch("live", FOLLOW_SECONDS)[1]
        assert run.poll() is None
        run.terminate()
    print(f"{'watch follows 1,000 agents, 64 at once':42} {share:6.1%}      target 5% of a core")


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    os.environ["FANOUT_HOME"] = folder
    main()
