"""Programs that announce an agent and then receive a signal. Arguments: scenario, signal name."""

import asyncio
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from types import FrameType

import uvicorn
from starlette.applications import Starlette

from a2a_rollcall import announce

SCENARIO, SIGNAL = sys.argv[1], signal.Signals[sys.argv[2]]
AGENT_ID = f"{SCENARIO}-{SIGNAL.name}".lower().replace("_", "-")


@asynccontextmanager
async def register_agent(endpoint: str = "https://a.example.com/") -> AsyncIterator[None]:
    card = {"name": AGENT_ID, "url": endpoint}
    async with announce(card, probe="none", ttl=600) as announcement:
        await announcement.registered()
        yield


def send_signal() -> None:
    os.kill(os.getpid(), SIGNAL)


async def signal_and_wait() -> None:
    async with register_agent():
        send_signal()
        await asyncio.Future()


async def several_announcements() -> None:
    async with register_agent("https://b.example.com/"):
        await signal_and_wait()


async def blocked_loop() -> None:
    async with register_agent():
        send_signal()
        threading.Event().wait()


async def default_action() -> None:
    signal.signal(SIGNAL, signal.SIG_DFL)
    await signal_and_wait()


async def exiting_handler() -> None:
    signal.signal(SIGNAL, lambda *_: os._exit(7))
    await signal_and_wait()


async def run_with_handler(install: Callable[[Callable[[], None]], object]) -> None:
    stopped = asyncio.Event()
    if SCENARIO.endswith("before"):
        install(stopped.set)
    async with register_agent():
        if SCENARIO.endswith("after"):
            install(stopped.set)
        send_signal()
        await stopped.wait()
    print("finished")


async def signal_handler() -> None:
    loop = asyncio.get_running_loop()

    def install(stop: Callable[[], None]) -> None:
        def handle_signal(number: int, frame: FrameType | None) -> None:
            loop.call_soon_threadsafe(stop)
            if callable(previous):
                previous(number, frame)

        previous = signal.signal(SIGNAL, handle_signal)

    await run_with_handler(install)


async def loop_handler() -> None:
    await run_with_handler(lambda stop: asyncio.get_running_loop().add_signal_handler(SIGNAL, stop))


async def serve_until_signal(app: Starlette) -> None:
    server = uvicorn.Server(uvicorn.Config(app, port=0, log_level="error"))
    serving = asyncio.create_task(server.serve())
    while not server.started:  # noqa: ASYNC110 (uvicorn has no event for this)
        await asyncio.sleep(0.01)
    send_signal()
    await serving


async def uvicorn_lifespan() -> None:
    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        async with register_agent():
            yield
        print("finished", flush=True)

    await serve_until_signal(Starlette(lifespan=lifespan))


async def around_uvicorn() -> None:
    async with register_agent():
        await serve_until_signal(Starlette())


async def daemon_thread() -> None:
    signal.signal(SIGNAL, lambda *_: sys.exit(8))
    threading.Thread(target=lambda: asyncio.run(signal_and_wait()), daemon=True).start()
    await asyncio.Future()


async def restored_handler() -> None:
    async with register_agent():
        pass
    print(signal.getsignal(SIGNAL) is signal.SIG_DFL)


def signal_and_sleep() -> None:
    send_signal()
    time.sleep(60)


async def forked_child() -> None:
    async with register_agent():
        child = multiprocessing.get_context("fork").Process(target=signal_and_sleep)
        child.start()
        child.join()
        print(child.exitcode, flush=True)
        os._exit(0)


asyncio.run(globals()[SCENARIO.removesuffix("_before").removesuffix("_after")]())
