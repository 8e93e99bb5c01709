# SPDX-License-Identifier: GPL-2.0
"""RDS between two guests: each transport, against our own modules and against stock."""
import re

import pytest
from rds_lab import OURS, PATIENCE, install, ping, run_pair, streams
from recorder import explained
from stack import replace_device

from lab import STOCK, Spec

# The server has the lower address, which decides races and who opens TCP connections.
PAIRINGS = {"ours-ours": (OURS, OURS), "ours-stock": (OURS, STOCK), "stock-ours": (STOCK, OURS)}
CASES = ["siw-ours-ours", *(f"{fabric}-{pairing}" for pairing in PAIRINGS
                            for fabric in ("rxe", "tcp"))]


def boot(lab, case, **more):
    """One pair of guests serves every transport of a pairing."""
    fabric, pairing = case.split("-", 1)
    guests = lab.pair(*(Spec(ours=ours, fabric="none", load=(), **more)
                        for ours in PAIRINGS[pairing]), setup=install)
    changing = [guest for guest in guests if getattr(guest, "transport", None) != fabric]
    # That stock rds_rdma warns of a leak as it unloads.
    if any(guest.kernel.name == "7.3" and guest.fabrics and not guest.ours for guest in changing):
        lab.discard()
        return boot(lab, case, **more)
    for guest in changing:
        unload(guest)
    for guest in changing:
        load(guest, fabric)
    return guests


def unload(guest):
    guest.wait_for("for m in rds_rdma rds_tcp rds; do test ! -d /sys/module/$m || rmmod $m; done",
                   PATIENCE)
    if guest.fabrics:
        guest.run(f"rdma link del {guest.device}", PATIENCE)
    guest.transport, guest.fabrics = None, []


def load(guest, fabric):
    guest.transport = fabric
    if fabric == "tcp":
        guest.run("modprobe rds_tcp")
        return
    guest.fabrics, guest.device = [fabric], f"{fabric}0"
    # On a busy host a guest can stall for longer than RoCE waits, which drops operations.
    guest.run(f"modprobe {fabric.replace('rxe', 'rdma_rxe')}\n"
              f"rdma link add {guest.device} type {fabric} netdev eth0\n"
              f"modprobe rds_rdma {'rds_ib_ack_timeout=17' if guest.ours else ''}")


@pytest.fixture(scope="module", params=CASES)
def case(request):
    return request.param


def test_ping(lab, case):
    server, client = boot(lab, case)
    ping(client, client.ip, server.ip)
    ping(server, server.ip, client.ip)
    ping(client, client.ip6, server.ip6)
    client.wait_for("test -z \"$(ip -6 address show tentative)\"")
    server.wait_for("test -z \"$(ip -6 address show tentative)\"")
    ping(server, f"{server.link_local}%eth0", f"{client.link_local}%eth0")


def test_memory_operations(lab, case):
    server, client = boot(lab, case)
    if not server.fabrics:
        run_pair(server, "zero_copy_reader", client, "zero_copy_writer")
        return
    cases = ["memory_user"]
    # Stock's regions allow no atomics.
    if case == "rxe-ours-ours":
        cases.append("our_atomics")
    if case.endswith("ours-ours"):
        cases.append("our_bad_key")
    output = run_pair(server, "memory_owner", client, ",".join([*cases, "dismiss_owner"]))
    # A newer rxe tells the owner before it refuses, so the link can end first.
    if case == "rxe-ours-ours" and server.kernel.name != "7.3":
        assert "status 1" in output
        explained(client, "", "RDS_REMOTE_ACCESS")


def test_many_short_messages(lab, case):
    """Between two of ours, these share Sends."""
    with streams(*boot(lab, case), "-k 2 -s 260"):
        pass


def test_slow_reader(lab, case):
    server, client = boot(lab, case)
    run_pair(server, "slow_reader", client, "fast_writer")


def test_qperf(lab, case):
    server, client = boot(lab, case)
    server.start("qperf")
    for test, figure in ("rds_lat", "latency"), ("rds_bw", "bw"):
        # qperf names a TCP port of its own before it listens on it. Unrefused, the SYN is repeated.
        with server.dropping("tcp flags rst tcp sport != 16385", hook="output"):
            output = client.out(f"qperf -ws 120 -to 120 -t 1 {server.ip} {test}", PATIENCE)
        assert re.search(rf"{figure}\s+=\s+[\d.]*[1-9]", output), output


def inflict_faults(server, client):
    # The debug kernel is slow, and would take minutes to drain what had piled up.
    load = f"-k 8 -s 70000 -d {800000 if server.spec.kernel == 'debug' else 80000}"
    # A qdisc that is swapped under traffic fails sends, and rxe then gives up even on QP1.
    with server.netem(""), client.netem(""), streams(server, client, load) as running:
        for loss in "1%", "0%":
            for guest in server, client:
                guest.run(f"tc qdisc change dev eth0 root netem limit 100000 loss {loss}")
            running.flow()

        ours = server if server.ours else client
        with ours.cable_cut():
            if "rxe" in ours.fabrics:
                explained(ours, "", "RDS_PEER_SILENT")
            else:
                assert ours.run("ping -c1 -W1 192.0.2.77", check=False).status
        running.flow()

        # Stock can deliver twice when it pairs its TCP paths anew, so its own are left alone.
        for guest in server, client:
            if guest.ours and guest.fabrics:
                replace_device(guest)
            elif server.ours and client.ours:
                guest.run("sysctl -w net.rds.tcp.rds_tcp_rcvbuf=100000")
            else:
                continue
            running.flow()


def test_streams_through_faults(lab, case):
    server, client = boot(lab, case)
    if not server.fabrics:
        with streams(server, client):
            client.wait_for(f"test $(ss -Htn state established dst {server.ip} | wc -l) = 8")
    inflict_faults(server, client)


@pytest.mark.parametrize("fabric", [
    "rxe", *(pytest.param(name, marks=pytest.mark.long) for name in ("tcp", "siw"))])
def test_faults_on_the_debug_kernel(lab, fabric):
    server, client = boot(lab, f"{fabric}-ours-ours", kernel="debug")
    inflict_faults(server, client)
    for guest in server, client:
        unload(guest)


@pytest.mark.long
@pytest.mark.parametrize("fabric", ["rxe", "siw", "tcp"])
def test_races_and_leaks_on_the_debug_kernel(lab, fabric):
    server, client = boot(lab, f"{fabric}-ours-ours", kernel="debug", cpus=2)
    if fabric != "tcp":
        run_pair(server, "memory_owner", client, "memory_user,our_bad_key,dismiss_owner")
    with streams(server, client, "-k 4 -s 1048576 -d 20000") as running:
        for guest in [server, client] * 3:
            if fabric == "tcp":
                guest.run("sysctl -w net.rds.tcp.rds_tcp_sndbuf=50000")
            else:
                replace_device(guest)
            running.flow()
    for guest in server, client:
        unload(guest)
        guest.check_leaks()
