# SPDX-License-Identifier: GPL-2.0
"""Builds what a guest needs from this checkout, and packs it for the guest."""
from __future__ import annotations

import os
import shutil
import tempfile
from functools import cache
from pathlib import Path
from typing import ContextManager

from . import images
from .apt import Archive
from .cache import CPUS, TOP, LabError, digest, host, locked, say
from .kernel import Kernel
from .toolchain import Toolchain

BUILD = TOP / "build"

# Whether guests get modules that count their lines; see coverage.py.
COVERAGE = bool(os.environ.get("HAWSER_COVERAGE"))
INSTRUMENTED = BUILD / "coverage"
OBJECTS = INSTRUMENTED if COVERAGE else BUILD

# Our modules, and the folder that each is built in.
FOLDERS = {"rdma_cmlib": "cmlib", "ib_cm": "cm", "iw_cm": "iwcm", "rdma_cm": "cma",
           "rdma_ucm": "ucma", "rpcrdma": "xprtrdma", "rds": "rds", "rds_rdma": "rds",
           "rds_tcp": "rds", "kdapl": "kdapl"}

_built: dict[Kernel, dict[str, list[Path]]] = {}


def make(*arguments: str) -> None:
    host("env", "-u", "MAKEFLAGS", "make", "-C", TOP, f"-j{CPUS}", *arguments)


def alone() -> ContextManager[None]:
    """Two runs in one checkout share its build folder."""
    return locked(f"build-{digest(str(TOP))}")


def modules(kernel: Kernel, folders: frozenset[str]) -> list[Path]:
    """Builds these module folders, unless this run already has, and lists their modules."""
    built = _built.setdefault(kernel, {})
    if not folders <= built.keys():
        only = " ".join(sorted(folders))
        say(f"building {only} for the {kernel.name} kernel")
        make("modules", f"KERNEL={kernel.name}", "KDIR=", "DOTCONFIG=/dev/null", f"ONLY={only}",
             f"BUILD={OBJECTS}", f"COVERAGE={COVERAGE or ''}")
        tree = OBJECTS / kernel.release
        paths = [(tree / line).with_suffix(".ko")
                 for line in (tree / "modules.order").read_text().splitlines()]
        for folder in folders:
            built[folder] = [path for path in paths if folder in path.relative_to(tree).parts]
    return [path for folder in sorted(folders) for path in built[folder]]


@cache
def programs(userland: Archive = Archive()) -> Path:
    toolchain, folder = Toolchain(userland), BUILD / str(userland)
    toolchain.run("make", "-C", TOP, f"-j{CPUS}", "guest-programs", f"BUILD={folder}",
                  f"CC={toolchain.tool('gcc')}")
    return folder / "bin"


@cache
def payload(kernel: Kernel, ours: frozenset[str], drivers: frozenset[str],
            models: frozenset[Path] = frozenset()) -> bytes:
    """A tar file of our programs and modules, with the index that depmod makes of them."""
    with alone():
        return _pack(kernel, ours, drivers, models)


def _pack(kernel: Kernel, ours: frozenset[str], drivers: frozenset[str],
          models: frozenset[Path]) -> bytes:
    built = modules(kernel, frozenset(FOLDERS[name] for name in ours) | drivers)
    if missing := ours - {path.stem for path in built}:
        raise LabError(f"the build made no {', '.join(sorted(missing))}")
    with tempfile.TemporaryDirectory() as name:
        tree = Path(name)
        shutil.copytree(programs(kernel.userland), tree / "usr/local/bin")
        folder = tree / "usr/lib/modules" / kernel.release
        (folder / "updates").mkdir(parents=True)
        copies = [shutil.copy(path, folder / "updates") for path in [*built, *models]
                  if path.stem in ours or path.stem not in FOLDERS]
        if copies:
            kernel.toolchain.run(kernel.toolchain.tool("strip"), "-g", *copies)
        links = [folder / name for name in ("kernel", "modules.order", "modules.builtin",
                                            "modules.builtin.modinfo")]
        for link in links:
            link.symlink_to(images.stock_folder(kernel) / link.name)
        host("depmod", "-b", tree / "usr", kernel.release)
        for link in links:
            link.unlink()
        host("tar", "-cf", tree / "tar", "--owner=0", "--group=0", "--mode=a+rX", "-C", tree, "usr")
        return (tree / "tar").read_bytes()
