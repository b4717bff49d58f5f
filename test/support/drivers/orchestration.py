"""Adds the operations that only the Python client has to those of session.py."""

import asyncio
import json
from collections.abc import AsyncGenerator, Sequence
from typing import Any, Self

from google.adk.agents import BaseAgent, LlmAgent
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.adk.runners import InMemoryRunner, Runner
from google.genai.types import Content, FunctionCall, FunctionResponse, Part
from google.protobuf.json_format import MessageToDict
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from session import Session, serve_operations

from a2a_rollcall import AgentPool, rank, view
from a2a_rollcall.adk import OrchestratorAgent
from a2a_rollcall.langchain import AgentToolsMiddleware, get_tools

#: What each stub model received, in the current turn.
prompts: list[Any] = []


class TransferringModel(BaseLlm):
    """Transfers to the agent that the user's message names, if its instruction offers that one.

    As the agent "root", it transfers to "main".
    """

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse]:
        instruction = str(llm_request.config.system_instruction)
        prompts.append(instruction)
        texts = [part.text for content in llm_request.contents for part in content.parts or []]
        name = next((text for text in reversed(texts) if text and text.isidentifier()), None)
        if 'Your internal name is "root"' in instruction:
            name = "main"
        part = Part(text="No transfer.")
        if f"Agent name: {name}\n" in instruction:
            call = FunctionCall(name="transfer_to_agent", args={"agent_name": name})
            part = Part(function_call=call)
        yield LlmResponse(content=Content(role="model", parts=[part]))


class ToolCallingModel(BaseChatModel):
    """Makes the tool call whose JSON is the user's message, and then repeats the tool's result."""

    @property
    def _llm_type(self) -> str:
        return "stub"

    def bind_tools(self, tools: Sequence[Any], **_: object) -> Self:
        prompts.append({item.name: item.description for item in tools})
        return self

    def _generate(self, messages: list[BaseMessage], *_: object, **__: object) -> ChatResult:
        last = messages[-1]
        if isinstance(last, ToolMessage):
            message = AIMessage(f"{last.status}: {last.text}")
        else:
            message = AIMessage("", tool_calls=[{"id": "call", **json.loads(last.text)}])
        return ChatResult(generations=[ChatGeneration(message=message)])


@tool
def get_time() -> str:
    """A local tool."""
    return "noon"


class OrchestrationSession(Session):
    runner: Runner

    async def send_text(self, text: str, options: dict[str, str] | None = None) -> object:
        response = await self.pool.send_text(text, **(options or {}))
        fields = ("text", "state", "context_id", "task_id")
        return {name: getattr(response, name) for name in fields} | {"url": response.target.url}

    async def rank_instances(self) -> object:
        return [target.url for target in rank(await self.view.agents())]

    async def get_card(self, agent_id: str) -> object:
        return MessageToDict(await self.rollcall.get_card(agent_id))

    async def send_in_two_loops(self, capability: str) -> object:
        """Uses one pool, created outside any event loop, in two successive `asyncio.run` calls."""

        def run_loops() -> list[object]:
            agents = view(capability)
            pool = AgentPool(agents)
            results: list[object] = []
            for _ in range(2):
                results += [asyncio.run(pool.send_text("Hello")).text, agents.is_stale]
            return results

        return await asyncio.to_thread(run_loops)

    async def read_in_other_loop(self) -> object:
        await self.view.agents()
        return await asyncio.to_thread(lambda: asyncio.run(self.view.agents()))

    async def start_adk(self, options: dict[str, Any] | None = None) -> None:
        model = TransferringModel(model="stub")
        options = options or {}
        local = [LlmAgent(name=name, model=model) for name in options.pop("local", [])]
        is_nested = options.pop("is_nested", False)
        keeps_session = options.pop("keeps_session", False)
        agent = OrchestratorAgent(
            name="main", model=model, pool=self.pool, sub_agents=list[BaseAgent](local), **options
        )
        root = LlmAgent(name="root", model=model, sub_agents=[agent]) if is_nested else agent
        if keeps_session:
            sessions = self.runner.session_service
            self.runner = Runner(agent=root, app_name="test", session_service=sessions)
        else:
            await self._start_runner(root)

    async def start_plain_adk(self, card: str) -> None:
        """`card` is a card URL, or the id of an agent for `get_card`."""
        source = card if "://" in card else await self.rollcall.get_card(card)
        await self._start_runner(RemoteA2aAgent("remote", source))

    async def run_adk(self, text: str, call: dict[str, str] | None = None) -> object:
        """With `call`, `text` is the response to that function call."""
        prompts.clear()
        part = Part(text=text)
        if call:
            response = FunctionResponse(id=call["id"], name=call["name"], response={"result": text})
            part = Part(function_response=response)
        message = Content(role="user", parts=[part])
        run = self.runner.run_async(user_id="user", session_id="session", new_message=message)
        events = [event async for event in run]
        parts = events[-1].content.parts or [] if events[-1].content else []
        return {
            "prompt": prompts[0] if prompts else None,
            "author": events[-1].author,
            "text": "".join(part.text or "" for part in parts),
            "error": events[-1].error_message,
            "calls": [
                {"id": item.id, "name": item.name} for item in events[-1].get_function_calls()
            ],
        }

    async def start_langchain(
        self, middleware_count: int = 1, has_local_tool: bool = False
    ) -> None:
        self.graph = create_agent(
            ToolCallingModel(),
            [get_time] if has_local_tool else [],
            middleware=[AgentToolsMiddleware(self.pool) for _ in range(middleware_count)],
        )

    async def start_static_langchain(self) -> None:
        self.graph = create_agent(ToolCallingModel(), await get_tools(self.pool))

    async def run_langchain(self, name: str, arguments: dict[str, str]) -> object:
        prompts.clear()
        content = json.dumps({"name": name, "args": arguments})
        state = await self.graph.ainvoke({"messages": [{"role": "user", "content": content}]})
        return {"tools": prompts[0] if prompts else {}, "text": state["messages"][-1].text}

    async def _start_runner(self, agent: BaseAgent) -> None:
        self.runner = InMemoryRunner(agent, app_name="test")
        await self.runner.session_service.create_session(
            app_name="test", user_id="user", session_id="session"
        )


asyncio.run(serve_operations(OrchestrationSession()))
