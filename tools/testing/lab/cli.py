# SPDX-License-Identifier: GPL-2.0
"""The test lab's commands."""
from __future__ import annotations

import argparse
import os
import re
import runpy
import sys
from pathlib import Path

from . import apt, bench, coverage, demo, kernel, kunit, lint
from .cache import TOP, LabError, say
from .guest import ADAPTERS, CM, Spec, module_names
from .session import Lab


def _kdir(args: argparse.Namespace) -> int:
    print(kernel.get(args.kernel).kdir)
    return 0


def _update(args: argparse.Namespace) -> int:
    apt.forget()
    return 0


def _within(args: argparse.Namespace) -> int:
    # One release's make does not understand another's job server.
    os.environ["MAKEFLAGS"] = re.sub(r" (-j\d*|--jobserver\S+)", "",
                                     os.environ.get("MAKEFLAGS", ""))
    command = tuple(kernel.get(args.kernel).toolchain.command(*args.command))
    os.execvp(command[0], command)


def _run(args: argparse.Namespace) -> int:
    def spec(ours: frozenset[str]) -> Spec:
        return Spec(ours, args.kernel, args.fabric, args.cpus, args.memory, args.icount,
                    drivers=args.drivers, adapter=args.adapter, bounce=args.bounce)

    with Lab() as lab:
        if args.server:
            server, guest = lab.pair(spec(args.ours if args.server_ours is None else
                                          args.server_ours), spec(args.ours))
            commands = [(server, args.server), (guest, args.command)]
        else:
            commands = [(lab.guest(spec(args.ours)), args.command)]
        jobs = [guest.start(command) for guest, command in commands]
        try:
            jobs[-1].wait(args.timeout, check=False)
        except LabError as error:
            say(str(error).splitlines()[0])
        for (guest, _), job in zip(commands, jobs):
            print(f"--- {guest.name}\n{job.output}--- {guest.name}'s kernel\n{guest.dmesg()}")
        say(f"logs:\n{lab.where()}")
        lab.check()
        return jobs[-1].status or 0


def _kunit(args: argparse.Namespace) -> int:
    with Lab() as lab:
        try:
            results = kunit.run(lab, args.folder, args.module, args.filter)
            print(lab.guests[0].dmesg())
            lab.check()
        finally:
            say(f"logs:\n{lab.where()}")
    print(f"{len(results.passed)} passed, {len(results.failed)} failed", *results.failed)
    return 1 if results.failed else 0


def _script(args: argparse.Namespace) -> int:
    with Lab() as lab:
        try:
            runpy.run_path(str(args.file), {"lab": lab})
            lab.check()
        finally:
            say(f"logs:\n{lab.where()}")
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="hawser-lab", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    command = commands.add_parser("kdir", help="fetch or build a kernel; print its KDIR")
    command.add_argument("kernel", choices=kernel.KERNELS)
    command.set_defaults(action=_kdir)

    command = commands.add_parser("within", help="run a command with a kernel's compiler")
    command.add_argument("kernel", choices=kernel.KERNELS)
    command.add_argument("command", nargs=argparse.REMAINDER)
    command.set_defaults(action=_within)

    command = commands.add_parser("update", help="follow Debian to its current packages")
    command.set_defaults(action=_update)

    command = commands.add_parser("run", help="run a shell command in a guest")
    command.add_argument("command")
    command.add_argument("--ours", type=module_names, default=CM,
                         help="modules, or all, cm, rds or stock, with commas (default: cm)")
    command.add_argument("--server", metavar="COMMAND",
                         help="run this meanwhile in a second guest, at 192.0.2.1")
    command.add_argument("--server-ours", type=module_names, help="--ours for the second guest")
    command.add_argument("--kernel", choices=kernel.KERNELS, default="debian")
    command.add_argument("--fabric", choices=["rxe", "siw", "rxe+siw", "ib", "none"], default="")
    command.add_argument("--adapter", choices=ADAPTERS, default="", help="imitate this one")
    command.add_argument("--bounce", action="store_true", help="all DMA goes through swiotlb")
    command.add_argument("--drivers", type=str.split, default=[], help="test module folders")
    command.add_argument("--cpus", type=int, default=1)
    command.add_argument("--memory", type=int, default=Spec.memory, metavar="MIB")
    command.add_argument("--icount", action="store_true", help="1 ns is one instruction")
    command.add_argument("--timeout", type=float, default=120, metavar="SECONDS")
    command.set_defaults(action=_run)

    for module, name, text in ((demo, "demo", "run the demo, or the named steps"),
                               (bench, "bench", "run the benchmarks, or the named ones"),
                               (coverage, "coverage", "report the lines that tests have run"),
                               (lint, "lint", "lint the tree, or the named paths")):
        command = commands.add_parser(name, help=text)
        command.add_argument("names", nargs="*")
        command.set_defaults(action=lambda args, module=module: module.main(args.names))

    commands.add_parser("test", help="run tests; takes pytest's arguments")
    commands.add_parser("parity", help="run scenarios on stock and on ours; see parity --help")

    command = commands.add_parser("kunit", help="run one module folder's KUnit tests")
    command.add_argument("folder", choices=kunit.folders())
    command.add_argument("module", nargs="?", default="*_test", help="a glob of test modules")
    command.add_argument("--filter", default="", metavar="SUITE.CASE", help="a glob of cases")
    command.set_defaults(action=_kunit)

    command = commands.add_parser("script", help="run a Python file in which `lab` is a Lab")
    command.add_argument("file", type=Path)
    command.set_defaults(action=_script)
    return parser


def main() -> int:
    try:
        if sys.argv[1:2] == ["test"]:
            os.execv(sys.executable, [sys.executable, "-m", "pytest", "-c",
                                      str(TOP / "pytest.ini"), *sys.argv[2:]])
        if sys.argv[1:2] == ["parity"]:
            runpy.run_module("parity", run_name="__main__")
        args = _parser().parse_args()
        return int(args.action(args))
    except LabError as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
