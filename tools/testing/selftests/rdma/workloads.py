# SPDX-License-Identifier: GPL-2.0
"""One short run of each consumer between two guests, with its data verified."""
import itertools

from rds_lab import install, run_pair, streams

from lab import nfs, nvme

ports = itertools.count(7100)


def rping(server, client, address=None):
    port = next(ports)
    job = server.start(f"rping -s -V -C 3 -S 3001 -a {address or server.ip} -p {port}")
    server.wait_listening(port)
    assert "rdma-ping-2" in client.out(
        f"rping -c -V -v -C 3 -S 3001 -a {address or server.ip} -p {port}")
    job.wait()


def serve_nfs(server):
    if server.run("test -e /proc/fs/nfsd/threads", check=False).status:
        nfs.serve(server)


def nfs_files(server, client, version="4.2", options=""):
    """Sizes from 1 byte to over 1 MiB, direct and cached, at odd places in memory."""
    serve_nfs(server)
    with nfs.mounted(client, server, version, options):
        client.run("nfsload write /mnt; nfsload check /mnt", 300)
        assert [stats["connects"] for stats in nfs.transports(client)] == [1]
    server.run(f"nfsload check {nfs.EXPORT}; rm {nfs.EXPORT}/*")


def disk_data(server, client, disk, backing):
    digest = client.out(f"head -c 2M /dev/urandom >/tmp/data\n"
                        f"dd if=/tmp/data of={disk} bs=132k oflag=direct conv=fsync\n"
                        f"dd if={disk} bs=64k count=32 iflag=direct | cmp - /tmp/data\n"
                        "md5sum </tmp/data", 300)
    assert server.out(f"head -c 2M {backing} | md5sum") == digest


def nvme_disk(server, client):
    nvme.attach(server, client)
    disk_data(server, client, nvme.DISK, nvme.FILE)
    nvme.detach(server, client)


def load_rds(*guests):
    install(*guests)
    for guest in guests:
        # On a busy host a guest can stall for longer than an adapter waits.
        guest.run(f"modprobe rds_rdma {'rds_ib_ack_timeout=17' * ('rds' in guest.ours)}")


def rds_messages(server, client):
    load_rds(server, client)
    with streams(server, client):
        pass


def rds_memory(server, client, cases="memory_user"):
    load_rds(server, client)
    run_pair(server, "memory_owner", client, f"{cases},dismiss_owner")
