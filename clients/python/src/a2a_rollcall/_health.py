import asyncio
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future

from ._errors import get_error_message

_MAX_MESSAGE_LENGTH = 300
# A thread cannot be cancelled, so each synchronous check that hangs keeps one.
_MAX_THREAD_COUNT = 8

#: Passes if it returns None or a true value. A false value, an exception or a timeout is a failure.
HealthCheck = Callable[[], Awaitable[object] | object]


class HealthMonitor:
    """Runs `check` in the background, so that a slow check does not delay a renewal."""

    def __init__(self, check: HealthCheck, timeout: float) -> None:
        if not callable(check):
            raise TypeError(f"health_check must be a function, not a {type(check).__name__}.")
        self._check = check
        self._timeout = timeout
        self._thread_slots = threading.Semaphore(_MAX_THREAD_COUNT)
        self._pending_update: asyncio.Task[None] | None = None
        self._failure: str | None = None

    async def get_failure(self, max_wait: float | None) -> str | None:
        """Returns why the check fails. After `max_wait` seconds, returns the previous result."""
        if not self._pending_update or self._pending_update.done():
            self._pending_update = asyncio.create_task(self._update_failure())
        await asyncio.wait([self._pending_update], timeout=max_wait)
        return self._failure

    def stop(self) -> None:
        if self._pending_update:
            self._pending_update.cancel()

    async def _update_failure(self) -> None:
        # Unlike `asyncio.timeout`, this does not depend on the check to honour its cancellation.
        task = asyncio.create_task(self._run_check())
        try:
            await asyncio.wait([task], timeout=self._timeout)
        finally:
            task.cancel()
        self._failure = task.result() if task.done() else f"no result within {self._timeout:g} s"

    async def _run_check(self) -> str | None:
        try:
            is_async = inspect.iscoroutinefunction(self._check)
            result = self._check() if is_async else await self._call_in_thread()
            if inspect.isawaitable(result):
                result = await result
            return None if result is None or result else "it returned a false value"
        # Includes SystemExit, and the CancelledError of a task that the check awaits.
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            return _to_printable(get_error_message(error))

    async def _call_in_thread(self) -> object:
        """Uses a daemon thread: one of `asyncio.to_thread` that hangs blocks the process's exit."""
        if not self._thread_slots.acquire(blocking=False):
            raise TimeoutError(f"{_MAX_THREAD_COUNT} earlier checks have not returned")
        outcome: Future[object] = Future()
        outcome.set_running_or_notify_cancel()

        def call_check() -> None:
            try:
                outcome.set_result(self._check())
            except BaseException as error:
                outcome.set_exception(RuntimeError(get_error_message(error)))
            finally:
                self._thread_slots.release()

        try:
            context = contextvars.copy_context()
            threading.Thread(target=call_check, daemon=True, context=context).start()
        except RuntimeError:
            self._thread_slots.release()
            raise
        return await asyncio.wrap_future(outcome)


def _to_printable(message: str) -> str:
    """The registry rejects an oversized body or an unpaired surrogate, and so the renewal."""
    return "".join(char if char.isprintable() else " " for char in message[:_MAX_MESSAGE_LENGTH])
