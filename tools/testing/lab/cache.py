# SPDX-License-Identifier: GPL-2.0
"""The per-user cache that all checkouts share, and running programs on the host."""
from __future__ import annotations

import fcntl
import hashlib
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator

TOP = Path(__file__).resolve().parents[3]
CACHE = Path(os.environ.get("HAWSER_CACHE") or
             Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hawser").absolute()
CPUS = len(os.sched_getaffinity(0))

# depmod and modprobe are not on an ordinary user's path.
os.environ["PATH"] += ":/usr/sbin:/sbin"


class LabError(Exception):
    """Something went wrong that the message explains without a traceback."""


class Unavailable(LabError):
    """The kernel that $HAWSER_KERNEL names cannot do this, so the test is skipped."""


def say(text: str) -> None:
    print(f"lab: {text}", file=sys.stderr, flush=True)


def digest(*inputs: str) -> str:
    return hashlib.sha256("".join(inputs).encode()).hexdigest()[:10]


def host(*command: str | Path, cwd: Path | None = None) -> str:
    """Runs a program on the host and returns its output."""
    done = subprocess.run(command, cwd=cwd, text=True, capture_output=True,
                          stdin=subprocess.DEVNULL)
    if done.returncode:
        raise LabError(f"{' '.join(map(str, command))[:300]} failed:\n"
                       f"{(done.stdout + done.stderr)[-6000:]}")
    return done.stdout


def host_long(what: str, log: Path, *command: str | Path) -> None:
    """Runs a program that takes minutes, with a sign of life twice a minute."""
    start = time.monotonic()
    with log.open("w") as output, subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output) as process:
        while process.returncode is None:
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                say(f"{what}: {log.read_text().count(' CC ')} files compiled in "
                    f"{time.monotonic() - start:.0f} s")
    if process.returncode:
        raise LabError(f"{what} failed; the end of {log}:\n{log.read_text()[-3000:]}")


@contextmanager
def locked(name: str) -> Iterator[None]:
    (CACHE / "locks").mkdir(parents=True, exist_ok=True)
    with (CACHE / "locks" / name).open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"waiting for another run to finish with {name}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name: str, what: str, fill: Callable[[Path], object]) -> Path:
    """Returns the cache's folder `name`, filling it first if need be.

    The name must change with the inputs. `fill` may find what an interrupted run left.
    """
    folder = CACHE / name
    if not (folder / ".complete").exists():
        with locked(name):
            if not (folder / ".complete").exists():
                say(f"{what} (once; kept in {folder})")
                folder.mkdir(exist_ok=True)
                fill(folder)
                (folder / ".complete").touch()
    return folder
