# SPDX-License-Identifier: GPL-2.0
"""Requests that are never accepted or never completed hold bounded memory, and stop nobody."""
import json
from contextlib import contextmanager
from signal import SIGSTOP

import pytest
from recorder import counted
from stack import resources

from lab import ALL, STOCK, Spec, nfs, wait_until

FLOODER = "192.0.2.66"
FLOODS = [1500, pytest.param(20000, marks=pytest.mark.long)]
BACKLOG = 128
HELD = 8192
REQUEST_KIB = 8
# sunrpc closes unproven connections beyond this many.
NFS_CONNECTIONS = 64
NFS_CONNECTION_KIB = 1024


@pytest.fixture
def pair(lab):
    """The client is stock, which sends its requests as fast as it can."""
    server, client = lab.pair(Spec(ALL), Spec(STOCK), fresh=True)
    client.run(f"ping -c1 {server.ip}; ip address add {FLOODER}/24 dev eth0\n"
               "sysctl net.ipv4.ip_local_port_range='8000 65535'")
    return server, client


def received(guest):
    return int(guest.out("cat /sys/class/infiniband/rxe0/ports/1/cm_rx_msgs/req"))


@contextmanager
def flood(server, client, port, requests):
    """The flooder hears no answer. Yields a function that says how far the server has grown."""
    client.run(f"ip route replace {server.ip} dev eth0 src {FLOODER}")
    client.drop(f"ip daddr {FLOODER} udp dport 4791")
    before, peak = server.kernel_kib(), 0
    job = client.start(f"exec cmload -a {server.ip} -p {port} -n {requests} -w {requests}")

    def growth():
        nonlocal peak
        peak = max(peak, server.kernel_kib() - before)
        return peak

    wait_until(lambda: growth() is not None and received(server) >= requests, "the flood", 600)
    client.run(f"ip route del {server.ip}")
    yield growth
    print(f"{received(server)} requests; the server grew by at most {growth()} KiB")
    assert job.status is None or "UNREACHABLE" in job.stderr


def switch_off(client):
    """Stock takes minutes to end a process that has 20,000 connects under way."""
    client.check()
    client.kill()


@pytest.mark.parametrize("requests", FLOODS)
def test_a_listener_that_never_accepts(pair, requests):
    server, client = pair
    if client.kernel.name == "7.3":
        pytest.skip("this ib_core queues the client's good requests behind its flood")
    for port in 7000, 7001:
        listener = server.start(f"exec cmload -p {port} -b {BACKLOG} -Q {port << 10}")
        listener.expect("established")
    listener.signal(SIGSTOP)
    with flood(server, client, 7001, requests) as growth:
        good = client.out(f"cmload -a {server.ip} -p 7000 -Q 0x900000 -n 5", 300)
        assert json.loads(good.splitlines()[0])["failed"] == 0
        assert resources(server)["cm_id"] <= BACKLOG + 10
        assert growth() < (BACKLOG + min(requests, HELD)) * REQUEST_KIB + 8192
        wait_until(lambda: counted(server, "BACKLOG_FULL") >= requests - BACKLOG, "the refusals")
    switch_off(client)


@pytest.mark.parametrize("requests", FLOODS)
def test_nfs_requests_that_are_never_completed(pair, requests):
    server, client = pair
    nfs.serve(server)
    with nfs.mounted(client, server):
        client.run("nfsload write /mnt")
        with flood(server, client, nfs.PORT, requests) as growth:
            client.run("nfsload check /mnt; mkdir /tmp/second", 300)
            client.run(nfs.mount_command(server, "4.2", path="/tmp/second"), 300)
            assert resources(server)["qp"] <= NFS_CONNECTIONS + 10
            assert growth() < NFS_CONNECTIONS * NFS_CONNECTION_KIB + HELD * REQUEST_KIB
    switch_off(client)
