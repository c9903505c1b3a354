"""A Chat Completions server that follows the prompts of `jobs`, and keeps a ledger of its own."""

import json
import re
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

ORDER = re.compile(r"\[(a\d+) runs (\d) and is rejected (\d)\]")
ANSWER = re.compile(r"answer (a\d+-\d+)")
UNCERTAIN = "may or may not have taken effect"


@dataclass
class Attempt:
    """One conversation of one agent. Its name is in all that it writes and says."""

    name: str
    inputs: list[str]
    # When its answer was sent, and when each yes of its critic was.
    answered: float | None = None
    accepted: list[float] = field(default_factory=list)
    is_rejected: bool = False
    # Whether a later call held its answer, which proves that fanout had it.
    was_passed_on: bool = False


class Model(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.attempts: dict[str, Attempt] = {}
        self.calls = 0
        self.called = threading.Condition()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def attempts_of(self, agent: str) -> list[Attempt]:
        return [it for it in self.attempts.values() if it.name.startswith(f"{agent}-")]

    def reply(self, messages: list[dict[str, Any]]) -> dict[str, Any]:
        system, prompt = messages[0]["content"], messages[1]["content"]
        agent, commands, rejections = ORDER.findall(prompt)[-1]
        read = ANSWER.findall(prompt)
        for name in read:
            self.attempts[name].was_passed_on = True
        if "rubric" in system:
            judged = self.attempts[read[0]]
            others = [it for it in self.attempts_of(agent) if it is not judged]
            judged.is_rejected = sum(it.is_rejected for it in others) < int(rejections)
            if not judged.is_rejected:
                judged.accepted.append(time.monotonic())
            return {"content": "NO" if judged.is_rejected else "YES"}

        turns = [message for message in messages if message["role"] == "assistant"]
        name = turns[0]["content"] if turns else f"{agent}-{len(self.attempts)}"
        inputs = [it for it in read if not it.startswith(f"{agent}-")]
        attempt = self.attempts.setdefault(name, Attempt(name, inputs))
        results = [message["content"] for message in messages if message["role"] == "tool"]
        finished = sum(UNCERTAIN not in result for result in results)
        if finished == int(commands):
            attempt.answered = time.monotonic()
            return {"content": f"answer {name}"}
        write = f"echo {name} >>{agent}.txt"
        if results and UNCERTAIN in results[-1]:
            # Only here does it look first, so a command that fanout itself repeats still shows.
            write = f"[ $(cat {agent}.txt | grep -cx {name}) -gt {finished} ] || {write}"
        # The first `sleep` stands for a server that an agent leaves running.
        command = f"sleep 600 & {write}; sleep 0.02"
        function = {"name": "bash", "arguments": json.dumps({"command": command})}
        return {"content": name, "tool_calls": [{"index": 0, "function": function}]}

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that is killed breaks its connections. Any other fault fails the run."""


class Handler(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        with self.server.called:
            delta = self.server.reply(request["messages"])
            self.server.calls += 1
            self.server.called.notify_all()
        chunk = json.dumps({"choices": [{"delta": delta, "finish_reason": "stop"}]})
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"data: {chunk}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass
