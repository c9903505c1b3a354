"""The peer: a three-phase fan-out against a rate-limited gateway, as one would model it in SimPy.

Prints the calls that it admitted per CPU-second, imports aside.
"""

import math
import random
import time
from collections.abc import Generator
from typing import Any

import simpy

SEEDS = 300
CONCURRENCY = 10
PHASES = ((100, 4), (98, 1), (1, 1))  # agents, and calls for each
RETRIES = 6
INPUT_TOKENS = 4000
STREAMING_SECONDS = 500 / 60

Process = Generator[simpy.Event, Any, bool]


class Bucket:
    def __init__(self, per_minute: float) -> None:
        self.capacity = self.level = per_minute
        self.rate = per_minute / 60
        self.stamp = 0.0

    def wait_for(self, amount: float, now: float) -> float:
        self.level = min(self.capacity, self.level + (now - self.stamp) * self.rate)
        self.stamp = now
        return max(0.0, (amount - self.level) / self.rate)


class Run:
    def __init__(self, seed: int) -> None:
        self.env = simpy.Environment()
        self.rng = random.Random(seed)
        self.slots = simpy.Resource(self.env, CONCURRENCY)
        self.requests, self.tokens = Bucket(1000), Bucket(200_000)
        self.admitted = 0

    def attempt(self) -> Process:
        now = self.env.now
        if max(self.requests.wait_for(1, now), self.tokens.wait_for(INPUT_TOKENS, now)) > 0:
            return False
        self.admitted += 1
        self.requests.level -= 1
        self.tokens.level -= INPUT_TOKENS
        yield self.env.timeout(self.rng.lognormvariate(math.log(0.8), 0.5) + STREAMING_SECONDS)
        return True

    def call(self) -> Process:
        for retry in range(RETRIES + 1):
            if (yield from self.attempt()):
                return True
            if retry < RETRIES:
                yield self.env.timeout(min(0.5 * 2**retry, 8) * self.rng.uniform(0.75, 1))
        return False

    def agent(self, calls: int) -> Process:
        with self.slots.request() as slot:
            yield slot
            for _ in range(calls):
                if not (yield from self.call()):
                    return False
        return True

    def plan(self) -> Process:
        for agents, calls in PHASES:
            yield self.env.all_of([self.env.process(self.agent(calls)) for _ in range(agents)])
        return True

    def execute(self) -> int:
        self.env.run(self.env.process(self.plan()))
        return self.admitted


if __name__ == "__main__":
    start = time.process_time()
    admitted = sum(Run(seed).execute() for seed in range(SEEDS))
    print(admitted / (time.process_time() - start))
