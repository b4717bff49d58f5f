"""Announce A2A agents to a Rollcall registry, find them and call them."""

from typing import TYPE_CHECKING

from ._announcement import Announcement
from ._asgi import AnnounceMiddleware
from ._cards import CardSource
from ._errors import RollcallError
from ._health import HealthCheck
from ._models import (
    Agent,
    AnnounceOptions,
    Deprecation,
    Filter,
    Instance,
    MatchedSkill,
    Registered,
    RegistrationOptions,
    RegistrationWarning,
)
from ._pick import Target, pick, rank
from ._rollcall import Rollcall, announce, find, get_agent, view, watch
from ._tls import TlsFiles
from ._view import View
from ._watch import Disconnected, Heartbeat, Put, Reconnected, Remove, Snapshot, WatchEvent

__all__ = [
    "Agent",
    "AnnounceMiddleware",
    "AnnounceOptions",
    "Announcement",
    "CardSource",
    "Deprecation",
    "Disconnected",
    "Filter",
    "HealthCheck",
    "Heartbeat",
    "Instance",
    "MatchedSkill",
    "Put",
    "Reconnected",
    "Registered",
    "RegistrationOptions",
    "RegistrationWarning",
    "Remove",
    "Rollcall",
    "RollcallError",
    "Snapshot",
    "Target",
    "TlsFiles",
    "View",
    "WatchEvent",
    "announce",
    "find",
    "get_agent",
    "pick",
    "rank",
    "view",
    "watch",
]

# These need the extra `a2a`, so they are imported on first use and are not in `__all__`.
if TYPE_CHECKING:
    from ._a2a import AgentPool as AgentPool
    from ._a2a import AgentResponse as AgentResponse
    from ._a2a import AgentSource as AgentSource
else:

    def __getattr__(name: str) -> object:
        if name not in ("AgentPool", "AgentResponse", "AgentSource"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import _a2a

        return getattr(_a2a, name)
