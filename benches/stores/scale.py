"""Times each command on a usual job and on one ten times larger, on each store.

Each cell is wall seconds, fanout's own CPU seconds and its peak megabytes. It needs GNU time.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

import servers
from model import Model

# Each shape's usual agents, output tokens and turns, and which of them grows.
SHAPES = {"agents": (2000, 100, 1), "outputs": (100, 5000, 1), "turns": (10, 1, 20)}
READS = ["show ID", "show ID --json", "report ID --out page.html", "runs", "runs --search absent"]


class Reader(Model):
    """Has each agent read a file, turn after turn."""

    turns = 0

    def reply(self, messages: list[dict[str, Any]]) -> dict[str, Any]:
        if len(messages) >= 2 * self.turns:
            return {"content": "Done."}
        function = {"name": "read", "arguments": '{"path": "notes.txt"}'}
        return {"tool_calls": [{"index": 0, "function": function}]}


@contextmanager
def model(fanout: str, tokens: int, turns: int) -> Iterator[str]:
    if turns > 1:
        with Reader() as reader:
            reader.turns = turns
            yield reader.url
            reader.shutdown()
        return
    scenario = (
        f"role.worker = {{ output_tokens = {tokens}, max_tokens = 100_000 }}\n"
        "gateway = { first_token = '1ms', tokens_per_s = 1e9 }"
    )
    with servers.gateway(fanout, scenario) as url:
        yield url


def timed(command: list[str]) -> str:
    time = ["/usr/bin/time", "-o", "time.txt", "-f", "%e %U %S %M"]
    done = subprocess.run(time + command, check=False, capture_output=True)
    assert done.returncode == 0, done.stderr[-500:]
    wall, user, system, kilobytes = map(float, Path("time.txt").read_text().split())
    return f"{wall:6.2f} {user + system:5.2f} {kilobytes / 1000:4.0f}"


def measure(fanout: str, place: str, agents: int, tokens: int, turns: int) -> list[str]:
    tools = ["read"] if turns > 1 else []
    workers = [{"id": f"w{n}", "tools": tools, "prompt": f"Review {n}."} for n in range(agents)]
    Path("plan.json").write_text(json.dumps({"phases": [{"agents": workers}]}))
    Path("fanout.toml").write_text("role.worker = { max_tokens = 100_000, max_turns = 1000 }")
    Path("notes.txt").write_text("A line of some notes, of a usual length.\n" * 50)
    with model(fanout, tokens, turns) as url:
        run = f"run plan.json --id ID --model m --base-url {url} --concurrency 64"
        lines = [f"{run} --max-agents {agents}"] * 2 + READS
        cells = [timed([fanout, *line.split(), "--store", place]) for line in lines]
    subprocess.run([fanout, "remove", "ID", "--store", place], check=True, capture_output=True)
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fanout", type=os.path.abspath, help="the binary")
    parser.add_argument("--store", choices=servers.KINDS, help="only this store")
    parser.add_argument("--shape", choices=SHAPES, help="only this shape of job")
    arguments = parser.parse_args()
    titles = ["run", "resume", "show", "show --json", "report", "runs", "search"]
    print(" " * 30, *(f"{title:>17} |" for title in titles))
    for kind in [arguments.store] if arguments.store else servers.KINDS:
        with (
            servers.store(kind, arguments.fanout) as (place, _),
            tempfile.TemporaryDirectory() as folder,
            chdir(folder),
        ):
            os.environ["FANOUT_HOME"] = folder
            for grows, (shape, usual) in enumerate(SHAPES.items()):
                for factor in [1, 10] if arguments.shape in (None, shape) else []:
                    sizes = [size * (factor if n == grows else 1) for n, size in enumerate(usual)]
                    cells = measure(arguments.fanout, place, *sizes)
                    print(
                        f"{kind:9} {shape:8} {sizes[grows]:11}",
                        *(f"{it} |" for it in cells),
                        flush=True,
                    )


main()
