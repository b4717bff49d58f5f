"""Discovered agents as LangChain tools."""

from collections.abc import Awaitable, Callable
from typing import Any

from ._errors import RollcallError, get_error_message, require_extra
from ._models import Agent

with require_extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain.tools.tool_node import ToolCallRequest
    from langchain_core.messages import ToolMessage
    from langchain_core.tools import BaseTool, StructuredTool, ToolException
    from langgraph.types import Command
    from pydantic import BaseModel, Field

from ._a2a import AgentPool
from ._a2a.llm_format import DEFAULT_MAX_AGENTS, describe_agent, list_agents, mark_untrusted

__all__ = ["AgentToolsMiddleware", "get_tools"]

_MAX_RESPONSE_LENGTH = 100_000
_MAX_ERROR_LENGTH = 1000


class _ToolArguments(BaseModel):
    message: str = Field(description="The message for the agent, with all the context it needs.")
    context_id: str | None = Field(None, description="From a response, to continue a conversation.")
    task_id: str | None = Field(None, description="From a response whose task requires input.")


async def get_tools(pool: AgentPool, *, max_agents: int = DEFAULT_MAX_AGENTS) -> list[BaseTool]:
    """Returns one tool for each current agent of `pool`. A tool selects its instance per call."""
    _check_arguments(pool, max_agents)
    agents = await list_agents(pool, max_agents)
    return [_create_tool(pool, name, agent) for name, agent in agents.items()]


class AgentToolsMiddleware(AgentMiddleware[Any, Any]):
    """Adds one tool for each current agent of `pool` to every model call of `create_agent`."""

    def __init__(self, pool: AgentPool, *, max_agents: int = DEFAULT_MAX_AGENTS) -> None:
        _check_arguments(pool, max_agents)
        self._pool = pool
        self._max_agents = max_agents

    @property
    def name(self) -> str:
        """Unique, because `create_agent` rejects two middlewares with the same name."""
        return f"{type(self).__name__}_{id(self):x}"

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        existing_names = {tool.name for tool in request.tools if isinstance(tool, BaseTool)}
        tools = [
            _create_tool(self._pool, name, agent)
            for name, agent in (await list_agents(self._pool, self._max_agents)).items()
            if name not in existing_names
        ]
        return await handler(request.override(tools=[*request.tools, *tools]))

    async def awrap_tool_call(
        self,
        request: ToolCallRequest,
        handler: Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]],
    ) -> ToolMessage | Command[Any]:
        name = request.tool_call["name"]
        if request.tool is None:
            agents = await list_agents(self._pool, self._max_agents)
            if name in agents:
                request = request.override(tool=_create_tool(self._pool, name, agents[name]))
        return await handler(request)


def _check_arguments(pool: AgentPool, max_agents: int) -> None:
    if not isinstance(pool, AgentPool):
        raise TypeError(f"pool must be an AgentPool, not a {type(pool).__name__}.")
    if max_agents < 1:
        raise ValueError(f"max_agents must be at least 1, not {max_agents}.")


def _create_tool(pool: AgentPool, name: str, agent: Agent) -> BaseTool:
    async def send_message(
        message: str, context_id: str | None = None, task_id: str | None = None
    ) -> str:
        try:
            response = await pool.send_text(
                message, context_id=context_id, task_id=task_id, agent_key=agent.key
            )
        # Any error becomes a tool result, so that a retry policy cannot start the task again.
        except Exception as error:
            raise ToolException(_describe_error(error)) from error
        result = {
            "text": response.text[:_MAX_RESPONSE_LENGTH],
            "state": response.state,
            "context_id": response.context_id,
        }
        if len(response.text) > _MAX_RESPONSE_LENGTH:
            result["omitted"] = f"{len(response.text) - _MAX_RESPONSE_LENGTH} characters"
        # A completed task accepts no further message.
        if response.state != "completed":
            result["task_id"] = response.task_id
        return mark_untrusted("This is the remote agent's response.", result)

    return StructuredTool(
        name=name,
        description=describe_agent(agent),
        args_schema=_ToolArguments,
        coroutine=send_message,
        handle_tool_error=True,
    )


def _describe_error(error: Exception) -> str:
    match error:
        case RollcallError(code="no_instance"):
            outcome = "The agent is unavailable, and the message was not sent."
        case RollcallError(code="task_not_found"):
            outcome = "The task was not found, and the message was not sent."
        case RollcallError(code="task_failed"):
            outcome = "The task did not complete."
        case _:
            outcome = "The call failed. The task may have started, so do not repeat the message."
    return mark_untrusted(
        f"{outcome} The error follows.", get_error_message(error)[:_MAX_ERROR_LENGTH]
    )
