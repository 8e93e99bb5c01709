# SPDX-License-Identifier: GPL-2.0
"""Two cables between a pair of guests, and the ways in which one can fail."""
from __future__ import annotations

import json
import re
from contextlib import contextmanager
from typing import Any, Iterator

from . import subnet
from .channel import Job
from .guest import Guest, wait_until

FAILURES = ("cut", "unplugged", "removed")


def join(guest: Guest, peer: Guest) -> None:
    guest.run(f"cmpath set {' '.join(peer.ips)}")


def show(guest: Guest) -> list[Any]:
    return list(json.loads(guest.out("cmpath show --json"))["paths"])


def await_links(guest: Guest, counts: list[int], timeout: float = 60) -> None:
    wait_until(lambda: [path["links"] for path in show(guest)] == counts,
               f"links to be spread as {counts}", timeout)


@contextmanager
def failed(guest: Guest, how: str, cable: int = 0) -> Iterator[None]:
    """`how` is one of FAILURES. On InfiniBand, a device cannot be removed here."""
    if how == "cut":
        with guest.cable_cut(cable):
            yield
    elif how == "removed":
        guest.run(f"rdma link del {guest.device[:-1]}{cable}")
        yield
        guest.run(guest.device_command(guest.fabrics[0], cable))
    elif guest.spec.fabric == "ib":
        guest.run(f"ip link set eth{cable} down")
        yield
        guest.run(f"ip link set eth{cable} up")
        subnet.sweep(guest.subnet[0])
    else:
        with guest.unplugged(cable):
            yield


def await_work(job: Job, timeout: float = 60) -> None:
    """Waits until a pathload has got on."""
    lines = job.stdout.count("working") + 3
    wait_until(lambda: job.stdout.count("working") >= lines or job.status is not None,
               "the work to go on", timeout)
    if job.status is not None:
        job.wait()


def longest_stall(job: Job, start: int = 0) -> float:
    """In seconds, from that much output on."""
    return max(map(int, re.findall(r"stalled (\d+)", job.stdout[start:])), default=100) / 1000


def _bond(guest: Guest, options: str) -> None:
    guest.run(f"""rdma link del rxe0; rdma link del rxe1; modprobe bonding max_bonds=0
        ip link add bond0 mtu 4200 type bond miimon 50 {options}
        for leg in eth0 eth1; do ip link set $leg down master bond0; ip address flush $leg; done
        ip link set bond0 up; ip address add {guest.ip}/24 dev bond0
        rdma link add rxe0 type rxe netdev bond0""")


def one_address(server: Guest, client: Guest, how: str) -> None:
    """Makes one network of both cables, for shifted(). The server hears and sends on both."""
    _bond(server, "mode broadcast")
    if how == "bond":
        _bond(client, "mode active-backup fail_over_mac active primary eth0")
    else:
        client.run("ip address flush eth1; sysctl -q net.ipv4.conf.all.arp_ignore=1")


@contextmanager
def shifted(client: Guest, how: str) -> Iterator[None]:
    """The client's "bond" fails over, or its "address" moves to the other port."""
    if how == "address":
        client.run(f"ip address del {client.ip}/24 dev eth0\n"
                   f"ip address add {client.ip}/24 dev eth1")
    with client.unplugged():
        yield
