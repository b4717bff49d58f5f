import asyncio
import json
from collections.abc import AsyncIterable, Iterable
from dataclasses import dataclass, field
from itertools import groupby

from a2a.client import Client
from a2a.types import (
    Artifact,
    GetTaskRequest,
    Message,
    Part,
    Role,
    StreamResponse,
    Task,
    TaskState,
)
from google.protobuf.json_format import MessageToDict

from .._errors import RollcallError
from .._pick import Target

_INITIAL_POLL_SECONDS = 0.1
_MAX_POLL_SECONDS = 2
_ACTIVE_STATES = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)
_FAILED_STATES = ("failed", "rejected", "canceled")


@dataclass(frozen=True)
class AgentResponse:
    """The result of `AgentPool.send_text`. `text` is untrusted."""

    text: str
    state: str
    """`completed`, or `input_required` or `auth_required` if the task awaits another message."""
    context_id: str | None
    task_id: str | None
    target: Target = field(repr=False)
    result: Task | Message = field(repr=False)

    def __str__(self) -> str:
        return self.text


def get_context_id(event: StreamResponse) -> str:
    payload_name = event.WhichOneof("payload")
    return str(getattr(event, payload_name).context_id) if payload_name else ""


def get_task_id(event: StreamResponse) -> str:
    payload_name = event.WhichOneof("payload")
    if payload_name == "task":
        return event.task.id
    return str(getattr(event, payload_name).task_id) if payload_name else ""


async def merge_events(events: AsyncIterable[StreamResponse]) -> Task | Message:
    """Returns the agent's message, or its task with all updates applied."""
    task = Task()
    async for event in events:
        match event.WhichOneof("payload"):
            case "message":
                return event.message
            case "task":
                task.CopyFrom(event.task)
            case "status_update":
                task.id = event.status_update.task_id
                task.status.CopyFrom(event.status_update.status)
            case "artifact_update":
                update = event.artifact_update
                task.id = update.task_id
                _merge_artifact(task, update.artifact, is_append=update.append)
        task.context_id = get_context_id(event) or task.context_id
    if not task.id:
        raise RollcallError("unexpected_reply", "The agent returned neither a task nor a message.")
    return task


async def wait_for_task(client: Client, task: Task, timeout_seconds: float) -> Task:
    """Polls `task` while it is active, because an agent may respond before it has finished."""
    delay = _INITIAL_POLL_SECONDS
    try:
        async with asyncio.timeout(timeout_seconds):
            while task.status.state in _ACTIVE_STATES:
                await asyncio.sleep(delay)
                delay = min(2 * delay, _MAX_POLL_SECONDS)
                task = await client.get_task(GetTaskRequest(id=task.id))
    except TimeoutError:
        message = f"Task {task.id!r} is still active after {timeout_seconds} s."
        raise RollcallError("task_timeout", message) from None
    return task


def build_response(result: Task | Message, target: Target) -> AgentResponse:
    """Raises `task_failed` if the task failed, or was rejected or canceled."""
    if isinstance(result, Message):
        state, task_id, text = "completed", result.task_id, _format_parts(result.parts)
    else:
        state = TaskState.Name(result.status.state).removeprefix("TASK_STATE_").lower()
        task_id, text = result.id, _get_task_text(result)
    if state in _FAILED_STATES:
        message = f'The task of agent "{target.agent.key}" ended as {state}: {text!r}'
        raise RollcallError("task_failed", message)
    return AgentResponse(text, state, result.context_id or None, task_id or None, target, result)


def _merge_artifact(task: Task, artifact: Artifact, *, is_append: bool) -> None:
    existing = next(
        (item for item in task.artifacts if item.artifact_id == artifact.artifact_id), None
    )
    if existing is None:
        task.artifacts.append(artifact)
    elif is_append:
        existing.parts.extend(artifact.parts)
    else:
        existing.CopyFrom(artifact)


def _get_task_text(task: Task) -> str:
    """The status message follows the artifacts, unless they are a completed task's output."""
    texts = [_format_artifact(artifact) for artifact in task.artifacts]
    if not any(texts) or task.status.state != TaskState.TASK_STATE_COMPLETED:
        texts.append(_format_parts(task.status.message.parts))
    if not any(texts):
        texts = [_format_parts(item.parts) for item in task.history if item.role == Role.ROLE_AGENT]
        texts = texts[-1:]
    return "\n".join(filter(None, texts))


def _format_artifact(artifact: Artifact) -> str:
    """Adjacent text parts are the chunks of a stream, so they have no separator."""
    groups = groupby(artifact.parts, key=lambda part: part.HasField("text"))
    texts = (_format_parts(parts, "" if is_text else "\n") for is_text, parts in groups)
    return "\n".join(filter(None, texts))


def _format_parts(parts: Iterable[Part], separator: str = "\n") -> str:
    """Formats a data part as JSON and a file as its URL. Omits inline bytes."""
    texts = (
        json.dumps(MessageToDict(part.data), ensure_ascii=False)
        if part.HasField("data")
        else part.text or part.url
        for part in parts
    )
    return separator.join(filter(None, texts))
