import asyncio
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable
from urllib.parse import urljoin, urlsplit

import httpx

from ._errors import RollcallError, get_error_message

_MAX_CARD_BYTES = 1024 * 1024
_FETCH_TIMEOUT_SECONDS = 5
_WELL_KNOWN_PATHS = ("/.well-known/agent-card.json", "/.well-known/agent.json")
_REST_CARD_PATH = "/v1/card"
# A status page may have a `name` and a `url`, but has none of these members.
_CARD_MEMBERS = ("skills", "capabilities", "supportedInterfaces", "protocolVersion")
_HTTP_REFERENCE = re.compile(r"https?://|\.{0,2}/", re.IGNORECASE)
_GRPC_ADDRESS = re.compile(r"[\w.:\[\]-]+:\d+")
# Without `a2a-version`, a 1.0 agent with a compatibility layer serves its 0.3 card.
_HEADERS = {"accept": "application/json", "a2a-version": "1.0"}


class _ProtobufCard(Protocol):
    """The `AgentCard` of a2a-sdk 1."""

    def SerializeToString(self) -> bytes: ...


@runtime_checkable
class _PydanticCard(Protocol):
    """The `AgentCard` of a2a-sdk 0.3."""

    def model_dump_json(self, *, by_alias: bool, exclude_none: bool) -> str: ...


#: A card, the bytes of its JSON, or the URL of an agent or of its card.
CardSource = Mapping[str, Any] | _ProtobufCard | _PydanticCard | bytes | str


@dataclass(frozen=True)
class LoadedCard:
    #: JSON. Text is not reserialised, which could invalidate a signature.
    text: str
    #: Registration options: `fetchedFrom`, from which the registry derives the endpoint.
    options: dict[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class _CardLocation:
    url: str
    #: Set at the origin, which several agents may share: the card must be for a URL under it.
    required_path: str = ""


async def read_card(source: CardSource, http: httpx.AsyncClient) -> LoadedCard:
    if isinstance(source, str):
        return await _fetch_card(source, http)
    return LoadedCard(_serialise_card(source))


def compute_fingerprint(card: LoadedCard) -> object:
    """Ignores `signature` values, because an agent may sign its card again for each request."""
    return json.loads(card.text, object_hook=lambda members: members | {"signature": None})


def _serialise_card(source: object) -> str:
    if isinstance(source, bytes):
        return _decode_card(source)
    if isinstance(source, Mapping):
        return json.dumps(dict(source), ensure_ascii=False)
    if isinstance(source, _PydanticCard):
        return source.model_dump_json(by_alias=True, exclude_none=True)
    if not hasattr(source, "DESCRIPTOR"):
        raise RollcallError("invalid_card", f"A {type(source).__name__} is not a card or a URL.")
    # Not a dependency of this package: a caller with a protobuf card has it installed.
    from google.protobuf.json_format import MessageToDict

    message: Any = source
    return json.dumps(MessageToDict(message), ensure_ascii=False)


async def _fetch_card(agent_url: str, http: httpx.AsyncClient) -> LoadedCard:
    """Fetched here: a load balancer could route the registry to another instance's card."""
    failures: list[str] = []
    for location in _list_card_locations(agent_url):
        url = httpx.URL(location.url)
        # The user name and password are for the agent, not for the registry or the log.
        public_url = url.copy_with(userinfo=b"")
        try:
            async with asyncio.timeout(_FETCH_TIMEOUT_SECONDS):
                body, response_url = await _read_bounded(url, http)
            text = _decode_card(body)
            card = json.loads(text)
            _check_card(card, location)
            source_url = _get_source_url(card, public_url, response_url)
            return LoadedCard(text, {"fetchedFrom": str(source_url)})
        except (RollcallError, httpx.RequestError, TimeoutError) as error:
            # Omits the query string, which may contain an API key.
            failures.append(f"{public_url.copy_with(query=None)}: {get_error_message(error)}")
            if isinstance(error, httpx.ConnectError | httpx.TimeoutException | TimeoutError):
                break
    raise RollcallError("card_not_found", f"No card was found. {'; '.join(failures)}")


def _list_card_locations(agent_url: str) -> list[_CardLocation]:
    """The same locations, in the same order, as the registry tries for `cardUrl`."""
    if not agent_url.lower().startswith(("http://", "https://")):
        raise RollcallError("invalid_card", "Expected a card, or an http or https URL.")
    # Unlike `httpx.URL.path`, this does not decode the path, which may contain `%2F`.
    url = urlsplit(agent_url)
    given = _CardLocation(agent_url)
    if _is_card_url(agent_url):
        return [given]
    base_path = url.path.removesuffix("/")
    nested = [
        _CardLocation(url._replace(path=base_path + path).geturl())
        for path in (*_WELL_KNOWN_PATHS, _REST_CARD_PATH)
    ]
    at_origin = [
        _CardLocation(url._replace(path=path).geturl(), base_path)
        for path in _WELL_KNOWN_PATHS
        if base_path
    ]
    return [given, *nested, *at_origin] if url.query else [*nested, given, *at_origin]


def _is_card_url(url: str) -> bool:
    return urlsplit(url).path.lower().endswith((".json", _REST_CARD_PATH))


def _check_card(card: object, location: _CardLocation) -> None:
    """Raises `card_not_found` if the document at `location` is not the agent's card."""
    required_path = location.required_path
    if required_path and not f"{_get_declared_path(card)}/".startswith(f"{required_path}/"):
        raise RollcallError("card_not_found", "the card is for another endpoint")
    has_card_member = any(_get_member(card, name) is not None for name in _CARD_MEMBERS)
    if not has_card_member and not _is_card_url(location.url):
        message = f"the document is not a card: it has none of {', '.join(_CARD_MEMBERS)}"
        raise RollcallError("card_not_found", message)


def _get_declared_path(card: object) -> str:
    """The path of the first usable interface of a card at the origin's well-known directory."""
    interfaces = [
        *_get_items(card, "supportedInterfaces"),
        *(_get_items(card, "url") or _get_items(card, "endpoint")),
        *_get_items(card, "additionalInterfaces"),
    ]
    for entry in interfaces:
        url = entry if isinstance(entry, str) else _get_member(entry, "url")
        if not isinstance(url, str):
            continue
        if _GRPC_ADDRESS.fullmatch(url):
            break
        if _HTTP_REFERENCE.match(url):
            with suppress(ValueError):
                return urlsplit(urljoin(_WELL_KNOWN_PATHS[0], url)).path
    return "/"


def _get_source_url(card: object, requested_url: httpx.URL, response_url: httpx.URL) -> httpx.URL:
    """As in the registry, a redirect to a standard location moves the agent.

    No redirect moves a signed card to another host.
    """
    is_move = response_url.path.endswith((*_WELL_KNOWN_PATHS, _REST_CARD_PATH)) and (
        not _get_items(card, "signatures") or response_url.host == requested_url.host
    )
    if not is_move:
        return requested_url
    return response_url.copy_with(userinfo=b"", query=requested_url.query or None)


def _get_member(value: object, name: str) -> object:
    """Reads the member `name` in camelCase or snake_case."""
    if not isinstance(value, dict):
        return None
    member = value.get(name)
    return value.get(re.sub("(?=[A-Z])", "_", name).lower()) if member is None else member


def _get_items(value: object, name: str) -> list[object]:
    """Reads the member `name` as a list. Any other value counts as a list of one element."""
    member = _get_member(value, name)
    if member is None:
        return []
    return member if isinstance(member, list) else [member]


async def _read_bounded(url: httpx.URL, http: httpx.AsyncClient) -> tuple[bytes, httpx.URL]:
    """Returns the body, and the URL after any redirects."""
    async with http.stream("GET", url, headers=_HEADERS, follow_redirects=True) as response:
        if not response.is_success:
            raise RollcallError("card_not_found", f"HTTP {response.status_code}")
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > _MAX_CARD_BYTES:
                raise RollcallError("card_not_found", f"more than {_MAX_CARD_BYTES} bytes")
        return bytes(body), response.url


def _decode_card(data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
        card = json.loads(text)
    except ValueError as error:
        raise RollcallError("invalid_card", f"The card is not JSON in UTF-8: {error}") from None
    if isinstance(card, dict) and card.get("name"):
        return text
    raise RollcallError("invalid_card", 'The card has no "name".')
