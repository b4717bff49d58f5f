import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractAsyncContextManager, aclosing
from contextvars import Context
from typing import TYPE_CHECKING, Self

from ._errors import RollcallError, get_error_message
from ._instance_events import InstanceChange
from ._models import Agent
from ._pick import Target
from ._timing import get_backoff_seconds
from ._watch import Disconnected, Heartbeat, Put, Remove, Snapshot, StreamEvent

if TYPE_CHECKING:
    from a2a.types import AgentCard

    from ._rollcall import Rollcall

_MAX_RETRY_SECONDS = 10


class View:
    """An in-memory copy of the agents that match a filter.

    It keeps the last result during an outage, but discards it while access is denied. It connects
    on first use, so it can be created before an event loop runs.
    """

    def __init__(
        self,
        open_client: Callable[[], AbstractAsyncContextManager[Rollcall]],
        watch: Callable[[Rollcall], AsyncGenerator[StreamEvent]],
    ) -> None:
        self.error: RollcallError | None = None
        """The last error. Set only while the view is disconnected."""
        self._open_client = open_client
        self._watch = watch
        self._client: Rollcall | None = None
        self._agents_by_key: dict[str, Agent] | None = None
        self._stale_seconds = 0.0
        self._task: asyncio.Task[None] | None = None
        self._settled = asyncio.Event()
        self._is_closed = False

    async def __aenter__(self) -> Self:
        self._start_watch()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    @property
    def is_stale(self) -> bool:
        """True while the result of `agents()` may be out of date."""
        is_current = self._client and self._settled.is_set() and self._agents_by_key is not None
        return not is_current or self.error is not None or self._stale_seconds > 0

    async def agents(self) -> list[Agent]:
        """Unordered. Raises if there has been no snapshot, while rejected, and once closed."""
        await self._wait_until_settled()
        if self._agents_by_key is None:
            raise self._get_error()
        return list(self._agents_by_key.values())

    async def get_card(self, agent: Target | Agent | str) -> AgentCard:
        """`Rollcall.get_card`, with this view's client."""
        await self._wait_until_settled()
        if self._client is None:
            raise self._get_error()
        return await self._client.get_card(agent)

    async def aclose(self) -> None:
        self._is_closed = True
        self._invalidate(RollcallError("closed", "The view is closed."))
        if self._task and not self._task.done():
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _wait_until_settled(self) -> None:
        self._start_watch()
        await self._settled.wait()

    def _start_watch(self) -> None:
        """Also restarts a watch that ended with its event loop, as after `asyncio.run`."""
        if self._is_closed:
            return
        if self._task is None or self._task.done():
            self._settled = asyncio.Event()
            # The task outlives its first caller, so it must not inherit that caller's trace.
            self._task = asyncio.create_task(self._run_watch_loop(), context=Context())
        elif self._task.get_loop() is not asyncio.get_running_loop():
            raise RuntimeError("The view is in use in another event loop. Create one per loop.")

    async def _run_watch_loop(self) -> None:
        """After a rejection it starts a new watch, which begins with a full snapshot."""
        failure_count = 0
        try:
            async with self._open_client() as self._client:
                while not self._is_closed:
                    try:
                        async with aclosing(self._watch(self._client)) as events:
                            async for event in events:
                                self._apply_event(event)
                                if isinstance(event, Snapshot):
                                    failure_count = 0
                    except Exception as error:
                        self._invalidate(error)
                    failure_count += 1
                    await asyncio.sleep(get_backoff_seconds(failure_count, _MAX_RETRY_SECONDS))
        except Exception as error:
            self._invalidate(error)
        finally:
            self._client = None

    def _apply_event(self, event: StreamEvent) -> None:
        match event:
            case Disconnected(error):
                if error.status in (401, 403):
                    raise error
                self.error = error
                self._settled.set()
                return
            case Snapshot(agents):
                self._agents_by_key = {agent.key: agent for agent in agents}
                self._settled.set()
            case Put(agent) if self._agents_by_key is not None:
                self._agents_by_key[agent.key] = agent
            case InstanceChange(key) if self._agents_by_key and key in self._agents_by_key:
                self._agents_by_key[key] = event.apply_to(self._agents_by_key[key])
            case Remove() if self._agents_by_key is not None:
                self._agents_by_key.pop(event.key, None)
            case Heartbeat(stale_seconds):
                self._stale_seconds = stale_seconds
        if self._agents_by_key is not None:
            self.error = None

    def _invalidate(self, error: Exception) -> None:
        if isinstance(error, RollcallError):
            self.error = error
        else:
            self.error = RollcallError("failed", f"The watch failed: {get_error_message(error)}.")
            self.error.__cause__ = error
        self._agents_by_key = None
        self._stale_seconds = 0
        self._settled.set()

    def _get_error(self) -> RollcallError:
        assert self.error is not None
        # Each `raise` of the same exception would otherwise extend its traceback.
        return self.error.with_traceback(None)
