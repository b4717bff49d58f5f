"""Serves an app on a free loopback port, which is bound first because the card needs it."""

import socket
from contextlib import suppress

import uvicorn
from starlette.applications import Starlette

_listener = socket.socket()
_listener.bind(("127.0.0.1", 0))
PORT: int = _listener.getsockname()[1]
URL = f"http://127.0.0.1:{PORT}/"


def serve_app(app: Starlette) -> None:
    print(f"Serving at {URL}. Press Ctrl-C to withdraw.", flush=True)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([_listener])
