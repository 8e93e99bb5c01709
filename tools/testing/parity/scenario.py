# SPDX-License-Identifier: GPL-2.0
"""Turns a seed into a scenario. Nothing here touches a guest."""
from __future__ import annotations

import math
import random
from dataclasses import dataclass, replace
from typing import Mapping, TypeVar

T = TypeVar("T")

SIDES = ["server", "client"]

# Each kind of event, and how often it is drawn for the workloads that it applies to.
EVERYWHERE = {"cut": 8, "loss": 2, "delay": 2, "hold": 4, "signals": 2, "address": 2}
EVENTS = {
    "nfs": EVERYWHERE | {"restart": 2, "device": 2},
    "nvme": EVERYWHERE | {"restart": 2, "device": 2},
    "rds": EVERYWHERE | {"device": 2, "reset": 3, "reboot": 2, "move": 4, "deaf": 3, "sweep": 3},
    "cm": EVERYWHERE | {"restart": 2, "reboot": 1, "device": 2, "move": 2, "flood": 4},
}
ON_TWO_CABLES = {"cut": 3, "unplug": 2, "device": 1}

# What may happen while one of these lasts. Stopping a service waits for a hold to end.
INSIDE = {"hold": {"cut", "signals", "reset"},
          "loss": {"cut", "signals", "restart", "reset", "hold"},
          "delay": {"cut", "signals", "restart", "reset", "hold"}}


@dataclass(frozen=True)
class Event:
    """Lasts for `seconds`, after any event `inside` it. `amount` is in the kind's own unit."""
    kind: str
    side: str = ""
    seconds: float = 0
    amount: int = 0
    inside: Event | None = None
    cable: int = 0

    def kinds(self) -> set[str]:
        return {self.kind} | (self.inside.kinds() if self.inside else set())

    def __str__(self) -> str:
        unit = {"loss": "%", "delay": " ms"}.get(self.kind, "")
        words = [self.kind, self.cable and "on the second cable",
                 self.side and f"at the {self.side}",
                 self.amount and f"of {self.amount}{unit}",
                 self.inside and f"around ({self.inside}) and",
                 self.seconds and f"for {self.seconds:g} s"]
        return " ".join(str(word) for word in words if word)


@dataclass(frozen=True)
class Scenario:
    seed: int
    workload: str
    # rxe or siw; for RDS also tcp or loopback.
    transport: str
    schedule: tuple[Event, ...] = ()
    busy: bool = True
    # The server's addresses in use, and the connections to each where the workload can choose.
    addresses: int = 1
    connections: int = 1
    workers: int = 1
    users: int = 1
    size: int = 4096
    short_of_memory: str = ""
    version: str = ""
    options: str = ""
    cached: bool = False
    # With two, each host that has ours is told of both paths.
    cables: int = 1

    @property
    def on_rdma(self) -> bool:
        return self.transport in ("rxe", "siw")

    @property
    def on_stock(self) -> bool:
        """Stock's RDS does not run on iWARP."""
        return (self.workload, self.transport) != ("rds", "siw")

    @property
    def memory(self) -> tuple[int, ...]:
        """The server's and the client's, in MiB."""
        plenty = 3072 if self.addresses * self.connections > 100 else 1024
        return tuple(256 if side == self.short_of_memory else plenty for side in SIDES)

    def kinds(self) -> set[str]:
        return {kind for event in self.schedule for kind in event.kinds()}

    def __str__(self) -> str:
        what = " ".join(filter(None, [self.workload, self.version, self.options]))
        facts = [f"{what} on {self.transport}", "busy" if self.busy else "idle",
                 f"{self.addresses} x {self.connections} connections",
                 f"{self.workers} workers of {self.users} users",
                 f"up to {self.size} bytes{', cached' * self.cached}",
                 "two cables" * (self.cables - 1),
                 self.short_of_memory and f"the {self.short_of_memory} short of memory"]
        return "\n".join([", ".join(filter(None, facts)),
                          *(f"  {number}. {event}" for number, event
                            in enumerate(self.schedule, 1))])


class Dice(random.Random):
    def weighted(self, weights: Mapping[T, int]) -> T:
        return self.choices(list(weights), list(weights.values()))[0]

    def between(self, least: float, most: float) -> float:
        """Each factor of ten is as likely as another."""
        return round(math.exp(self.uniform(math.log(least), math.log(most))), 1)


def _event(dice: Dice, kinds: dict[str, int]) -> Event:
    kind, side = dice.weighted(kinds), dice.choice(SIDES)
    if kind in INSIDE:
        inner = {name: weight for name, weight in kinds.items() if name in INSIDE[kind]}
        inside = _event(dice, inner) if dice.random() < 0.6 else None
        if kind == "hold":
            return Event(kind, seconds=dice.between(1, 20), inside=inside)
        amount = dice.choice([1, 3, 10] if kind == "loss" else [5, 50, 300])
        return Event(kind, side, dice.between(1, 8), amount, inside)
    return {
        # The timers that matter lie above 3 s.
        "cut": Event(kind, seconds=dice.between(*dice.choice([(0.1, 3), (3, 30), (10, 90)]))),
        "address": Event(kind, side, dice.between(0.1, 10)),
        "device": Event(kind, side, dice.between(0.1, 5)),
        "restart": Event(kind, seconds=dice.between(0.1, 10)),
        "deaf": Event(kind, amount=dice.choice([5, 200])),
        "sweep": Event(kind, amount=dice.choice([20, 600])),
        "flood": Event(kind, amount=dice.choice([300, 4000])),
    }.get(kind, Event(kind))


def _nfs(dice: Dice, seed: int) -> Scenario:
    addresses, connections = dice.weighted({(1, 1): 12, (1, 4): 4, (4, 8): 2, (20, 16): 1})
    # NFSv4 would find that the addresses are one server, and share their transports.
    version = "3" if addresses > 1 else dice.choice(["3", "4.0", "4.0", "4.1", "4.2"])
    options = dice.weighted({"hard": 3, "soft": 1}) + dice.choice(["", ",timeo=50", ",timeo=150"])
    return Scenario(seed, "nfs", dice.weighted({"rxe": 3, "siw": 1}), addresses=addresses,
                    connections=connections, version=version, options=options,
                    workers=max(addresses * connections, dice.choice([1, 4, 12])),
                    cached=dice.random() < 0.3)


def _nvme(dice: Dice, seed: int) -> Scenario:
    return Scenario(seed, "nvme", dice.weighted({"rxe": 3, "siw": 1}),
                    connections=dice.choice([1, 1, 4]), workers=dice.choice([1, 8]))


def _rds(dice: Dice, seed: int) -> Scenario:
    addresses = dice.choice([1, 1, 4])
    return Scenario(seed, "rds", dice.weighted({"rxe": 4, "tcp": 4, "siw": 1, "loopback": 1}),
                    addresses=addresses, workers=dice.weighted({4: 3, 24: 3, 300: 1}))


def _cm(dice: Dice, seed: int) -> Scenario:
    return Scenario(seed, "cm", dice.weighted({"rxe": 3, "siw": 1}), addresses=dice.choice([1, 3]),
                    workers=dice.weighted({4: 3, 24: 3, 200: 1}))


def _applies(kind: str, scenario: Scenario) -> bool:
    return {"device": scenario.on_rdma, "reset": scenario.transport == "tcp",
            "move": scenario.transport != "loopback",
            # siw connects one at a time, inside the call.
            "flood": scenario.transport == "rxe"}.get(kind, True)


def _on_two_cables(dice: Dice, seed: int) -> Scenario:
    scenario = dice.choice([_nfs, _rds])(dice, seed)
    schedule = tuple(Event(dice.weighted(ON_TWO_CABLES), dice.choice(SIDES), dice.between(0.1, 20),
                           cable=dice.weighted({0: 3, 1: 1})) for _ in range(3))
    return replace(scenario, cables=2, transport=dice.weighted({"rxe": 3, "siw": 1}), addresses=1,
                   connections=min(scenario.connections, 4), workers=4, schedule=schedule)


def generate(seed: int) -> Scenario:
    dice = Dice(seed)
    if seed > 100 and seed % 2:
        return _on_two_cables(dice, seed)
    scenario = dice.weighted({_nfs: 9, _rds: 6, _cm: 3, _nvme: 2})(dice, seed)
    kinds = {kind: weight for kind, weight in EVENTS[scenario.workload].items()
             if _applies(kind, scenario)}
    small = scenario.workers < 100
    sizes = [4096, 65536] + [1 << 20] * (scenario.workload in ("nfs", "nvme"))
    scenario = replace(
        scenario, schedule=tuple(_event(dice, kinds) for _ in range(dice.choice([1, 2, 2, 3]))),
        busy=dice.random() < 0.7, users=dice.choice([1, scenario.workers]),
        size=dice.choice([size for size in sizes if size * scenario.workers <= 4 << 20]))
    if small and not scenario.kinds() & {"deaf", "sweep", "flood"} and dice.random() < 0.2:
        scenario = replace(scenario, short_of_memory=dice.choice(SIDES))
    return scenario
