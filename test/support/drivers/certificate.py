"""Announces the card in argv[1], then prints the owner of each agent for each line of input."""

import asyncio
import json
import sys

from a2a_rollcall import Rollcall, RollcallError


async def print_owners(rollcall: Rollcall) -> None:
    try:
        print([agent.owner for agent in await rollcall.find()], flush=True)
    except RollcallError as error:
        print(error.code, flush=True)


async def main() -> None:
    async with Rollcall() as rollcall, rollcall.announce(json.loads(sys.argv[1]), probe="none"):
        while await asyncio.to_thread(sys.stdin.readline):
            await print_owners(rollcall)


asyncio.run(main())
