import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Protocol, Self, cast
from uuid import uuid4

import httpx
from a2a.client import Client, ClientCallContext, ClientCallInterceptor, ClientConfig, ClientFactory
from a2a.types import AgentCard, Message, Part, Role, SendMessageRequest, StreamResponse, Task

from .._errors import RollcallError, get_error_message
from .._models import Agent
from .._pick import Target
from .._view import View
from .affinity import AffinityTable, get_task_lookup_error
from .cards import CardCache, build_instance_card, parse_card
from .circuit_breaker import CircuitBreaker
from .http import ObservedClient, create_http_client
from .responses import AgentResponse, build_response, merge_events, wait_for_task

SUPPORTED_BINDINGS = ("JSONRPC", "HTTP+JSON")
_MAX_ATTEMPTS = 5
_MAX_TASK_LOOKUPS = 100


class AgentSource(Protocol):
    """`View` implements it."""

    async def agents(self) -> Sequence[Agent]: ...


class AgentPool:
    """Calls discovered instances through a2a-sdk, with failover on connection errors.

    `source` is a view, which `aclose` closes too, or a function such as `lambda: find(q=…)`.
    Add the agents' credentials with `client_config.httpx_client` or `interceptors`: the registry's
    token is never sent to them. `timeout` limits each wait for an agent's response, in seconds.
    An instance's circuit breaker opens for `reset_timeout` seconds after `failure_threshold`
    consecutive failures.
    """

    def __init__(
        self,
        source: AgentSource | Callable[[], Awaitable[Sequence[Agent]]],
        *,
        client_config: ClientConfig | None = None,
        interceptors: Sequence[ClientCallInterceptor] = (),
        timeout: float = 600,
        failure_threshold: int = 3,
        reset_timeout: float = 5,
    ) -> None:
        if not callable(source) and not hasattr(source, "agents"):
            raise TypeError(
                f"source must be a view or an async function, not a {type(source).__name__}."
            )
        self._get_agents = source if callable(source) else source.agents
        self._view = source if isinstance(source, View) else None
        self._config = client_config or ClientConfig()
        self._interceptors = interceptors
        self._timeout = timeout
        self._breaker = CircuitBreaker(failure_threshold, reset_timeout)
        self._cards = CardCache(self._load_card)
        self._affinity = AffinityTable()
        self._http: httpx.AsyncClient | None = None
        self._http_loop: asyncio.AbstractEventLoop | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        self._cards.cancel_loads()
        http, self._http = self._http, None
        if http and self._http_loop is asyncio.get_running_loop():
            await http.aclose()
        if self._view:
            await self._view.aclose()

    async def agents(self) -> Sequence[Agent]:
        """Returns the source's current agents."""
        return await self._get_agents()

    async def call[Result](
        self, use: Callable[[Client, Target], Awaitable[Result]], *, agent_key: str | None = None
    ) -> Result:
        """Calls `use` with a client for one instance, and with the next after a connect error.

        It never retries once a request may have been delivered, so no task is started twice.
        `agent_key` restricts the instances to those of one agent.
        """
        return await self._call(use, agent_key, Message())

    async def send_message(
        self,
        request: SendMessageRequest,
        *,
        context: ClientCallContext | None = None,
        agent_key: str | None = None,
    ) -> AsyncGenerator[StreamResponse]:
        """The SDK's `Client.send_message`, with the failover of `call`.

        A message with a `context_id` goes to the instance that last served it, if that is healthy.
        One with a `task_id` goes only to an instance that has the task.
        """

        async def open_stream(
            client: Client, target: Target
        ) -> tuple[StreamResponse | None, AsyncGenerator[StreamResponse]]:
            events = self._stream_events(client, target, request, context)
            return await anext(events, None), events

        first_event, events = await self._call(open_stream, agent_key, request.message, context)
        async with aclosing(events):
            if first_event is not None:
                yield first_event
            async for event in events:
                yield event

    async def send_text(
        self,
        text: str,
        *,
        context_id: str | None = None,
        task_id: str | None = None,
        agent_key: str | None = None,
    ) -> AgentResponse:
        """Sends `text` as `send_message` does, and waits until the task ends or needs input."""
        message = Message(
            message_id=str(uuid4()),
            role=Role.ROLE_USER,
            parts=[Part(text=text)],
            context_id=context_id,
            task_id=task_id,
        )
        request = SendMessageRequest(message=message)

        async def get_response(client: Client, target: Target) -> AgentResponse:
            stream = self._stream_events(client, target, request, None)
            async with aclosing(stream) as events:
                result = await merge_events(events)
            if isinstance(result, Task):
                result = await wait_for_task(client, result, self._timeout)
            return build_response(result, target)

        return await self._call(get_response, agent_key, message)

    async def _call[Result](
        self,
        use: Callable[[Client, Target], Awaitable[Result]],
        agent_key: str | None,
        message: Message,
        context: ClientCallContext | None = None,
    ) -> Result:
        agents = await self._get_agents()
        if agent_key is not None:
            agents = [agent for agent in agents if agent.key == agent_key]
        failures: list[str] = []
        target_count = 0
        max_attempts = _MAX_TASK_LOOKUPS if message.task_id else _MAX_ATTEMPTS
        for target, is_recorded in self._affinity.order_targets(agents, message, agent_key):
            if target.binding not in SUPPORTED_BINDINGS:
                continue
            target_count += 1
            if len(failures) == max_attempts:
                break
            if not self._breaker.allow_request(target.url):
                continue
            if message.task_id and not is_recorded:
                # A client of its own, so that the lookup does not count as a delivered message.
                lookup_client, _ = await self._create_client(target)
                if cause := await get_task_lookup_error(lookup_client, message, context):
                    failures.append(f"{target.url}: {cause}")
                    continue
            client, http = await self._create_client(target)
            try:
                return await use(client, target)
            except Exception as error:
                if not http.is_retry_safe:
                    raise
                failures.append(f"{target.url}: {get_error_message(error)}")
        raise _build_error(target_count, failures, message.task_id)

    async def _stream_events(
        self,
        client: Client,
        target: Target,
        request: SendMessageRequest,
        context: ClientCallContext | None,
    ) -> AsyncGenerator[StreamResponse]:
        stream = cast(AsyncGenerator[StreamResponse], client.send_message(request, context=context))
        async with aclosing(stream) as events:
            async for event in events:
                self._affinity.record_event(event, target)
                yield event

    async def _create_client(self, target: Target) -> tuple[Client, ObservedClient]:
        card = await self._cards.get_card(target)
        http = ObservedClient(self._get_http_client(), self._breaker, target.url)
        config = replace(
            self._config,
            httpx_client=cast(httpx.AsyncClient, http),
            supported_protocol_bindings=list(SUPPORTED_BINDINGS),
        )
        return ClientFactory(config).create(card, list(self._interceptors)), http

    def _get_http_client(self) -> httpx.AsyncClient:
        if self._config.httpx_client:
            return cast(httpx.AsyncClient, self._config.httpx_client)
        # Connections belong to one event loop, and a pool may outlive an `asyncio.run`.
        loop = asyncio.get_running_loop()
        if self._http is None or self._http_loop is not loop:
            self._http, self._http_loop = create_http_client(self._timeout), loop
        return self._http

    async def _load_card(self, target: Target) -> AgentCard:
        if self._view:
            return await self._view.get_card(target)
        card_json = target.agent.card
        return build_instance_card(parse_card(card_json) if card_json else None, target)


def _build_error(target_count: int, failures: list[str], task_id: str) -> RollcallError:
    causes = "; ".join(failures[:_MAX_ATTEMPTS])
    if failures and task_id:
        message = f"No reachable instance has the task {task_id!r}. {causes}"
        return RollcallError("task_not_found", message)
    if failures:
        message = f"No instance could be reached. {causes}"
    elif target_count:
        message = f"The circuit breaker is open for all {target_count} instance(s). Retry later."
    else:
        message = f"No healthy instance has the binding {' or '.join(SUPPORTED_BINDINGS)}."
    return RollcallError("no_instance", message)
