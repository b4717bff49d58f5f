"""Ties an announcement to an application's ASGI lifespan."""

from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import Any, Unpack

from ._cards import CardSource
from ._errors import RollcallError, get_error_message
from ._models import AnnounceOptions
from ._rollcall import Rollcall
from ._warning_log import logger

_Message = MutableMapping[str, Any]
_Receive = Callable[[], Awaitable[_Message]]
_Send = Callable[[_Message], Awaitable[None]]
# Frameworks declare incompatible types for the three arguments.
_Application = Callable[[Any, Any, Any], Awaitable[None]]


class AnnounceMiddleware:
    """Announces `card` from the end of the application's startup to the start of its shutdown.

    `options` are those of `announce`. `rollcall` defaults to a client of its own.
    """

    def __init__(
        self,
        app: _Application,
        card: CardSource,
        *,
        rollcall: Rollcall | None = None,
        **options: Unpack[AnnounceOptions],
    ) -> None:
        self.app = app
        self._card = card
        self._rollcall = rollcall
        self._options = options
        self._is_first_call = True

    async def __call__(self, scope: _Message, receive: _Receive, send: _Send) -> None:
        is_first_call, self._is_first_call = self._is_first_call, False
        if scope["type"] == "lifespan":
            await self._run_lifespan(scope, receive, send)
            return
        if is_first_call:
            logger.warning(
                "rollcall: The agent is not announced, because AnnounceMiddleware received no "
                "lifespan event. Enable the server's lifespan support, and add the middleware to "
                "the outermost application."
            )
        await self.app(scope, receive, send)

    async def _run_lifespan(self, scope: _Message, receive: _Receive, send: _Send) -> None:
        async with AsyncExitStack() as stack:
            try:
                rollcall = self._rollcall or await stack.enter_async_context(Rollcall())
                announcement = rollcall.announce(self._card, **self._options)
            except (RollcallError, TypeError, OSError) as error:
                # A server takes an exception to mean that lifespan is unsupported, and starts.
                await receive()
                await send({"type": "lifespan.startup.failed", "message": f"rollcall: {error}"})
                return
            await _Lifespan(announcement, receive, send).run(self.app, scope)


class _Lifespan:
    """Relays one lifespan's events, and completes the protocol if the application does not."""

    def __init__(
        self, announcement: AbstractAsyncContextManager[object], receive: _Receive, send: _Send
    ) -> None:
        self._announcement = announcement
        self._server_receive = receive
        self._server_send = send
        self._stack = AsyncExitStack()
        self._seen_types: set[str] = set()
        self._is_http_only = False

    async def run(self, app: _Application, scope: _Message) -> None:
        async with self._stack:
            try:
                await app(scope, self._receive, self._send)
            except Exception as error:
                # An application without lifespan support raises before it receives an event.
                if self._seen_types and not self._is_http_only:
                    self._log_failure(error)
                    raise
            await self._complete_phase("startup")
            if "lifespan.startup.complete" in self._seen_types:
                await self._complete_phase("shutdown")

    async def _complete_phase(self, phase: str) -> None:
        if self._seen_types & {f"lifespan.{phase}.complete", f"lifespan.{phase}.failed"}:
            return
        if f"lifespan.{phase}" not in self._seen_types:
            await self._receive()
        await self._send({"type": f"lifespan.{phase}.complete"})

    async def _receive(self) -> _Message:
        message = await self._server_receive()
        self._seen_types.add(message["type"])
        if message["type"] == "lifespan.shutdown":
            # The instance leaves discovery before the application closes its resources.
            await self._stack.aclose()
        return message

    async def _send(self, message: _Message) -> None:
        if not message["type"].startswith("lifespan."):
            self._is_http_only = True
            raise RuntimeError(f'The event "{message["type"]}" is invalid in a lifespan scope.')
        self._seen_types.add(message["type"])
        if message["type"] == "lifespan.startup.complete":
            await self._stack.enter_async_context(self._announcement)
        await self._server_send(message)

    def _log_failure(self, error: Exception) -> None:
        """Unless a failure event was sent, the server hides `error` and serves requests."""
        if not self._seen_types & {"lifespan.startup.failed", "lifespan.shutdown"}:
            template = "rollcall: The agent is not announced, because its lifespan failed: %s."
            logger.error(template, get_error_message(error))
