import logging
import re
from collections.abc import Iterable

from ._models import Agent

# Characters that can forge a log line, control a terminal or reverse the text direction.
_CONTROL_CHARACTERS = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]"
)

logger = logging.getLogger("a2a_rollcall")
_warned_keys: set[str] = set()


def warn_if_deprecated(agents: Iterable[Agent]) -> None:
    """Logs a warning for each deprecated agent in `agents`, once in a process."""
    for agent in agents:
        deprecation = agent.deprecation
        if deprecation is None or agent.key in _warned_keys:
            continue
        _warned_keys.add(agent.key)
        sentences = [
            f'rollcall: Agent "{agent.key}" is deprecated.',
            deprecation.sunset and f"Sunset: {deprecation.sunset}.",
            deprecation.successor and f'Successor: "{deprecation.successor}".',
            deprecation.message and f"Its owner's message: {deprecation.message}",
        ]
        logger.warning("%s", _CONTROL_CHARACTERS.sub(" ", " ".join(filter(None, sentences))))
