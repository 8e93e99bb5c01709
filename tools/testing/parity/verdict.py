# SPDX-License-Identifier: GPL-2.0
"""The rule: whatever stock completes, we complete, with no more loss and in good time."""
from __future__ import annotations

import re
from dataclasses import dataclass

from .scenario import Scenario

# Which ends, server first, run our modules.
PAIRINGS = {"stock": (False, False), "ours": (True, True), "our-server": (True, False),
            "our-client": (False, True)}


@dataclass
class Outcome:
    seconds: float = 0
    # What failed or was lost on the way, without ending the run.
    losses: frozenset[str] = frozenset()
    # Why it did not complete.
    failure: str = ""
    # Wrong data.
    wrong: str = ""
    # A warning from a kernel that runs our modules.
    warning: str = ""
    # Whether rxe has left QP1 in error on a stock end, which then hears no request.
    stock_end_deaf: bool = False
    # Whether the workload got under way.
    started: bool = True
    logs: str = ""

    @property
    def completed(self) -> bool:
        return not (self.failure or self.wrong or self.warning)

    def __str__(self) -> str:
        if not self.completed:
            return "FAILED" + " (stock's QP1 in error)" * self.stock_end_deaf
        return f"{self.seconds:.1f} s" + "".join(f" (lost {name})" for name in sorted(self.losses))


def allowance(stock_seconds: float) -> float:
    return 1.5 * stock_seconds + 3


def _stock_warned_too(stock: Outcome, warning: str) -> bool:
    """At the same line of the same file, which therefore is not ours."""
    place = re.search(r"WARNING: .* (at \S+:\d+ )", warning)
    return bool(place and place[1] in stock.failure)


def _difference(scenario: Scenario, pairing: str, stock: Outcome, ours: Outcome) -> str:
    if ours.warning and not _stock_warned_too(stock, ours.warning):
        return ours.warning
    if ours.wrong and (pairing == "ours" or not stock.wrong):
        return ours.wrong
    if not stock.completed:
        # RDS's promise between two of ours does not depend on what stock can do.
        return ours.failure if (scenario.workload, pairing) == ("rds", "ours") else ""
    if ours.failure:
        return "" if ours.stock_end_deaf else ours.failure
    if lost := ours.losses - stock.losses:
        return f"lost {' and '.join(sorted(lost))}, which stock did not"
    if ours.seconds > allowance(stock.seconds):
        return f"took {ours.seconds:.1f} s, where {allowance(stock.seconds):.1f} s are allowed"
    return ""


def differences(scenario: Scenario, outcomes: dict[str, Outcome]) -> dict[str, str]:
    """What each pairing did worse than stock."""
    found = {pairing: _difference(scenario, pairing, outcomes["stock"], outcome)
             for pairing, outcome in outcomes.items() if pairing != "stock"}
    if scenario.on_stock and not outcomes["stock"].started:
        found["stock"] = f"nothing was compared: {outcomes['stock'].failure}"
    return {pairing: text for pairing, text in found.items() if text}
