"""Queries Rollcall on a loopback port with dnspython or dns-aid, and prints the result as JSON."""

import asyncio
import json
import sys
import time
from collections.abc import Callable, Coroutine
from unittest.mock import patch

import dns.asyncresolver
import dns.message
import dns.query
import dns.resolver
import dns.tsig
import dns.zone

HOST = "127.0.0.1"
ZONE = "agents.internal"
COMMAND, PORT = sys.argv[1], int(sys.argv[2])


class LocalResolver(dns.asyncresolver.Resolver):
    def __init__(self) -> None:
        super().__init__(configure=False)
        self.port = PORT
        self.nameservers = [HOST]


async def resolve_srv(capability: str) -> list[str] | str:
    try:
        answers = await LocalResolver().resolve(f"_a2a._tcp.{capability}.{ZONE}", "SRV")
    except dns.resolver.NXDOMAIN:
        return "NXDOMAIN"
    return sorted(f"https://{str(record.target).rstrip('.')}:{record.port}" for record in answers)


async def transfer_zone() -> list[str]:
    zone = dns.zone.Zone(ZONE)
    dns.query.inbound_xfr(HOST, zone, port=PORT, lifetime=20)
    zone.check_origin()
    return [str(name) for name in zone.nodes]


async def query_with_clock_skew(secret: str) -> str:
    """Returns the name of the TSIG error for a query that was signed an hour in the future."""
    query = dns.message.make_query(ZONE, "SOA")
    query.use_tsig(dns.tsig.Key("rollcall", secret))
    try:
        with patch("time.time", return_value=time.time() + 3600):
            dns.query.udp(query, HOST, port=PORT, timeout=20)
    except dns.tsig.PeerError as error:
        return type(error).__name__
    return "NOERROR"


async def discover_agent(name: str) -> list[dict[str, object]]:
    # dns-aid has no option for the resolver.
    dns.asyncresolver.Resolver = LocalResolver
    import dns_aid

    # Enriching would send requests to the agents.
    found = await dns_aid.discover(ZONE, protocol="a2a", name=name, enrich_endpoints=False)
    return [agent.model_dump(mode="json") for agent in found.agents]


commands: dict[str, Callable[..., Coroutine[None, None, object]]] = {
    "srv": resolve_srv,
    "transfer": transfer_zone,
    "skew": query_with_clock_skew,
    "aid": discover_agent,
}
print(json.dumps(asyncio.run(commands[COMMAND](*sys.argv[3:]))))
