"""A Google ADK agent that announces itself. Its model is a stub, so it needs no key."""

from collections.abc import AsyncGenerator

from google.adk.a2a.utils.agent_to_a2a import to_a2a
from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.genai.types import Content, Part
from loopback import PORT, URL, serve_app

from a2a_rollcall import AnnounceMiddleware


class SortingModel(BaseLlm):
    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse]:
        words = " ".join(part.text or "" for part in llm_request.contents[-1].parts or []).split()
        yield LlmResponse(content=Content(role="model", parts=[Part(text=" ".join(sorted(words)))]))


agent = LlmAgent(
    name="word_sorter",
    description="Puts words in alphabetical order.",
    model=SortingModel(model="stub"),
)
app = to_a2a(agent, host="127.0.0.1", port=PORT)
app.add_middleware(AnnounceMiddleware, URL, capabilities=["sort-words"])

if __name__ == "__main__":
    serve_app(app)
