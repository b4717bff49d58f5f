import asyncio
from collections.abc import Callable, Coroutine
from copy import deepcopy
from typing import Any

from a2a.client.card_resolver import parse_agent_card
from a2a.types import AgentCard, AgentInterface
from google.protobuf.json_format import ParseError

from .._errors import RollcallError
from .._pick import Target
from .lru_cache import LruCache

_MAX_CACHED_CARDS = 256
# Limits the wait for a card, so that a call proceeds while the registry is unavailable.
_CARD_TIMEOUT_SECONDS = 2

CardLoader = Callable[[Target], Coroutine[Any, Any, AgentCard]]


def parse_card(card_json: dict[str, Any]) -> AgentCard | None:
    """Returns None for a card that the registry accepts but the SDK cannot parse."""
    try:
        # The SDK modifies its argument.
        return parse_agent_card(deepcopy(card_json))
    except ParseError:
        return None


def build_instance_card(card: AgentCard | None, target: Target) -> AgentCard:
    """Copies `card` with `target` as its only interface. Its own URL may be a load balancer's."""
    agent = target.agent
    result = AgentCard(name=agent.name, description=agent.description, version=target.version)
    if card is not None:
        result.CopyFrom(card)
    # The signatures cover the original interfaces.
    del result.signatures[:]
    del result.supported_interfaces[:]
    # The SDK rejects versions below 0.3, although 0.2 has the same methods.
    is_legacy = target.protocol_version.startswith("0.")
    result.supported_interfaces.append(
        AgentInterface(
            url=target.url,
            tenant=target.tenant,
            protocol_binding=target.binding,
            protocol_version="0.3" if is_legacy else target.protocol_version,
        )
    )
    return result


class CardCache:
    """Loads each card once. `card_url` contains the card's digest, so no entry becomes stale."""

    def __init__(self, load_card: CardLoader) -> None:
        self._load_card = load_card
        self._tasks = LruCache[tuple[str, str], asyncio.Task[AgentCard | None]](_MAX_CACHED_CARDS)

    async def get_card(self, target: Target) -> AgentCard:
        """Falls back to a card with only the entry's fields if the registry does not respond."""
        key = (target.agent.card_url, target.version)
        task = self._tasks.get(key)
        if task is None or (task.done() and _get_result(task) is None):
            task = asyncio.create_task(self._try_load_card(target))
            self._tasks.put(key, task)
        if not task.done():
            await asyncio.wait([task], timeout=_CARD_TIMEOUT_SECONDS)
        return build_instance_card(_get_result(task), target)

    def cancel_loads(self) -> None:
        for task in self._tasks.values():
            task.cancel()

    async def _try_load_card(self, target: Target) -> AgentCard | None:
        try:
            return await self._load_card(target)
        except RollcallError:
            return None


def _get_result(task: asyncio.Task[AgentCard | None]) -> AgentCard | None:
    return task.result() if task.done() and not task.cancelled() else None
