# SPDX-License-Identifier: GPL-2.0
"""Runs the *_test.ko modules in a debug guest that has an rxe and a siw device."""
from __future__ import annotations

import os
import re
import shlex
from dataclasses import dataclass, field

from . import build
from .cache import TOP, LabError, Unavailable
from .guest import CM, Spec
from .session import Lab

# A suite's result is not indented and a case's is, once. Its parameters' lie deeper.
RESULT = re.compile(r"^\[[ \d.]+\] (    )?(ok|not ok) \d+ (\S+)(.*# SKIP)?", re.M)


@dataclass
class Results:
    passed: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


def folders() -> list[str]:
    return sorted(path.parts[-3] for top in ("drivers", "net")
                  for path in (TOP / top).glob("**/tests/Kbuild"))


def parse(log: str) -> Results:
    results = Results()
    cases: list[tuple[list[str], str]] = []
    for is_case, verdict, name, skip in RESULT.findall(log):
        kind = results.failed if verdict != "ok" else results.skipped if skip else results.passed
        if is_case:
            cases.append((kind, name))
            continue
        if kind is not results.passed and not any(other is kind for other, _ in cases):
            kind.append(name)
        for kind, case in cases:
            kind.append(f"{name}.{case}")
        cases = []
    results.failed += [f"{case} (its suite never ended)" for _, case in cases]
    return results


def _ours(folder: str) -> frozenset[str]:
    """The folder's modules, and ours for each layer below them."""
    own = frozenset(name for name, home in build.FOLDERS.items() if home == folder)
    if folder in ("cmlib", "cm", "iwcm"):
        return own
    return own | (CM - {"rdma_ucm"})


def run(lab: Lab, folder: str, modules: str = "*_test", cases: str = "") -> Results:
    if os.environ.get("HAWSER_KERNEL"):
        raise Unavailable("KUnit needs the debug kernel")
    guest = lab.guest(Spec(_ours(folder), "debug", "rxe+siw", cpus=2, load=()), fresh=True)
    names = [path.stem for path in build.modules(guest.kernel, frozenset([folder]))
             if path.match(f"{modules}.ko") and path.match("*_test.ko")]
    # Lets a case fail any allocation with current->fail_nth.
    guest.run("cd /sys/kernel/debug/failslab; echo N >ignore-gfp-wait; echo 0 >verbose")
    if cases:
        guest.run(f"printf %s {shlex.quote(cases)} >/sys/module/kunit/parameters/filter_glob")
    for name in names:
        guest.run(f"modprobe {name}; rmmod {name}", 900)
    results = parse(guest.dmesg())
    if not results.passed and not results.failed:
        raise LabError(f"no KUnit case ran in {folder}")
    if not results.failed:
        guest.check_leaks()
    return results
