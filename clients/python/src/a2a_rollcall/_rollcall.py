from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager, nullcontext
from typing import TYPE_CHECKING, Any, Self, Unpack
from urllib.parse import quote

import httpx

from ._announcement import Announcement
from ._cards import CardSource, read_card
from ._connection import Connection
from ._default_ssl import get_default_ssl_context
from ._deprecation import warn_if_deprecated
from ._errors import RollcallError
from ._instance_events import InstanceChange
from ._models import Agent, AnnounceOptions, Filter, to_wire
from ._pick import Target, pick
from ._replicas import NO_PROXY_MOUNTS, ApiRequest
from ._settings import Token, resolve_settings
from ._tls import TlsFiles
from ._view import View
from ._watch import Put, Snapshot, StreamEvent, Watch, WatchEvent

if TYPE_CHECKING:
    from a2a.types import AgentCard

_MAX_PAGE_SIZE = 500
# A longer integer may overflow the double that a2a-sdk converts it to, and `int` rejects some.
_MAX_INTEGER_LENGTH = 308

Capabilities = str | Sequence[str] | None


class Rollcall:
    """A client of one registry. Omitted arguments default to the ROLLCALL_ variables.

    `client` is a client id and secret. `timeout` is in seconds, for one request to one replica.
    `namespace` defaults to the credential's own. On lists, `*` is all that it may read.
    """

    def __init__(
        self,
        url: str | Sequence[str] | None = None,
        *,
        token: Token | None = None,
        client: tuple[str, str] | None = None,
        timeout: float = 10,
        namespace: str | None = None,
        tls: TlsFiles | None = None,
    ) -> None:
        settings = resolve_settings(url, token, client, namespace, tls)
        self._http = httpx.AsyncClient(mounts=NO_PROXY_MOUNTS, verify=get_default_ssl_context())
        self._connection = Connection(self._http, settings, timeout)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._connection.replicas.aclose()
        await self._http.aclose()

    def announce(
        self, card: CardSource, **options: Unpack[AnnounceOptions]
    ) -> AbstractAsyncContextManager[Announcement]:
        """Keeps this instance registered within an `async with`. Entering does not wait."""
        return Announcement(
            self._connection, lambda: read_card(card, self._http), options
        ).running()

    async def find(
        self,
        capability: Capabilities = None,
        *,
        limit: int | None = None,
        **filters: Unpack[Filter],
    ) -> list[Agent]:
        """Returns the healthy agents with `capability` in rank order, at most `limit` if set."""
        agents_by_key: dict[str, Agent] = {}
        cursor = None
        while True:
            page_size = (
                _MAX_PAGE_SIZE if limit is None else min(limit - len(agents_by_key), _MAX_PAGE_SIZE)
            )
            query = _to_query(capability, filters) | to_wire({"limit": page_size, "cursor": cursor})
            page = _parse_json(await self._connection.send(ApiRequest("GET", "/agents", query)))
            agents_by_key |= {agent.key: agent for agent in map(Agent.from_wire, page["agents"])}
            cursor = page["next"]
            if not cursor or len(agents_by_key) == limit:
                warn_if_deprecated(agents_by_key.values())
                return list(agents_by_key.values())

    async def get_agent(self, agent_id: str, *, namespace: str | None = None) -> Agent:
        """Returns one agent with its instances of every status, or raises `not_found`."""
        agent = Agent.from_wire(await self._get_json(agent_id, "", {"namespace": namespace}))
        warn_if_deprecated([agent])
        return agent

    async def get_card(self, agent: Target | Agent | str) -> AgentCard:
        """Returns an a2a-sdk card whose only interface is one instance of `agent`.

        That is the given `Target`, or the one that `pick` selects for an `Agent` or an agent id.
        """
        from ._a2a.cards import build_instance_card, parse_card

        if isinstance(agent, str):
            agent = await self.get_agent(agent)
        target = agent if isinstance(agent, Target) else _pick_instance(agent)
        return build_instance_card(parse_card(await self._get_card_json(target)), target)

    async def _get_card_json(self, target: Target) -> dict[str, Any]:
        agent, card_url = target.agent, target.card_url
        # During a rollout, the entry's card is that of another instance.
        if card_url is None and target.version not in ("", agent.version):
            instances = (await self.get_agent(agent.id, namespace=agent.namespace)).instances
            card_url = next((item.card_url for item in instances if item.id == target.id), None)
        if agent.card is not None and card_url is None:
            return agent.card
        # Only the query of the URL is used, so that the token cannot be sent to another host.
        digest = httpx.URL(card_url or agent.card_url).params.get("digest")
        query = {"digest": digest, "namespace": agent.namespace}
        return await self._get_json(agent.id, "/card", query)

    async def _get_json(
        self, agent_id: str, subpath: str, query: dict[str, str | None]
    ) -> dict[str, Any]:
        # URL normalisation would turn these ids into another route.
        if agent_id in ("", ".", ".."):
            raise RollcallError("invalid_request", f"{agent_id!r} is not an agent id.", field="id")
        request = ApiRequest("GET", f"/agents/{quote(agent_id, safe='')}{subpath}", to_wire(query))
        return _parse_json(await self._connection.send(request))

    def view(self, capability: Capabilities = None, **filters: Unpack[Filter]) -> View:
        """Returns an in-memory copy of the matching agents, which is updated until it is closed."""
        return _create_view(lambda: nullcontext(self), _to_query(capability, filters))

    async def watch(
        self, capability: Capabilities = None, **filters: Unpack[Filter]
    ) -> AsyncGenerator[WatchEvent]:
        """Yields a snapshot of the matching agents, and then each change."""
        async with aclosing(self._stream_events(_to_query(capability, filters))) as events:
            async for event in events:
                if not isinstance(event, InstanceChange):
                    yield event

    async def _stream_events(self, query: dict[str, object]) -> AsyncGenerator[StreamEvent]:
        async with aclosing(Watch(self._connection, query).stream_events()) as events:
            async for event in events:
                match event:
                    case Snapshot(agents):
                        warn_if_deprecated(agents)
                    case Put(agent) | InstanceChange(agent=Agent() as agent):
                        warn_if_deprecated([agent])
                yield event


def _create_view(
    open_client: Callable[[], AbstractAsyncContextManager[Rollcall]], query: dict[str, object]
) -> View:
    query = query | {"granularity": "instance"}
    return View(open_client, lambda client: client._stream_events(query))


def _parse_json(response: httpx.Response) -> dict[str, Any]:
    """Parses a response that may contain cards, whose integers can have any length."""
    return dict(response.json(parse_int=_parse_integer))


def _parse_integer(text: str) -> int | float:
    return int(text) if len(text) <= _MAX_INTEGER_LENGTH else float(text)


def _pick_instance(agent: Agent) -> Target:
    if target := pick([agent]):
        return target
    raise RollcallError("no_instance", f'Agent "{agent.key}" has no healthy instance.')


def _to_query(capability: Capabilities, filters: Filter) -> dict[str, object]:
    return {"status": "healthy"} | to_wire({"capability": capability, **filters})


@asynccontextmanager
async def announce(
    card: CardSource, **options: Unpack[AnnounceOptions]
) -> AsyncIterator[Announcement]:
    """`Rollcall.announce`, with a client of its own."""
    async with Rollcall() as rollcall, rollcall.announce(card, **options) as announcement:
        yield announcement


async def find(
    capability: Capabilities = None, *, limit: int | None = None, **filters: Unpack[Filter]
) -> list[Agent]:
    """`Rollcall.find`, with a client of its own. For many calls, keep a `Rollcall` instead."""
    async with Rollcall() as rollcall:
        return await rollcall.find(capability, limit=limit, **filters)


async def get_agent(agent_id: str, *, namespace: str | None = None) -> Agent:
    """`Rollcall.get_agent`, with a client of its own."""
    async with Rollcall() as rollcall:
        return await rollcall.get_agent(agent_id, namespace=namespace)


def view(capability: Capabilities = None, **filters: Unpack[Filter]) -> View:
    """`Rollcall.view`, with a client of its own."""
    return _create_view(Rollcall, _to_query(capability, filters))


async def watch(
    capability: Capabilities = None, **filters: Unpack[Filter]
) -> AsyncGenerator[WatchEvent]:
    """`Rollcall.watch`, with a client of its own."""
    async with Rollcall() as rollcall, aclosing(rollcall.watch(capability, **filters)) as events:
        async for event in events:
            yield event
