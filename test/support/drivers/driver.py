"""Implements the commands of client-scenarios.ts with the Python client."""

import asyncio
import json
import re
import sys
from functools import partial
from typing import Any

import httpx

import a2a_rollcall as rollcall


def print_json(value: object) -> None:
    print(json.dumps(value), flush=True)


async def fetch_health(http: httpx.AsyncClient, url: str) -> object:
    """Returns the JSON value at `url`, or raises it if it is a string."""
    result = (await http.get(url)).json()
    if isinstance(result, str):
        raise RuntimeError(result)
    return result


async def announce(source: rollcall.CardSource, wire_options: dict[str, Any]) -> None:
    options = {
        re.sub("(?=[A-Z])", "_", name).lower(): value for name, value in wire_options.items()
    }
    if health_url := options.pop("health_url", None):
        options["health_check"] = partial(fetch_health, httpx.AsyncClient(timeout=None), health_url)
    async with rollcall.announce(source, **options) as announcement:
        print_json({"booted": True})
        try:
            print_json({"instanceId": (await announcement.registered()).instance_id})
        except rollcall.RollcallError as error:
            print_json({"refused": error.code})
        await asyncio.Future()


async def find(filters: dict[str, Any], limit: int | None = None) -> None:
    print_json([agent.key for agent in await rollcall.find(limit=limit, **filters)])


async def describe(filters: dict[str, Any]) -> None:
    descriptions = [
        {
            "id": agent.id,
            "score": agent.score,
            "skill": agent.skill and agent.skill.id,
            "cardName": agent.card and agent.card["name"],
        }
        for agent in await rollcall.find(**filters)
    ]
    print_json(descriptions)


async def get(agent_id: str, namespace: str | None = None) -> None:
    agent = await rollcall.get_agent(agent_id, namespace=namespace)
    print_json({"key": agent.key, "statuses": [instance.status for instance in agent.instances]})


async def session() -> None:
    from session import Session, serve_operations

    await serve_operations(Session())


async def pick(filters: str | dict[str, Any], count: int) -> None:
    agents = await (
        rollcall.find(filters) if isinstance(filters, str) else rollcall.find(**filters)
    )
    print_json([(target := rollcall.pick(agents)) and target.url for _ in range(count)])


async def watch(capability: str, namespace: str | None = None) -> None:
    async for event in rollcall.watch(capability, namespace=namespace):
        match event:
            case rollcall.Snapshot(agents):
                print_json(" ".join(["snapshot", *(agent.key for agent in agents)]))
            case rollcall.Put(agent):
                print_json(f"put {agent.key}")
            case rollcall.Remove():
                print_json(f"remove {event.key}")
            case rollcall.Disconnected() | rollcall.Reconnected():
                print_json(type(event).__name__.lower())


async def main(command: str, *arguments: str) -> None:
    try:
        await globals()[command](*map(json.loads, arguments))
    except rollcall.RollcallError as error:
        print_json({"error": error.code, "field": error.field})


asyncio.run(main(*sys.argv[1:]))
