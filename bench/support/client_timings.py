"""Times the Python client for clients.bench.ts, and prints the median milliseconds as JSON."""

import asyncio
import json
import statistics
import sys
import time
from collections.abc import Awaitable, Callable, Sized

from a2a_rollcall import AgentPool, Rollcall, find, pick

MIN_RUN_COUNT = 3
MAX_RUN_COUNT = 200
MEASURE_SECONDS = 0.4


async def measure_median_ms(operation: Callable[[], Awaitable[object]]) -> float:
    durations: list[float] = []
    while len(durations) < MIN_RUN_COUNT or (
        len(durations) < MAX_RUN_COUNT and sum(durations) < MEASURE_SECONDS
    ):
        start = time.perf_counter()
        await operation()
        durations.append(time.perf_counter() - start)
    return statistics.median(durations) * 1000


async def assert_count(agents: Awaitable[Sized], expected: int) -> None:
    assert len(await agents) == expected


async def main(agent_count: int) -> None:
    async with Rollcall() as rollcall, AgentPool(view := rollcall.view()) as pool:
        agents = await view.agents()

        async def load_view() -> None:
            async with rollcall.view() as new_view:
                await assert_count(new_view.agents(), agent_count)

        async def pick_instance() -> None:
            assert pick(agents)

        operations: dict[str, Callable[[], Awaitable[object]]] = {
            "findCapability": lambda: assert_count(rollcall.find("capability-0"), 10),
            "findWithoutClient": lambda: assert_count(find("capability-0"), 10),
            "getAgent": lambda: rollcall.get_agent("agent-0"),
            "findAll": lambda: assert_count(rollcall.find(), agent_count),
            "loadView": load_view,
            "readView": lambda: assert_count(view.agents(), agent_count),
            "pick": pick_instance,
            "callPool": lambda: pool.call(lambda *_: asyncio.sleep(0)),
        }
        print(json.dumps({name: await measure_median_ms(run) for name, run in operations.items()}))


asyncio.run(main(int(sys.argv[1])))
