from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx

from .._default_ssl import get_default_ssl_context
from .._replicas import NO_PROXY_MOUNTS
from .circuit_breaker import CircuitBreaker

_CONNECT_TIMEOUT_SECONDS = 5
_MAX_IDLE_CONNECTIONS = 20
# Class names, because the SDK accepts clients of both httpx and httpx2.
_CONNECT_ERROR_NAMES = ("ConnectError", "ConnectTimeout")


def create_http_client(timeout: float) -> httpx.AsyncClient:
    """Creates the client for requests to agents. It shares nothing with the registry's client."""
    return httpx.AsyncClient(
        mounts=NO_PROXY_MOUNTS,
        verify=get_default_ssl_context(),
        timeout=httpx.Timeout(timeout, connect=min(timeout, _CONNECT_TIMEOUT_SECONDS)),
        # A task occupies its connection until it ends, so a maximum would queue new tasks.
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=_MAX_IDLE_CONNECTIONS),
        # Cookies ignore the port, and would leak between agents and between end users.
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
    )


class ObservedClient:
    """Records the outcomes of one attempt's requests to the instance at `url`.

    It has only the members of `httpx.AsyncClient` that the SDK's transports use, so that no
    request can bypass `send`.
    """

    def __init__(self, http: httpx.AsyncClient, breaker: CircuitBreaker, url: str) -> None:
        self.headers = http.headers
        self.build_request = http.build_request
        self._http = http
        self._breaker = breaker
        self._url = url
        self._request_count = 0
        self._undelivered_count = 0

    @property
    def is_closed(self) -> bool:
        return self._http.is_closed

    @property
    def is_retry_safe(self) -> bool:
        """True if there were requests, and each failed before it was sent."""
        return 0 < self._request_count == self._undelivered_count

    async def send(self, request: httpx.Request, **options: Any) -> httpx.Response:  # noqa: ANN401
        self._request_count += 1
        try:
            response = await self._http.send(request, **options)
        except Exception as error:
            self._breaker.record_failure(self._url)
            # After a redirect, the error has another request, and `request` was delivered.
            if type(error).__name__ in _CONNECT_ERROR_NAMES and _get_request(error) is request:
                self._undelivered_count += 1
            raise
        if response.is_server_error:
            self._breaker.record_failure(self._url)
        else:
            self._breaker.record_success(self._url)
        return response


def _get_request(error: Exception) -> object:
    return getattr(error, "request", None)
