"""Random plans, task graphs and scripts. An agent's prompt tells the model what to do."""

import json
from dataclasses import dataclass
from random import Random
from typing import Any

FORMS = ["plan", "tasks", "script"]
SCRIPT = """export const meta = { name: "soak", description: "Agents that wait for each other" };
const answers = {};
for (const { id, prompt, inputs, options } of %s) {
  answers[id] = Promise.all(inputs.map((input) => answers[input])).then((texts) =>
    agent([...texts, prompt].join("\\n"), { label: id, ...options }),
  );
}
return Promise.all(Object.values(answers));
"""


@dataclass
class Agent:
    id: str
    phase: int
    inputs: list[str]
    commands: int
    is_isolated: bool
    # How many of its answers the critic turns down, or None if it has no critic.
    rejections: int | None

    def prompt(self) -> str:
        return f"[{self.id} runs {self.commands} and is rejected {self.rejections or 0}]"

    def options(self) -> dict[str, Any]:
        options: dict[str, Any] = {"isolation": "worktree"} if self.is_isolated else {}
        if self.rejections is not None:
            options["acceptance"] = {"type": "llm-judge", "rubric": self.prompt()}
        return options


def draw(random: Random, form: str) -> list[Agent]:
    agents: list[Agent] = []
    for phase in range(random.randint(2, 3)):
        earlier = [agent.id for agent in agents]
        for _ in range(random.randint(2, 5)):
            inputs = random.sample(earlier, random.randint(0, min(3, len(earlier))))
            commands = random.randint(0, 2)
            is_isolated = commands > 0 and random.random() < 0.7
            rejections = random.choice([None, 0, 0, 1]) if form == "tasks" else None
            agents.append(
                Agent(f"a{len(agents)}", phase, inputs, commands, is_isolated, rejections)
            )
    return agents


def write(agents: list[Agent], form: str) -> tuple[str, str]:
    """The job's file name and text."""
    if form == "script":
        calls = [
            {"id": it.id, "prompt": it.prompt(), "inputs": it.inputs, "options": it.options()}
            for it in agents
        ]
        return "job.js", SCRIPT % json.dumps(calls)
    if form == "tasks":
        tasks = [
            {"id": it.id, "goal": it.prompt(), "dependsOn": it.inputs, **it.options()}
            for it in agents
        ]
        return "job.json", json.dumps({"tasks": tasks})
    phases: dict[int, list[dict[str, Any]]] = {}
    for it in agents:
        entry = {"id": it.id, "prompt": it.prompt(), "inputsFrom": it.inputs, **it.options()}
        phases.setdefault(it.phase, []).append(entry)
    return "job.json", json.dumps({"phases": [{"agents": all} for all in phases.values()]})
