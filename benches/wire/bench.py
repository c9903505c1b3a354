#!/usr/bin/env python3
"""Measures `fanout run` and `fanout gateway` beside their peers, on Linux: bench.py [FANOUT].

Times are CPU time, so a busy machine matters little; each figure is the median of five.
"""

import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
REPEATS = 5
PROMPT = "word " * 80


class Server(NamedTuple):
    url: str
    pid: int


class Usage(NamedTuple):
    cpu_seconds: float
    peak_bytes: int


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def median(measure: Callable[..., float], *arguments: object) -> float:
    return statistics.median(measure(*arguments) for _ in range(REPEATS))


def verdict(result: str, target: str, is_met: bool) -> str:
    return f"{result}; target {target}, {'met' if is_met else 'MISSED'}"


@contextmanager
def serving(*command: str | Path) -> Iterator[Server]:
    """Runs a server whose last argument is to be its port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    quiet = subprocess.DEVNULL
    with subprocess.Popen([*command, str(port)], stdout=quiet, stderr=quiet) as process:
        try:
            while not is_listening(port):
                assert process.poll() is None, f"{command[0]} did not start"
                time.sleep(0.05)
            yield Server(f"http://127.0.0.1:{port}", process.pid)
        finally:
            process.kill()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Bench:
    def __init__(self, fanout: Path, installed: Path, folder: Path) -> None:
        self.fanout, self.installed, self.folder = fanout, installed, folder

    def file(self, name: str, text: str) -> Path:
        (self.folder / name).write_text(text)
        return self.folder / name

    def gateway(self, tokens: int, first_token: str = "0s", speed: float = 1e9) -> list[str | Path]:
        scenario = f"""
            role.worker.output_tokens = {tokens}
            gateway = {{ first_token = "{first_token}", tokens_per_s = {speed} }}"""
        return [self.fanout, "gateway", self.file("gateway.toml", scenario), "--port"]

    def run(self, server: Server, agents: int, at_once: int, tools: bool = False) -> Usage:
        """One whole `fanout run`, with its journal on disk."""
        agent = {"role": "worker", "prompt": PROMPT, **({} if tools else {"tools": []})}
        phase = {"title": "Work", "agents": [{"id": f"w{n}", **agent} for n in range(agents)]}
        plan = self.file("plan.json", json.dumps({"phases": [phase]}))
        command = [str(self.fanout), "run", str(plan), "--model", "any", "--base-url", server.url]
        command += ["--concurrency", str(at_once), "--max-agents", str(agents)]
        home = {"HOME": str(self.folder), "FANOUT_HOME": str(self.folder / "home")}
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(command, cwd=self.folder, env=home, stdout=quiet, stderr=quiet)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, "fanout run failed"
        return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)

    def fanout_micros(self, server: Server, calls: int) -> float:
        return self.run(server, calls, 10).cpu_seconds / calls * 1e6

    def sdk_micros(self, server: Server, calls: int) -> float:
        python = self.installed / "sdks/bin/python"
        seconds = output_of(python, HERE / "sdk_client.py", server.url, str(calls), "10")
        return float(seconds) / calls * 1e6

    def requests_per_cpu_second(self, server: Server, stream: bool) -> float:
        body = {
            "model": "any",
            "stream": stream,
            "messages": [{"role": "user", "content": "hello"}],
        }
        script = f"""
            wrk.method = "POST"
            wrk.headers["Content-Type"] = "application/json"
            wrk.body = '{json.dumps(body)}'"""
        wrk, lua = self.installed / "peers/wrk/bin/wrk", self.file("post.lua", script)
        before = cpu_seconds(server.pid)
        url = f"{server.url}/v1/chat/completions"
        report = output_of(wrk, "-s", lua, "-t1", "-c10", "-d2s", url)
        count = re.search(r"(\d+) requests in", report)
        assert count and "Non-2xx" not in report, report
        return int(count[1]) / (cpu_seconds(server.pid) - before)

    def client_rows(self) -> Iterator[str]:
        # With its opening and closing chunks, a reply has two more chunks than tokens.
        for tokens, calls in [(19, 200), (19, 2000), (499, 200)]:
            with serving(*self.gateway(tokens)) as server:
                ours = median(self.fanout_micros, server, calls)
                theirs = median(self.sdk_micros, server, calls)
            what = f"CPU per call, {calls} calls of {tokens + 2} chunks"
            target = verdict(f"{theirs / ours:.1f} times less", "4", theirs / ours >= 4)
            yield f"{what} | {ours:,.0f} µs | openai {theirs:,.0f} µs | {target}"

    def gateway_rows(self) -> Iterator[str]:
        fixture = {"match": {"userMessage": "hello"}, "response": {"content": "word" * 25}}
        fixtures = self.file("fixtures.json", json.dumps({"fixtures": [fixture]}))
        aimock = self.installed / "peers/node_modules/.bin/llmock"
        options = ["--chunk-size", "4", "--log-level", "silent", "--port"]
        with serving(*self.gateway(25)) as own, serving(aimock, "-f", fixtures, *options) as peer:
            for stream, kind in [(False, "whole"), (True, "streamed")]:
                ours = median(self.requests_per_cpu_second, own, stream)
                theirs = median(self.requests_per_cpu_second, peer, stream)
                what = f"Gateway requests per CPU-second, {kind}"
                target = verdict(f"{ours / theirs:.1f} times more", "2", ours / theirs >= 2)
                yield f"{what} | {ours:,.0f} | aimock {theirs:,.0f} | {target}"

    def memory_row(self) -> str:
        with serving(*self.gateway(2000, "0.5s", 4000)) as server:
            peak = median(lambda: self.run(server, 200, 64, tools=True).peak_bytes)
        target = verdict(f"{peak / 1e6:.0f} MB", "under 100", peak < 100e6)
        return f"Peak memory, 200 agents, 64 at once | {peak / 1e6:.0f} MB | | {target}"


def main() -> None:
    fanout = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "target/release/fanout"
    installed = output_of(ROOT / "tests/servers/install", "sdks", "peers").strip()
    print("| What | fanout | Peer | Result |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(fanout.resolve(), Path(installed), Path(folder))
        for rows in [bench.client_rows(), bench.gateway_rows()]:
            for row in rows:
                print(f"| {row} |", flush=True)
        print(f"| {bench.memory_row()} |")


if __name__ == "__main__":
    main()
