# SPDX-License-Identifier: GPL-2.0
"""Runs one scenario on every pairing side by side, so that the host's load is the same for all."""
from __future__ import annotations

import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Iterator

from lab import ALL, STOCK, Lab, LabError, Spec
from lab.session import take_slot

from .events import Stage
from .scenario import Event, Scenario
from .verdict import PAIRINGS, Outcome, allowance
from .workloads import WORKLOADS

# What stock gets beyond the schedule itself: two of NFS's time-outs, and time for the work.
STOCK_PATIENCE = 150
# A run goes on for this long after its allowance, to tell a slow one from one that hangs.
OVERTIME = 30
PAUSE = 0.5


class Run:
    """What becomes of a scenario on one pairing's guests."""

    def __init__(self, scenario: Scenario, pairing: str, lab: Lab) -> None:
        self.scenario, self.pairing, self.lab = scenario, pairing, lab
        self.outcome = Outcome()
        self.step = "the start"
        self._since: float | None = None

    def boot(self) -> None:
        server, client = (Spec(ALL if ours else STOCK, fabric="none", load=(), memory=memory,
                               cables=self.scenario.cables)
                          for ours, memory in zip(PAIRINGS[self.pairing], self.scenario.memory))
        guests = self.lab.pair(server, client)
        self.lab.begin_test()
        self.workload = WORKLOADS[self.scenario.workload](self.scenario, *guests)
        self.stage = Stage(self.workload)
        for guest in guests:
            self.stage.configure(guest)

    @contextmanager
    def _timed(self) -> Iterator[None]:
        self._since = time.monotonic()
        try:
            yield
        except LabError as error:
            self.outcome.failure = self.outcome.failure or f"at {self.step}: {error}"
        finally:
            self.outcome.seconds, self._since = self.elapsed(), None

    def elapsed(self) -> float:
        since = self._since
        return self.outcome.seconds + (time.monotonic() - since if since else 0)

    def prepare(self) -> None:
        with self._timed():
            self.workload.prepare()

    def play(self) -> None:
        if self.outcome.failure:
            self.outcome.started = False
            return
        with self._timed():
            for number, event in enumerate(self.scenario.schedule, 1):
                self.step = f"event {number}"
                self.stage.play(event)
                time.sleep(PAUSE)
            self.step = "the end"
            self.workload.finish()

    def abandon(self) -> None:
        """Leaves in the logs what everything waits for, and cuts the power."""
        self.outcome.failure = f"at {self.step}: still waiting after {self.elapsed():.0f} s"
        for guest in self.lab.guests:
            with suppress(LabError):
                guest.run("echo w >/proc/sysrq-trigger; rdma resource show cm_id | head -n 40\n"
                          "cmstat why | head -n 200", 20, check=False)
                queues = guest.out("rdma resource show qp", 20)
                self.outcome.stock_end_deaf |= not guest.ours and "GSI state ERR" in queues
        self._inspect()
        for guest in self.lab.guests:
            guest.kill()

    def _inspect(self) -> None:
        for guest in self.lab.guests:
            try:
                guest.check()
            except LabError as error:
                if guest.ours:
                    self.outcome.warning = str(error)
                else:
                    self.outcome.failure = str(error)

    def _clean(self) -> None:
        """Stock's modules do not always unload, so only a pair of ours is judged on this."""
        try:
            self.lab.end_jobs()
            self.workload.clean()
            for guest in self.lab.guests:
                self.stage.clean(guest)
        except LabError as error:
            self.lab.discard()
            if self.pairing == "ours":
                self.outcome.failure = f"when unloading: {error}"

    def conclude(self) -> None:
        self._inspect()
        outcome = self.outcome
        outcome.wrong = "\n".join(self.workload.wrong()) or outcome.failure * (
            "wrong:" in outcome.failure)
        outcome.logs = str(self.workload.server.console.parent)
        outcome.losses = frozenset(self.workload.losses)
        if outcome.completed:
            self._clean()
        if outcome.completed and self.pairing != "stock":
            self._inspect()
        if not outcome.completed:
            self.lab.close()


def _length(event: Event | None) -> float:
    if not event:
        return 0
    return event.seconds + 2 + event.amount * (event.kind == "deaf") + _length(event.inside)


def _supervise(tasks: dict[Run, Future[None]], stock: Run, patience: float) -> None:
    """Waits for the runs, and abandons each that has had its time."""
    while wait(tasks.values(), timeout=0.5).not_done:
        for run, task in tasks.items():
            limit = patience
            if run is not stock and not stock.outcome.failure:
                limit = allowance(stock.elapsed()) + OVERTIME
            if not task.done() and not run.outcome.failure and (
                    run.elapsed() > limit or run.workload.wrong()):
                run.abandon()
    for task in tasks.values():
        task.result()


class Referee:
    """Keeps four pairs of guests for as long as they are sound, since booting is slow."""

    def __init__(self, logs: Path) -> None:
        self._labs = {pairing: Lab(logs / pairing, queues=False) for pairing in PAIRINGS}
        self._cleanup = ExitStack()

    def __enter__(self) -> Referee:
        self._cleanup.enter_context(take_slot())
        # A guest dies with the thread that started it, so the pool outlives them all.
        self._pool = self._cleanup.enter_context(ThreadPoolExecutor(len(PAIRINGS)))
        for lab in self._labs.values():
            self._cleanup.enter_context(lab)
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def judge(self, scenario: Scenario) -> dict[str, Outcome]:
        # Stock is asked even what it cannot do, and then fails at once.
        runs = [Run(scenario, pairing, lab) for pairing, lab in self._labs.items()
                if scenario.on_stock or pairing in ("stock", "ours")]
        patience = sum(map(_length, scenario.schedule)) + STOCK_PATIENCE + scenario.workers / 2
        list(self._pool.map(Run.boot, runs))
        for phase in Run.prepare, Run.play:
            _supervise({run: self._pool.submit(phase, run) for run in runs}, runs[0], patience)
        list(self._pool.map(Run.conclude, runs))
        return {run.pairing: run.outcome for run in runs}
