"""Serves an ASGI application in AnnounceMiddleware, with uvicorn. Argument: the scenario."""

import logging
import sys
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import uvicorn
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from a2a_rollcall import AnnounceMiddleware, AnnounceOptions, find

SCENARIO = sys.argv[1]
AGENT_ID = SCENARIO.replace("_", "-")
CARD = {"name": AGENT_ID, "url": "https://a.example.com/"}
OPTIONS: AnnounceOptions = {"probe": "none", "ttl": 600, "capabilities": [AGENT_ID]}


@asynccontextmanager
async def report_discovery(_: Starlette) -> AsyncIterator[None]:
    print(f"startup {len(await find(AGENT_ID))}", flush=True)
    yield
    print(f"shutdown {len(await find(AGENT_ID))}", flush=True)


@asynccontextmanager
async def fail_startup(_: Starlette) -> AsyncIterator[None]:
    raise RuntimeError("No database")
    yield


async def reject_lifespan(scope: Scope, *_: object) -> None:
    raise ValueError(f"Unsupported scope type {scope['type']}")


async def ignore_lifespan(*_: object) -> None:
    pass


async def respond_to_any_scope(scope: Scope, receive: Receive, send: Send) -> None:
    await receive()
    await PlainTextResponse("")(scope, receive, send)


async def return_after_startup(_: Scope, receive: Receive, send: Send) -> None:
    await receive()
    await send({"type": "lifespan.startup.complete"})


async def raise_during_startup(_: Scope, receive: Receive, __: Send) -> None:
    await receive()
    raise RuntimeError("No database")


def wrap_app(app: ASGIApp) -> ASGIApp:
    return AnnounceMiddleware(app, CARD, **OPTIONS)


def add_middleware(app: Starlette) -> ASGIApp:
    app.add_middleware(AnnounceMiddleware, CARD, **OPTIONS)
    return app


def configure_logging() -> ASGIApp:
    logging.basicConfig()
    return wrap_app(Starlette())


def add_blocking_check() -> ASGIApp:
    """The first check passes, and each later one blocks its thread forever."""
    permits = threading.Semaphore(1)
    return AnnounceMiddleware(Starlette(), CARD, probe="none", ttl=2, health_check=permits.acquire)


APP_FACTORIES: dict[str, Callable[[], ASGIApp]] = {
    "added": lambda: add_middleware(Starlette(lifespan=report_discovery)),
    "wrapped": lambda: wrap_app(Starlette(lifespan=report_discovery)),
    "rejects_lifespan": lambda: wrap_app(reject_lifespan),
    "ignores_lifespan": lambda: wrap_app(ignore_lifespan),
    "responds_to_any_scope": lambda: wrap_app(respond_to_any_scope),
    "returns_after_startup": lambda: wrap_app(return_after_startup),
    "fails_startup": lambda: add_middleware(Starlette(lifespan=fail_startup)),
    "raises_during_startup": lambda: wrap_app(raise_during_startup),
    "configured_logging": configure_logging,
    "blocking_check": add_blocking_check,
    "lifespan_off": lambda: wrap_app(Starlette()),
}

uvicorn.run(
    APP_FACTORIES[SCENARIO](), port=0, lifespan="off" if SCENARIO == "lifespan_off" else "auto"
)
