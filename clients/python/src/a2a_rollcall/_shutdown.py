"""Releases leases when the process ends without leaving its `async with` blocks."""

import atexit
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Protocol

RELEASE_TIMEOUT_SECONDS = 3

_Handler = Callable[[int, FrameType | None], object]


class LeaseHolder(Protocol):
    @property
    def is_registering(self) -> bool:
        """True while a registration is in flight, which needs its event loop to finish."""

    def stop_renewing(self) -> None:
        """Safe to call from a signal handler."""

    def release_blocking(self) -> None:
        """Safe to call from any thread."""


# A forked child inherits the entries, and must not release its parent's leases.
_pid_by_holder: dict[LeaseHolder, int] = {}


@contextmanager
def release_on_shutdown(holder: LeaseHolder) -> Iterator[None]:
    """Python allows only the main thread to change signal handlers."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    _pid_by_holder[holder] = os.getpid()
    if is_main_thread:
        _install_handlers()
    try:
        yield
    finally:
        del _pid_by_holder[holder]
        if is_main_thread and not _pid_by_holder:
            _restore_handlers()


class _SignalHandler:
    """Releases the leases, then runs `previous`, or the default action if that is None."""

    def __init__(self, previous: _Handler | None) -> None:
        self.previous = previous

    def __call__(self, signal_number: int, frame: FrameType | None) -> None:
        release = _Release()
        # If a later handler of the application chains to this one, that handler decides the exit.
        if self.previous or signal.getsignal(signal_number) is not self:
            release.wait_for_idle_holders()
            if self.previous:
                self.previous(signal_number, frame)
            return
        signal.signal(signal_number, signal.SIG_DFL)
        if release.needs_event_loop:
            threading.Thread(
                target=_terminate_process, args=(release, signal_number), daemon=False
            ).start()
        else:
            _terminate_process(release, signal_number)


class _Release:
    """Releases each lease on its own thread, since the event loop may be blocked or stopped."""

    def __init__(self) -> None:
        self._deadline = time.monotonic() + RELEASE_TIMEOUT_SECONDS
        self._idle_threads: list[threading.Thread] = []
        self._registering_threads: list[threading.Thread] = []
        for holder, pid in _pid_by_holder.copy().items():
            if pid != os.getpid():
                continue
            holder.stop_renewing()
            thread = threading.Thread(target=holder.release_blocking, daemon=True)
            # Raised at the thread limit, and late in interpreter shutdown.
            with suppress(RuntimeError):
                thread.start()
                (self._registering_threads if holder.is_registering else self._idle_threads).append(
                    thread
                )

    @property
    def needs_event_loop(self) -> bool:
        return bool(self._registering_threads)

    def wait_for_idle_holders(self) -> None:
        self._join_threads(self._idle_threads)

    def wait_for_all_holders(self) -> None:
        self._join_threads(self._idle_threads + self._registering_threads)

    def _join_threads(self, threads: list[threading.Thread]) -> None:
        for thread in threads:
            thread.join(max(self._deadline - time.monotonic(), 0))


def _terminate_process(release: _Release, signal_number: int) -> None:
    release.wait_for_all_holders()
    signal.raise_signal(signal_number)
    # Reached only as PID 1 of a container, for which the kernel ignores the default action.
    os._exit(128 + signal_number)


def _install_handlers() -> None:
    """Uses `signal.signal`: Windows has no `loop.add_signal_handler`, which also cannot chain."""
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        current = signal.getsignal(signal_number)
        if current is signal.SIG_DFL:
            signal.signal(signal_number, _SignalHandler(None))
        # Python's own SIGINT handlers unwind the stack, and asyncio compares them by identity.
        elif (
            signal_number == signal.SIGTERM
            and callable(current)
            and not isinstance(current, _SignalHandler)
        ):
            signal.signal(signal_number, _SignalHandler(current))


def _restore_handlers() -> None:
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        if isinstance(current := signal.getsignal(signal_number), _SignalHandler):
            signal.signal(signal_number, current.previous or signal.SIG_DFL)


@atexit.register
def _release_at_exit() -> None:
    _Release().wait_for_idle_holders()
