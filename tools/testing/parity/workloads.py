# SPDX-License-Identifier: GPL-2.0
"""Each workload's service and load, on one pair of guests. progs/ verifies the data."""
from __future__ import annotations

import signal
from abc import ABC, abstractmethod
from contextlib import contextmanager
from typing import Iterator

from lab import Guest, Job, LabError, nfs, nvme

from .scenario import Scenario

# Longer than any scenario: the referee ends a run that takes too long.
PATIENCE = 3600
RECALL_PATIENCE = 20
FLOATING = "192.0.2.50"
# Exchanges a second for all workers together, which leaves emulated guests mostly idle.
PACE = 4
IDLE_MS = 1000 * PATIENCE


class Workload(ABC):
    # Events after which an error is the honest result, on any stack.
    excuses = {"restart", "reboot", "device", "address"}

    def __init__(self, scenario: Scenario, server: Guest, client: Guest) -> None:
        self.scenario = scenario
        self.server, self.client = server, client
        self.addresses = [server.ip, *(f"192.0.2.{100 + n}" for n in range(1, scenario.addresses))]
        self.loads: list[Job] = []
        self.services: list[Job] = []
        self.losses: set[str] = set()
        self._visitors = 0

    def modules(self) -> str:
        """Loaded before the scenario, and unloaded after it."""
        return "rdma_ucm"

    @abstractmethod
    def command(self, options: str, addresses: list[str]) -> str:
        """The load, with these options of steady.h."""

    @abstractmethod
    def start_service(self) -> None:
        ...

    def stop_service(self) -> None:
        while self.services:
            self.services.pop().kill(timeout=PATIENCE)

    def prepare(self) -> None:
        self.start_service()
        self.start_load()

    def pace(self) -> str:
        pause = 1000 * self.scenario.workers // PACE if self.scenario.busy else IDLE_MS
        return f"-s {self.scenario.size} -p {pause}"

    def load_commands(self) -> list[str]:
        options = f"-w {self.scenario.workers} -u {self.scenario.users} {self.pace()}"
        return [self.command(options, self.addresses)]

    def start_load(self) -> None:
        self.loads = [self.client.start(f"exec {command}") for command in self.load_commands()]
        for job in self.loads:
            job.expect("^ready", PATIENCE)

    def surge(self) -> None:
        """Puts every worker's exchange in flight, if they are busy."""
        for job in self.loads * self.scenario.busy:
            job.signal(signal.SIGUSR2)

    def visitor(self, addresses: list[str], pause: int = IDLE_MS) -> Job:
        """Starts one more program, with one worker."""
        self._visitors += 1
        options = f"-o {500 + self._visitors} -s {self.scenario.size} -p {pause}"
        return self.client.start(f"exec {self.command(options, addresses)}")

    def complete(self, jobs: list[Job]) -> None:
        for job in jobs:
            job.expect("^ready", PATIENCE)
            job.signal(signal.SIGUSR1)
        for job in jobs:
            errors = int(job.wait(PATIENCE).expect(r"^done \d+ (\d+)")[1])
            if errors and not self.scenario.kinds() & self.excuses:
                self.losses.add("an operation")

    def serve_floating(self, guest: Guest) -> Job:
        raise LabError(f"{self.scenario.workload} cannot move")

    @contextmanager
    def held(self) -> Iterator[None]:
        """The service gets requests, but answers none."""
        for job in self.services:
            job.signal(signal.SIGSTOP)
        yield
        for job in self.services:
            job.signal(signal.SIGCONT)

    def before_device_goes(self, guest: Guest) -> None:
        """Kernel consumers need no help."""

    def after_device_returns(self, guest: Guest) -> None:
        """Kernel consumers need no help."""

    def finish(self) -> None:
        """The workers, and a newcomer, must all be served."""
        self.complete([*self.loads, self.visitor(self.addresses)])

    def clean(self) -> None:
        """Undoes `prepare`, once the programs are gone."""

    def wrong(self) -> list[str]:
        return [line for job in self.loads + self.services for line in job.stderr.splitlines()
                if "wrong:" in line]


@contextmanager
def _locked(server: Guest, path: str) -> Iterator[None]:
    holder = nfs.hold(server, path)
    yield
    holder.kill()


class Nfs(Workload):
    """Beside the load, the client holds a delegation and a lock for the whole run."""
    # A soft mount must ride out whatever stock's does, and a hard one everything.
    excuses: set[str] = set()

    def modules(self) -> str:
        return "rpcrdma"

    def command(self, options: str, addresses: list[str]) -> str:
        paths = " ".join(f"/tmp/{address}/data" for address in addresses)
        return f"file_steady {options} {'-c' * self.scenario.cached} {paths}"

    def start_service(self) -> None:
        if self.scenario.short_of_memory == "server":
            # nfsd takes its threads' pages without reclaim.
            self.server.run("echo 1 >/proc/sys/vm/drop_caches")
        nfs.start(self.server, lease=90)

    def stop_service(self) -> None:
        nfs.stop(self.server)

    def prepare(self) -> None:
        scenario, root = self.scenario, f"/tmp/{self.server.ip}"
        nfs.export(self.server)
        self.server.run(f"cd {nfs.EXPORT}; truncate -s 1T data; chmod 666 data\n"
                        "echo old | tee first delegated locked\n"
                        "echo 2000 >/proc/fs/nfsd/max_connections")
        # A local writer keeps it from being delegated. On any transport, one user's COMMIT would
        # otherwise wait in nfsd for a delegation whose return waits for that COMMIT.
        self.server.start(f"exec 3>>{nfs.EXPORT}/data; echo open; exec sleep {PATIENCE}").expect(
            "open")
        self.start_service()
        mount = nfs.mount_command(self.server, scenario.version,
                                  f"{scenario.options},nconnect={scenario.connections}", path="")
        self.client.run("\n".join(
            f"mkdir -p /tmp/{address}; {mount.replace(self.server.ip, address)} /tmp/{address}"
            for address in self.addresses), PATIENCE)
        # The first open has the server try the callback path, without which it delegates nothing.
        self.holder = self.client.start(
            f"cat {root}/first; sleep 1; exec 3<{root}/delegated 4<>{root}/locked\n"
            f"flock 4; echo holding; exec sleep {PATIENCE}")
        self.holder.expect("holding", PATIENCE)
        self.start_load()

    @contextmanager
    def held(self) -> Iterator[None]:
        with _locked(self.server, f"{nfs.EXPORT}/data"):
            yield

    def _recall(self, name: str) -> bool:
        """Whether a writer on the server gets the file. nfsd never repeats a lost recall."""
        try:
            self.server.run(f"echo new >>{nfs.EXPORT}/{name}", RECALL_PATIENCE)
        except LabError:
            self.losses.add("a recall")
        return "a recall" not in self.losses

    def finish(self) -> None:
        # This comes first, since a call from the client would mend its link.
        recalled = self._recall("delegated")
        super().finish()
        if recalled:
            text = self.client.out(
                f"dd if=/tmp/{self.server.ip}/delegated iflag=direct status=none", PATIENCE)
            if text != "old\nnew":
                raise LabError(f"wrong: the client reads {text!r}")
        # A restart here has no grace period in which to reclaim the lock.
        if recalled and self.scenario.version != "3" and "restart" not in self.scenario.kinds():
            if self._recall("locked") and "POSIX" not in self.server.out("cat /proc/locks"):
                self.losses.add("a lock")
        self.holder.kill(timeout=PATIENCE)
        self.client.run("umount -a -t nfs,nfs4", PATIENCE)
        self.stop_service()

    def clean(self) -> None:
        self.server.run("exportfs -uaf; pkill -9 -x 'rpc.mountd|rpcbind'; rm -rf /run/rpcbind*\n"
                        f"umount -l /proc/fs/nfsd {nfs.EXPORT}")


class Nvme(Workload):
    def modules(self) -> str:
        return "nvme-rdma nvmet-rdma"

    def command(self, options: str, addresses: list[str]) -> str:
        return f"file_steady {options} -a 4096 {nvme.DISK}"

    def start_service(self) -> None:
        nvme.start(self.server)

    def stop_service(self) -> None:
        nvme.stop(self.server)

    def prepare(self) -> None:
        nvme.export(self.server, "1T")
        self.start_service()
        # nvme-cli refuses a second controller. With 10 s between attempts, luck would set the time.
        connect = (f"echo transport=rdma,traddr={self.server.ip},trsvcid=4420,nqn=hawser,"
                   "queue_size=16,duplicate_connect,reconnect_delay=1 >/dev/nvme-fabrics\n")
        self.client.run(connect * self.scenario.connections, PATIENCE)
        self.client.wait_for(f"chmod 666 {nvme.DISK}")
        self.start_load()

    @contextmanager
    def held(self) -> Iterator[None]:
        with _locked(self.server, nvme.FILE):
            yield

    def finish(self) -> None:
        super().finish()
        nvme.detach(self.server, self.client)

    def clean(self) -> None:
        self.server.run(f"rm {nvme.FILE}")


class Rds(Workload):
    def __init__(self, scenario: Scenario, server: Guest, client: Guest) -> None:
        super().__init__(scenario, server, client)
        self.program = "rds_steady" + " -t" * (not scenario.on_rdma)
        self.local, self.host = client.ip, server
        if scenario.transport == "loopback":
            self.local, self.host = "127.0.0.1", client
            self.addresses = [f"127.0.0.{1 + n}" for n in range(scenario.addresses)]

    def modules(self) -> str:
        return "rds_rdma" if self.scenario.on_rdma else "rds_tcp"

    def command(self, options: str, addresses: list[str]) -> str:
        return f"{self.program} {options} ask {self.local} {' '.join(addresses)}"

    def _echo(self, guest: Guest, address: str) -> Job:
        job = guest.start(f"exec {self.program} echo {address}")
        job.expect("^ready", PATIENCE)
        return job

    def start_service(self) -> None:
        self.services = [self._echo(self.host, address) for address in self.addresses]

    def serve_floating(self, guest: Guest) -> Job:
        return self._echo(guest, FLOATING)

    def neighbour(self, mode: str, count: int, address: str) -> None:
        """Another user's program, which stays until the end."""
        self.client.start(f"exec {self.program} -w {count} {mode} {self.local} {address}").expect(
            "^ready", PATIENCE)


class Cm(Workload):
    MOST_PROCESSES = 8

    def command(self, options: str, addresses: list[str]) -> str:
        return f"cm_steady {options} {' '.join(addresses)}"

    def load_commands(self) -> list[str]:
        processes = min(self.scenario.users, self.MOST_PROCESSES)
        each = self.scenario.workers // processes
        return [f"setpriv --reuid {2000 + n} " +
                self.command(f"-w {each} -o {n * each} {self.pace()}", self.addresses)
                for n in range(processes)]

    def _serve(self, guest: Guest) -> Job:
        job = guest.start(f"exec cm_steady -s {self.scenario.size}")
        job.expect("^ready", PATIENCE)
        return job

    def start_service(self) -> None:
        self.services = [self._serve(self.server)]

    def serve_floating(self, guest: Guest) -> Job:
        # The server's wildcard listener serves any address already.
        return self._serve(guest) if guest is self.client else guest.start(":")

    def before_device_goes(self, guest: Guest) -> None:
        """A program ends when one of its ids is told, but an idle one does not look."""
        for job in self.loads if guest is self.client else self.services:
            job.kill(timeout=PATIENCE)

    def after_device_returns(self, guest: Guest) -> None:
        if guest is self.client:
            self.start_load()
        else:
            self.start_service()


WORKLOADS: dict[str, type[Workload]] = {"nfs": Nfs, "nvme": Nvme, "rds": Rds, "cm": Cm}
