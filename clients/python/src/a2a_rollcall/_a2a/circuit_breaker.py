import time
from dataclasses import dataclass

from .lru_cache import LruCache

_MAX_TRACKED_KEYS = 10_000


@dataclass
class _State:
    failure_count: int
    open_until: float


class CircuitBreaker:
    """Opens for a key after `threshold` consecutive failures.

    It then allows one trial request per `reset_timeout` seconds.
    """

    def __init__(self, threshold: int, reset_timeout: float) -> None:
        self._threshold = threshold
        self._reset_timeout = reset_timeout
        self._states = LruCache[str, _State](_MAX_TRACKED_KEYS)

    def allow_request(self, key: str) -> bool:
        """In the half-open state, returning True consumes the trial request."""
        state = self._states.get(key)
        if state is None or state.failure_count < self._threshold:
            return True
        if time.monotonic() < state.open_until:
            return False
        state.open_until = time.monotonic() + self._reset_timeout
        return True

    def record_success(self, key: str) -> None:
        self._states.delete(key)

    def record_failure(self, key: str) -> None:
        state = self._states.get(key)
        failure_count = state.failure_count + 1 if state else 1
        self._states.put(key, _State(failure_count, time.monotonic() + self._reset_timeout))
