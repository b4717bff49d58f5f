"""A Strands agent that announces itself. Its model is a stub, so it needs no key."""

from collections.abc import AsyncIterator
from typing import Never

from loopback import PORT, URL, serve_app
from strands import Agent
from strands.models import Model
from strands.multiagent.a2a import A2AServer
from strands.types.content import Messages
from strands.types.streaming import StreamEvent

from a2a_rollcall import AnnounceMiddleware


class ReversingModel(Model):
    async def stream(
        self, messages: Messages, *_: object, **__: object
    ) -> AsyncIterator[StreamEvent]:
        words = " ".join(block.get("text", "") for block in messages[-1]["content"]).split()
        yield {"messageStart": {"role": "assistant"}}
        yield {"contentBlockDelta": {"delta": {"text": " ".join(reversed(words))}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "end_turn"}}

    def get_config(self) -> dict[str, object]:
        return {}

    def update_config(self, **_: object) -> None:
        """The stub has no configuration."""

    def structured_output(self, *_: object, **__: object) -> Never:
        raise NotImplementedError("ReversingModel does not support structured output.")


def create_agent(_context_id: str) -> Agent:
    return Agent(
        ReversingModel(),
        name="Word Reverser",
        description="Reverses the order of words.",
        callback_handler=None,
    )


server = A2AServer(agent_factory=create_agent, port=PORT, enable_a2a_compliant_streaming=True)
app = server.to_starlette_app()
app.add_middleware(AnnounceMiddleware, URL, capabilities=["reverse-words"])

if __name__ == "__main__":
    serve_app(app)
