# SPDX-License-Identifier: GPL-2.0
"""NFSv3 on a tmpfs export: the cost of direct I/O, and the recovery from a server's crash."""
from __future__ import annotations

import re
import time
from typing import Iterator, NamedTuple

from lab import CM, STOCK, Guest, Lab, Spec, nfs
from lab.bench import RUNS, Row, work_requests

# The name, the bytes in each operation, how many are timed, and the targets.
SIZES = [("4 KiB", 4096, 2000, {"read": 1.3, "write": 1.5}),
         ("1 MiB", 1 << 20, 32, {"read": 1.05, "write": 1.05})]
OUTAGE = 15


class Cost(NamedTuple):
    instructions: float
    work_requests: float
    memory_regions: float


def transfer(guest: Guest, action: str, size: int, count: int) -> float:
    """Seconds by the guest's clock, not counting the start of dd."""
    files = {"read": "if=/mnt/file of=/dev/null iflag=direct",
             "write": "if=/dev/zero of=/mnt/file oflag=direct conv=notrunc"}[action]
    report = guest.run(f"dd {files} bs={size} count={count}", 600).stderr
    return float(re.findall(r"copied, (\S+) s", report)[0])


def segments(guest: Guest) -> int:
    """Each segment that the client offers is one memory region."""
    stats, = nfs.transports(guest)
    return stats["read_segments"] + stats["write_segments"] + stats["reply_segments"]


def cost(guest: Guest, action: str, size: int, count: int) -> Cost:
    few = count // 4
    before = segments(guest)
    # The run with the probe is also the warm-up.
    with work_requests(guest) as posted:
        transfer(guest, action, size, few)
    regions = segments(guest) - before
    return Cost(transfer(guest, action, size, count) * 1e6 / count,
                posted[0] / few, regions / few)


def measure(lab: Lab, ours: frozenset[str]) -> dict[tuple[str, str], Cost]:
    guest = lab.guest(Spec(ours, icount=True), setup=nfs.serve)
    guest.run(f"dd if=/dev/zero of={nfs.EXPORT}/file bs=1M count=32")
    with nfs.mounted(guest, guest):
        costs = {(action, name): cost(guest, action, size, count)
                 for name, size, count, _ in SIZES for action in ("read", "write")}
    lab.check()
    return costs


def bench_io(lab: Lab) -> Iterator[Row]:
    """Both ends are in one guest that counts instructions, and only rpcrdma differs."""
    stock, ours = measure(lab, STOCK), measure(lab, frozenset({"rpcrdma"}))
    targets = {name: target for name, _, _, target in SIZES}
    for action, name in stock:
        work, old, new = f"NFS {action} of {name}", stock[action, name], ours[action, name]
        yield Row(work, "k instructions", old.instructions, new.instructions,
                  targets[name][action])
        yield Row(work, "work requests", old.work_requests, new.work_requests)
        yield Row(work, "memory regions", old.memory_regions, new.memory_regions)


def idle_kib(lab: Lab, ours: frozenset[str]) -> float:
    """A mount with 16 transports, less a mount with one."""
    guest = lab.guest(Spec(ours), setup=nfs.serve, fresh=True)
    held = []
    for transports in 1, 1, 16:
        with nfs.mounted(guest, guest, options=f"nconnect={transports} noac"):
            guest.run("for _ in $(seq 32); do stat /mnt; done")
            held.append(guest.kernel_kib())
    return (held[2] - held[1]) / 15


def bench_idle(lab: Lab) -> Iterator[Row]:
    yield Row("Both ends of an idle NFS connection", "KiB", idle_kib(lab, STOCK),
              idle_kib(lab, CM | {"rpcrdma"}), 1)


def seconds_after_replacement(lab: Lab, ours: frozenset[str], fabric: str) -> float:
    """A stock server loses its power while it holds a call, and is back OUTAGE seconds later."""
    server, client = lab.pair(Spec(STOCK, fabric=fabric), Spec(ours, fabric=fabric),
                              setup=nfs.serve, fresh=True)
    client.run(nfs.mount_command(server))
    nfs.hold(server, nfs.EXPORT)
    write = client.start("echo survived >/mnt/new")
    nfs.wait_until_held(server)
    server.kill()
    time.sleep(OUTAGE)
    server.restart()
    nfs.serve(server)
    ready = time.monotonic()
    write.wait(300)
    # The write can return before the command that starts nfsd does.
    return max(time.monotonic() - ready, 0.1)


def bench_dead_server(lab: Lab) -> Iterator[Row]:
    for fabric in "rxe", "siw":
        stock, ours = zip(*([seconds_after_replacement(lab, modules, fabric)
                             for modules in (STOCK, CM | {"rpcrdma"})] for _ in range(RUNS)))
        yield Row.of_runs(f"NFS write after a server crash, {fabric}", "s after it is back", stock,
                          ours, goal="under 5 s", reached=max(ours) < 5)
