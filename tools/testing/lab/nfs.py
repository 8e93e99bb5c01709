# SPDX-License-Identifier: GPL-2.0
"""An NFS server and its mounts in guests, for the tests, the benchmark and the demo."""
from __future__ import annotations

from contextlib import contextmanager
from typing import Iterable, Iterator

from .channel import Job
from .guest import Guest

PORT = 20049
EXPORT = "/srv"
# Either write fails if that grace period is over already.
END_GRACE = "echo Y | tee /proc/fs/nfsd/v4_end_grace /proc/fs/lockd/nlm_end_grace >/dev/null || :"

# The columns of the "xprt: rdma" line in /proc/self/mountstats.
COLUMNS = """
    port binds connects connect_time idle_time sends receives bad_xids request_use backlog_use
    read_segments write_segments reply_segments bytes_offered bytes_placed pullup fixup hardway
    failed_marshals bad_replies nomsg_calls mrs_recycled mrs_orphaned mrs_allocated
    local_invalidations no_send_buffer reserved
""".split()


def export(server: Guest, options: str = "secure") -> None:
    """Everything but nfsd itself. File handles of the export's root survive a reboot."""
    server.run(f"""
        mkdir -p {EXPORT}; mount -t tmpfs -o size=80% export {EXPORT}
        modprobe -a nfsd rpcrdma; mount -t nfsd nfsd /proc/fs/nfsd
        mkdir -p /var/lib/nfs/v4recovery; touch /var/lib/nfs/etab /var/lib/nfs/rmtab
        exportfs -o rw,fsid=0,no_root_squash,no_subtree_check,{options} '*:{EXPORT}'
        rpcbind; rpc.mountd
    """)


def start(server: Guest, threads: int = 8, lease: int = 10, payload: int = 1 << 20) -> None:
    """Starts nfsd with the payloads of a larger host. NFSv4 can still have 10 s of grace."""
    server.run(f"echo {payload} >/proc/fs/nfsd/max_block_size\n"
               f"rpc.nfsd -V 3 -V 4.0 -G 10 -L {lease} --rdma={PORT} {threads}\n{END_GRACE}")


def stop(server: Guest) -> None:
    server.run("rpc.nfsd 0")


def serve(server: Guest, *_: Guest) -> None:
    export(server)
    start(server)


def mount_command(server: Guest, version: str = "3", options: str = "", ipv6: bool = False,
                  path: str = "/mnt") -> str:
    words = [f"vers={version}", "proto=rdma6" if ipv6 else "proto=rdma", f"port={PORT}"]
    if "sec=" not in options:
        # Otherwise NFSv4 picks Kerberos whenever rpc.gssd is running.
        words.append("sec=sys")
    if version == "3":
        words += ["nolock", "mountproto=tcp6" if ipv6 else "mountproto=tcp"]
    host = f"[{server.ip6}]" if ipv6 else server.ip
    return (f"mount -t nfs -o {','.join(words + options.split())} "
            f"'{host}:{EXPORT if version == '3' else '/'}' {path}")


@contextmanager
def mounted(client: Guest, server: Guest, version: str = "3", options: str = "",
            ipv6: bool = False) -> Iterator[None]:
    """The export on /mnt. After a failure it stays, since unmounting could hang."""
    client.run(mount_command(server, version, options, ipv6))
    yield
    client.run("umount /mnt")


def transports(client: Guest) -> list[dict[str, int]]:
    """The statistics of each RDMA transport that is mounted."""
    lines = client.out(r"sed -n 's/^\txprt:\trdma //p' /proc/self/mountstats").splitlines()
    return [dict(zip(COLUMNS, map(int, line.split()), strict=True)) for line in lines]


@contextmanager
def tuned(guest: Guest, settings: dict[str, int]) -> Iterator[None]:
    """Changes files for a while. Their names are relative to /proc/sys/sunrpc."""
    start = "modprobe rpcrdma; cd /proc/sys/sunrpc\n"

    def apply(values: Iterable[object]) -> None:
        guest.run(start + "\n".join(f"echo {value} >{name}"
                                    for name, value in zip(settings, values)))

    old = guest.out(f"{start}cat {' '.join(settings)}").split()
    apply(settings.values())
    yield
    apply(old)


def hold(server: Guest, path: str) -> Job:
    """Blocks nfsd in any call that changes the file or directory, until the job is killed."""
    job = server.start(f"nfsload hold {path}")
    job.expect("holding")
    return job


def wait_until_held(server: Guest) -> None:
    server.wait_for("grep -l '(nfsd) D' /proc/[0-9]*/stat")
