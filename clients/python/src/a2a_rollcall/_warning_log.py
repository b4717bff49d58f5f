import logging
import sys
from collections.abc import Sequence

from ._models import Registered, RegistrationWarning

_EXCLUSION_CODES = {"draining", "suspended", "pending_approval", "rule_violation"}
_OPTION_CODES = {"option_ignored", "option_overruled"}

logger = logging.getLogger("a2a_rollcall")
# Otherwise the root logger's default level, WARNING, hides the one line that reports success.
if logger.level == logging.NOTSET:
    logger.setLevel(logging.INFO)


def log_registration(registered: Registered) -> None:
    line = f"rollcall: Registered {registered.agent.key} as instance {registered.instance_id}."
    if logger.hasHandlers():
        logger.info(line)
    # Without a handler, `logging` prints nothing below WARNING.
    elif logger.isEnabledFor(logging.INFO):
        print(line, file=sys.stderr)


class WarningLog:
    """Logs each change in an instance's discoverability, and each option not applied, once."""

    def __init__(self) -> None:
        self._exclusions: list[RegistrationWarning] = []
        self._options: set[RegistrationWarning] = set()
        self._is_failing = False

    def update_health(self, instance_id: str, failure: str | None) -> None:
        """`failure` is that of the latest health report, or None if the check passed."""
        if failure is not None and not self._is_failing:
            template = "rollcall: The health check of instance %s failed: %s."
            logger.warning(template, instance_id, failure)
        elif failure is None and self._is_failing:
            logger.warning("rollcall: The health check of instance %s passes again.", instance_id)
        self._is_failing = failure is not None

    def update(self, instance_id: str, warnings: Sequence[RegistrationWarning]) -> None:
        """`warnings` are those of the latest registration or renewal."""
        for warning in warnings:
            if warning.code in _EXCLUSION_CODES and warning not in self._exclusions:
                template = "rollcall: Instance %s is not discoverable (%s). %s"
                logger.warning(template, instance_id, warning.code, warning.message)
            elif warning.code in _OPTION_CODES and warning not in self._options:
                self._options.add(warning)
                template = 'rollcall: The option "%s" was not applied (%s). %s'
                logger.warning(template, warning.path, warning.code, warning.message)
        exclusions = [warning for warning in warnings if warning.code in _EXCLUSION_CODES]
        if self._exclusions and not exclusions:
            # An unconfigured logger prints nothing below WARNING.
            template = "rollcall: Instance %s is no longer excluded from discovery."
            logger.warning(template, instance_id)
        self._exclusions = exclusions
