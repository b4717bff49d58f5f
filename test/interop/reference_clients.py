"""Runs the Python in the reference documents, unmodified, against a loopback Rollcall."""

import asyncio
import json
import re
import sys
from http.server import HTTPServer
from pathlib import Path
from typing import Any
from unittest.mock import patch

import dns.asyncresolver
import httpx

DOCUMENTS = sorted(Path("../shared/seeds").iterdir())


def load_snippet(document: Path, start: str, end: str, namespace: dict[str, Any]) -> None:
    text = document.read_text(encoding="utf-8")
    source = text[text.index(start) :]
    source = re.sub(r"(?m)^from a2a_client.*$", "", source[: source.index(end)])
    exec(source, namespace)  # noqa: S102


class LoopbackTransport(httpx.AsyncHTTPTransport):
    """The DNS client fetches each target's card over https, and the test's agent has no TLS."""

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        request.url = request.url.copy_with(scheme="http", host="127.0.0.1")
        return await super().handle_async_request(request)


async def call_agent(url: str, dns_port: str, secret: str) -> None:
    namespace: dict[str, Any] = {"__name__": __name__}
    load_snippet(DOCUMENTS[0], "# a2a_client/auth.py", "Descubrimiento de agentes", namespace)
    load_snippet(DOCUMENTS[0], "# a2a_client/discovery.py", "# ── Uso ──", namespace)
    load_snippet(DOCUMENTS[0], "# a2a_client/secure_client.py", "# ── Uso completo", namespace)

    auth = namespace["OAuth2AgentAuth"](f"{url}/oauth2/token", "orchestrator", secret)
    response = await namespace["SecureA2AClient"](auth, url).send_task("code-review", "task-1", "Hello")

    resolver = dns.asyncresolver.Resolver(configure=False)
    resolver.port, resolver.nameservers = int(dns_port), ["127.0.0.1"]
    dns.asyncresolver.default_resolver = resolver
    real_client = httpx.AsyncClient
    with patch("httpx.AsyncClient", lambda: real_client(transport=LoopbackTransport())):
        discover = namespace["AgentDiscovery"].discover_via_dns
        found = await discover("code-review", "agents.internal")
        absent = await discover("nothing", "agents.internal")
    print(json.dumps({"response": response, "found": found, "absent": absent}))


def serve_agent(port: str) -> None:
    namespace: dict[str, Any] = {}
    load_snippet(DOCUMENTS[2], "# mock_a2a_server.py", "# Usar:", namespace)
    server = HTTPServer(("127.0.0.1", int(port)), namespace["A2AHandler"])
    print("listening", flush=True)
    server.serve_forever()


if sys.argv[1] == "serve":
    serve_agent(sys.argv[2])
else:
    asyncio.run(call_agent(*sys.argv[2:]))
