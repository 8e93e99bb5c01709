# SPDX-License-Identifier: GPL-2.0
"""`make bench`: runs each `bench_*(lab)` in tools/testing/bench/*.py and prints its rows."""
from __future__ import annotations

import json
import runpy
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from statistics import median
from typing import Callable, Iterable, Iterator, Sequence

from .build import BUILD
from .cache import TOP, LabError, say
from .guest import Guest
from .session import Lab

RESULTS = BUILD / "bench"
RUNS = 5


@dataclass
class Row:
    """A cost on stock and on ours. `target` is the least that stock / ours should be.

    `goal` words any other condition, and `reached` says whether it held. `spread` has the
    least and the greatest of stock's runs, and then of ours.
    """
    work: str
    unit: str
    stock: float
    ours: float
    target: float | None = None
    goal: str = ""
    reached: bool = True
    spread: tuple[float, ...] = ()

    @classmethod
    def of_runs(cls, work: str, unit: str, stock: Sequence[float], ours: Sequence[float],
                target: float | None = None, goal: str = "", reached: bool = True) -> Row:
        return cls(work, unit, median(stock), median(ours), target, goal, reached,
                   (min(stock), max(stock), min(ours), max(ours)))

    @property
    def ratio(self) -> float | None:
        return self.stock / self.ours if self.ours else None

    @property
    def verdict(self) -> str:
        if self.target is None and not self.goal:
            return ""
        return "met" if self.reached and self.stock >= self.ours * (self.target or 0) else "SHORT"

    def cells(self) -> list[str]:
        target = [f"{self.target:g}"] if self.target else []
        ranges = [" ({} to {})".format(*map(_number, ends)) if ends else ""
                  for ends in (self.spread[:2], self.spread[2:])]
        return [self.work, self.unit, _number(self.stock) + ranges[0],
                _number(self.ours) + ranges[1],
                "" if self.ratio is None else f"{self.ratio:.2f}",
                ", ".join(target + ([self.goal] if self.goal else [])), self.verdict]


Workload = Callable[[Lab], Iterable[Row]]


@contextmanager
def work_requests(guest: Guest) -> Iterator[list[int]]:
    """Afterwards the list holds how many send work requests rxe has retired."""
    count: list[int] = []
    guest.run("cd /sys/kernel/tracing; echo 'p:wr rdma_rxe:do_complete' >kprobe_events\n"
              "echo 1 >events/kprobes/wr/enable")
    yield count
    profile = guest.out("cd /sys/kernel/tracing; echo 0 >events/kprobes/wr/enable\n"
                        "cat kprobe_profile; echo >kprobe_events")
    count.append(int(profile.split()[1]))


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def table(rows: list[Row]) -> str:
    lines = [["Work", "Unit", "Stock", "Ours", "Ratio", "Target", ""], *map(Row.cells, rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    return "\n".join("  ".join(f"{cell:{align}{width}}" for cell, align, width
                               in zip(line, "<<>>><<", widths)).rstrip() for line in lines)


def _workloads() -> dict[str, Workload]:
    return {f"{path.stem}.{name.removeprefix('bench_')}": function
            for path in sorted((TOP / "tools/testing/bench").glob("*.py"))
            for name, function in runpy.run_path(str(path)).items() if name.startswith("bench_")}


def main(prefixes: list[str]) -> int:
    """Fails if a workload could not run. A missed target is shown, but is no failure."""
    known = _workloads()
    chosen = [name for name in known if name.startswith(tuple(prefixes or [""]))]
    if not chosen:
        raise LabError(f"choose from: {' '.join(known)}")
    RESULTS.mkdir(parents=True, exist_ok=True)
    rows: list[Row] = []
    broken = []
    with Lab() as lab:
        for name in chosen:
            say(f"measuring {name}")
            try:
                measured = list(known[name](lab))
                lab.check()
                rows += measured
                say(table(measured))
            except LabError as error:
                say(f"{name} failed: {error}\n{lab.where()}")
                broken.append(name)
            lab.close()
            lab.begin_test()
    (RESULTS / "rows.json").write_text(json.dumps([asdict(row) for row in rows], indent=1))
    print(table(rows))
    if broken:
        print("Could not run:", *broken)
    return 1 if broken else 0
