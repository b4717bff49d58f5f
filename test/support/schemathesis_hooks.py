"""Completes generated cards, which would otherwise always fail card validation."""

from typing import Any

import schemathesis

CARD: dict[str, Any] = {
    "name": "generated",
    "description": "Carries generated members and options past the card's own checks.",
    "version": "1.0.0",
    "supportedInterfaces": [
        {"url": "https://agent.example.com/", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
    ],
    "skills": [],
}


@schemathesis.hook("map_body").apply_to(method="POST", path="/agents")
def complete_card(_context: schemathesis.HookContext, body: Any) -> Any:
    if not isinstance(body, dict) or not isinstance(body.get("card"), dict):
        return body
    options = {name: value for name, value in body.items() if name != "cardUrl"}
    return {"probe": "none", **options, "card": {**CARD, **body["card"]}}
