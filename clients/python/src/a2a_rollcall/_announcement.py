import asyncio
import json
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import Self

import httpx

from ._cards import LoadedCard, compute_fingerprint
from ._connection import Connection
from ._errors import RollcallError, get_error_message
from ._health import HealthMonitor
from ._models import AnnounceOptions, Registered, parse_warnings, to_wire
from ._replicas import ApiRequest
from ._shutdown import RELEASE_TIMEOUT_SECONDS, release_on_shutdown
from ._timing import add_jitter, get_backoff_seconds
from ._warning_log import WarningLog, log_registration, logger

_DEFAULT_TTL_SECONDS = 30
_RENEWALS_PER_TTL = 3
_MAX_RENEWAL_INTERVAL_SECONDS = 60
_MIN_RENEWAL_TIMEOUT_SECONDS = 1
_MAX_RETRY_SECONDS = 5
# An operator may remove the cause of a rejection, so it is retried, with a longer backoff.
_MAX_REJECTION_RETRY_SECONDS = 30
# Without it, a card that contains a timestamp would create a revision at every renewal.
_MIN_CARD_CHANGE_INTERVAL_SECONDS = 60
_MAX_HEALTH_CHECK_SECONDS = 10
# An agent usually listens a moment after `announce`, so its first failures are not logged.
_MAX_STARTUP_SECONDS = 10
_STARTUP_RETRY_SECONDS = 0.25
_JSON_HEADERS = {"content-type": "application/json"}


@dataclass(frozen=True)
class _ActiveLease:
    lease_id: str
    instance_id: str
    fingerprint: object
    replaceable_at: float

    def is_current_for(self, card: LoadedCard) -> bool:
        is_replaceable = time.monotonic() >= self.replaceable_at
        return not is_replaceable or self.fingerprint == compute_fingerprint(card)


class Announcement:
    """Keeps an instance registered, in the background. Errors go to the `a2a_rollcall` logger."""

    def __init__(
        self,
        connection: Connection,
        read_card: Callable[[], Awaitable[LoadedCard]],
        options: AnnounceOptions,
    ) -> None:
        self._connection = connection
        self._read_card = read_card
        self._options = {"ttl": _DEFAULT_TTL_SECONDS} | to_wire(options)
        self._options.pop("healthCheck", None)
        self._query = to_wire({"namespace": self._options.pop("namespace", None)})
        ttl, check = self._options["ttl"], options.get("health_check")
        self._interval = min(ttl / _RENEWALS_PER_TTL, _MAX_RENEWAL_INTERVAL_SECONDS)
        self._health = (
            None if check is None else HealthMonitor(check, min(ttl, _MAX_HEALTH_CHECK_SECONDS))
        )
        self._startup_deadline = 0.0
        self._first_registration: asyncio.Future[Registered | RollcallError] = asyncio.Future()
        self._pending_registration: asyncio.Task[None] | None = None
        self._active_lease: _ActiveLease | None = None
        self._last_error_message = ""
        self._warning_log = WarningLog()
        self._is_stopped = False
        self._registration_done = threading.Event()
        self._registration_done.set()

    async def registered(self) -> Registered:
        """Returns the first registration, or raises a rejection that preceded it."""
        result = await asyncio.shield(self._first_registration)
        if isinstance(result, RollcallError):
            raise result
        return result

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        self._startup_deadline = time.monotonic() + min(self._options["ttl"], _MAX_STARTUP_SECONDS)
        with release_on_shutdown(self):
            task = asyncio.create_task(self._run_renewal_loop())
            try:
                yield self
            finally:
                task.cancel()
                if self._health:
                    self._health.stop()
                # A lease that was not released expires.
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._withdraw(task), RELEASE_TIMEOUT_SECONDS)
                message = "The announcement was withdrawn before its first registration."
                self._settle_first_registration(RollcallError("withdrawn", message))

    @property
    def is_registering(self) -> bool:
        return not self._registration_done.is_set()

    def stop_renewing(self) -> None:
        self._is_stopped = True

    def release_blocking(self) -> None:
        self._registration_done.wait(RELEASE_TIMEOUT_SECONDS)
        if lease := self._active_lease:
            request = ApiRequest("DELETE", f"/leases/{lease.lease_id}")
            self._connection.send_blocking(request, RELEASE_TIMEOUT_SECONDS)
            self._active_lease = None

    async def _withdraw(self, renewal_task: asyncio.Task[None]) -> None:
        # The lease id of a pending registration is known only after it completes.
        await asyncio.gather(
            renewal_task, self._pending_registration or renewal_task, return_exceptions=True
        )
        if self._active_lease:
            await self._release_lease(self._active_lease)

    async def _run_renewal_loop(self) -> None:
        failure_count = 0
        while not self._is_stopped:
            try:
                await self._ensure_registered()
                failure_count, self._last_error_message = 0, ""
                # The deadline is cleared once the health check has passed.
                is_starting = time.monotonic() < self._startup_deadline
                delay = _STARTUP_RETRY_SECONDS if is_starting else add_jitter(self._interval)
            except Exception as raised:
                error = _to_rollcall_error(raised)
                if not error.is_refusal and time.monotonic() < self._startup_deadline:
                    delay = _STARTUP_RETRY_SECONDS
                else:
                    self._report_error(error)
                    failure_count += 1
                    delay = get_backoff_seconds(
                        failure_count, self._get_max_retry_seconds(error), error.retry_after
                    )
            await asyncio.sleep(delay)

    def _get_max_retry_seconds(self, error: RollcallError) -> float:
        if not error.is_refusal:
            return float(min(self._interval, _MAX_RETRY_SECONDS))
        # An active lease must be renewed before it expires.
        return float(self._interval if self._active_lease else _MAX_REJECTION_RETRY_SECONDS)

    async def _ensure_registered(self) -> None:
        card = await self._read_card()
        max_wait = self._interval / 4 if self._active_lease else None
        failure = await self._health.get_failure(max_wait) if self._health else None
        # Renew first, so that the previous card stays registered if the new one is rejected.
        if self._active_lease and not await self._renew_lease(self._active_lease, failure):
            self._active_lease = None
        if failure is None:
            self._startup_deadline = 0
        if not self._active_lease or not self._active_lease.is_current_for(card):
            replacement = self._replace_registration(card, failure)
            self._pending_registration = asyncio.create_task(replacement)
            await asyncio.shield(self._pending_registration)

    async def _replace_registration(self, card: LoadedCard, failure: str | None) -> None:
        # Cleared before `_is_stopped` is read, so that a concurrent shutdown misses no lease.
        self._registration_done.clear()
        try:
            if not self._is_stopped:
                await self._send_registration(card, failure)
        finally:
            self._registration_done.set()

    async def _send_registration(self, card: LoadedCard, failure: str | None) -> None:
        # Without a report, the new lease of a failing agent would be listed as healthy.
        report = {} if failure is None else {"report": _build_report(failure)}
        body = f'{{"card":{card.text},{json.dumps(card.options | self._options | report)[1:]}'
        response = await self._connection.send(
            ApiRequest("POST", "/agents", self._query, _JSON_HEADERS, body)
        )
        result, previous_lease = response.json(), self._active_lease
        replaceable_at = (
            time.monotonic() + _MIN_CARD_CHANGE_INTERVAL_SECONDS if previous_lease else 0
        )
        self._active_lease = _ActiveLease(
            result["lease"]["id"], result["instanceId"], compute_fingerprint(card), replaceable_at
        )
        if previous_lease:
            await self._release_lease(previous_lease)
        registered = Registered.from_wire(result)
        log_registration(registered)
        self._warning_log.update(registered.instance_id, registered.warnings)
        self._settle_first_registration(registered)

    async def _renew_lease(self, lease: _ActiveLease, failure: str | None) -> bool:
        """Returns False if the registry responds with `lease_not_found`."""
        report = _build_report(failure) if self._health else None
        try:
            response = await self._send_lease_request("PUT", lease, report)
        except RollcallError as error:
            if error.code == "lease_not_found":
                return False
            raise
        self._warning_log.update(lease.instance_id, parse_warnings(response.json()))
        self._warning_log.update_health(lease.instance_id, failure)
        return True

    async def _release_lease(self, lease: _ActiveLease) -> None:
        with suppress(RollcallError):
            await self._send_lease_request("DELETE", lease)

    async def _send_lease_request(
        self, method: str, lease: _ActiveLease, body: object = None
    ) -> httpx.Response:
        # Leaves time to fail over to another replica before the lease expires.
        timeout = max(self._interval / 2, _MIN_RENEWAL_TIMEOUT_SECONDS)
        request = ApiRequest(method, f"/leases/{lease.lease_id}", timeout=timeout)
        if body:
            request = replace(request, headers=_JSON_HEADERS, body=json.dumps(body))
        return await self._connection.send(request)

    def _settle_first_registration(self, result: Registered | RollcallError) -> None:
        if not self._first_registration.done():
            self._first_registration.set_result(result)

    def _report_error(self, error: RollcallError) -> None:
        is_new, self._last_error_message = str(error) != self._last_error_message, str(error)
        if error.is_refusal:
            self._settle_first_registration(error)
        if is_new and error.is_refusal:
            logger.error("rollcall: the registration was REFUSED (%s). %s", error.code, error)
        elif is_new:
            logger.warning("rollcall: %s Retrying in the background.", error)


def _build_report(failure: str | None) -> dict[str, str]:
    return {"health": "healthy"} if failure is None else {"health": "unhealthy", "message": failure}


def _to_rollcall_error(error: Exception) -> RollcallError:
    return (
        error
        if isinstance(error, RollcallError)
        else RollcallError("failed", get_error_message(error))
    )
