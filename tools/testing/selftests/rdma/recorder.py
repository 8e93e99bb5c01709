# SPDX-License-Identifier: GPL-2.0
"""Asks cmstat in a guest."""
from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from lab import wait_until
from lab.apt import Archive
from lab.cache import cached
from lab.guest import Guest

AS_USER = "setpriv --reuid 1000 --regid 100 --clear-groups"


def cmstat(guest: Guest, arguments: str, prefix: str = "") -> Any:
    job = guest.run(f"{prefix} cmstat --json {arguments}", check=False)
    assert job.status in (0, 1), job.output
    return json.loads(job.stdout)


def states(guest: Guest) -> list[str]:
    return [line.split()[0] for line in guest.out("cmstat").splitlines()[1:]]


def counted(guest: Guest, reason: str) -> int:
    rows = cmstat(guest, "counters")["counters"]
    return sum(row["count"] for row in rows if row["reason"] == reason)


def failures(guest: Guest, selection: object = "", prefix: str = "") -> list[Any]:
    return list(cmstat(guest, f"why {selection}", prefix)["failures"])


def reasons(guest: Guest, selection: object = "") -> set[str]:
    return {failure["reason"] for failure in failures(guest, selection)}


def explained(guest: Guest, selection: object, reason: str, *patterns: str,
              prefix: str = "") -> Any:
    """Waits for a failure with this reason whose words match all the patterns."""
    def find() -> Any:
        for failure in failures(guest, selection, prefix):
            words = f"{failure['cause']}. {failure['detail']}. {failure['advice']}"
            if re.fullmatch(reason, failure["reason"]) and all(
                    re.search(pattern, words) for pattern in patterns):
                return failure
        return None

    return wait_until(find, f"{reason} {patterns} on the {guest.name}", 300)


def failed_step(guest: Guest, arguments: str, prefix: str = "") -> tuple[str, str]:
    """The name and the finding of the first step of "cmstat check" that fails."""
    steps = cmstat(guest, f"check {arguments}", prefix)["steps"]
    return next(((step["step"], step["fact"]) for step in steps if step["result"] == "failed"),
                ("", ""))


def facts(guest: Guest) -> str:
    """What "why" states as fact, a line for each report."""
    return "\n".join(" ".join([report["owner"]["name"], report["cause"], report["detail"] or "",
                               report.get("now") or ""]) for report in failures(guest))


def promtool() -> Path:
    """Only unpacked, since installing Debian's package would start a server."""
    return cached("promtool", "unpacking promtool",
                  lambda folder: Archive().unpack(["prometheus"], folder)) / "usr/bin/promtool"
