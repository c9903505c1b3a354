"""The peer: streamed calls through OpenAI's Python client. Usage: sdk_client.py URL CALLS AT_ONCE.

Prints the CPU seconds that the calls took, leaving out start-up.
"""

import asyncio
import sys
import time

import openai


async def main(url: str, calls: int, at_once: int) -> None:
    client = openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="any")
    completions = client.chat.completions  # Loaded lazily, so it is touched before timing.
    slots = asyncio.Semaphore(at_once)

    async def call() -> None:
        async with slots:
            stream = await completions.create(
                model="any", messages=[{"role": "user", "content": "word " * 80}], stream=True
            )
            reasons = [choice.finish_reason async for chunk in stream for choice in chunk.choices]
            assert reasons[-1] == "stop"

    started = time.process_time()
    await asyncio.gather(*(call() for _ in range(calls)))
    print(time.process_time() - started)
    await client.close()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
