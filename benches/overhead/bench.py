#!/usr/bin/env python3
"""CPU per agent with agents that do nothing: fanout, then LangGraph, on the same shape of job.

Needs `pip install langgraph==1.3.6`. fanout's half is engine/live/benches/overhead.rs. fanout
writes its journal and events; LangGraph is given no checkpointer, which is its faster setting.
"""

import asyncio
import json
import operator
import os
import statistics
import subprocess
import time
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

CONCURRENCY = 10
REPEATS = 5
TARGET_RATIO = 10


class State(TypedDict):
    done: Annotated[list[int], operator.add]


async def agent(state: State) -> State:
    await asyncio.sleep(0)
    return {"done": [1]}


async def barrier(state: State) -> State:
    return {"done": []}


def fan_out(node: str, count: int) -> Callable[[State], Awaitable[list[Send]]]:
    async def route(state: State) -> list[Send]:
        return [Send(node, {"done": []}) for _ in range(count)]

    return route


def three_phases(agents: int) -> Any:
    """Half are workers, one is a synth, and the rest are judges."""
    graph = StateGraph(State)
    for role in ("worker", "judge", "synth"):
        graph.add_node(role, agent)
    graph.add_node("barrier", barrier)
    graph.add_conditional_edges(START, fan_out("worker", agents // 2), ["worker"])
    graph.add_edge("worker", "barrier")
    graph.add_conditional_edges("barrier", fan_out("judge", agents - agents // 2 - 1), ["judge"])
    graph.add_edge("judge", "synth")
    graph.add_edge("synth", END)
    return graph.compile()


async def langgraph_micros(agents: int) -> float:
    graph = three_phases(agents)
    samples = []
    for _ in range(1 + REPEATS):
        start = time.process_time()
        state = await graph.ainvoke({"done": []}, {"max_concurrency": CONCURRENCY})
        samples.append((time.process_time() - start) * 1e6 / agents)
        assert len(state["done"]) == agents
    return statistics.median(samples[1:])


def fanout_micros() -> dict[int, float]:
    command = ["cargo", "bench", "--quiet", "--package", "fanout-live", "--bench", "overhead"]
    lines = subprocess.check_output(command, cwd=os.path.dirname(__file__), text=True).splitlines()
    return {row["agents"]: row["cpuUsPerAgent"] for row in map(json.loads, lines)}


def main() -> None:
    # Tracing would send the run to a hosted service, and slow it.
    os.environ["LANGSMITH_TRACING_V2"] = "false"
    for agents, ours in fanout_micros().items():
        theirs = asyncio.run(langgraph_micros(agents))
        print(
            f"{agents:>5} agents: fanout {ours:.1f} µs, LangGraph {theirs:.0f} µs per agent: "
            f"{theirs / ours:.0f} times less (target: {TARGET_RATIO})"
        )


if __name__ == "__main__":
    main()
