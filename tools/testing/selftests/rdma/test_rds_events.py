# SPDX-License-Identifier: GPL-2.0
"""How rds_rdma listens, what ends its links, and what it tells the administrator."""
import re
import socket
import struct

import pytest
from rds_lab import OURS, PATIENCE, install, ping, ready, run_pair, streams
from rds_mock import frame
from rds_sharing import ECHO
from recorder import explained
from stack import replace_device

from lab import Spec, wait_until

SPEC = Spec(ours=OURS)
DESTINATION_QP = "@th,104,24"


def listeners(guest):
    return re.findall(r"state LISTEN ps TCP .*src-addr (\S+)",
                      guest.out("rdma resource show cm_id"))


def await_log(guest, pattern):
    return wait_until(lambda: re.search(pattern, guest.dmesg()), pattern, PATIENCE)


def without_rds(lab, fresh=False):
    guests = lab.pair(SPEC, setup=install, fresh=fresh)
    for guest in guests:
        guest.wait_for("modprobe -r rds_rdma rds_tcp rds")
    return guests


@pytest.fixture
def pair(lab):
    return without_rds(lab)


def test_listener_comes_and_goes_with_the_module(pair):
    server, client = pair
    holder = server.start("exec rping -s -a 0.0.0.0 -p 18634")
    server.wait_listening(18634)
    assert server.run("modprobe rds_rdma", check=False).status
    await_log(server, "cannot listen on RDMA port 18634")
    assert listeners(server) == ["0.0.0.0:18634"]
    holder.kill()

    server.wait_for("modprobe rds_rdma")
    assert "0.0.0.0:18634" in listeners(server)
    server.wait_listening(16385)
    client.run("modprobe rds_rdma")
    ping(client, client.ip, server.ip)
    server.run("rmmod rds_rdma")
    assert not server.out("rdma resource show cm_id; rdma resource show qp type RC")
    explained(client, "", "RDS_PEER_CLOSED")


def test_bind_says_why(pair):
    guest, _ = pair
    guest.run("modprobe rds; ip link add d0 type dummy; ip address add 10.8.0.1/24 dev d0\n"
              "ip link set d0 up; ip netns add other; ip -n other link add d1 type dummy\n"
              "ip -n other address add 10.8.0.2/24 dev d1; ip -n other link set d1 up")
    for command, cause, reason in [
            (f"rds-hello {guest.ip}", "no transport is loaded", "RDS_NO_TRANSPORT"),
            ("modprobe rds_rdma; rds-hello 10.8.0.1", "has no RDMA device", "RDS_NO_DEVICE"),
            ("rds-hello 10.8.0.9", "not an address of this host", "RDS_NOT_LOCAL"),
            ("ip netns exec other rds-hello 10.8.0.2", "initial network namespace", None)]:
        assert "Cannot assign requested address" in guest.run(command, check=False).stderr
        await_log(guest, f"rds: cannot bind .*{cause}")
        if reason:
            assert cause in explained(guest, "", reason)["detail"]
    guest.run("ip link del d0; ip netns del other")


def test_outage_is_logged_once_and_so_is_the_recovery(lab):
    # An outage outlives the module, so an earlier test's would go on here.
    server, client = without_rds(lab, fresh=True)
    client.run("modprobe rds_rdma")
    waiting = client.start(f"rdsload ask {client.ip} {server.ip} -p 0")
    wait_until(lambda: explained(client, "", "RDS_NO_LISTENER")["count"] > 3, "more attempts")
    server.run("modprobe rds_rdma")
    waiting.wait(PATIENCE)
    await_log(client, r"(?s)is down: The peer has no RDS listener.*is up after")
    assert len(re.findall(f"rds.*{server.ip}", client.dmesg())) == 2


def test_unresolved_and_silent_peers(pair):
    server, client = pair
    for guest in pair:
        guest.run("modprobe rds_rdma")
    with server.dropping("udp dport 4791"):
        nobody = client.start(f"exec rdsload ask {client.ip} 192.0.2.77 -p 0")
        waiting = client.start(f"rdsload ask {client.ip} {server.ip} -p 0")
        explained(client, "", "RDS_UNRESOLVED")
        explained(client, "", "RDS_NO_ANSWER")
    waiting.wait(PATIENCE)

    # Once its program has gone, a connection that never came up stops trying.
    nobody.kill()
    client.run("ip neighbour flush to 192.0.2.77")
    client.wait_for("for i in 1 2 3 4; do\n"
                    "rdma resource show cm_id | grep ADDR_QUERY && exit 1; sleep 0.4; done")


def test_a_stranger_on_the_port_is_dropped(pair):
    """It hears only the CM, because our first frame would overflow its buffer and end it."""
    server, client = pair
    server.run("modprobe rds_rdma rds_ib_ack_timeout=22")
    with client.dropping(f"udp dport 4791 {DESTINATION_QP} != 1"):
        client.start(f"rping -c -C1 -a {server.ip} -p 18634")
        assert "without a header" in explained(server, "", "RDS_BAD_FRAME")["detail"]


def test_only_a_new_link_starts_a_stock_peers_numbers_again(pair):
    server, client = pair
    server.run("modprobe rds_rdma")
    reader = ready(server, "printer")
    hello = struct.pack("!4s4sH22x", *map(socket.inet_aton, (client.ip, server.ip)), 0x0301)

    for word, numbers in ("old", [1, 2, 2, 1, 3]), ("new", [1, 1, 2, 3]):
        frames = [frame(seq, f"{word}{seq}".encode(), dport=ECHO + 2) for seq in numbers]
        # It stays connected, so the server makes no attempt that could cross the next.
        client.start("exec rdmapipe", "".join([
            f"connect {server.ip} 18634 {hello.hex()}\n",
            *(f"send {each.hex()}\n" for each in frames), f"recv {PATIENCE * 1000}\n" * 20]))
        reader.expect(f"{word}3", PATIENCE)
    assert reader.stdout.split() == "ready old1 old2 old3 new1 new2 new3".split()


def test_crossed_starts(pair):
    bases = (1, 101)
    for guest, base in zip(pair, bases):
        guest.run("modprobe rds_rdma; ip -batch -", stdin="".join(
            f"address add 198.51.100.{base + i}/24 dev eth0\n" for i in range(10)))
    jobs = [guest.start(f"rdsload cross 198.51.100.{here} 198.51.100.{there} -n 10")
            for guest, here, there in zip(pair, bases, bases[::-1])]
    for job in jobs:
        assert len(job.wait(PATIENCE).stdout.split()) == 10
    for guest in pair:
        guest.wait_for("test $(rdma resource show qp type RC | wc -l) = 10")


@pytest.mark.parametrize("credits", [0, 1])
def test_small_queues(pair, credits):
    server, client = pair
    for guest in pair:
        guest.run("modprobe rds_rdma; cd /proc/sys/net/rds/ib\n"
                  f"echo {credits} >flow_control; echo 1 >max_send_wr\n"
                  f"echo {1 if credits else 1024} >max_recv_wr\n"
                  "echo 17 >/sys/module/rds_rdma/parameters/rds_ib_ack_timeout")
    with streams(server, client, "-k 2 -s 1048576 -d 5000"):
        pass
    run_pair(server, "memory_owner", client, "memory_user,dismiss_owner")


def test_device_removal_and_a_rebooted_peer(pair):
    server, client = pair
    for guest in pair:
        guest.run("modprobe rds_rdma")
    client.run(f"rdsload ask {client.ip} {server.ip} -p 0 -n 100", PATIENCE)
    replace_device(client)
    explained(client, "", "DEVICE_REMOVED")
    ping(client, client.ip, server.ip)

    server.restart()
    install(server)
    server.run("modprobe rds_rdma")
    server.start(f"rds-hello {server.ip}").expect("waiting")
    assert client.out(f"rds-hello {client.ip} {server.ip} hello", PATIENCE) == "hello to you too"
    explained(client, "", "RDS_PEER_RESTARTED")


@pytest.mark.parametrize("order", ["rds_rdma rds_tcp", "rds_tcp rds_rdma"])
def test_iwarp_and_tcp_share_the_host(lab, order):
    guest = lab.guest(Spec(ours=OURS, fabric="siw"))
    guest.run(f"modprobe -a {order}")
    for ip in guest.ip, guest.ip6:
        ping(guest, ip, ip)
    assert guest.out("rdma resource show cm_id").count("state CONNECT") == 4
    guest.wait_for("modprobe -r rds_rdma rds_tcp", PATIENCE)
