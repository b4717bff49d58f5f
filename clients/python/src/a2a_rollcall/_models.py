from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, Self, TypedDict

from ._health import HealthCheck

Status = Literal["healthy", "unhealthy", "unknown", "draining", "offline"]
Trust = Literal["verified", "partial", "untrusted", "unsigned"]
Visibility = Literal["public", "internal", "restricted"]

DEFAULT_NAMESPACE = "default"


class Filter(TypedDict, total=False):
    """The query parameters of `GET /agents`. By default `status` is `healthy`."""

    namespace: str | None
    skill: str | Sequence[str]
    tag: str | Sequence[str]
    status: Status | Sequence[Status]
    trust: Trust | Sequence[Trust]
    q: str
    feature: str | Sequence[str]
    input_mode: str | Sequence[str]
    output_mode: str | Sequence[str]
    binding: str | Sequence[str]
    protocol_version: str | Sequence[str]
    version: str
    provider: str | Sequence[str]
    owner: str | Sequence[str]
    label: str | Sequence[str]
    include: Literal["card"]


class RegistrationOptions(TypedDict, total=False):
    """The options of `POST /agents`. An omitted option keeps its stored value."""

    namespace: str | None
    id: str | None
    endpoint: str | None
    ttl: int
    probe: Literal["a2a", "card", "none", "assume"] | dict[str, str]
    probe_interval: float
    visibility: Visibility
    scopes: list[str]
    priority: int
    weight: int
    labels: dict[str, str]
    capabilities: list[str]
    served_name: str


class AnnounceOptions(RegistrationOptions, total=False):
    """`health_check` runs before each renewal. The instance is unhealthy while it fails."""

    health_check: HealthCheck | None


def to_wire(options: Mapping[str, object]) -> dict[str, Any]:
    """Omits None values, and converts the keys to camel case."""
    return {_to_camel_case(name): value for name, value in options.items() if value is not None}


def to_agent_key(namespace: str, agent_id: str) -> str:
    return agent_id if namespace == DEFAULT_NAMESPACE else f"{namespace}/{agent_id}"


def _to_camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


def _read_fields(model: type, wire: Mapping[str, Any], **parsed: object) -> dict[str, Any]:
    """Ignores members of `wire` that `model` lacks, which a newer registry may add."""
    return {name: wire.get(wire_name) for name, wire_name in _get_wire_names(model)} | parsed


@cache
def _get_wire_names(model: type) -> list[tuple[str, str]]:
    return [(name, _to_camel_case(name)) for name in model.__annotations__]


@dataclass(frozen=True)
class Instance:
    """One endpoint of an agent."""

    id: str
    url: str
    tenant: str | None
    binding: str
    protocol_version: str
    status: Status
    reason: str
    since: str
    trust: Trust
    priority: int
    weight: int
    labels: dict[str, str]
    version: str = field(default="", kw_only=True)
    base_weight: int | None = field(default=None, kw_only=True)
    """Its own weight, if `weight` has the agent's `traffic_split` applied."""
    card_url: str | None = field(default=None, kw_only=True)
    """The URL of its own card. Only `get_agent` sets it."""

    @classmethod
    def from_wire(cls, wire: Mapping[str, Any]) -> Instance:
        return Instance(**_read_fields(Instance, wire))


@dataclass(frozen=True)
class MatchedSkill:
    id: str
    name: str


@dataclass(frozen=True)
class Deprecation:
    """`sunset` is an ISO 8601 date or time, `successor` an agent id, `message` untrusted text."""

    sunset: str | None = None
    successor: str | None = None
    message: str | None = None


@dataclass(frozen=True)
class Agent:
    """An agent, with the instances that match the filter. `url` is the highest-ranked one's."""

    id: str
    owner: str
    name: str
    description: str
    version: str
    url: str | None
    status: Status
    reason: str
    since: str
    trust: Trust
    visibility: Visibility
    capabilities: list[str]
    card_url: str
    instances: list[Instance]
    traffic_split: dict[str, float] | None = field(default=None, kw_only=True)
    deprecation: Deprecation | None = field(default=None, kw_only=True)
    namespace: str = field(default=DEFAULT_NAMESPACE, kw_only=True)
    score: float | None = field(default=None, kw_only=True)
    """The relevance to the filter's `q`, from 0 to 1."""
    skill: MatchedSkill | None = field(default=None, kw_only=True)
    """The skill that matched `q` best."""
    card: dict[str, Any] | None = field(default=None, kw_only=True, repr=False)
    """The card's JSON, if the filter has `include="card"`."""

    @property
    def key(self) -> str:
        """`<namespace>/<id>`, or `id` in the default namespace. It is unique across namespaces."""
        return to_agent_key(self.namespace, self.id)

    @classmethod
    def from_wire(cls, wire: Mapping[str, Any]) -> Self:
        instances = [Instance.from_wire(item) for item in wire["instances"]]
        deprecation = wire.get("deprecation")
        if deprecation is not None:
            deprecation = Deprecation(**_read_fields(Deprecation, deprecation))
        skill = wire.get("skill")
        fields = _read_fields(
            Agent,
            wire,
            instances=instances,
            deprecation=deprecation,
            namespace=wire.get("namespace", DEFAULT_NAMESPACE),
            skill=skill and MatchedSkill(**_read_fields(MatchedSkill, skill)),
        )
        return cls(**fields)


@dataclass(frozen=True)
class RegistrationWarning:
    code: str
    path: str
    message: str


def parse_warnings(wire: Mapping[str, Any]) -> list[RegistrationWarning]:
    warnings = wire.get("warnings", [])
    return [RegistrationWarning(**_read_fields(RegistrationWarning, item)) for item in warnings]


@dataclass(frozen=True)
class Registered:
    agent: Agent
    instance_id: str
    warnings: list[RegistrationWarning]

    @classmethod
    def from_wire(cls, wire: Mapping[str, Any]) -> Self:
        return cls(Agent.from_wire(wire["agent"]), wire["instanceId"], parse_warnings(wire))
