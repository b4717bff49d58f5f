import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field

import httpx
from httpx_sse import EventSource, ServerSentEvent

from ._connection import Connection
from ._errors import RollcallError, get_error_message
from ._instance_events import InstanceChange
from ._models import DEFAULT_NAMESPACE, Agent, to_agent_key
from ._replicas import ApiRequest
from ._timing import get_backoff_seconds

_MAX_RETRY_SECONDS = 10


@dataclass(frozen=True)
class Snapshot:
    """All agents that match the filter. It replaces the previous state."""

    agents: list[Agent]


@dataclass(frozen=True)
class Put:
    agent: Agent


@dataclass(frozen=True)
class Remove:
    id: str
    namespace: str = field(default=DEFAULT_NAMESPACE, kw_only=True)

    @property
    def key(self) -> str:
        """The `key` of the agent that left the filter."""
        return to_agent_key(self.namespace, self.id)


@dataclass(frozen=True)
class Heartbeat:
    """`stale_seconds` is how long the registry has been disconnected from its database."""

    stale_seconds: float


@dataclass(frozen=True)
class Disconnected:
    """The watch keeps reconnecting, and resumes from the last event id."""

    error: RollcallError


@dataclass(frozen=True)
class Reconnected:
    pass


WatchEvent = Snapshot | Put | Remove | Heartbeat | Disconnected | Reconnected
#: `InstanceChange` occurs only if the query has `granularity=instance`.
StreamEvent = WatchEvent | InstanceChange


class Watch:
    """Reads `GET /events` across reconnections. Raises only if the registry rejects it."""

    def __init__(self, connection: Connection, query: Mapping[str, object]) -> None:
        self._connection = connection
        self._query = dict(query)
        self._last_event_id = ""
        self._retry_seconds = 0.0
        self._failure_count = 0
        self._snapshot_agents: list[Agent] = []

    async def stream_events(self) -> AsyncGenerator[StreamEvent]:
        while True:
            delay = get_backoff_seconds(1, _MAX_RETRY_SECONDS)
            try:
                async with aclosing(self._read_events()) as events:
                    async for event in events:
                        yield event
            except RollcallError as error:
                # A 0.1.0 replica, during a rolling upgrade, sends only whole entries.
                if error.field == "granularity" and self._query.pop("granularity", None):
                    continue
                if error.is_refusal:
                    raise
                self._failure_count += 1
                delay = get_backoff_seconds(
                    self._failure_count, _MAX_RETRY_SECONDS, error.retry_after
                )
                yield Disconnected(error)
            await asyncio.sleep(max(delay, self._retry_seconds))

    async def _read_events(self) -> AsyncGenerator[StreamEvent]:
        headers = {"accept": "text/event-stream"}
        if self._last_event_id:
            headers["last-event-id"] = self._last_event_id
        request = ApiRequest("GET", "/events", self._query, headers, stream=True)
        self._snapshot_agents = []
        async with aclosing(await self._connection.send(request)) as response:
            if self._failure_count and self._last_event_id:
                yield Reconnected()
            try:
                async with aclosing(EventSource(response).aiter_sse()) as messages:
                    async for message in messages:
                        if event := self._parse_message(message):
                            yield event
            except httpx.RequestError as error:
                self._connection.replicas.rotate_preferred()
                reason = f"The event stream was interrupted: {get_error_message(error)}."
                raise RollcallError("unreachable", reason) from error

    def _parse_message(self, message: ServerSentEvent) -> StreamEvent | None:
        self._failure_count = 0
        self._last_event_id = message.id or self._last_event_id
        if message.retry is not None:
            self._retry_seconds = min(message.retry / 1000, _MAX_RETRY_SECONDS)
        match message.event:
            case "reset":
                self._snapshot_agents = []
            case "snapshot":
                part = message.json()
                self._snapshot_agents += map(Agent.from_wire, part["agents"])
                if not part["more"]:
                    agents, self._snapshot_agents = self._snapshot_agents, []
                    return Snapshot(agents)
            case "put":
                return Put(Agent.from_wire(message.json()))
            case "instance_put" | "instance_remove":
                return InstanceChange.from_wire(message.json())
            case "remove":
                removed = message.json()
                return Remove(removed["id"], namespace=removed.get("namespace", DEFAULT_NAMESPACE))
            case "heartbeat":
                return Heartbeat(message.json()["staleSeconds"])
        return None
