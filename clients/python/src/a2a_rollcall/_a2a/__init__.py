"""The part of the client that needs a2a-sdk."""

from .._errors import require_extra

with require_extra("a2a"):
    from .pool import AgentPool, AgentSource
    from .responses import AgentResponse

__all__ = ["AgentPool", "AgentResponse", "AgentSource"]
