import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from ._errors import RollcallError
from ._tls import TlsFiles

_URL = re.compile(r"https?://[^@?#]+", re.IGNORECASE)
_NAMESPACE = re.compile(r"\*|[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
_LOOPBACK_URL = re.compile(r"https?://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(/.*)?")

#: A function is called before each request.
Token = str | Callable[[], str]


@dataclass(frozen=True)
class Settings:
    urls: list[str]
    token: Token | None = field(repr=False)
    configured_client: tuple[str, str] | None = field(repr=False)
    secret_path: Path | None
    namespace: str | None
    tls: TlsFiles | None

    def get_credentials(self) -> tuple[str, str] | None:
        """Called at each login: a local server writes its secret file only on its first start."""
        if self.configured_client or not self.secret_path:
            return self.configured_client
        try:
            return _to_admin_credentials(self.secret_path.read_text().strip())
        except OSError:
            return None


def resolve_settings(
    url: str | Sequence[str] | None,
    token: Token | None,
    client: tuple[str, str] | None,
    namespace: str | None,
    tls: TlsFiles | None,
) -> Settings:
    configured = url or _get_variable("URL")
    urls = _parse_urls(configured or _build_local_url())
    if not token and not client:
        token = _get_variable("TOKEN") or _create_token_file_reader(_get_variable("TOKEN_FILE"))
    if not token and not client:
        client = _read_client_credentials()
    # The local server's admin secret is sent only to loopback hosts.
    is_local = all(_LOOPBACK_URL.fullmatch(replica_url) for replica_url in urls)
    secret_path = _get_data_directory() / "admin-secret" if is_local else None
    tls = tls or _read_tls_files()
    return Settings(urls, token, client, secret_path, _resolve_namespace(namespace), tls)


def _read_tls_files() -> TlsFiles | None:
    files = TlsFiles(
        cert_file=_get_variable("CLIENT_CERT_FILE"),
        key_file=_get_variable("CLIENT_KEY_FILE"),
        ca_file=_get_variable("CA_FILE"),
    )
    return None if files == TlsFiles() else files


def _resolve_namespace(configured: str | None) -> str | None:
    name = _get_variable("NAMESPACE") if configured is None else configured
    if name is None or _NAMESPACE.fullmatch(name):
        return name
    raise RollcallError(
        "invalid_settings",
        f"The namespace (ROLLCALL_NAMESPACE) must be a lowercase DNS label or *, not {name!r}.",
    )


def _get_variable(name: str) -> str | None:
    return os.environ.get(f"ROLLCALL_{name}", "").strip() or None


def _build_local_url() -> str:
    host = _get_variable("HOST")
    if host is None or host in ("0.0.0.0", "::", "localhost"):
        host = "127.0.0.1"
    return f"http://{f'[{host}]' if ':' in host else host}:{_get_variable('HTTP_PORT') or 7400}"


def _parse_urls(configured: str | Sequence[str]) -> list[str]:
    urls: list[str] = re.findall(
        r"[^\s,]+", configured if isinstance(configured, str) else ",".join(configured)
    )
    if urls and all(_URL.fullmatch(url) for url in urls):
        return [url.rstrip("/") for url in urls]
    raise RollcallError(
        "invalid_settings",
        "The registry URL (ROLLCALL_URL) must be http or https URLs, "
        "separated by commas, with no user or query.",
    )


def _create_token_file_reader(path: str | None) -> Token | None:
    """`path` is read for each request, because Kubernetes rotates the token file."""
    if not path:
        return None

    def read_token() -> str:
        try:
            return Path(path).read_text().strip()
        except OSError as error:
            message = f"Cannot read ROLLCALL_TOKEN_FILE: {error}."
            raise RollcallError("invalid_settings", message) from None

    return read_token


def _read_client_credentials() -> tuple[str, str] | None:
    client_id, secret = _get_variable("CLIENT_ID"), _get_variable("CLIENT_SECRET")
    if client_id and secret:
        return client_id, secret
    if client_id or secret:
        message = "Set both ROLLCALL_CLIENT_ID and ROLLCALL_CLIENT_SECRET, or neither."
        raise RollcallError("invalid_settings", message)
    return _to_admin_credentials(_get_variable("ADMIN_SECRET"))


def _to_admin_credentials(secret: str | None) -> tuple[str, str] | None:
    return ("admin", secret) if secret else None


def _get_data_directory() -> Path:
    if configured := _get_variable("DATA_DIR"):
        return Path(configured)
    directory = platformdirs.user_data_path("rollcall", appauthor=False)
    # Matches env-paths, which the server uses.
    return directory / "Data" if sys.platform == "win32" else directory
