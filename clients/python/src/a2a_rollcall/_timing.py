import random

_INITIAL_RETRY_SECONDS = 0.5
_MAX_EXPONENT = 16


def add_jitter(seconds: float) -> float:
    """Adds up to 20% in either direction, so that clients do not stay synchronised."""
    return seconds * random.uniform(0.8, 1.2)


def get_backoff_seconds(
    failure_count: int, max_seconds: float, retry_after: float | None = None
) -> float:
    """Exponential backoff, capped at `max_seconds` before jitter, never below `retry_after`."""
    delay = _INITIAL_RETRY_SECONDS * 2 ** min(failure_count - 1, _MAX_EXPONENT)
    return max(add_jitter(min(delay, max_seconds)), retry_after or 0)
