"""Implements the operations of call-scenarios.ts with the Python client."""

import asyncio
import json
import sys
from functools import partial
from typing import Any
from uuid import uuid4

import httpx
from a2a.client import Client, ClientCallContext, ClientConfig
from a2a.types import Message, Part, Role, SendMessageRequest

from a2a_rollcall import AgentPool, Rollcall, RollcallError, Target, View


async def serve_operations(session: object) -> None:
    """Executes each line of standard input as an operation, and prints its result or error."""
    while line := await asyncio.to_thread(sys.stdin.readline):
        name, *arguments = json.loads(line)
        try:
            outcome = {"result": await getattr(session, name)(*arguments)}
        except RollcallError as error:
            outcome = {"error": error.code, "status": error.status, "message": str(error)}
        except Exception as error:
            outcome = {"error": "sdk_error", "message": repr(error)}
        print(json.dumps(outcome), flush=True)


async def send_message(client: Client, target: Target, timeout_seconds: float = 30) -> str:
    message = Message(message_id=str(uuid4()), role=Role.ROLE_USER, parts=[Part(text="Hello")])
    context = ClientCallContext(timeout=timeout_seconds)
    async for _ in client.send_message(SendMessageRequest(message=message), context=context):
        pass
    return target.url


class Session:
    rollcall: Rollcall
    view: View
    pool: AgentPool

    async def open(
        self, url: str, filters: dict[str, Any], options: dict[str, Any] | None = None
    ) -> None:
        options = options or {}
        await self.close()
        self.rollcall = Rollcall(url)
        self.view = self.rollcall.view(**filters)
        config = ClientConfig()
        if authorization := options.get("authorization"):
            config.httpx_client = httpx.AsyncClient(
                headers={"authorization": authorization}, follow_redirects=True
            )
        self.pool = AgentPool(
            partial(self.rollcall.find, **filters) if "q" in filters else self.view,
            client_config=config,
            timeout=options.get("timeoutSeconds", 30),
            reset_timeout=options.get("resetSeconds", 60),
        )

    async def announce(self, url: str, card_url: str) -> str:
        async with Rollcall(url) as client, client.announce(card_url, probe="none") as announcement:
            return (await announcement.registered()).agent.id

    async def read(self) -> object:
        keys = sorted(agent.key for agent in await self.view.agents())
        return {"keys": keys, "isStale": self.view.is_stale}

    async def list_instances(self) -> object:
        return [
            line
            for agent in await self.view.agents()
            for line in (agent.url, *(f"{item.url} {item.weight}" for item in agent.instances))
        ]

    async def close(self) -> None:
        if hasattr(self, "pool"):
            await self.pool.aclose()
            await self.rollcall.aclose()

    async def send(self, timeout_seconds: float = 30) -> str:
        return await self.pool.call(partial(send_message, timeout_seconds=timeout_seconds))

    async def send_twice(self) -> None:
        async def send_both(client: Client, target: Target) -> None:
            await send_message(client, target)
            await send_message(client, target)

        await self.pool.call(send_both)
