import heapq
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ._models import Agent, Instance

_ASSUMED_REASONS = ("assumed", "auth_required")


@dataclass(frozen=True)
class Target(Instance):
    """An instance, with the agent that it belongs to."""

    agent: Agent


def pick(agents: Iterable[Agent]) -> Target | None:
    """Selects a healthy instance by highest `score`, lowest `priority`, then random `weight`."""
    return next(iterate_targets(agents), None)


def rank(agents: Iterable[Agent]) -> list[Target]:
    """Sorts the healthy instances by `score`, proven before assumed, then in RFC 2782 order."""
    return list(iterate_targets(agents))


def iterate_targets(agents: Iterable[Agent]) -> Iterator[Target]:
    """Yields the result of `rank` lazily, because most callers need only the first."""
    heap: list[tuple[float, bool, int, bool, float, int, Instance, Agent]] = []
    for agent in agents:
        score_key = -(agent.score or 0)
        scales = None
        for instance in agent.instances:
            if instance.status != "healthy":
                continue
            weight: float = instance.weight
            if instance.base_weight is not None:
                scales = scales or _get_weight_scales(agent.instances)
                weight *= scales.get(instance.priority, 1)
            heap.append(
                (
                    score_key,
                    instance.reason in _ASSUMED_REASONS,
                    instance.priority,
                    instance.weight == 0,
                    # Weighted shuffle: exponentially distributed, with the weight as its rate.
                    random.expovariate(weight or 1),
                    # Breaks ties, because instances are not comparable.
                    len(heap),
                    instance,
                    agent,
                )
            )
    heapq.heapify(heap)
    while heap:
        *_, instance, agent = heapq.heappop(heap)
        yield Target(**vars(instance), agent=agent)


def _get_weight_scales(instances: Iterable[Instance]) -> dict[int, float]:
    """Returns the factor, by priority, that restores an agent's total weight.

    A traffic split scales the weights up to integers, which must not change the agent's share
    against other agents.
    """
    base_totals: Counter[int] = Counter()
    scaled_totals: Counter[int] = Counter()
    for instance in instances:
        if instance.status == "healthy" and instance.base_weight is not None:
            base_totals[instance.priority] += instance.base_weight
            scaled_totals[instance.priority] += instance.weight
    return {
        priority: base_totals[priority] / total
        for priority, total in scaled_totals.items()
        if total > 0
    }
