# SPDX-License-Identifier: GPL-2.0
"""`make demo`: calls `run(demo)` in each tools/demo/NN_name.py, in order."""
from __future__ import annotations

import runpy
import textwrap
from typing import Collection

from .cache import TOP, LabError, say
from .channel import TIMEOUT, Job
from .guest import ALL, Guest, Spec
from .session import Lab


def _print(text: str, indent: int = 2) -> None:
    if text.strip():
        print(textwrap.indent(text.rstrip(), " " * indent), flush=True)


class Demo:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab

    def pair(self, fabric: str = "rxe", drivers: Collection[str] = (),
             cables: int = 1) -> tuple[Guest, Guest]:
        """A server and a client on Debian's kernel, with all our modules in updates/."""
        return self._lab.pair(Spec(ALL, fabric=fabric, drivers=drivers, cables=cables))

    def say(self, text: str) -> None:
        _print(text)

    def start(self, guest: Guest, command: str) -> Job:
        """Shows a command and leaves it running."""
        _print(f"{guest.name}# {command} &")
        return guest.start(command)

    def show(self, guest: Guest, command: str, check: bool = True,
             timeout: float = TIMEOUT) -> Job:
        """Runs a command, and shows it with its output."""
        _print(f"{guest.name}# {command}")
        job = guest.run(command, timeout, check)
        _print(job.output, 4)
        return job

    def modules(self, guest: Guest) -> None:
        loaded = guest.loaded()
        for label, wanted in (("Hawser's", True), ("stock", False)):
            if names := sorted(name for name, ours in loaded.items() if ours == wanted):
                _print(f"[{label} modules on the {guest.name}: {' '.join(names)}]")


def main(words: list[str]) -> int:
    steps = [path for path in sorted((TOP / "tools/demo").glob("[0-9]*.py"))
             if not words or any(word in path.stem for word in words)]
    if not steps:
        raise LabError(f"no step in tools/demo is called {' or '.join(words)}")
    with Lab() as lab:
        for path in steps:
            step = runpy.run_path(str(path))
            print(f"\n== {step['__doc__'].splitlines()[0].rstrip('.')}", flush=True)
            demo = Demo(lab)
            try:
                step["run"](demo)
                demo.modules(lab.guests[-1])
                lab.check()
            except Exception:
                say(f"the demo failed; logs:\n{lab.where()}")
                raise
            lab.begin_test()
    return 0
