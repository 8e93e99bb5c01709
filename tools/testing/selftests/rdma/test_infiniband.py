# SPDX-License-Identifier: GPL-2.0
"""Software InfiniBand under opensm. test_interop.py runs Debian's programs on it too."""
import re

import kdapl_lab
import pytest
import workloads
from recorder import explained, failed_step

from lab import ALL, STOCK, Spec, nfs, subnet, wait_until

PAIRINGS = {"stock-stock": (STOCK, STOCK), "ours-ours": (ALL, ALL), "ours_server": (ALL, STOCK),
            "ours_client": (STOCK, ALL)}
long = pytest.mark.long


def on_infiniband(ours):
    return Spec(ours, fabric="ib", drivers=["kdapl"] * bool(ours))


@pytest.fixture(scope="module", params=[
    pytest.param(name, marks=[long] * (name != "ours-ours")) for name in PAIRINGS])
def pairing(request):
    return request.param


@pytest.fixture
def pair(lab, pairing):
    return lab.pair(*map(on_infiniband, PAIRINGS[pairing]))


@pytest.fixture
def ours(lab):
    return lab.pair(on_infiniband(ALL))


def sent(guest, message):
    return int(guest.out(f"cat {subnet.port(guest)}/cm_tx_msgs/{message}"))


def set_mode(guests, mode):
    for guest in guests:
        guest.run(f"ip link set ib0 down; echo {mode} >/sys/class/net/ib0/mode\n"
                  f"ip link set ib0 mtu {65520 if mode == 'connected' else 4092} up\n"
                  f"ip address replace {guest.ip6}/64 dev ib0 nodad")
    for guest in guests:
        subnet.await_ipoib(guest)


def test_ipoib_in_both_modes(pair):
    """Connected mode uses ib_cm directly, with no rdma_cm above it."""
    server, client = pair
    for mode, connects in ("connected", True), ("datagram", False):
        set_mode(pair, mode)
        before = sent(client, "rtu")
        client.wait_for(f"ping -c 1 -W 2 {server.ip}")
        assert " 0% packet loss" in client.out(f"ping -c 3 -i 0.2 -s 30001 -p a5c3 {server.ip}")
        assert (sent(client, "rtu") > before) == connects
        workloads.rping(server, client)


def test_af_ib(pair):
    server, client = pair
    gid = server.out(f"cat {subnet.port(server)}/gids/0")
    job = server.start(f"ucmatose -f gid -P ib -b {gid} -c 2 -C 3 -p 7001")
    # "rdma resource" does not list such an id. Once it listens, the program waits for an event.
    server.wait_for("grep -q 'ucma_.*event' /proc/$(pidof ucmatose)/stack")
    assert "return status 0" in client.out(f"ucmatose -f gid -P ib -s {gid} -c 2 -C 3 -p 7001")
    assert "return status 0" in job.wait().output


def test_nfs(pair):
    workloads.nfs_files(*pair)


def test_rds(pair):
    workloads.rds_messages(*pair)
    workloads.rds_memory(*pair)


def test_kdapl(ours):
    for guest in ours:
        guest.wait_for("! grep -q ^rds_rdma /proc/modules || rmmod rds_rdma")
    ours[0].run("! test -e /proc/fs/nfsd/threads || rpc.nfsd 0")
    kdapl_lab.run_against_itself(*ours)


def set_partitions(server, text):
    server.write(subnet.PARTITIONS, subnet.DEFAULT_PARTITION + text)
    subnet.sweep(server)


def add_child(guest, pkey):
    """Returns its address."""
    address = f"10.{pkey}.0.{guest.ip.split('.')[-1]}"
    guest.run(f"ip link add p{pkey} link ib0 up type ipoib pkey {0x8000 + pkey}\n"
              f"ip address add {address}/24 dev p{pkey}")
    return address


def test_partitions(pair):
    """The client is a limited member, so its packets and the server's differ in their P_Key."""
    server, client = pair
    set_partitions(server, f"Two=0x2, ipoib : {subnet.guid(server)}=full, "
                           f"{subnet.guid(client)}=limited;\n")
    address, _ = (add_child(guest, 2) for guest in pair)
    for guest in pair:
        subnet.await_ipoib(guest, "p2")
    workloads.rping(server, client, address)

    # A listener on the default partition's address is not reached through the other.
    server.start(f"exec rping -s -a {server.ip} -p 7002")
    server.wait_listening(7002)
    assert "REJECTED" in client.run(f"rping -c -C 1 -a {address} -p 7002", check=False).output
    for guest in pair:
        guest.run("ip link del p2")
    set_partitions(server, "")


@long
def test_ibacm(lab, pair):
    """The kernel asks it for paths, and librdmacm for addresses and routes."""
    server, client = pair
    lab.discard()
    for guest in pair:
        guest.run("mkdir -p /etc/rdma; modprobe ib_umad\n"
                  "printf 'log_file /tmp/acm.log\\nlog_level 2\\n' >/etc/rdma/ibacm_opts.cfg")
        guest.start("exec ibacm -P")
        guest.wait_for("grep -q acm_server /tmp/acm.log")
    workloads.rping(server, client)
    job = server.start("rdma_server -p 7003")
    server.wait_listening(7003)
    assert "end 0" in client.out(f"rdma_client -s {server.ip} -p 7003")
    job.wait()
    assert re.search(r"acm_nl_process_resolve|acm_svr_resolve", client.out("cat /tmp/acm.log"))


def write_and_check(client):
    client.run("nfsload write /mnt; nfsload check /mnt", 300)


@long
def test_the_manager_restarts(pair):
    """Connections need no manager once they are up."""
    server, client = pair
    workloads.serve_nfs(server)
    with nfs.mounted(client, server):
        subnet.stop_manager(server)
        write_and_check(client)
        subnet.start_manager(server)
        client.wait_for(f"ip neighbour flush dev ib0; ping -c 1 -W 2 {server.ip}", 120)
        workloads.rping(server, client)
        write_and_check(client)
        assert nfs.transports(client)[0]["connects"] == 1


@long
def test_the_manager_hands_out_new_lids(pair):
    server, client = pair
    workloads.serve_nfs(server)
    workloads.load_rds(*pair)
    with nfs.mounted(client, server), workloads.streams(server, client) as running:
        lids = {guest: subnet.lid(guest) + 16 for guest in pair}
        subnet.stop_manager(server)
        server.write(subnet.LIDS, "".join(f"{subnet.guid(guest)} {lid:#06x} {lid:#06x}\n\n"
                                          for guest, lid in lids.items()))
        subnet.start_manager(server, "--honor_guid2lid")
        wait_until(lambda: all(subnet.lid(guest) == lid for guest, lid in lids.items()), "new LIDs")
        write_and_check(client)
        running.flow()
        assert nfs.transports(client)[0]["connects"] > 1
    workloads.rping(server, client)


def fails_to_connect(client, address, reason, *patterns):
    assert client.run(f"rping -c -C 1 -a {address} -p 7004", check=False).status
    explained(client, address, reason, *patterns)


@long
def test_without_a_manager_a_connect_fails_and_later_works(pair):
    server, client = pair
    client.wait_for(f"ping -c 1 -W 2 {server.ip}")
    subnet.stop_manager(server)
    assert "ROUTE_ERROR" in client.run(f"rping -c -C 1 -a {server.ip}", check=False).output
    subnet.start_manager(server)
    client.wait_for(f"rping -c -C 1 -a {server.ip} 2>&1 | grep -q REJECTED", 120)
    workloads.rping(server, client)


def test_cmstat_explains_the_subnet(lab, ours):
    server, client = ours
    lab.discard()
    client.wait_for(f"ping -c 1 -W 2 {server.ip}")
    assert failed_step(client, server.ip) == ("", "")

    add_child(client, 3)
    fails_to_connect(client, "10.3.0.1", "NOT_IN_PARTITION", "hca0 does not have P_Key 0x8003")
    assert failed_step(client, "10.3.0.1") == (
        "device", "p3 is in partition 0x8003, but port 1 of hca0 is not")

    for signal, *report in [("STOP", "NO_SUBNET_MANAGER", "a path query got no answer"),
                            ("KILL", "NO_PATH", "if the manager has stopped")]:
        server.run(f"pkill -{signal} -x opensm")
        fails_to_connect(client, server.ip, *report)
        assert failed_step(client, server.ip) == (
            "listener", "no subnet manager answers a path query")

    client.run("ip link set eth0 down")
    client.wait_for("grep -qx 0 /sys/class/net/ib0/carrier")
    fails_to_connect(client, server.ip, "PORT_DOWN", "Port 1 of hca0 has no link")
    assert failed_step(client, server.ip) == ("device", "port 1 of hca0 is in state 1: DOWN")

    client.run("ip link set eth0 up")
    fails_to_connect(client, server.ip, "NO_SUBNET_MANAGER", "has not been made active")
    assert "no subnet manager has made it active" in failed_step(client, server.ip)[1]
