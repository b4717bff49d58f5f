"""A Pydantic AI agent that announces itself. Its model is a stub, so it needs no key."""

from collections.abc import AsyncIterator

from fasta2a.pydantic_ai import agent_to_a2a
from loopback import URL, serve_app
from pydantic_ai import Agent, ModelMessage, UserPromptPart
from pydantic_ai.models.function import AgentInfo, FunctionModel

from a2a_rollcall import AnnounceMiddleware


async def stream_upper_case(messages: list[ModelMessage], _: AgentInfo) -> AsyncIterator[str]:
    for part in messages[-1].parts:
        if isinstance(part, UserPromptPart):
            yield str(part.content).upper()


agent = Agent(FunctionModel(stream_function=stream_upper_case), name="Capitaliser")
app = agent_to_a2a(agent, url=URL, description="Converts a text to upper case.")
app.add_middleware(AnnounceMiddleware, URL, capabilities=["upper-case"])

if __name__ == "__main__":
    serve_app(app)
