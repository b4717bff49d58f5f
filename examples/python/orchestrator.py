"""Finds an agent by capability, sends it a message and prints the response:

    python examples/python/orchestrator.py code-review 'var a = eval(b)'

Without a message argument, it sends each line of standard input.
"""

import asyncio
import sys

from a2a_rollcall import AgentPool, RollcallError, view


async def main(capability: str = "code-review", message: str | None = None) -> None:
    # The view tracks registry changes, and the pool fails over when an instance is unreachable.
    async with AgentPool(view(capability)) as pool:
        if message is not None:
            await send_text(pool, message)
            return
        while line := await asyncio.to_thread(sys.stdin.readline):
            await send_text(pool, line.removesuffix("\n"))


async def send_text(pool: AgentPool, text: str) -> None:
    response = await pool.send_text(text)
    print(response.text)
    print(f"(answered by {response.target.agent.id} at {response.target.url})", flush=True)


if __name__ == "__main__":
    try:
        asyncio.run(main(*sys.argv[1:]))
    except RollcallError as error:
        sys.exit(str(error))
