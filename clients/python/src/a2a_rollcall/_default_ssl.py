import os
import ssl
from functools import lru_cache
from pathlib import Path

import httpx


def get_default_ssl_context() -> ssl.SSLContext:
    """httpx's default context, cached because loading it takes longer than a lookup."""
    cert_file = os.environ.get("SSL_CERT_FILE")
    modified_at = Path(cert_file).stat().st_mtime_ns if cert_file else None
    return _load_ssl_context((cert_file, modified_at, os.environ.get("SSL_CERT_DIR")))


@lru_cache(maxsize=1)
def _load_ssl_context(_cache_key: object) -> ssl.SSLContext:
    return httpx.create_ssl_context()
