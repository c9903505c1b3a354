"""Kills `fanout run` at random moments, resumes it, and audits the result. It needs Linux.

A seed gives a job and the moments of its kills: so many calls into a try, and so long after.
"""

import argparse
import ctypes
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from random import Random

import jobs
import servers
from model import ANSWER, Model

# A reply is bought again if the kill came before it was stored. A busy machine gets this long.
GRACE_SECONDS = 1.0
PR_SET_CHILD_SUBREAPER = 36
NEW_REPOSITORY = """git init -q; git add -A
    git -c user.name=A -c user.email=a@example.com commit -qm start"""
TRACES = """git for-each-ref refs/fanout
    find .git/worktrees/* ../worktrees/* ../.tmp* -prune 2>/dev/null || true"""


@dataclass
class Trial:
    """One job in a repository of its own, tried until it ends."""

    command: list[str]
    folder: Path
    model: Model
    kills: list[float] = field(default_factory=list)
    # For each reply that was bought again, how long before a kill it had been sent.
    repaid: list[float] = field(default_factory=list)

    def run(self, calls: int | None = None, delay: float = 0) -> bytes | None:
        """The try's output, or None if it was killed, `delay` after that many more `calls`."""
        home = str(self.folder.parent)
        variables = {"PATH": os.environ["PATH"], "HOME": home, "FANOUT_HOME": home, "TMPDIR": home}
        wanted, pipe = self.model.calls + (calls or 0), subprocess.PIPE
        with subprocess.Popen(
            self.command, cwd=self.folder, env=variables, stdout=pipe, stderr=pipe
        ) as process:
            if calls is not None:
                with self.model.called:
                    while self.model.calls < wanted and process.poll() is None:
                        self.model.called.wait(0.05)
                time.sleep(delay)
                process.kill()
            ended = time.monotonic()
            output, errors = process.communicate()
        if process.returncode == -signal.SIGKILL:
            self.kills.append(ended)
            return None
        assert process.returncode == 0, f"exit {process.returncode}: {errors.decode()}"
        return output

    def audit(self, agents: list[jobs.Agent], output: bytes) -> Iterator[str]:
        texts = [result["text"] for result in json.loads(output)["results"].values()]
        names = {name.split("-")[0]: name for name in ANSWER.findall(" ".join(texts))}
        for agent in agents:
            kept = self.model.attempts[names[agent.id]]
            if kept.inputs != [names[it] for it in agent.inputs] or kept.is_rejected:
                yield f"{kept} is not the answer to the final inputs"
            file = self.folder / f"{agent.id}.txt"
            lines = file.read_text().split() if file.exists() else []
            # In the shared folder, an interrupted attempt's commands have had their effect too.
            lines = [line for line in lines if agent.is_isolated or line == kept.name]
            if lines != [kept.name] * agent.commands:
                yield f"{file.name} has {lines}, and the answer is {kept.name}"
            for other in self.model.attempts_of(agent.id):
                if other is not kept and other.answered and not other.is_rejected:
                    yield from self.repay(other.name, other.answered, other.was_passed_on)
            for sent in kept.accepted[:-1]:
                yield from self.repay(f"the verdict on {kept.name}", sent, False)
        traces = subprocess.check_output(TRACES, shell=True, cwd=self.folder, text=True)
        yield from (f"{it} is left" for it in traces.splitlines())

    def repay(self, what: str, sent: float, was_passed_on: bool) -> Iterator[str]:
        # The server may answer a call whose client has just died.
        gap = min((kill for kill in self.kills if kill > sent - 0.05), default=sent) - sent
        self.repaid.append(gap)
        if was_passed_on or gap > GRACE_SECONDS:
            yield f"{what} was paid for twice, though sent {gap:.3f} s before the kill"


def strays(server: int | None) -> Iterator[str]:
    """Ends the processes that a job left and that do not end by themselves, and names them."""
    deadline = time.monotonic() + 20
    while True:
        listed = " ".join(it.read_text() for it in Path("/proc/self/task").glob("*/children"))
        orphans = [int(pid) for pid in listed.split() if int(pid) != server]
        if not orphans:
            return
        for pid in orphans:
            if os.waitpid(pid, os.WNOHANG)[0] == 0 and time.monotonic() > deadline:
                yield f"{Path(f'/proc/{pid}/cmdline').read_text()!r} is left running"
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.05)


def soak(fanout: str, place: str, server: int | None, seed: int) -> tuple[Trial, list[str]]:
    random, form = Random(seed), jobs.FORMS[seed % len(jobs.FORMS)]
    agents = jobs.draw(random, form)
    name, text = jobs.write(agents, form)
    with tempfile.TemporaryDirectory() as home, Model() as model:
        folder = Path(home, "repository")
        folder.mkdir()
        (folder / name).write_text(text)
        subprocess.run(NEW_REPOSITORY, shell=True, cwd=folder, check=True)
        command = [fanout, "run", name, "--json", "--id", f"seed-{seed}", "--store", place]
        command += ["--model", "m", "--base-url", model.url]
        command += ["--concurrency", str(random.randint(1, 6))]
        command += random.choice([[], ["--budget-tokens", "10000000"]])
        trial, faults = Trial(command, folder, model), list[str]()
        try:
            output = None
            while not output:
                delay = random.expovariate(random.choice([5, 30]))
                output = trial.run(random.randint(0, 8), delay)
            faults += trial.audit(agents, output)
            calls = model.calls
            if trial.run() and model.calls > calls:
                faults.append("the finished run made calls when it was resumed")
        except AssertionError as error:
            faults.append(str(error))
        faults += strays(server)
        model.shutdown()
    return trial, faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fanout", type=os.path.abspath, help="the binary")
    parser.add_argument("--kills", type=int, default=200, help="for each store")
    parser.add_argument("--store", choices=servers.KINDS, help="only this store")
    parser.add_argument("--seed", type=int, help="only this job")
    arguments = parser.parse_args()
    # What a killed run leaves running becomes this process's child, and so can be found.
    assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1) == 0
    has_failed = False
    for kind in [arguments.store] if arguments.store else servers.KINDS:
        kills, calls, repaid = 0, 0, list[float]()
        with servers.store(kind, arguments.fanout) as (place, server):
            for seed in count(arguments.seed or 1 + 1000 * servers.KINDS.index(kind)):
                trial, faults = soak(arguments.fanout, place, server, seed)
                kills, calls = kills + len(trial.kills), calls + trial.model.calls
                repaid += trial.repaid
                for fault in faults:
                    print(f"--store {kind} --seed {seed}: {fault}", flush=True)
                    has_failed = True
                if kills >= arguments.kills or arguments.seed:
                    break
        print(
            f"{kind}: {kills} kills, {calls} calls; {len(repaid)} last replies were bought again, "
            f"sent at most {max(repaid, default=0) * 1000:.0f} ms before a kill",
            flush=True,
        )
    return int(has_failed)


sys.exit(main())
