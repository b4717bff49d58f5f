import asyncio
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import httpx

from ._errors import RollcallError, get_error_message, parse_error_response
from ._timing import add_jitter
from ._tls import TlsClients, TlsFiles, create_ssl_context

_MAX_ROUNDS = 4
# For a longer Retry-After, the error is raised with `retry_after` set.
_MAX_RETRY_AFTER_SECONDS = 5
# Three missed heartbeats.
_IDLE_TIMEOUT_SECONDS = 45
# Otherwise HTTP_PROXY would send the local server's admin secret to another host.
NO_PROXY_MOUNTS = dict.fromkeys(("all://localhost", "all://127.0.0.1", "all://[::1]"))


@dataclass(frozen=True)
class ApiRequest:
    """An idempotent request. If `stream` is set, the caller must close the response."""

    method: str
    path: str
    query: Mapping[str, Any] | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    body: str | None = None
    timeout: float = math.inf
    stream: bool = False


class Replicas:
    """Sends each request to the replica that last responded, and fails over to the others."""

    def __init__(
        self, http: httpx.AsyncClient, urls: list[str], timeout: float, tls: TlsFiles | None
    ) -> None:
        self._http = http
        # `http` also calls agents, which must not receive the client certificate.
        self._tls_clients = TlsClients(tls, NO_PROXY_MOUNTS) if tls else None
        self._urls = urls
        self._timeout = timeout
        self._preferred_index = 0

    async def aclose(self) -> None:
        if self._tls_clients:
            await self._tls_clients.aclose()

    async def send(self, request: ApiRequest) -> httpx.Response:
        for _ in range(_MAX_ROUNDS - 1):
            try:
                return await self._send_to_any(request)
            except RollcallError as error:
                if error.retry_after is None or error.retry_after > _MAX_RETRY_AFTER_SECONDS:
                    raise
                await asyncio.sleep(error.retry_after + add_jitter(0.1))
        return await self._send_to_any(request)

    def send_blocking(self, request: ApiRequest, timeout: float) -> None:
        """Tries each replica once, within `timeout` seconds in total, and raises no HTTP error."""
        try:
            verify = create_ssl_context(self._tls_clients.files) if self._tls_clients else True
        except RollcallError:
            return
        timeout /= len(self._urls)
        with httpx.Client(mounts=NO_PROXY_MOUNTS, timeout=timeout, verify=verify) as http:
            for url in self._get_ordered_urls():
                with suppress(httpx.RequestError):
                    response = http.request(
                        request.method,
                        url + request.path,
                        params=request.query,
                        headers=request.headers,
                    )
                    if response.is_success:
                        return

    def _get_ordered_urls(self) -> list[str]:
        return self._urls[self._preferred_index :] + self._urls[: self._preferred_index]

    def rotate_preferred(self) -> None:
        self._preferred_index = (self._preferred_index + 1) % len(self._urls)

    async def _send_to_any(self, request: ApiRequest) -> httpx.Response:
        connection_errors: list[str] = []
        response_errors: list[RollcallError] = []
        for url in self._get_ordered_urls():
            self._preferred_index = self._urls.index(url)
            try:
                async with asyncio.timeout(min(request.timeout, self._timeout)):
                    return await self._send_to(url, request)
            except (httpx.RequestError, TimeoutError) as error:
                connection_errors.append(f"Cannot reach {url}: {get_error_message(error)}.")
            except RollcallError as error:
                if error.is_refusal or error.status == 429:
                    raise
                response_errors.append(error)
        self.rotate_preferred()
        raise (
            response_errors[0]
            if response_errors
            else RollcallError("unreachable", " ".join(connection_errors))
        )

    async def _send_to(self, url: str, request: ApiRequest) -> httpx.Response:
        http = self._tls_clients.get_client() if self._tls_clients else self._http
        http_request = http.build_request(
            request.method,
            url + request.path,
            params=request.query,
            headers=request.headers,
            content=request.body,
            timeout=_IDLE_TIMEOUT_SECONDS if request.stream else None,
        )
        # Following a redirect could leak the credentials.
        response = await http.send(http_request, stream=request.stream, follow_redirects=False)
        if not response.is_success:
            await response.aread()
            raise parse_error_response(response, url)
        expected = "text/event-stream" if request.stream else "json"
        if response.status_code == 204 or expected in response.headers.get("content-type", ""):
            return response
        await response.aclose()
        message = (
            f"The response from {url} does not have the content type {expected}. "
            "Check ROLLCALL_URL."
        )
        raise RollcallError("unexpected_reply", message)
