# SPDX-License-Identifier: GPL-2.0
"""Two cables: how an NFS mount spreads, and how long a failure stalls it or RDS."""
from __future__ import annotations

import re
import statistics
import time
from contextlib import suppress
from typing import Iterator

from lab import ALL, STOCK, Guest, Lab, LabError, Spec, nfs, paths
from lab.bench import Row
from lab.channel import Job

# Slow enough that the cables, and not the emulated processors, set the pace.
RATE = "20mbit"
OUTAGE = 5
PATIENCE = 15
ROUNDS = 3
GOALS = {"cut": 2, "unplugged": 0.5, "removed": 0.5}


def mount(lab: Lab, ours: frozenset[str], fabric: str, both: bool) -> tuple[Guest, Guest]:
    """Stock uses both cables by NFSv4.1's trunking, and ours by an entry."""
    server, client = lab.pair(Spec(STOCK, fabric=fabric, cables=2),
                              Spec(ours, fabric=fabric, cables=2), fresh=True)
    for cable in (0, 1):
        server.run(f"tc qdisc add dev eth{cable} root netem limit 100000 rate {RATE}")
    nfs.serve(server)
    server.run(f"head -c 16M /dev/zero >{nfs.EXPORT}/file")
    if ours and both:
        paths.join(client, server)
    options = "rsize=65536,max_connect=2" + ",nconnect=2" * bool(ours)
    for address, folder in zip(server.ips[:1 + (both and not ours)], ("/mnt", "/tmp")):
        client.run(nfs.mount_command(server, "4.1", options, path=folder)
                   .replace(server.ip, address))
    return server, client


def read_seconds(client: Guest) -> float:
    report = client.run("dd if=/mnt/file of=/dev/null bs=4M iflag=direct", 600).stderr
    return float(re.findall(r"copied, (\S+) s", report)[0])


def bench_spread(lab: Lab) -> Iterator[Row]:
    one, two, trunked = (read_seconds(mount(lab, ours, "rxe", both)[1])
                         for ours, both in ((ALL, False), (ALL, True), (STOCK, True)))
    yield Row(f"Reading 16 MiB over two cables of {RATE}", "s", trunked, two,
              goal=f"1.8 times one cable's speed: {one / two:.2f}", reached=one >= 1.8 * two)


def stall(client: Guest, job: Job, how: str) -> float:
    paths.await_work(job)
    start = len(job.stdout)
    with paths.failed(client, how):
        time.sleep(OUTAGE)
    paths.await_work(job, 200)
    return paths.longest_stall(job, start)


def our_stall(client: Guest, job: Job, how: str, links: list[int]) -> float:
    times = []
    for _ in range(ROUNDS):
        # A new entry forgets the failures, for which a path would be held down.
        client.run("cmpath load /dev/null")
        paths.join(client, client.subnet[0])
        paths.await_links(client, links)
        time.sleep(1)
        times.append(stall(client, job, how))
    return statistics.median(times)


def bench_stalls(lab: Lab) -> Iterator[Row]:
    for fabric in ("rxe", "siw", "ib"):
        ways = paths.FAILURES[:2] if fabric == "ib" else paths.FAILURES
        stock = {}
        for how in ways:
            _, client = mount(lab, STOCK, fabric, True)
            stock[how] = stall(client, client.start("exec pathload read /mnt/file"), how)
        _, client = mount(lab, ALL, fabric, True)
        job = client.start("exec pathload read /mnt/file")
        for how in ways:
            ours = our_stall(client, job, how, [1, 1])
            yield Row(f"NFS's stall on {fabric}, one path {how} for {OUTAGE} s", "s", stock[how],
                      ours, goal=f"{GOALS[how]} s", reached=ours <= GOALS[how])


def rds_client(lab: Lab, ours: frozenset[str]) -> tuple[Guest, Job]:
    server, client = lab.pair(Spec(ours, cables=2, load=["rds_rdma"]), fresh=True)
    if ours:
        paths.join(server, client)
    return client, client.start(f"exec pathload rds {client.ip} {server.ip}")


def bench_rds(lab: Lab) -> Iterator[Row]:
    for how in paths.FAILURES[:2]:
        stock = stall(*rds_client(lab, STOCK), how)
        ours = our_stall(*rds_client(lab, ALL), how, [1, 0])
        yield Row(f"RDS's stall on rxe, one path {how} for {OUTAGE} s", "s", stock, ours,
                  goal=f"{GOALS[how]} s", reached=ours <= GOALS[how])


def shift_stall(lab: Lab, ours: frozenset[str], how: str) -> float:
    server, client = lab.pair(Spec(ours, cables=2, load=["rds_rdma"]), fresh=True)
    paths.one_address(server, client, how)
    job = client.start(f"exec pathload rds {client.ip} {server.ip}")
    paths.await_work(job)
    start = len(job.stdout)
    with paths.shifted(client, how):
        time.sleep(OUTAGE)
        with suppress(LabError):
            paths.await_work(job, PATIENCE)
            return paths.longest_stall(job, start)
    return OUTAGE + PATIENCE


def bench_shifts(lab: Lab) -> Iterator[Row]:
    for how in ("bond", "address"):
        stock = shift_stall(lab, STOCK, how)
        ours = statistics.median(shift_stall(lab, ALL, how) for _ in range(ROUNDS))
        yield Row(f"RDS's stall when its {how} changes port, up to {OUTAGE + PATIENCE}", "s",
                  stock, ours, goal="2 s", reached=ours <= 2)
