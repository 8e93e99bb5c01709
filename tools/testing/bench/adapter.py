# SPDX-License-Identifier: GPL-2.0
"""What an adapter charges for, as the model of mlx5 counts it, with both ends in one guest."""
from __future__ import annotations

from typing import Iterator

from lab import ALL, STOCK, Lab, Spec, nfs
from lab.bench import Row

COUNTERS = {"commands": "firmware commands", "doorbells": "doorbells",
            "interrupts": "completion events"}
READ = "dd if=/mnt/file of=/dev/null iflag=direct"
WRITE = "dd if=/dev/zero of=/mnt/file oflag=direct conv=notrunc"
# The work, how often it is done, and the command.
WORKLOADS = [
    ("Connect and close", 200, "cmload -q -a {ip} -n {count}"),
    ("NFS read of 4 KiB", 500, READ + " bs=4k count={count}"),
    ("NFS write of 4 KiB", 500, WRITE + " bs=4k count={count}"),
    ("NFS read of 1 MiB", 16, READ + " bs=1M count={count}"),
    ("NFS write of 1 MiB", 16, WRITE + " bs=1M count={count}"),
    ("RDS 64-byte echo", 1000, "rdsload ask 192.0.2.100 {ip} -n {count}"),
    ("RDS 64 KiB echo", 100, "rdsload ask 192.0.2.100 {ip} -n {count} -s 65536"),
]


def charges(lab: Lab, ours: frozenset[str]) -> Iterator[float]:
    guest = lab.guest(Spec(ours, adapter="mlx5", icount=True, load=("rdma_ucm", "rds_rdma")),
                      setup=nfs.serve)
    guest.run(f"ip address add 192.0.2.100/24 dev eth0; truncate -s 16M {nfs.EXPORT}/file")
    guest.start("exec cmload -q").expect("established")
    guest.start(f"exec rdsload echo {guest.ip}").expect("ready")
    with nfs.mounted(guest, guest):
        for _, count, command in WORKLOADS:
            # The pause lets the warm-up's timewait and address handles run out.
            guest.run(command.format(ip=guest.ip, count=count // 4) + "; sleep 2", 600)
            before = [int(guest.panel(name)) for name in COUNTERS]
            guest.run(command.format(ip=guest.ip, count=count), 600)
            for name, start in zip(COUNTERS, before):
                yield (int(guest.panel(name)) - start) / count
    lab.check()


def bench_charges(lab: Lab) -> Iterator[Row]:
    stock, ours = (list(charges(lab, modules)) for modules in (STOCK, ALL))
    rows = [(work, unit) for work, _, _ in WORKLOADS for unit in COUNTERS.values()]
    for (work, unit), old, new in zip(rows, stock, ours):
        yield Row(work, unit, round(old, 1), round(new, 1), 1)
