# SPDX-License-Identifier: GPL-2.0
"""rdma_cm from outside: its sysctls and its ports. KUnit has the rest."""

import pytest
from recorder import failures, states

from lab import Spec, wait_until

SYSCTLS = "/proc/sys/net/rdma_cm"


def serve(guest):
    job = guest.start("exec cmload -Q 0x800000 -p 7000")
    job.expect("established")
    return job


@pytest.mark.quick
def test_sysctls_belong_to_a_namespace(lab):
    guest, _ = lab.pair(Spec(), Spec())
    for name in ("connect_timeout_ms", "keepalive_ms"):
        path = f"{SYSCTLS}/{name}"
        assert guest.out(f"unshare -n sh -c 'cat {path}; echo 700 >{path}; cat {path}'; "
                         f"cat {path}").split() == ["0", "700", "0"]
        for bad in ("-1", "86400001", "soon"):
            assert guest.run(f"echo {bad} >{path}", check=False).status
        assert guest.out(f"cat {path}") == "0"


@pytest.mark.parametrize("command", ["rping -c -C1 -a", "udaddy -s"])
def test_connect_timeout(lab, command):
    server, client = lab.pair(Spec(), Spec())
    client.run(f"ping -c1 {server.ip}; echo 500 >{SYSCTLS}/connect_timeout_ms")
    with client.cable_cut():
        # Without the sysctl, both take over a minute.
        job = client.run(f"{command} {server.ip}", timeout=45, check=False)
    client.run(f"echo 0 >{SYSCTLS}/connect_timeout_ms")
    assert "UNREACHABLE" in job.output and "-110" in job.output


def test_keepalive_reaches_existing_connections(lab):
    server, client = guests = lab.pair(Spec(), Spec())
    serve(server)
    client.start(f"exec cmload -a {server.ip} -p 7000 -n 3 -H")
    for guest in guests:
        wait_until(lambda: states(guest).count("established") == 3, "the connections")
    # Silence counts only once the peer has shown that it answers probes.
    for guest in guests:
        answers = "cat /sys/class/infiniband/rxe0/ports/1/cm_rx_msgs/drep"
        before = guest.out(f"{answers}; echo 1000 >{SYSCTLS}/keepalive_ms")
        guest.wait_for(f"test $({answers}) -gt {before}")
    with client.cable_cut():
        for guest in guests:
            wait_until(lambda: "established" not in states(guest), "the keepalive")
            guest.run(f"echo 0 >{SYSCTLS}/keepalive_ms")
    for guest in guests:
        assert any(failure["code"] == -110 for failure in failures(guest, 7000))


def test_more_connections_than_ports(lab):
    server, client = lab.pair(Spec(), Spec())
    client.run("sysctl -w net.ipv4.ip_local_port_range='40000 40019'")
    for port in (7001, 7002):
        server.start(f"exec cmload -Q {port << 10} -p {port}").expect("established")
        client.start(f"exec cmload -a {server.ip} -Q {port << 8} -p {port} -n 20 -H")
    wait_until(lambda: states(server).count("established") == 40, "40 connections on 20 ports")
    client.run("sysctl -w net.ipv4.ip_local_port_range='32768 60999'")
