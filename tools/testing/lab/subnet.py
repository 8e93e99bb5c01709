# SPDX-License-Identifier: GPL-2.0
"""The InfiniBand subnet of a pair of guests: opensm on the server, and IPoIB on both."""
from __future__ import annotations

from typing import TYPE_CHECKING

from .cache import LabError

if TYPE_CHECKING:
    from .guest import Guest

PARTITIONS = "/etc/opensm/partitions.conf"
LIDS = "/var/cache/opensm/guid2lid"
# The default partition, with an IPoIB MTU of 4,092.
DEFAULT_PARTITION = "Default=0x7fff, ipoib, mtu=5 : ALL=full;\n"
PATIENCE = 120


def port(guest: Guest, cable: int = 0) -> str:
    return f"/sys/class/infiniband/{guest.device[:-1]}{cable}/ports/1"


def guid(guest: Guest, cable: int = 0) -> str:
    return "0x" + guest.out(f"cut -d: -f5- {port(guest, cable)}/gids/0").replace(":", "")


def lid(guest: Guest) -> int:
    return int(guest.out(f"cat {port(guest)}/lid"), 16)


def start_manager(server: Guest, options: str = "") -> None:
    """It sweeps only when told to, so a cut cable does not change the subnet."""
    first = f"-g {guid(server)}" if server.spec.cables > 1 else ""
    server.run(f"""
        modprobe ib_umad; mkdir -p /etc/opensm /var/cache/opensm /var/log
        [ -e {PARTITIONS} ] || echo '{DEFAULT_PARTITION.strip()}' >{PARTITIONS}
        setsid opensm --sweep 0 --timeout 2000 -P {PARTITIONS} {options} {first} >/dev/null 2>&1 &
    """)
    if server.spec.cables > 1:
        server.run(f"mkdir -p /tmp/sm1; OSM_CACHE_DIR=/tmp/sm1 setsid opensm --sweep 0 "
                   f"-f /dev/null --timeout 2000 -P {PARTITIONS} -g {guid(server, 1)} "
                   ">/dev/null 2>&1 &")


def stop_manager(server: Guest) -> None:
    server.run("pkill -9 -x opensm")
    server.wait_for("! pgrep -x opensm")


def sweep(server: Guest) -> None:
    server.run("pkill -HUP -x opensm")


def await_ipoib(guest: Guest, netdev: str = "ib0") -> None:
    """A carrier shows that the port is active and has joined the broadcast group."""
    guest.run(f"until grep -qx 1 /sys/class/net/{netdev}/carrier; do sleep 0.2; done", PATIENCE)


def bring_up(guests: list[Guest], new: list[Guest]) -> None:
    """For the guests that have just been switched on."""
    if len(guests) != 2:
        raise LabError("an InfiniBand link needs two guests with that fabric")
    if guests[0] in new:
        start_manager(guests[0])
    else:
        sweep(guests[0])
    for job in [guest.start(f"modprobe ib_ipoib; ip link set ib0 up\n{guest.address_command()}\n"
                            + "ip link set ib1 up" * (guest.spec.cables - 1))
                for guest in new]:
        job.wait(PATIENCE)
    for guest in guests:
        for cable in range(guest.spec.cables):
            await_ipoib(guest, f"ib{cable}")
