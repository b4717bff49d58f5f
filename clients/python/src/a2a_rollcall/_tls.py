import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import httpx

from ._errors import RollcallError


@dataclass(frozen=True, kw_only=True)
class TlsFiles:
    """Paths of PEM files. They apply only to connections to the registry.

    `cert_file` is a client certificate with any intermediates, and requires `key_file`.
    `ca_file` has the only certificate authorities to trust.
    """

    cert_file: str | Path | None = None
    key_file: str | Path | None = None
    ca_file: str | Path | None = None

    def __post_init__(self) -> None:
        if bool(self.cert_file) != bool(self.key_file):
            message = "Set both ROLLCALL_CLIENT_CERT_FILE and ROLLCALL_CLIENT_KEY_FILE, or neither."
            raise RollcallError("invalid_settings", message)


class TlsClients:
    """Creates a new HTTP client when a file changes, because certificates are renewed in place."""

    def __init__(self, files: TlsFiles, mounts: Mapping[str, None]) -> None:
        self.files = files
        self._mounts = mounts
        self._contents: list[bytes] | None = None
        # Earlier clients stay open, since they may have a request or an event stream in progress.
        self._clients: list[httpx.AsyncClient] = []

    def get_client(self) -> httpx.AsyncClient:
        contents = _read_files(self.files)
        if contents != self._contents:
            context = create_ssl_context(self.files)
            self._clients.append(httpx.AsyncClient(mounts=self._mounts, verify=context))
            self._contents = contents
        return self._clients[-1]

    async def aclose(self) -> None:
        for client in self._clients:
            await client.aclose()


def create_ssl_context(files: TlsFiles) -> ssl.SSLContext:
    try:
        context = (
            ssl.create_default_context(cafile=files.ca_file)
            if files.ca_file
            else httpx.create_ssl_context()
        )
    except OSError as error:
        raise RollcallError("invalid_settings", f"Cannot load ROLLCALL_CA_FILE: {error}.") from None
    try:
        if files.cert_file:
            # Without `password`, OpenSSL would prompt for that of an encrypted key.
            context.load_cert_chain(files.cert_file, files.key_file, password="")
    except OSError as error:
        message = (
            "ROLLCALL_CLIENT_CERT_FILE and ROLLCALL_CLIENT_KEY_FILE must be "
            f"a certificate and its unencrypted key: {error}."
        )
        raise RollcallError("invalid_settings", message) from None
    return context


def _read_files(files: TlsFiles) -> list[bytes]:
    path_by_setting = {
        "ROLLCALL_CLIENT_CERT_FILE": files.cert_file,
        "ROLLCALL_CLIENT_KEY_FILE": files.key_file,
        "ROLLCALL_CA_FILE": files.ca_file,
    }
    return [_read_file(name, path) for name, path in path_by_setting.items() if path]


def _read_file(setting_name: str, path: str | Path) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise RollcallError("invalid_settings", f"Cannot read {setting_name}: {error}.") from None
