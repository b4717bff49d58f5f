"""Reads a manifest with ard-sdk, uses the registry that it names, and prints the results."""

import asyncio
import json
import ssl
import sys

import httpx
from ard.catalog.manifest import Manifest
from ard.http import ArdClient
from ard.validation import Profile, validate


async def main(origin: str, ca_certificate: str, token: str, text: str) -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.load_verify_locations(cadata=ca_certificate)

    async with httpx.AsyncClient(verify=tls) as http, ArdClient(http=http) as ard:
        manifest = Manifest.model_validate((await http.get(f"{origin}/.well-known/ard.json")).json())
        base_url = next(entry.url for entry in manifest.entries if entry.type.is_registry)
        registry = ard.registry(base_url, token=token)
        pages = [page async for page in registry.pages(text,  page_size=2)]
        explored = await registry.explore(["type"])
        listed = await registry.list(page_size=3)

    results = {
        "errors": [str(issue) for issue in validate(manifest, Profile.PUBLISH).errors],
        "found": [str(hit.identifier) for page in pages for hit in page],
        "counted": explored.facets["type"].buckets[0].count,
        "listed": len(listed.items),
    }
    print(json.dumps(results))


asyncio.run(main(*sys.argv[1:]))
