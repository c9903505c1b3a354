"""A stand-in model for the limiters to stand in front of. It shares no code with the simulator.

A prompt names its workload and agent, which seed how many turns the agent takes and how long its
replies are. So every setting meets the same job, while latencies are drawn afresh for each call.
"""

import asyncio
import json
import random
import sys
from typing import Any

FIRST_TOKEN_SECONDS = 0.3
TOKENS_PER_SECOND = 130
FILES = 30


def reply_shape(messages: list[dict[str, Any]]) -> tuple[int, int | None]:
    """The reply's tokens, and the file that it asks to read unless it is the answer."""
    prompt = next(str(message["content"]) for message in messages if message["role"] == "user")
    kind, name = prompt[prompt.rindex("job:") + 4 :].split()[:2]
    turn = 1 + sum(message["role"] == "assistant" for message in messages)
    draws = random.Random(f"{name} {turn}")
    if kind == "even":
        return round(draws.gauss(40, 4)), None
    turns = round(random.Random(name).lognormvariate(0.9, 0.45)) if kind == "worker" else 1
    tokens = min(round(draws.lognormvariate(3.4, 0.7)) + 1, 200)
    return tokens, draws.randrange(FILES) if turn < turns else None


def chunk(delta: dict[str, Any], finish: str | None = None, **rest: Any) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return f"data: {json.dumps({**head, 'choices': [choice], **rest})}\n\n".encode()


async def answer(body: bytes, writer: asyncio.StreamWriter) -> None:
    request = json.loads(body)
    tokens, file = reply_shape(request["messages"])
    await asyncio.sleep(FIRST_TOKEN_SECONDS * random.lognormvariate(0, 0.1))
    writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n")
    writer.write(chunk({"role": "assistant", "content": "The"}))
    await asyncio.sleep(tokens / TOKENS_PER_SECOND * random.lognormvariate(0, 0.05))
    delta: dict[str, Any] = {"content": " the" * (tokens - 1)}
    if file is not None:
        function = {"name": "read", "arguments": json.dumps({"path": f"{file}.txt"})}
        call_id = f"call_{len(request['messages'])}"
        delta["tool_calls"] = [
            {"index": 0, "id": call_id, "type": "function", "function": function}
        ]
    inputs = len(body) // 4
    usage = {"prompt_tokens": inputs, "completion_tokens": tokens, "total_tokens": inputs + tokens}
    ending = chunk({}, "stop" if file is None else "tool_calls", usage=usage)
    writer.write(chunk(delta) + ending + b"data: [DONE]\n\n")


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
        if head.startswith("post"):
            length = int(head.split("content-length:")[1].split()[0])
            await answer(await reader.readexactly(length), writer)
        else:
            writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
    except (asyncio.IncompleteReadError, ConnectionError):
        pass
    finally:
        writer.close()


async def main(port: int) -> None:
    server = await asyncio.start_server(serve, "127.0.0.1", port, backlog=1024)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1])))
