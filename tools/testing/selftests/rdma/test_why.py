# SPDX-License-Identifier: GPL-2.0
"""Each ordinary set-up mistake gets an answer, with nothing switched on beforehand."""
import re

import pytest

from lab import ALL, Spec, nfs, wait_until
from recorder import explained, failed_step, failures

S = "192.0.2.1"
MOUNT = "mount -t nfs -o vers=4.2,proto=rdma,port=20049,retry=0 {}:/ /mnt"
USE_UP_ICMP_ERRORS = f"bash -c 'for i in {{1..20}}; do echo >/dev/udp/{S}/4791; done';"

RDS = """python3 -c '
import socket, sys
rds = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET)
rds.bind((sys.argv[1], 0))
for peer in sys.argv[2:]:
    rds.sendto(b"", (peer, 0))
    rds.recv(1)'"""


@pytest.fixture
def hosts(lab):
    return lab.pair(Spec(ALL))


@pytest.fixture
def change():
    """Runs a command now, and its opposite when the test ends."""
    pending = []

    def run(guest, do, undo):
        guest.run(do)
        pending.append((guest, undo))

    yield run
    for guest, undo in reversed(pending):
        guest.run(undo)


def rping_fails(guest, address, port, message, prefix=""):
    job = guest.run(f"{prefix} rping -c -C1 -a {address} -p {port}", check=False)
    assert job.status and message in job.output


def drop(change, guest, rule):
    """Before fragments are put together."""
    change(guest, ":", f"nft delete {guest.drop(rule, hook='prerouting', priority=-500)}")


def finds(guest, arguments, step, words, prefix=""):
    name, fact = failed_step(guest, arguments, prefix)
    assert name == step and words in fact


def outage_lines(guest, word):
    return re.findall(rf"connection to .* is {word}.*", guest.dmesg())


@pytest.mark.quick
def test_nobody_listens(hosts):
    server, client = hosts
    rping_fails(client, S, 9999, "REJECTED, error 8")

    failure = explained(client, 9999, "NO_LISTENER", "nothing listens")
    assert failure["owner"]["name"] == "rping" and failure["code"] == 8
    assert failure["peer"] == {"address": S, "port": 9999} and failure["device"] == "rxe0"
    assert {step["layer"] for step in failure["history"]} == {"rdma_cm", "ib_cm"}
    refusal = explained(server, 9999, "NO_LISTENER")
    assert refusal["kind"] == "refusal" and refusal["peer"]["address"] == client.ip
    finds(client, f"{S} 9999", "listener", "nothing listens on RDMA port 9999")


def test_listener_on_another_address(hosts, change):
    server, client = hosts
    change(server, "ip address add 192.0.2.11/24 dev eth0", "ip address del 192.0.2.11/24 dev eth0")
    server.start("rping -s -a 192.0.2.11 -p 7001")
    server.wait_listening(7001)
    rping_fails(client, S, 7001, "REJECTED, error 28")

    explained(client, 7001, "REJECTED_BY_PEER", "no program saw", "cmstat why' on the peer")
    refusal = explained(server, 7001, "LISTENER_ELSEWHERE", r"192\.0\.2\.11", r"rping.*pid \d+")
    assert refusal["local"] == {"address": S, "port": 7001}
    finds(client, f"{S} 7001", "listener", "has a listener on RDMA port 7001, but refused")


def test_route_leaves_by_an_interface_without_rdma(hosts, change):
    _, client = hosts
    change(client, "ip link add d0 up type dummy; ip address add 198.51.100.2/24 dev d0",
           "ip link del d0")
    rping_fails(client, "198.51.100.1", 7004, "ADDR_ERROR, error -19")
    explained(client, 7004, "NO_DEVICE", "d0", "rxe0 is on eth0")
    finds(client, "198.51.100.1", "device", "d0 has no RDMA device; rxe0 is on eth0")

    assert "Protocol error" in client.run(MOUNT.format("198.51.100.1"), check=False).output
    assert explained(client, "198.51.100.1 20049", "NO_DEVICE", "d0")["owner"]["kernel"]


def test_no_arp_answer(hosts):
    _, client = hosts
    rping_fails(client, "192.0.2.77", 7006, "ADDR_ERROR, error -110")
    explained(client, 7006, "NO_NEIGHBOUR", r"192\.0\.2\.77 on eth0")
    finds(client, "192.0.2.77", "neighbour", "no ARP reply from 192.0.2.77 on eth0")


def test_no_route(hosts):
    _, client = hosts
    rping_fails(client, "203.0.113.1", 7007, "Network is unreachable")
    explained(client, 7007, "NO_ROUTE")
    finds(client, "203.0.113.1", "route", "no route to 203.0.113.1")


def test_no_route_from_a_bound_source(hosts):
    _, client = hosts
    client.run(f"rping -c -C1 -I {client.ip} -a 203.0.113.2 -p 7017", check=False)
    explained(client, 7017, "NO_ROUTE", "on-link on eth0")


def test_the_server_has_no_route_back(hosts, change):
    server, client = hosts
    server.start("rping -s -p 7021")
    server.wait_listening(7021)
    change(server, f"ip route add unreachable {client.ip}", f"ip route del {client.ip}")
    rping_fails(client, S, 7021, "REJECTED, error 28")
    explained(server, 7021, "REVERSE_PATH", f"eth0, which has no route to {client.ip}")


def test_filter_drops_roce(hosts, change):
    server, client = hosts
    drop(change, server, "udp dport 4791")
    job = client.start(f"exec rping -c -a {S} -p 7008")

    stall = explained(client, 7008, "STALLED", "filter on UDP 4791")
    assert stall["tries"] >= 1 and stall["left_ms"] > 0
    assert re.search(rf"^connecting .* {S}:7008 ", client.out("cmstat 7008"), re.M)
    finds(client, S, "listener", "does not answer requests on UDP 4791")

    job.kill()
    assert explained(client, 7008, "CONNECT_ABANDONED")["waited_ms"] >= 1000

    change(client, "sysctl net.rdma_cm.connect_timeout_ms=500",
           "sysctl net.rdma_cm.connect_timeout_ms=0")
    rping_fails(client, S, 7018, "UNREACHABLE")
    explained(client, 7018, "IB_REQ_UNANSWERED", "filter on UDP 4791")


def test_mtus_differ(hosts, change):
    server, client = hosts
    change(server, "ip link set eth0 mtu 1500", "ip link set eth0 mtu 4200")
    drop(change, server, "meta length gt 1500")
    server.start("rping -s -S 60000 -p 7009")
    server.wait_listening(7009)
    client.start(f"rping -c -S 60000 -a {S} -p 7009")

    explained(server, 7009, "PATH_MTU_MISMATCH", "4096", "1024", "eth0 has MTU 1500")
    finds(client, S, "mtu", "only small pings are answered")


@pytest.mark.parametrize("port, holder, wanted", [
    (7010, "0.0.0.0", S), (7020, S, "0.0.0.0"), (7030, "::", S)])
def test_port_is_held(hosts, port, holder, wanted):
    server, _ = hosts
    job = server.start(f"echo $$; exec rping -s -a {holder} -p {port}")
    server.wait_listening(port)
    second = server.run(f"rping -s -a {wanted} -p {port}", check=False)
    assert "Cannot assign requested address" in second.output
    explained(server, port, "PORT_IN_USE", re.escape(holder), rf"rping.*pid {job.stdout.strip()}")


def test_namespace_without_rdma(hosts, change):
    _, client = hosts
    inside = "ip netns exec box"
    change(client, "ip netns add box; ip link add ve0 up type veth peer ve1 netns box\n"
           "ip address add 198.51.100.1/24 dev ve0\n"
           "ip -n box address add 198.51.100.2/24 dev ve1; ip -n box link set ve1 up",
           "ip link del ve0; ip netns del box")
    rping_fails(client, "198.51.100.1", 7014, "ADDR_ERROR, error -19", inside)
    explained(client, 7014, "NO_DEVICE", "ve1", prefix=inside)
    assert not failures(client, 7014)


def test_namespace_with_a_macvlan_leaves_the_host_working(hosts, change):
    server, client = hosts
    if client.kernel.name == "7.3":
        pytest.skip("this rxe works in any namespace")
    inside = "ip netns exec box"
    change(client, "ip netns add box; ip link add link eth0 name mv0 netns box type macvlan\n"
           "ip -n box address add 192.0.2.15/24 dev mv0; ip -n box link set mv0 up",
           "ip -n box link del mv0; ip netns del box")
    server.start("rping -s -P -p 7015")
    server.wait_listening(7015)
    assert client.run(f"{inside} rping -c -C1 -a {S} -p 7015", check=False).status

    explained(client, 7015, "SOFT_ROCE_NAMESPACE", "initial", prefix=inside)
    assert failed_step(client, S, inside)[0] == "device"
    client.run(f"rping -c -C1 -a {S} -p 7015")


def test_vlan_and_link_local_work_and_record_nothing(hosts, change):
    server, client = hosts
    for number, guest in enumerate(hosts, 1):
        change(guest, "ip link add link eth0 name v5 up type vlan id 5\n"
               f"ip address add 198.51.100.{number}/24 dev v5", "ip link del v5")
    server.start("rping -s -P -a :: -p 7013")
    server.wait_listening(7013)
    wait_until(lambda: failed_step(client, "198.51.100.1") == ("", ""), "the VLAN's GIDs")
    for address in ("198.51.100.1", f"{server.link_local}%eth0"):
        client.run(f"rping -c -C1 -a {address} -p 7013")
    assert not failures(client, 7013) and not failures(server, 7013)


def test_nfsd_has_no_rdma_port(hosts):
    server, client = hosts
    nfs.export(server)
    server.run("rpc.nfsd -G 10 -L 10")
    mount = client.start(MOUNT.format(S).replace("retry=0", "retry=5"))
    explained(client, f"{S} 20049", "RPC_NO_SERVICE", "rdma=y")
    wait_until(lambda: explained(server, 20049, "NO_LISTENER")["count"] > 1, "a second try")

    server.run("echo rdma 20049 >/proc/fs/nfsd/portlist")
    mount.wait(300)
    client.run("umount /mnt")
    assert len(outage_lines(client, "down")) == 1 and len(outage_lines(client, "up")) == 1


def test_rds_transport_is_missing(hosts):
    _, client = hosts
    client.run("modprobe rds")
    assert "Cannot assign" in client.run(f"{RDS} {client.ip}", check=False).output
    explained(client, client.ip, "RDS_NO_TRANSPORT", "modprobe rds_rdma")


def test_rds_is_missing_on_the_peer(hosts):
    server, client = hosts
    client.run("modprobe rds_rdma")
    ping = client.start(f"{RDS} {client.ip} {S}")
    explained(client, S, "RDS_NO_LISTENER", "rds_rdma")
    wait_until(lambda: explained(server, 18634, "NO_LISTENER")["count"] > 3, "more tries")

    server.run("modprobe rds_rdma")
    ping.wait()
    assert len(outage_lines(client, "down")) == 1 and len(outage_lines(client, "up")) == 1


def test_rds_on_an_interface_without_rdma(hosts, change):
    _, client = hosts
    change(client, "ip link add d0 up type dummy; ip address add 198.51.100.4/24 dev d0",
           "ip link del d0")
    client.run("modprobe rds_rdma")
    assert "Cannot assign" in client.run(f"{RDS} 198.51.100.4", check=False).output
    explained(client, "198.51.100.4", "RDS_NO_DEVICE")


@pytest.fixture
def bare_server(lab):
    return lab.pair(Spec(ALL, fabric="none"), Spec(ALL))


def test_server_has_no_device(bare_server):
    server, client = bare_server
    nfs.serve(server)
    explained(server, 20049, "LISTEN_NO_DEVICE")

    client.start(f"rping -c -a {S} -p 7005")
    explained(client, 7005, "STALLED", "no RoCE device")
    finds(client, S, "listener", "reports UDP 4791 closed")


def test_server_has_only_iwarp(bare_server):
    server, client = bare_server
    server.run("modprobe siw; rdma link add siw0 type siw netdev eth0")
    server.start("rping -s -p 7011")
    server.wait_listening(7011)
    client.start(f"rping -c -a {S} -p 7011")
    explained(client, 7011, "STALLED", f"cmstat check {S}")
    finds(client, f"{S} 7011", "listener", "there is no RoCE there", USE_UP_ICMP_ERRORS)


def test_nobody_listens_on_iwarp(lab):
    guest = lab.guest(Spec(fabric="siw"))
    guest.start(f"rping -c -a {S} -p 9999")
    assert explained(guest, 9999, "NO_LISTENER")["device"] == "siw0"
    finds(guest, f"{S} 9999", "listener", "refused TCP port 9999")
