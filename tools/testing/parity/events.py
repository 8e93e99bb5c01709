# SPDX-License-Identifier: GPL-2.0
"""Makes a scenario's events happen to one pair of guests."""
from __future__ import annotations

import signal
import time

from lab import Guest

from .scenario import Event
from .workloads import FLOATING, PATIENCE, Rds, Workload

NETEM = "dev eth0 root netem limit 100000"
# What is left to a guest that is short of memory.
SPARE_KIB = 48 << 10
BALLAST = "/run/ballast"
DEVICE = "soft"
DRIVERS = {"rxe": "rdma_rxe", "siw": "siw"}
VICTIMS = 3


class Stage:
    """Each kind of event is the method of that name."""

    def __init__(self, workload: Workload) -> None:
        self.workload, self.scenario = workload, workload.scenario
        self.server, self.client = workload.server, workload.client

    def configure(self, guest: Guest) -> None:
        """netem is there from the start, as a change of qdisc can put rxe's QPs in error."""
        script = [f"echo 'parity: seed {self.scenario.seed}' >/dev/kmsg",
                  f"tc qdisc replace {NETEM}", *self._add_addresses(guest, first=1),
                  f"modprobe -a {self.workload.modules()}"]
        if self.scenario.on_rdma:
            script += [f"modprobe {DRIVERS[self.scenario.transport]}",
                       *map(self._add_device, range(self.scenario.cables))]
        if self._has_paths(guest):
            peer = self.client if guest is self.server else self.server
            script.append(f"cmpath set {' '.join(peer.ips)}")
        if self.scenario.short_of_memory == guest.name:
            script += ["mount -o remount,size=100% /run",
                       "available=$(awk '/MemAvailable/ { print $2 }' /proc/meminfo)",
                       f"fallocate -l $((available - {SPARE_KIB}))K {BALLAST}"]
        guest.run("\n".join(script))

    def clean(self, guest: Guest) -> None:
        """Leaves no device, consumer or neighbour for the next scenario to meet."""
        script = [f"rm -f {BALLAST}", f"modprobe -r --wait 20000 {self.workload.modules()}",
                  *[f"rdma link del {DEVICE}{cable}"
                    for cable in range(self.scenario.cables)] * self.scenario.on_rdma,
                  *["cmpath load /dev/null"] * self._has_paths(guest),
                  "ip -4 address flush dev eth0", f"ip address add {guest.ip}/24 dev eth0"]
        guest.run("\n".join(script), 60)

    def _has_paths(self, guest: Guest) -> bool:
        return bool(guest.ours) and self.scenario.cables > 1

    def _add_device(self, cable: int) -> str:
        return f"rdma link add {DEVICE}{cable} type {self.scenario.transport} netdev eth{cable}"

    def _add_addresses(self, guest: Guest, first: int = 0) -> list[str]:
        remote = guest is self.server and self.scenario.transport != "loopback"
        addresses = self.workload.addresses if remote else [guest.ip]
        return [f"ip address add {address}/24 dev eth0" for address in addresses[first:]]

    def play(self, event: Event) -> None:
        getattr(self, event.kind)(event)

    def _guest(self, event: Event) -> Guest:
        return self.server if event.side == "server" else self.client

    def _last(self, event: Event) -> None:
        self.workload.surge()
        if event.inside:
            time.sleep(1)
            self.play(event.inside)
        time.sleep(event.seconds)

    def cut(self, event: Event) -> None:
        with self.client.cable_cut(event.cable):
            self._last(event)

    def unplug(self, event: Event) -> None:
        with self._guest(event).unplugged(event.cable):
            self._last(event)

    def _impair(self, event: Event, how: str) -> None:
        self._guest(event).run(f"tc qdisc change {NETEM} {how}", PATIENCE)
        self._last(event)
        self._guest(event).run(f"tc qdisc change {NETEM} loss 0% delay 0ms", PATIENCE)

    def loss(self, event: Event) -> None:
        self._impair(event, f"loss {event.amount}%")

    def delay(self, event: Event) -> None:
        self._impair(event, f"delay {event.amount}ms")

    def hold(self, event: Event) -> None:
        with self.workload.held():
            self._last(event)

    def restart(self, event: Event) -> None:
        self.workload.stop_service()
        self._last(event)
        self.workload.start_service()

    def reboot(self, event: Event) -> None:
        """RDS loses its client, since messages to a port that is gone are rightly dropped."""
        guest = self.client if self.scenario.workload == "rds" else self.server
        guest.check()
        guest.restart()
        self.configure(guest)
        if guest is self.server or self.scenario.transport == "loopback":
            self.workload.start_service()
        if guest is self.client:
            self.workload.start_load()

    def signals(self, event: Event) -> None:
        """Programs are killed in the middle of an exchange, and the load is stopped meanwhile."""
        self.workload.surge()
        for job in self.workload.loads:
            job.signal(signal.SIGSTOP)
        for _ in range(VICTIMS):
            victim = self.workload.visitor(self.workload.addresses, pause=0)
            time.sleep(0.5)
            victim.signal(signal.SIGKILL)
        for job in self.workload.loads:
            job.signal(signal.SIGCONT)

    def address(self, event: Event) -> None:
        guest = self._guest(event)
        guest.run("ip -4 address flush dev eth0", PATIENCE)
        self._last(event)
        guest.run("\n".join(self._add_addresses(guest)), PATIENCE)

    def _visit_floating(self, holder: Guest) -> None:
        # ib_core makes the address's GID on a worker.
        holder.run(f"ip address add {FLOATING}/24 dev eth0; sleep 0.5", PATIENCE)
        service = self.workload.serve_floating(holder)
        self.workload.complete([self.workload.visitor([FLOATING])])
        service.kill(timeout=PATIENCE)
        holder.run(f"ip address del {FLOATING}/24 dev eth0", PATIENCE)

    def move(self, event: Event) -> None:
        """A floating address is used on each host in turn."""
        self._visit_floating(self.client)
        self._visit_floating(self.server)

    def device(self, event: Event) -> None:
        guest = self._guest(event)
        self.workload.surge()
        self.workload.before_device_goes(guest)
        guest.run(f"rdma link del {DEVICE}{event.cable}", PATIENCE)
        time.sleep(event.seconds)
        guest.run(self._add_device(event.cable), PATIENCE)
        self.workload.after_device_returns(guest)

    def reset(self, event: Event) -> None:
        """RDS's TCP connections are reset, as by a firewall that has lost its state."""
        self.workload.surge()
        self.client.run("modprobe tcp_diag; ss -HK 'sport = 16385 or dport = 16385'", PATIENCE)

    def deaf(self, event: Event) -> None:
        """The cut lets the sockets fill before they hear that the port is congested."""
        assert isinstance(self.workload, Rds)
        with self.client.cable_cut():
            self.workload.neighbour("flood", event.amount, self.workload.addresses[0])
        time.sleep(1)

    def sweep(self, event: Event) -> None:
        """One user pings addresses that lead nowhere. Then a new peer is needed."""
        assert isinstance(self.workload, Rds)
        self.workload.neighbour("sweep", event.amount, "198.18.0.1")
        if self.scenario.transport != "loopback":
            self._visit_floating(self.server)

    def flood(self, event: Event) -> None:
        """One user connects many times to a service that is stuck. Others go on meanwhile."""
        options = f"-p 7002 -Q {1 << 20}"
        stuck = self.server.start(f"exec cmload {options} -b 128")
        stuck.expect("established", PATIENCE)
        stuck.signal(signal.SIGSTOP)
        storm = self.client.start(f"exec setpriv --reuid 1999 cmload {options} -a {self.server.ip} "
                                  f"-n {event.amount} -w {event.amount} 2>/dev/null")
        time.sleep(3)
        for _ in range(3):
            self.workload.complete([self.workload.visitor(self.workload.addresses)])
        storm.kill(timeout=PATIENCE)
        stuck.kill(timeout=PATIENCE)
