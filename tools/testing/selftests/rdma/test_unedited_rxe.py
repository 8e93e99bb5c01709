# SPDX-License-Identifier: GPL-2.0
"""Debian's own rxe puts QP1 in error for passing causes, and ib_mad never restores it."""
import pytest
import workloads
from recorder import counted
from stack import unload

from lab import ALL, Spec, nfs, wait_until


def flap(guest):
    guest.run("ip link set eth0 down; ip link set eth0 up")


def await_restart(guest, before=0):
    wait_until(lambda: counted(guest, "IB_QP1_RESTARTED") > before, "QP1 to be restarted")


def test_a_link_goes_down_and_up(lab):
    server, client = lab.pair(Spec(ALL), fresh=True)
    workloads.serve_nfs(server)
    with nfs.mounted(client, server):
        # The second time, the receives that are flushed are our own.
        for guest in server, client, server:
            flap(guest)
            client.run("stat -f /mnt")
            workloads.rping(server, client)
    assert counted(server, "IB_QP1_RESTARTED") >= 2


@pytest.mark.long
def test_a_send_is_refused(lab):
    server, client = lab.pair(Spec(kernel="debug"), fresh=True)
    with client.dropping("udp dport 4791", hook="output"):
        assert client.run(f"rping -c -C 1 -a {server.ip}", check=False).status
    await_restart(client)
    workloads.rping(server, client)
    workloads.rping(client, server)

    # Unloading leaves QP1 in error, and loading finds it so.
    unload(client, "rdma_ucm", "rdma_cm", "ib_cm")
    before = counted(client, "IB_QP1_RESTARTED")
    client.run("modprobe rdma_ucm")
    await_restart(client, before)
    workloads.rping(server, client)
    client.run("rdma link del rxe0")
    client.check_leaks()


@pytest.mark.long
def test_a_bonds_active_leg_goes_down(lab):
    server, client = lab.pair(Spec(), Spec(fabric="none"), fresh=True)
    client.run(f"""
        modprobe -a bonding rdma_rxe; ip address flush dev eth0; ip link set eth0 down
        ip link add bond1 mtu 4200 type bond mode active-backup miimon 100
        ip link set eth0 master bond1; ip link set bond1 up
        ip address add {client.ip}/24 dev bond1; rdma link add rxe0 type rxe netdev bond1
    """)
    client.wait_for(f"ping -c 1 -W 1 {server.ip}")
    workloads.rping(server, client)
    client.run(f"ip link set eth0 down; timeout 2 rping -c -C 1 -a {server.ip} || :\n"
               "ip link set eth0 up")
    client.wait_for(f"ping -c 1 -W 1 {server.ip}")
    workloads.rping(server, client)
    workloads.rping(client, server)
