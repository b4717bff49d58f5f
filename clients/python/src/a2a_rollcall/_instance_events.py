from collections.abc import Mapping
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, Self

from ._models import Agent, Instance, to_agent_key

#: `version`, `reason`, `priority` and `base_weight`.
_WeightKey = tuple[str, str, int, int | None]
_get_wire_key = itemgetter("version", "reason", "priority", "baseWeight")


@dataclass(frozen=True)
class InstanceChange:
    """An `instance_put` or `instance_remove` event."""

    agent_key: str
    instance_id: str
    instance: Instance | None
    """None if the instance was removed."""
    preceding_id: str | None
    agent: Agent | None
    """Replaces every field of the agent except `instances`."""
    weights: Mapping[_WeightKey, int]

    @classmethod
    def from_wire(cls, wire: Mapping[str, Any]) -> Self:
        instance = Instance.from_wire(wire["instance"]) if "instance" in wire else None
        return cls(
            agent_key=to_agent_key(wire["namespace"], wire["id"]),
            instance_id=instance.id if instance else wire["instanceId"],
            instance=instance,
            preceding_id=wire.get("after"),
            agent=Agent.from_wire(wire["agent"] | {"instances": []}) if "agent" in wire else None,
            weights={_get_wire_key(item): item["weight"] for item in wire.get("weights", [])},
        )

    def apply_to(self, agent: Agent) -> Agent:
        """Returns a copy, because callers may still hold `agent`."""
        instances = [item for item in agent.instances if item.id != self.instance_id]
        if self.weights:
            instances = [self._update_weight(item) for item in instances]
        if self.instance:
            indexes = (n for n, item in enumerate(instances, 1) if item.id == self.preceding_id)
            instances.insert(next(indexes, 0), self.instance)
        return replace(self.agent or agent, instances=instances)

    def _update_weight(self, instance: Instance) -> Instance:
        key = (instance.version, instance.reason, instance.priority, instance.base_weight)
        return replace(instance, weight=self.weights[key]) if key in self.weights else instance
