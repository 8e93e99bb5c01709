# SPDX-License-Identifier: GPL-2.0
"""The guests of one run. They stay up for as long as tests ask for the same ones."""
from __future__ import annotations

import fcntl
import itertools
import os
import shutil
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Callable

from . import subnet
from .build import BUILD
from .cache import CACHE, CPUS, say
from .channel import Job
from .guest import Guest, Spec

KEPT_RUNS = 60


def take_slot() -> IO[str]:
    """Queues for one of the machine's few places; closing the file gives it up."""
    slots = int(os.environ.get("HAWSER_SLOTS", CPUS + 1))
    with (CACHE / "locks/queue").open("w") as queue:
        start = time.monotonic()
        fcntl.flock(queue, fcntl.LOCK_EX)
        for attempt in itertools.count():
            slot = (CACHE / f"locks/slot-{attempt % slots}").open("w")
            try:
                fcntl.flock(slot, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                slot.close()
                time.sleep(0.05)
    if time.monotonic() - start > 5:
        say(f"waited {time.monotonic() - start:.0f} s for other runs' guests")
    return slot


def new_logs() -> Path:
    """Names a folder for this run's logs, and deletes the oldest runs'."""
    (BUILD / "logs").mkdir(parents=True, exist_ok=True)
    for old in sorted((BUILD / "logs").iterdir())[:-KEPT_RUNS]:
        shutil.rmtree(old, ignore_errors=True)
    return BUILD / "logs" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"


class Lab:
    def __init__(self, logs: Path | None = None, queues: bool = True) -> None:
        """Labs that must run side by side do not queue: their owner takes one slot for all."""
        self.logs = logs or new_logs()
        self._queues = queues
        self.guests: list[Guest] = []
        self.used: list[Guest] = []
        self._boots = 0
        self._key: object = None
        self._lasting: list[Job] = []
        self._cleanup = ExitStack()

    def __enter__(self) -> Lab:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def guest(self, spec: Spec = Spec(), setup: Callable[[Guest], object] | None = None,
              fresh: bool = False) -> Guest:
        """One guest. `setup` runs once after each boot; `fresh` refuses a used guest."""
        return self._provide([spec], setup, fresh)[0]

    def pair(self, server: Spec = Spec(), client: Spec | None = None,
             setup: Callable[[Guest, Guest], object] | None = None,
             fresh: bool = False) -> tuple[Guest, Guest]:
        """A server and a client on a cable. The client is like the server unless given."""
        first, second = self._provide([server, client or server], setup, fresh)
        return first, second

    def _provide(self, specs: list[Spec], setup: Callable[..., object] | None,
                 fresh: bool) -> list[Guest]:
        if fresh or self._key != (specs, setup) or not all(
                guest.alive and not guest.warned for guest in self.guests):
            self._boot(specs)
            if setup:
                setup(*self.guests)
            self.keep_jobs()
            self._key = specs, setup
        return self.guests

    def _boot(self, specs: list[Spec]) -> None:
        self.close()
        self._boots += 1
        logs = self.logs / str(self._boots)
        logs.mkdir(parents=True)
        cable = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="hawser-")))
        guests = [Guest(spec, number, logs, cable) for number, spec in enumerate(specs, 1)]
        if self._queues:
            self._cleanup.enter_context(take_slot())
        self.guests = guests
        for guest in guests:
            guest.subnet = guests
            guest.console.touch()
            self.used.append(guest)
        for job in [guest.power_on() for guest in guests]:
            job.wait(600)
        if on_infiniband := [guest for guest in guests if guest.spec.fabric == "ib"]:
            subnet.bring_up(on_infiniband, on_infiniband)

    def _jobs(self) -> list[Job]:
        return [job for guest in self.guests if guest.alive
                for job in list(guest.machine.channel.running.values())]

    def keep_jobs(self) -> None:
        """Lets the commands that are running now outlive the test."""
        self._lasting = self._jobs()

    def end_jobs(self) -> None:
        for job in self._jobs():
            if job not in self._lasting:
                job.kill()

    def check(self) -> None:
        """Ends the test's commands, then checks every guest that it used."""
        try:
            self.end_jobs()
        finally:
            for guest in self.used:
                guest.check()

    def begin_test(self) -> None:
        self.used = list(self.guests)
        for guest in self.guests:
            guest.begin_test()

    def discard(self) -> None:
        """Makes the next request boot new guests."""
        self._key = None

    def where(self) -> str:
        """Each guest's logs, with any crash of a program that they show."""
        return "\n".join(
            f"{guest.name}: {line}" for guest in self.used
            for line in (f"{guest.console} and {guest.console.stem}.commands", *guest.crashes()))

    def close(self) -> None:
        for guest in self.guests:
            guest.kill()
        self.guests = []
        self.discard()
        self._cleanup.close()
