"""What was measured for one piece of work, and the targets that it is held to."""

import operator
from dataclasses import dataclass, field
from typing import Literal

Relation = Literal["≥", ">", "≤", "<"]
RELATIONS = {"≥": operator.ge, ">": operator.gt, "≤": operator.le, "<": operator.lt}


@dataclass
class Target:
    quantity: str
    relation: Relation
    limit: float
    value: float | None
    met: bool | None = field(init=False)  # None when the value could not be measured.

    def __post_init__(self) -> None:
        self.met = None if self.value is None else RELATIONS[self.relation](self.value, self.limit)


@dataclass
class Result:
    name: str
    group: str | None = None  # The table shows only the worst results of a group.
    ours_ms: float | None = None
    method: str | None = None
    methods_ms: dict[str, float] = field(default_factory=dict)  # Ours, with the method forced.
    peers_ms: dict[str, float] = field(default_factory=dict)
    copy_ms: float | None = None
    tolerance: float = 0
    differences: dict[str, float | None] = field(default_factory=dict)  # None: not finite.
    targets: list[Target] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def fastest_peer(self) -> str | None:
        return min(self.peers_ms, key=self.peers_ms.__getitem__, default=None)

    def speed_up(self, peer: str | None = None) -> float | None:
        """How many times faster we are than that peer, or than the fastest."""
        return ratio(self.peers_ms.get(peer or self.fastest_peer() or ""), self.ours_ms)

    def expect_speed_up(
        self, limit: float, peer: str | None = None, relation: Relation = "≥"
    ) -> None:
        quantity = f"speed-up over {peer}" if peer else "speed-up"
        self.targets.append(Target(quantity, relation, limit, self.speed_up(peer)))

    def expect_copies(self, limit: float) -> None:
        self.targets.append(Target("ours / copy", "≤", limit, ratio(self.ours_ms, self.copy_ms)))


def ratio(numerator: float | None, denominator: float | None) -> float | None:
    return numerator / denominator if numerator is not None and denominator else None
