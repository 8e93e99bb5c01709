# SPDX-License-Identifier: GPL-2.0
"""QEMU processes. Each kind of PC boots once, and guests resume from its snapshot."""
from __future__ import annotations

import json
import os
import random
import shlex
import signal
import socket
import subprocess
import threading
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from . import images
from .cache import LabError, cached, digest, host
from .channel import Channel
from .kernel import Kernel, get

BARE = ["-nodefaults", "-display", "none", "-no-reboot"]
TCG = ["-accel", "tcg,tb-size=512"]
CABLES = ["cable", "cable1"]
KVM = ["-accel", "kvm", "-cpu", "host"]


@dataclass(frozen=True)
class Board:
    program: str
    machine: str
    cpu: str
    console: str
    bus: str = "pci"

    @property
    def serial(self) -> list[str]:
        return ["-device", "sclpconsole,chardev=console"] if self.bus == "ccw" else [
            "-serial", "chardev:console"]


BOARDS = {
    # QEMU 7.2 can corrupt the flags at a cmpxchg16b, which the slab allocator uses.
    "amd64": Board("qemu-system-x86_64", "q35,sata=off,smbus=off", "Nehalem,-cx16", "ttyS0"),
    "arm64": Board("qemu-system-aarch64", "virt", "neoverse-n1", "ttyAMA0"),
    "ppc64el": Board("qemu-system-ppc64", "pseries,x-vof=on", "power9", "hvc0"),
    "s390x": Board("qemu-system-s390x", "s390-ccw-virtio", "qemu", "ttysclp0", "ccw"),
}
PC = BOARDS["amd64"]

# The watchdogs allow for a host that is busy with other guests. A guest that outlived an oops
# would only hang until its test timed out.
CMDLINE = ("oops=panic panic=-1 nokaslr mitigations=off tsc=reliable no_timer_check "
           "cryptomgr.notests watchdog_thresh=60 rcupdate.rcu_cpu_stall_timeout=120 "
           "log_buf_len=4M printk.devkmsg=on loglevel=7")
# 192 MiB of bounce buffers, through which every DMA mapping goes.
BOUNCE = " swiotlb=98304,force"

# Done once, before the snapshot. Nothing here depends on a module that we replace.
PREPARE = """
ldconfig
sysctl -qw net.ipv6.conf.default.accept_dad=0 net.ipv6.conf.default.router_solicitations=0
modprobe -a virtio_net configfs ib_uverbs
mount -t configfs configfs /sys/kernel/config
sysctl -qw net.ipv6.conf.eth0.accept_dad=0
ip link set lo up
"""


@cache
def _kvm_works() -> bool:
    """Whether it really boots a kernel: /dev/kvm can open and yet not work."""
    def probe(folder: Path) -> None:
        boot = subprocess.run(
            ["timeout", "-sKILL", "10", PC.program, "-machine", PC.machine, *BARE, *KVM,
             "-m", "512", "-serial", "stdio", "-kernel", get("debian").image,
             "-append", f"console={PC.console} {CMDLINE}"],
            stdin=subprocess.DEVNULL, capture_output=True)
        if b"Unable to mount root" in boot.stdout:
            (folder / "works").touch()

    if os.environ.get("HAWSER_KVM") == "0" or not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return False
    return (cached("kvm", "trying KVM", probe) / "works").exists()


@dataclass(frozen=True)
class Hardware:
    kernel: Kernel
    cpus: int
    memory: int
    icount: bool
    bounce: bool = False
    cables: int = 1

    @property
    def board(self) -> Board:
        return BOARDS[self.kernel.arch]

    @property
    def cmdline(self) -> str:
        return f"console={self.board.console} {CMDLINE}{BOUNCE * self.bounce}"

    @property
    def uses_kvm(self) -> bool:
        return self.board == PC and not self.icount and _kvm_works()

    def _processor(self) -> list[str]:
        if self.icount:
            # The allocator's cost is part of what is counted.
            return [*TCG, "-cpu", self.board.cpu.removesuffix(",-cx16"), "-icount",
                    "shift=0,sleep=off"]
        return KVM if self.uses_kvm else [*TCG, "-cpu", self.board.cpu]

    def arguments(self) -> list[str]:
        bus = self.board.bus
        arguments = [*BARE, *self._processor(), "-smp", str(self.cpus), "-m", str(self.memory),
                     "-machine", f"{self.board.machine},memory-backend=ram",
                     "-kernel", str(self.kernel.image),
                     "-initrd", str(images.initramfs(self.kernel)), "-append", self.cmdline,
                     "-device", f"virtio-serial-{bus},max_ports=2",
                     "-device", "virtserialport,chardev=agent",
                     *(word for name in CABLES[:self.cables] for word in (
                         "-device", f"virtio-net-{bus},netdev={name},rx_queue_size=1024" +
                         ",romfile=" * (bus == "pci"))),
                     "-device", f"virtio-9p-{bus},fsdev=share,mount_tag=share",
                     *(word for name in CABLES[:self.cables]
                       for word in ("-chardev", f"null,id=nowhere-{name}"))]
        for folder in (images.root(self.kernel.userland), images.stock(self.kernel)):
            arguments += ["-drive", f"file={folder}/disk,format=raw,if=virtio,readonly=on"]
        return arguments


class Machine:
    """A QEMU process, which dies with ours. It logs to `log`.console and `log`.commands."""

    def __init__(self, hardware: Hardware, log: Path, ram: str, arguments: list[str]) -> None:
        self._commands = log.with_suffix(".commands")
        self._errors = log.with_suffix(".qemu")
        (agent, far_agent), (monitor, far_monitor) = socket.socketpair(), socket.socketpair()
        with far_agent, far_monitor, self._errors.open("a") as errors:
            self._process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", hardware.board.program, *hardware.arguments(),
                 *arguments, *hardware.board.serial,
                 "-object", f"memory-backend-file,id=ram,size={hardware.memory}M,{ram}",
                 "-chardev", f"file,id=console,append=on,path={log}.console",
                 "-chardev", f"socket,id=agent,fd={far_agent.fileno()}",
                 "-chardev", f"socket,id=qmp,fd={far_monitor.fileno()}",
                 "-mon", "qmp,mode=control"],
                pass_fds=[far_agent.fileno(), far_monitor.fileno()],
                stdin=subprocess.DEVNULL, stdout=errors, stderr=errors)
        monitor.settimeout(120)
        with monitor:
            self._monitor = monitor.makefile("rwb", buffering=0)
        self.channel = Channel(log.name, agent, self._note)
        self.qmp("qmp_capabilities")
        # Memory stays in its file, which guests map copy-on-write.
        self.qmp("migrate-set-capabilities",
                 capabilities=[{"capability": "x-ignore-shared", "state": True}])

    def _note(self, text: str) -> None:
        with self._commands.open("a") as log:
            print(time.strftime("%T"), text, file=log)

    def qmp(self, command: str, **arguments: object) -> Any:
        try:
            self._monitor.write(json.dumps({"execute": command, "arguments": arguments}).encode())
            for line in self._monitor:
                answer = json.loads(line)
                if "error" in answer:
                    raise LabError(f"QEMU refused {command}: {answer['error']['desc']}")
                if "return" in answer:
                    return answer["return"]
        except OSError:
            pass
        raise LabError(f"QEMU did not answer {command}:\n{self._errors.read_text()}")

    def migrate(self, command: str, uri: str) -> None:
        self.qmp(command, uri=uri)
        while (status := self.qmp("query-migrate").get("status")) != "completed":
            if status == "failed":
                raise LabError(f"QEMU's {command} failed; see {self._errors}")
            time.sleep(0.02)

    def stall_at_random(self, longest: float) -> None:
        """From now on, stands still for a fifth of the time, as if the host were overloaded."""
        def stall() -> None:
            while self._process.poll() is None:
                time.sleep(random.uniform(0, 2 * longest))
                self._process.send_signal(signal.SIGSTOP)
                time.sleep(random.uniform(0, longest))
                self._process.send_signal(signal.SIGCONT)

        threading.Thread(target=stall, daemon=True).start()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._monitor.close()


def _share(folder: Path) -> list[str]:
    return ["-fsdev", f"local,id=share,path={folder},security_model=none,readonly=on,"
            "multidevs=remap"]


def _known_clock(hardware: Hardware, folder: Path) -> list[str]:
    """An emulated guest has the host's TSC, and on a busy host misjudges its rate tenfold."""
    if hardware.icount or hardware.uses_kvm or hardware.board != PC:
        return []
    host("gcc", "-O2", "-o", folder / "tsc", Path(__file__).with_name("tsc.c"))
    return ["-append", f"{hardware.cmdline} tsc_early_khz={int(host(folder / 'tsc'))}"]


def prepare(hardware: Hardware) -> None:
    """Does the slow steps that come before a guest can start."""
    hardware.arguments()
    if hardware.board == PC:
        _snapshot(hardware)


@cache
def _snapshot(hardware: Hardware) -> Path:
    def fill(folder: Path) -> None:
        (folder / "ram").unlink(missing_ok=True)
        machine = Machine(hardware, folder / "boot", f"mem-path={folder}/ram,share=on",
                          [*(word for hub, name in enumerate(CABLES[:hardware.cables])
                             for word in ("-netdev", f"hubport,id={name},hubid={hub}")),
                           *_share(images.BOOT),
                           *_known_clock(hardware, folder)])
        try:
            machine.channel.resume()
            machine.channel.start(PREPARE).wait(900)
            machine.qmp("stop")
            machine.migrate("migrate", f"exec:cat >{shlex.quote(str(folder))}/devices")
        except LabError as error:
            raise LabError(f"{error}\nSee {folder}/boot.console") from None
        finally:
            machine.kill()

    key = digest(host(hardware.board.program, "--version"), PREPARE, *hardware.arguments())
    return cached(f"snapshot-{key}", f"booting the {hardware.kernel.name} kernel", fill)


def resume(hardware: Hardware, log: Path, plug: Path, peer: Path, share: Path | None) -> Machine:
    """Starts a guest whose cables run from sockets named after `plug` to those of `peer`."""
    plugs = _share(share or plug.parent)
    for name in CABLES[:hardware.cables]:
        plugs += ["-netdev", f"dgram,id={name},local.type=unix,local.path={plug}{name},"
                  f"remote.type=unix,remote.path={peer}{name}"]
    if hardware.board == PC:
        folder = _snapshot(hardware)
        machine = Machine(hardware, log, f"mem-path={folder}/ram,share=off",
                          ["-incoming", "defer", *plugs])
        machine.migrate("migrate-incoming", f"exec:cat {shlex.quote(str(folder))}/devices")
        machine.qmp("cont")
        machine.channel.resume()
    else:
        # Under QEMU 7.2, a resumed POWER guest gets no timer interrupts.
        machine = Machine(hardware, log, f"mem-path={plug.parent},share=off", plugs)
        machine.channel.resume()
        machine.channel.start(PREPARE).wait(900)
    if longest_ms := int(os.environ.get("HAWSER_STALL_MS", 0)):
        machine.stall_at_random(longest_ms / 1000)
    return machine
