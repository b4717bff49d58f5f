import time
from collections.abc import Iterator
from contextlib import contextmanager
from email.utils import parsedate_to_datetime

import httpx


class RollcallError(Exception):
    """`code` is a registry error code, or a client error code such as `unreachable`."""

    def __init__(
        self,
        code: str,
        message: str,
        *,
        status: int | None = None,
        field: str | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.status = status
        self.field = field
        self.retry_after = retry_after

    @property
    def is_refusal(self) -> bool:
        """True if the request was rejected, so that an unchanged retry would fail too."""
        if self.status is None:
            return self.code == "invalid_card"
        # A proxy may respond with 404 while it has no backend.
        if self.code == "unexpected_reply":
            return False
        return self.status < 500 and self.status not in (408, 429)


def parse_error_response(response: httpx.Response, url: str) -> RollcallError:
    """Parses a problem document or an OAuth error. Any other body gives `unexpected_reply`."""
    try:
        body = dict(response.json())
    except TypeError, ValueError:
        body = {}
    fallback = f"{url} responded with HTTP {response.status_code}."
    return RollcallError(
        body.get("code") or body.get("error") or "unexpected_reply",
        body.get("detail") or body.get("error_description") or fallback,
        status=response.status_code,
        field=body.get("field"),
        retry_after=_parse_retry_after(response.headers.get("retry-after", "")),
    )


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Wraps the imports of an optional feature, so that their error names the extra to install."""
    try:
        yield
    except ImportError as error:
        message = f'{error}. Install a2a-rollcall-client with the extra "[{extra}]".'
        raise ImportError(message, name=error.name) from error


def get_error_message(error: BaseException) -> str:
    """Falls back to the class name, because timeout errors have no message."""
    return str(error).rstrip(".") or type(error).__name__


def _parse_retry_after(retry_after: str) -> float | None:
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0)
    except ValueError:
        return None
