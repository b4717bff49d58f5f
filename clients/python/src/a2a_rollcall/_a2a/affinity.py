"""Routes a follow-up message to the instance that has its context or task."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import product

from a2a.client import Client, ClientCallContext
from a2a.types import GetTaskRequest, Message, StreamResponse

from .._errors import get_error_message
from .._models import Agent, Instance
from .._pick import Target, iterate_targets
from .lru_cache import LruCache
from .responses import get_context_id, get_task_id

# 10,000 tasks with six keys each.
_MAX_KEYS = 60_000
_TASK_LOOKUP_TIMEOUT_SECONDS = 10

#: An agent key, a context id and a task id. A message may omit any of them.
_Key = tuple[str | None, str, str]


@dataclass(frozen=True)
class _Entry:
    """Not a `Target`, which would retain an outdated copy of its agent."""

    agent_key: str
    instance: Instance


class AffinityTable:
    """Records which instance last served each context and task."""

    def __init__(self) -> None:
        self._entries = LruCache[_Key, _Entry](_MAX_KEYS)

    def record_event(self, event: StreamResponse, target: Target) -> None:
        instance = Instance(**{item.name: getattr(target, item.name) for item in fields(Instance)})
        entry = _Entry(target.agent.key, instance)
        keys = product(
            (None, entry.agent_key), ("", get_context_id(event)), ("", get_task_id(event))
        )
        for agent_key, context_id, task_id in keys:
            if context_id or task_id:
                self._entries.put((agent_key, context_id, task_id), entry)

    def order_targets(
        self, agents: Sequence[Agent], message: Message, agent_key: str | None
    ) -> Iterator[tuple[Target, bool]]:
        """Yields each candidate for `message`, and whether it is known to have served its ids.

        The recorded instance is first, and then the others of its agent. A task never moves to
        another agent.
        """
        entry = self._entries.get((agent_key, message.context_id, message.task_id))
        agent = entry and next((item for item in agents if item.key == entry.agent_key), None)
        if entry and agent:
            targets = list(iterate_targets([agent]))
            if recorded := next((item for item in targets if item.id == entry.instance.id), None):
                yield recorded, True
            elif message.task_id:
                # A draining instance still has its tasks, but a stopped one's URL may be reused.
                yield Target(**vars(entry.instance), agent=agent), False
            yield from ((target, False) for target in targets if target is not recorded)
        if not (entry and message.task_id):
            other_agents = (item for item in agents if item is not agent)
            yield from ((target, False) for target in iterate_targets(other_agents))


async def get_task_lookup_error(
    client: Client, message: Message, context: ClientCallContext | None
) -> str | None:
    """Returns None if the instance of `client` has the task of `message`, or else the cause."""
    request = GetTaskRequest(id=message.task_id, history_length=0)
    try:
        async with asyncio.timeout(_TASK_LOOKUP_TIMEOUT_SECONDS):
            task = await client.get_task(request, context=context)
    except Exception as error:
        return get_error_message(error)
    if message.context_id and message.context_id != task.context_id:
        return "Its task with that id has another context id"
    return None
