"""Discovered agents as sub-agents of a Google ADK agent."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any, Self, cast

import httpx

from ._errors import require_extra
from ._models import Agent
from ._pick import rank

with require_extra("adk"):
    from a2a.client import Client, ClientCallContext, ClientConfig, ClientFactory
    from a2a.types import SendMessageRequest, StreamResponse
    from google.adk.agents import BaseAgent, InvocationContext, LlmAgent
    from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
    from google.adk.events import Event
    from pydantic import Field, PrivateAttr

from ._a2a import AgentPool
from ._a2a.cards import build_instance_card
from ._a2a.llm_format import DEFAULT_MAX_AGENTS, describe_agent, list_agents

__all__ = ["OrchestratorAgent"]


class _DiscoveredAgent(RemoteA2aAgent):
    """Distinguishes the sub-agents that came from a pool from the local ones."""


class OrchestratorAgent(LlmAgent):
    """An `LlmAgent` that adds the current agents of `pool` to its `sub_agents` before each run."""

    pool: AgentPool = Field(exclude=True)
    max_agents: int = Field(default=DEFAULT_MAX_AGENTS, ge=1)
    remote_options: dict[str, Any] = Field(default_factory=dict, exclude=True)
    """Keyword arguments for each `RemoteA2aAgent`."""
    _copied_from: OrchestratorAgent | None = PrivateAttr(default=None)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copy = super().model_copy(update=update, deep=deep)
        is_same_agent = (copy.name, copy.pool) == (self.name, self.pool)
        copy._copied_from = self if is_same_agent else None
        return copy

    async def _run_async_impl(self, ctx: InvocationContext) -> AsyncGenerator[Event]:
        agents = await list_agents(self.pool, self.max_agents)
        sub_agents = [self._create_sub_agent(name, agent) for name, agent in agents.items()]
        # ADK runs a copy of a copy, and resolves transfers and the next turn in the earlier ones.
        owner: OrchestratorAgent | None = self
        while owner is not None:
            owner._replace_discovered(sub_agents)
            owner = owner._copied_from
        async with aclosing(super()._run_async_impl(ctx)) as events:
            async for event in events:
                yield event

    def _create_sub_agent(self, name: str, agent: Agent) -> BaseAgent:
        options: dict[str, Any] = {
            # ADK rejects `agent.card_url`: a fetched card must have the origin of its endpoint.
            "agent_card": build_instance_card(None, rank([agent])[0]),
            "description": describe_agent(agent),
            "a2a_client_factory": _PooledClientFactory(self.pool, agent.key),
        }
        return _DiscoveredAgent(name=name, **options, **self.remote_options)

    def _replace_discovered(self, discovered: list[BaseAgent]) -> None:
        sub_agents = [item for item in self.sub_agents if not isinstance(item, _DiscoveredAgent)]
        local_names = {item.name for item in sub_agents}
        for agent in discovered:
            if agent.name not in local_names:
                sub_agents.append(agent.clone())
                sub_agents[-1].parent_agent = self
        self.sub_agents = sub_agents


class _PooledClientFactory(ClientFactory):
    """Is also the client that it creates: ADK calls only `send_message`."""

    def __init__(self, pool: AgentPool, agent_key: str) -> None:
        # Never used. Without a client, ADK would create one and replace this factory.
        unused_http = httpx.AsyncClient(transport=httpx.AsyncBaseTransport())
        super().__init__(ClientConfig(httpx_client=unused_http))
        self._pool = pool
        self._agent_key = agent_key

    def create(self, *_: object, **__: object) -> Client:
        return cast(Client, self)

    def send_message(
        self, request: SendMessageRequest, *, context: ClientCallContext | None = None
    ) -> AsyncGenerator[StreamResponse]:
        return self._pool.send_message(request, context=context, agent_key=self._agent_key)
