"""An agent on the official A2A SDK that announces itself for as long as its app runs."""

import re

from a2a.helpers import new_task, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill, TaskState
from loopback import URL, serve_app
from starlette.applications import Starlette

from a2a_rollcall import AnnounceMiddleware

card = AgentCard(
    name="Summariser",
    description="Keeps the first sentence of each paragraph.",
    version="1.0.0",
    supported_interfaces=[
        AgentInterface(url=URL, protocol_binding="JSONRPC", protocol_version="1.0")
    ],
    capabilities=AgentCapabilities(streaming=True),
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[
        AgentSkill(id="summarise", name="Summarise", description="Shortens a text.", tags=["text"])
    ],
)


class Summariser(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        task_id, context_id = context.task_id or "", context.context_id or ""
        await event_queue.enqueue_event(new_task(task_id, context_id, TaskState.TASK_STATE_WORKING))
        task = TaskUpdater(event_queue, task_id, context_id)
        for paragraph in context.get_user_input().split("\n\n"):
            first_sentence = re.split(r"(?<=[.!?])\s", paragraph)[0]
            await task.add_artifact([new_text_part(first_sentence)])
        await task.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        """Tasks complete immediately, so there is nothing to cancel."""


handler = DefaultRequestHandler(Summariser(), InMemoryTaskStore(), card)
routes = [*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")]
app = Starlette(routes=routes)
app.add_middleware(AnnounceMiddleware, card)

if __name__ == "__main__":
    serve_app(app)
