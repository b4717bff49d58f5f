"""Signs or verifies cards with whichever release of the A2A Python SDK is on the path.

Usage: python_sdk.py sign|verify JWK CARD...
Prints a JSON array: each card as the SDK serves it once signed, or whether each verifies.
"""

import json
import sys
from importlib.metadata import version
from typing import Any

from a2a.types import AgentCard
from a2a.utils import signing
from jwt import PyJWK

Json = dict[str, Any]


def sign(card: Json, jwk: Json) -> Json:
    header = {"alg": jwk["alg"], "kid": jwk["kid"], "typ": "JOSE"}
    signer = signing.create_agent_card_signer(PyJWK(jwk).key, header)
    if version("a2a-sdk").startswith("0."):
        signed = signer(AgentCard.model_validate(card))
        return signed.model_dump(mode="json", by_alias=True, exclude_none=True)

    from a2a.server.request_handlers.response_helpers import agent_card_to_dict
    from google.protobuf.json_format import ParseDict

    return agent_card_to_dict(signer(ParseDict(card, AgentCard())))


def verify(card: Json, jwk: Json) -> bool:
    from a2a.client.card_resolver import parse_agent_card

    verifier = signing.create_signature_verifier(lambda _kid, _jku: PyJWK(jwk), [jwk["alg"]])
    try:
        verifier(parse_agent_card(card))
    except signing.SignatureVerificationError:
        return False
    return True


if __name__ == "__main__":
    action = {"sign": sign, "verify": verify}[sys.argv[1]]
    key, *cards = map(json.loads, sys.argv[2:])
    print(json.dumps([action(card, key) for card in cards]))
