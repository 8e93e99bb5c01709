# SPDX-License-Identifier: GPL-2.0
"""One guest: what it runs, commands and files in it, its cable, and its kernel's health."""
from __future__ import annotations

import os
import re
import shlex
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Collection, Iterator, TypeVar

from . import build, coverage, drivers, images, kernel, qemu, subnet
from .cache import LabError, Unavailable
from .channel import STDOUT, TIMEOUT, Job

T = TypeVar("T")

STOCK: frozenset[str] = frozenset()
CM = frozenset({"ib_cm", "iw_cm", "rdma_cm", "rdma_ucm"})
RDS = frozenset({"rds", "rds_rdma", "rds_tcp"})
ALL = frozenset(build.FOLDERS)

# The models, and the fabrics that each adapter has. The first is its default.
ADAPTERS = {"mlx5": ("rxe", "ib"), "mlx4": ("rxe", "ib"), "mthca": ("ib",), "bnxt_re": ("rxe",),
            "irdma": ("siw", "rxe"), "qedr": ("rxe", "siw"), "cxgb4": ("siw",), "erdma": ("siw",)}
DEVICES = {"rxe": "rxe0", "siw": "siw0", "ib": "hca0"}

# A POWER guest finds its firmware's storage empty.
WARNING = re.compile(
    r"^.*(?:WARNING:(?! nvram)|BUG:|kernel BUG|Oops|UBSAN:|Kernel panic|"
    r"INFO: task .* blocked|INFO: trying to register|rcu: INFO:|unregister_netdevice: waiting|"
    r"disagrees about version|Out of memory:).*", re.M)


@dataclass(frozen=True)
class Spec:
    """What a guest runs. Documentation/testing.rst describes the fields."""
    ours: Collection[str] = CM
    kernel: str = "debian"
    fabric: str = ""
    cpus: int = 1
    memory: int = 1024
    icount: bool = False
    load: Collection[str] = ("rdma_ucm",)
    drivers: Collection[str] = ()
    packages: Collection[str] = ()
    share: Path | None = None
    adapter: str = ""
    bounce: bool = False
    cables: int = 1

    def __post_init__(self) -> None:
        if self.cables not in (1, 2):
            raise LabError("a guest has 1 or 2 cables")
        if self.adapter and self.adapter not in ADAPTERS:
            raise LabError(f"no model of {self.adapter}: choose from {', '.join(ADAPTERS)}")
        fabrics = ADAPTERS.get(self.adapter, ("rxe", "siw", "rxe+siw", "siw+rxe", "ib", "none"))
        object.__setattr__(self, "fabric", self.fabric or fabrics[0])
        if self.fabric not in fabrics:
            raise LabError(f"{self.adapter or 'the lab'} has no fabric {self.fabric}: "
                           f"choose from {', '.join(fabrics)}")

    @property
    def model(self) -> str:
        """Empty if the devices are plain rxe or siw, with no DMA."""
        return self.adapter or "plain" * (self.bounce or self.fabric == "ib")


def _kernel_for(spec: Spec) -> str:
    """$HAWSER_KERNEL takes the place of the usual kernel, and of its builds with checkers."""
    other = os.environ.get("HAWSER_KERNEL")
    return other if other and spec.kernel in ("debian", *kernel.BUILT) else spec.kernel


def module_names(text: str) -> frozenset[str]:
    """Reads a list such as "cm,rpcrdma"."""
    groups = {"all": ALL, "cm": CM, "rds": RDS, "stock": STOCK}
    names = frozenset(name for word in text.split(",") for name in groups.get(word, [word]))
    if not names <= ALL:
        raise LabError(f"{text}: choose from {', '.join([*groups, *sorted(ALL - RDS)])}")
    return names


def wait_until(condition: Callable[[], T], what: str = "a condition",
               timeout: float = TIMEOUT) -> T:
    """Returns the first true value of `condition`, asking less and less often."""
    deadline, pause = time.monotonic() + timeout, 0.05
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise LabError(f"still waiting after {timeout:g} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 1)
    return value


class Guest:
    """Guest 1 is called "server" and guest 2 "client"."""

    def __init__(self, spec: Spec, number: int, logs: Path, cable: Path) -> None:
        self.spec = spec
        self.name = ("server", "client")[number - 1]
        self.ip = f"192.0.2.{number}"
        self.ip6 = f"2001:db8::{number}"
        self.mac = f"52:54:00:00:00:0{number}"
        # On each cable; the first are the two above.
        self.ips = [self.ip, f"198.51.100.{number}"][:spec.cables]
        self.ip6s = [self.ip6, f"2001:db8:1::{number}"][:spec.cables]
        self.netdev, prefix = ("ib0", "5254") if spec.fabric == "ib" else ("eth0", "5054")
        self.link_local = f"fe80::{prefix}:ff:fe00:{number}"
        # The guests on its cable, itself among them, with the server first.
        self.subnet = [self]
        self.fabrics = [name for name in spec.fabric.split("+") if name != "none"]
        self.device = DEVICES[self.fabrics[0]] if self.fabrics else ""
        self.ours = frozenset(spec.ours) - module_names(os.environ.get("HAWSER_STOCK", "stock"))
        if self.ours:
            self.ours |= {"rdma_cmlib"}
        self.console = logs / f"{self.name}.console"
        self.warned = False
        self._plugs = cable / str(number), cable / str(3 - number)
        self._allowed: list[str] = []
        self._checked = 0
        self._cleared = 0
        self._machine: qemu.Machine | None = None

        # The slow steps come here, before the lab queues for its turn.
        self.kernel = kernel.get(_kernel_for(spec))
        self._hardware = qemu.Hardware(self.kernel, spec.cpus, spec.memory, spec.icount,
                                       spec.bounce, spec.cables)
        self._counting = build.COVERAGE and bool(self.ours)
        models = [drivers.with_models(self.kernel, drivers.FOR_FABRIC[fabric])
                  for fabric in self.fabrics if spec.model]
        self._payload = build.payload(self.kernel, self.ours, frozenset(
            [*spec.drivers, *[coverage.READER] * self._counting]), frozenset(models))
        self._packages = (images.extra_packages(self.kernel.userland, spec.packages)
                          if spec.packages else None)
        qemu.prepare(self._hardware)

    @property
    def machine(self) -> qemu.Machine:
        if not self._machine:
            raise LabError(f"{self.name} is switched off")
        return self._machine

    @property
    def alive(self) -> bool:
        return self._machine is not None and not self._machine.channel.closed

    def _driver_command(self, fabric: str) -> str:
        options = f" model={self.spec.model}" * bool(self.spec.model) + " ib=1" * (fabric == "ib")
        return f"modprobe {drivers.FOR_FABRIC[fabric].module}{options}"

    def device_command(self, fabric: str, cable: int = 0) -> str:
        return (f"rdma link add {DEVICES[fabric][:-1]}{cable} "
                f"type {drivers.FOR_FABRIC[fabric].name} netdev eth{cable}")

    def address_command(self) -> str:
        return "ip -batch - <<END\n" + "".join(
            f"address add {ip}/24 dev {self.netdev[:-1]}{cable}\n"
            f"address add {ip6}/64 dev {self.netdev[:-1]}{cable} nodad\n"
            for cable, (ip, ip6) in enumerate(zip(self.ips, self.ip6s))) + "END"

    def power_on(self) -> Job:
        """Starts the guest afresh. It is ready when the returned job has ended."""
        self._machine = qemu.resume(self._hardware, self.console.with_suffix(""), *self._plugs,
                                    self.spec.share)
        if self._packages:
            self.run("tar -xm --keep-directory-symlink -C /", 600,
                     stdin=self._packages.read_bytes())
        modules = [*[coverage.READER] * self._counting, *self.spec.load, "ib_core"]
        script = [
            "busybox tar -x -C /",
            f"echo {self.name} >/proc/sys/kernel/hostname",
            f"ip link set eth0 address {self.mac} mtu 4200 up",
            *[f"ip link set eth1 address {self.mac[:-5]}01{self.mac[-3:]} mtu 4200 up"] * (
                self.spec.cables - 1),
            *[self.address_command()] * (self.netdev == "eth0"),
            *map(self._driver_command, self.fabrics),
            f"modprobe -a {' '.join(modules)}",
            *(self.device_command(fabric, cable) for cable in range(self.spec.cables)
              for fabric in self.fabrics)]
        if self.spec.share:
            script.append("mount -t 9p -o ro,cache=loose,msize=512000 share /share")
        if self.spec.icount:
            # Writing to the serial port would count as work.
            script.append("echo 5 >/proc/sys/kernel/printk")
        return self.start("\n".join(script), self._payload)

    def kill(self) -> None:
        """Cuts the power: the peer hears nothing."""
        if self._counting and self.alive:
            with suppress(LabError):
                counts = self.run(f"cat /sys/kernel/debug/{coverage.READER}", 20)
                coverage.save(bytes(counts.streams[STDOUT]))
        if self._machine:
            self._machine.kill()
            self._machine = None

    def restart(self) -> None:
        """Cuts the power if it is on, and comes back as at first, with nothing kept."""
        self.kill()
        self.power_on().wait(600)
        if self.spec.fabric == "ib":
            subnet.bring_up(self.subnet, [self])

    def start(self, command: str, stdin: bytes | str = b"") -> Job:
        """Starts `sh -ec command` as root."""
        return self.machine.channel.start(
            command, stdin.encode() if isinstance(stdin, str) else stdin)

    def run(self, command: str, timeout: float = TIMEOUT, check: bool = True,
            stdin: bytes | str = b"") -> Job:
        return self.start(command, stdin).wait(timeout, check)

    def out(self, command: str, timeout: float = TIMEOUT) -> str:
        return self.run(command, timeout).stdout.strip()

    def wait_for(self, command: str, timeout: float = TIMEOUT) -> None:
        """Repeats the command until it succeeds."""
        wait_until(lambda: self.run(command, timeout, check=False).status == 0,
                   f"{self.name}: {command}", timeout)

    def wait_listening(self, port: int) -> None:
        """Waits for an rdma_cm listener on the port."""
        wait_until(lambda: re.search(rf"state LISTEN .*src-addr \S+:{port} ",
                                     self.run("rdma resource show cm_id", check=False).stdout),
                   f"a listener on {self.name}'s port {port}")
        # The id says so before siw has a socket.
        if self.fabrics == ["siw"]:
            self.wait_for(f"ss -Hltn 'sport = {port}' | grep -q .")

    def write(self, path: str, data: bytes | str | Path) -> None:
        self.run(f"cat >{shlex.quote(path)}",
                 stdin=data.read_bytes() if isinstance(data, Path) else data)

    def read(self, path: str) -> bytes:
        return bytes(self.run(f"cat {shlex.quote(path)}").streams[STDOUT])

    @contextmanager
    def _filter(self, kind: str, cable: int, **properties: str) -> Iterator[None]:
        machine = self.machine
        machine.qmp("object-add", **{"qom-type": kind}, id=f"{kind}{cable}",
                    netdev=qemu.CABLES[cable], **properties)
        try:
            yield
        finally:
            if machine is self._machine and self.alive:
                machine.qmp("object-del", id=f"{kind}{cable}")

    @contextmanager
    def cable_cut(self, cable: int = 0) -> Iterator[None]:
        """Loses every frame in both directions. Both guests still see a carrier."""
        with self._filter("filter-redirector", cable, outdev=f"nowhere-{qemu.CABLES[cable]}"):
            yield

    @contextmanager
    def unplugged(self, cable: int = 0) -> Iterator[None]:
        """This guest loses its carrier, and the other hears nothing from it."""
        self.machine.qmp("set_link", name=qemu.CABLES[cable], up=False)
        try:
            yield
        finally:
            if self.alive:
                self.machine.qmp("set_link", name=qemu.CABLES[cable], up=True)

    @contextmanager
    def capture(self, name: str = "cable") -> Iterator[Path]:
        """Records both directions in a pcap file beside the logs."""
        path = self.console.with_name(f"{name}.pcap")
        with self._filter("filter-dump", 0, file=str(path)):
            yield path

    @contextmanager
    def netem(self, options: str) -> Iterator[None]:
        """Impairs what this guest sends, as in netem("loss 1%").

        Enter and leave while rxe is quiet: a packet that meets the change of qdisc puts its QP
        in error. Under traffic, use "tc qdisc change".
        """
        self.run(f"tc qdisc replace dev eth0 root netem limit 100000 {options}")
        try:
            yield
        finally:
            if self.alive:
                self.run("tc qdisc del dev eth0 root", check=False)

    def drop(self, *matches: str, hook: str = "input", priority: int = 0) -> str:
        """Drops packets that match any of these nft expressions. Returns the table's name."""
        table = f"table inet drop_{hook}"
        rules = "".join(f"{match} counter drop\n" for match in matches)
        self.run("nft -f -", stdin=f"{table} {{ chain c {{\n"
                 f"type filter hook {hook} priority {priority}\n{rules}}}\n}}\n")
        return table

    @contextmanager
    def dropping(self, *matches: str, hook: str = "input") -> Iterator[Callable[[], list[int]]]:
        """As drop(), for a while. Yields a reader of each rule's count."""
        table = self.drop(*matches, hook=hook)
        try:
            yield lambda: [int(count) for count in
                           re.findall(r"packets (\d+)", self.out(f"nft list {table}"))]
        finally:
            self.run(f"nft delete {table}")

    def _console(self, start: int) -> str:
        with self.console.open("rb") as console:
            console.seek(start)
            return console.read().decode("latin-1")

    def dmesg(self) -> str:
        """What the kernel has printed during this test."""
        return self._console(self._cleared).replace("\r", "")

    def crashes(self) -> list[str]:
        """What the kernel has said during this test of programs that crashed."""
        return re.findall(r"^.*(?:segfault at|traps:).*", self.dmesg(), re.M)

    def allow_warning(self, pattern: str) -> None:
        """Tolerates, for this test, a stock module's warning whose first line matches."""
        self._allowed.append(pattern)

    def loaded(self) -> dict[str, bool]:
        """Whether each loaded module that we have a version of is ours."""
        names = "|".join(sorted(ALL))
        listing = self.out(rf"sed -nE 's/^({names}) .* /\1 /p' /proc/modules")
        return {name: "O" in taint for name, taint in map(str.split, listing.splitlines())}

    def panel(self, name: str, value: int | None = None) -> str:
        """Reads or sets one of an adapter model's counters and switches."""
        path = f"/sys/module/{drivers.FOR_FABRIC[self.fabrics[0]].module}/parameters/{name}"
        return self.out(f"cat {path}" if value is None else f"echo {value} >{path}")

    def kernel_kib(self) -> int:
        """Memory that is neither free nor in files or processes."""
        text = self.out("sync; echo 3 >/proc/sys/vm/drop_caches; cat /proc/meminfo /proc/zoneinfo\n"
                        "grep -m1 KernelPageSize /proc/self/smaps")
        kib = {name: int(size) for name, size in re.findall(r"^(\w+): +(\d+) kB", text, re.M)}
        on_cpu_lists = kib["KernelPageSize"] * sum(map(int, re.findall(r"count: +(\d+)", text)))
        return kib["MemTotal"] - kib["MemFree"] - kib["Cached"] - kib["AnonPages"] - on_cpu_lists

    def needs_fault_injection(self) -> None:
        if self.kernel.name not in kernel.BUILT:
            raise Unavailable("fault injection needs the debug kernel")

    def check_leaks(self) -> None:
        """Fails if kmemleak finds anything. It reports only what is 5 s old and seen twice."""
        if self.kernel.name != self.spec.kernel:
            return
        report = self.out("cd /sys/kernel/debug; sleep 5 & echo scan >kmemleak; wait\n"
                          "echo scan >kmemleak; cat kmemleak; echo clear >kmemleak", 600)
        if report:
            raise LabError(f"{self.name} leaked memory:\n{report[:6000]}")

    def check(self) -> None:
        """Fails if the kernel has warned or died, or runs the wrong version of a module."""
        try:
            loaded = self.loaded() if self._machine else {}
        finally:
            self._check_console()
        for name, ours in loaded.items():
            if ours != (name in self.ours):
                raise LabError(f"{self.name} runs {'our' if ours else 'the stock'} {name}")

    def _check_console(self) -> None:
        text = self._console(self._checked)
        self._checked += len(text)
        for match in WARNING.finditer(text):
            self.warned = True
            if not any(re.search(pattern, match[0]) for pattern in self._allowed):
                raise LabError(f"{self.name}'s kernel warned:\n{text[match.start():][:5000]}")

    def begin_test(self) -> None:
        self._cleared = self.console.stat().st_size
        self._allowed.clear()
