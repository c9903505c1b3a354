"""The servers, their limits and the jobs. Nothing here reaches `calibrate` or a forecast."""

import json
import random
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from upstream import FILES

HERE = Path(__file__).resolve().parent
SERVE = HERE.parents[1] / "tests/servers/serve"
AGENTS = 200
LITELLM_WINDOW_SECONDS = 6
REAL_REPLY_TOKENS = 6
REAL_REPLIES = {"even": [5, 6, 7], "wide": [2, 4, 6, 9, 12]}


@dataclass(frozen=True)
class Case:
    name: str
    server: str
    # nginx's rate and directives, the limit in a LiteLLM key, or llama-server's flags.
    settings: tuple[str, ...]


CASES = [
    Case("nginx rate", "nginx", ("10r/s", "limit_req zone=rate;")),
    Case("nginx burst", "nginx", ("11r/s", "limit_req zone=rate burst=12 nodelay;")),
    Case("nginx delay", "nginx", ("11r/s", "limit_req zone=rate burst=12;")),
    Case("nginx conn", "nginx", ("1r/s", "limit_conn conn 8;")),
    Case("litellm rpm", "litellm", ("rpm-24",)),
    Case("litellm tpm", "litellm", ("tpm-13000",)),
    Case("litellm parallel", "litellm", ("par-6",)),
    Case("llama slots", "llama", ("--parallel", "3")),
]


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    key: str = "none"


@contextmanager
def listening(before_port: list[str], after_port: list[str], health: str) -> Iterator[int]:
    """Runs a server on a free port for as long as the block lasts."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "w+") as log:
        command = [*before_port, str(port), *after_port]
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        try:
            while not is_ready(port, health):
                if process.poll() is not None:
                    log.seek(0)
                    raise RuntimeError(f"{command} ended:\n{log.read()}")
                time.sleep(0.1)
            yield port
        finally:
            process.kill()
            process.wait()


def is_ready(port: int, health: str) -> bool:
    try:
        if health:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            direct.open(f"http://127.0.0.1:{port}{health}", timeout=5).close()
        else:
            # A request would use up some of the limit.
            socket.create_connection(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


@contextmanager
def serving(case: Case) -> Iterator[int]:
    """The port of the server that lasts from run to run."""
    server = case.server
    with ExitStack() as stack:
        if server == "llama":
            llama = listening([str(SERVE), server], list(case.settings), "/health")
            yield stack.enter_context(llama)
            return
        port = stack.enter_context(listening([sys.executable, str(HERE / "upstream.py")], [], "/"))
        if server == "litellm":
            flags = (str(port), str(LITELLM_WINDOW_SECONDS))
            litellm = listening([str(SERVE), server], list(flags), "/health/liveliness")
            port = stack.enter_context(litellm)
        yield port


@contextmanager
def endpoint(case: Case, server_port: int) -> Iterator[Endpoint]:
    """Limits that one run has to itself."""
    if case.server == "nginx":
        with listening([str(SERVE), "nginx"], [str(server_port), *case.settings], "") as port:
            yield Endpoint(f"http://127.0.0.1:{port}/v1", "upstream")
    elif case.server == "litellm":
        key = f"sk-{case.settings[0]}-{uuid.uuid4().hex}"
        yield Endpoint(f"http://127.0.0.1:{server_port}/v1", "open", key)
    else:
        yield Endpoint(f"http://127.0.0.1:{server_port}/v1", "smol")


def write_job(folder: Path, case: Case, workload: str, seed: str) -> None:
    """Writes plan.json and fanout.toml. Agents differ by about 10% if `even`, else widely."""
    draws = random.Random(seed)
    is_real_model = case.server == "llama"
    caps = {"worker": 200, "judge": 200}

    def agent(kind: str, number: int, **keys: Any) -> dict[str, Any]:
        size = draws.gauss(1, 0.1) if workload == "even" else draws.lognormvariate(-0.2, 0.6)
        if is_real_model:
            words = draws.choices(["red", "old", "big", "cold", "dark"], k=round(5 * size))
            prompt = f"Write a long story about a ship that is {' '.join(words)}"
            # It would go on for ever, so a role's cap on output decides how much it says.
            cap = min(REAL_REPLIES[workload], key=lambda cap: abs(cap - REAL_REPLY_TOKENS * size))
            keys |= {"role": f"{kind}{cap}", "tools": []}
            caps[keys["role"]] = cap
        else:
            prompt = f"job:{kind} {seed}-{kind}-{number}" + " the" * round(300 * size)
        return {"id": f"{kind}-{number}", "prompt": prompt, **keys}

    if workload == "even":
        phases = [[agent("even", number, tools=[]) for number in range(AGENTS)]]
    else:
        numbers = range(AGENTS // 2)
        phases = [
            [agent("worker", n, tools=["read"]) for n in numbers],
            [agent("judge", n, role="judge", inputsFrom=[f"worker-{n}"]) for n in numbers],
        ]
    folder.mkdir(parents=True)
    plan = {"phases": [{"title": f"Phase {n}", "agents": of} for n, of in enumerate(phases, 1)]}
    (folder / "plan.json").write_text(json.dumps(plan))
    roles = "".join(f"[role.{role}]\nmax_tokens = {cap}\n" for role, cap in caps.items())
    (folder / "fanout.toml").write_text(roles)
    for file in range(FILES):
        tokens = round(random.Random(file).lognormvariate(4, 0.7))
        (folder / f"{file}.txt").write_text("the " * tokens)
