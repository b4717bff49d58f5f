import asyncio
import time
from dataclasses import replace
from urllib.parse import urlencode

import httpx

from ._errors import RollcallError
from ._replicas import ApiRequest, Replicas
from ._settings import Settings

# A token is refreshed after this fraction of its lifetime.
_REFRESH_LIFETIME_FRACTION = 0.9
_NO_CREDENTIALS_MESSAGE = (
    "The registry requires credentials, but none are configured. "
    "Set ROLLCALL_CLIENT_ID and ROLLCALL_CLIENT_SECRET, or ROLLCALL_TOKEN."
)


class Connection:
    """Sends authenticated requests. The token is sent only to the registry's URLs."""

    def __init__(self, http: httpx.AsyncClient, settings: Settings, timeout: float) -> None:
        self.replicas = Replicas(http, settings.urls, timeout, settings.tls)
        self._settings = settings
        self._token: str | None = None
        self._refresh_at = 0.0
        self._last_authorization: dict[str, str] = {}
        self._login_lock = asyncio.Lock()

    async def send(self, request: ApiRequest) -> httpx.Response:
        request = self._with_namespace(request)
        token = await self._get_token(request)
        try:
            return await self._send_with_token(token, request)
        except RollcallError as error:
            # A 403 is retried too: a token lacks scopes that were granted after it was issued.
            if error.status not in (401, 403) or isinstance(self._settings.token, str):
                raise
            if not token and error.status == 403:
                raise
            if not token:
                raise RollcallError("token_required", _NO_CREDENTIALS_MESSAGE, status=401) from None
        if self._token == token:
            self._token = None
        return await self._send_with_token(await self._get_token(request), request)

    def send_blocking(self, request: ApiRequest, timeout: float) -> None:
        """Best effort, with the last token used. It needs no event loop."""
        request = replace(self._with_namespace(request), headers=self._last_authorization)
        self.replicas.send_blocking(request, timeout)

    def _with_namespace(self, request: ApiRequest) -> ApiRequest:
        """The request's own takes precedence. A lease id is unique across namespaces."""
        if self._settings.namespace is None or request.path.startswith("/leases/"):
            return request
        query = {"namespace": self._settings.namespace, **(request.query or {})}
        return replace(request, query=query)

    async def _send_with_token(self, token: str | None, request: ApiRequest) -> httpx.Response:
        authorization = {"authorization": f"Bearer {token}"} if token else {}
        self._last_authorization = authorization
        headers = {**request.headers, **authorization}
        return await self.replicas.send(replace(request, headers=headers))

    async def _get_token(self, request: ApiRequest) -> str | None:
        if configured_token := self._settings.token:
            return configured_token if isinstance(configured_token, str) else configured_token()
        async with self._login_lock:
            needs_refresh = not self._token or time.time() >= self._refresh_at
            if needs_refresh and (client := self._settings.get_credentials()):
                await self._log_in(client, request)
            return self._token

    async def _log_in(self, client: tuple[str, str], original_request: ApiRequest) -> None:
        client_id, secret = client
        form = {"grant_type": "client_credentials", "client_id": client_id, "client_secret": secret}
        login = ApiRequest(
            "POST",
            "/oauth2/token",
            headers={"content-type": "application/x-www-form-urlencoded"},
            body=urlencode(form),
            timeout=original_request.timeout,
        )
        token_response = (await self.replicas.send(login)).json()
        self._token = token_response["access_token"]
        self._refresh_at = time.time() + token_response["expires_in"] * _REFRESH_LIFETIME_FRACTION
