# SPDX-License-Identifier: GPL-2.0
"""RDS over rxe: the cost of messages, connects and idle connections, and crossed starts."""
from __future__ import annotations

import json
from typing import Iterator

from lab import CM, RDS, STOCK, Guest, Lab, Spec
from lab.bench import RUNS, Row, work_requests

STACKS = (STOCK, CM | RDS)
IDLE_CONNECTIONS = 16
CROSSINGS = 40

# Work, the options of `rdsload ask`, the target.
EXCHANGES = [
    ("64-byte echo, one in flight", "-n 5000", 1.25),
    ("64-byte echo, 64 in flight", "-n 20000 -w 64", 1.3),
    ("64 KiB echo, 8 in flight", "-n 400 -w 8 -s 65536", 1.0),
    ("ping", "-n 200 -p 0", 20.0),
]


def _ask(guest: Guest, local: str, options: str) -> dict[str, int]:
    times: dict[str, int] = json.loads(guest.out(f"rdsload ask {local} {guest.ip} {options}", 900))
    return times


def _measure_costs(guest: Guest) -> list[float]:
    others = [f"192.0.2.{100 + i}" for i in range(IDLE_CONNECTIONS + 1)]
    guest.run("ip -batch -", stdin="".join(f"address add {ip}/24 dev eth0\n" for ip in others))
    guest.start(f"rdsload echo {guest.ip}").expect("ready")

    # The first connection also pays for loading the program and warming the allocators.
    _ask(guest, others[0], "-n 0")
    before = guest.kernel_kib()
    firsts = sorted(_ask(guest, ip, "-n 0")["first_ns"] for ip in others[1:])
    memory = (guest.kernel_kib() - before) / IDLE_CONNECTIONS

    each = [_ask(guest, others[0], options)["each_ns"] / 1000 for _, options, _ in EXCHANGES]
    with work_requests(guest) as posted:
        _ask(guest, others[0], "-n 100 -w 8 -s 65536")
    return [*each, firsts[len(firsts) // 2] / 1000, memory, posted[0] / 200]


def bench_cost(lab: Lab) -> Iterator[Row]:
    """Both ends in one guest, whose clock counts instructions."""
    results = []
    for ours in STACKS:
        results.append(_measure_costs(lab.guest(Spec(ours=ours, icount=True, load=("rds_rdma",)))))
        lab.check()
    rows = [(work, "k instr", target) for work, _, target in EXCHANGES]
    rows += [("first message, with the connect", "k instr", 3.0),
             ("both ends of an idle connection", "KiB", 4.0),
             ("a message of 64 KiB", "work requests", 4.0)]
    for (work, unit, target), stock, our in zip(rows, *results):
        yield Row(f"RDS: {work}", unit, stock, our, target=target)


def _worst_crossing(guests: tuple[Guest, Guest]) -> float:
    bases = (1, 101)
    for guest, other, here, there in zip(guests, guests[::-1], bases, bases[::-1]):
        guest.run("ip -batch -", stdin="".join(
            f"address add 198.51.100.{here + i}/24 dev eth0\n"
            f"neighbour add 198.51.100.{there + i} lladdr {other.mac} dev eth0\n"
            for i in range(CROSSINGS)))
    with guests[0].netem("loss 2%"), guests[1].netem("loss 2%"):
        jobs = [guest.start(f"rdsload cross 198.51.100.{here} 198.51.100.{there} -n {CROSSINGS}")
                for guest, here, there in zip(guests, bases, bases[::-1])]
        return max(int(line) for job in jobs for line in job.wait(1800).stdout.split()) / 1e9


def bench_crossed(lab: Lab) -> Iterator[Row]:
    worst: tuple[list[float], ...] = [], []
    for _ in range(RUNS):
        for runs, ours in zip(worst, STACKS):
            runs.append(_worst_crossing(lab.pair(Spec(ours, load=("rds_rdma",)), fresh=True)))
            lab.check()
    yield Row.of_runs(f"RDS: worst first answer of {CROSSINGS} crossed starts at 2% loss", "s",
                      worst[0], worst[1], target=10)
