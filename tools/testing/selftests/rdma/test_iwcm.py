# SPDX-License-Identifier: GPL-2.0
"""iw_cm between two guests over siw: a real iwpmd, and a peer that does not answer."""
import re
import signal

import iwarp
import pytest

from recorder import counted, reasons
from lab import CM, STOCK, Spec, wait_until

OURS, THEIRS = Spec(ours=CM, fabric="siw"), Spec(ours=STOCK, fabric="siw")
REG_PID, ADD, QUERY, REMOVE, MAPINFO, MAPINFO_NUM = 0, 1, 2, 3, 6, 7

# Says HELLO as a port mapper would, and prints the errno of the kernel's answer.
IMPOSTOR = """
import socket, struct
s = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 20)
s.sendto(struct.pack("IHHII HHHH", 24, 2 << 10 | 8, 1, 1, 0, 6, 1, 4, 0), (0, 0))
print(-struct.unpack_from("i", s.recv(4096), 16)[0])
"""


def start_iwpmd(guest):
    """Under strace, which shows what it hears. It is ready once both its greetings are done."""
    job = guest.start("exec strace -f -s0 -v -e trace=recvfrom iwpmd --systemd")
    job.expect(r"(?s)NLMSG_DONE[^\n]*nlmsg_seq=0.*NLMSG_DONE[^\n]*nlmsg_seq=1")
    return job


def hears(daemon, operation, count=1):
    pattern = rf"nlmsg_type={0x800 + operation:#x} "
    wait_until(lambda: len(re.findall(pattern, daemon.output)) >= count, f"message {operation}")


def stop_iwpmd(guest, daemon):
    daemon.kill()
    guest.wait_for("! ss -Huan | grep -q :3935")


def listen(server, address, port):
    job = server.start(f"rping -s -C1 -a {address} -p {port}")
    server.wait_listening(port)
    return job


def ping(client, address, port, listener):
    assert "ping data" in client.run(f"rping -c -v -C1 -a {address} -p {port}").stdout
    listener.wait()


@pytest.mark.parametrize("specs", [(OURS, THEIRS), (THEIRS, OURS), (OURS, OURS)],
                         ids=["stock-to-ours", "ours-to-stock", "ours-to-ours"])
def test_iwpmd_on_both_hosts(lab, specs):
    server, client = lab.pair(*specs)
    passive, active = start_iwpmd(server), start_iwpmd(client)
    ping(client, server.ip, 7000, listen(server, "0.0.0.0", 7000))
    ping(client, server.ip6, 7001, listen(server, server.ip6, 7001))
    hears(passive, ADD, 2)
    hears(active, QUERY, 2)
    hears(passive, REMOVE, 2)
    hears(active, REMOVE, 2)

    # A new daemon must learn of the listener, or it would refuse the peer's query.
    listener = listen(server, server.ip, 7002)
    stop_iwpmd(server, passive)
    passive = start_iwpmd(server)
    hears(passive, MAPINFO)
    hears(passive, MAPINFO_NUM)
    ping(client, server.ip, 7002, listener)
    for guest, daemon in (server, passive), (client, active):
        if guest.ours:
            assert not counted(guest, "IW_MAPPER_REFUSED")
        stop_iwpmd(guest, daemon)


@pytest.fixture
def guests(lab):
    return lab.pair(OURS, OURS)


def test_iwpmd_older_than_the_module_and_then_stopped(guests):
    server, _ = guests
    daemon = start_iwpmd(server)
    server.run("modprobe -r rdma_ucm rdma_cm iw_cm; modprobe rdma_ucm")
    listener = listen(server, server.ip, 7003)
    hears(daemon, REG_PID)
    hears(daemon, ADD)
    daemon.signal(signal.SIGSTOP)
    listener.kill()
    server.wait_for("! rdma resource show cm_id | grep -q LISTEN")
    daemon.signal(signal.SIGCONT)
    hears(daemon, REMOVE)
    stop_iwpmd(server, daemon)


def test_peer_without_iwpmd_is_waited_for_once(guests):
    """Only a full wait is reported, and a short one is only counted."""
    server, client = guests
    daemon = start_iwpmd(client)

    def waits_in_full(port):
        ping(client, server.ip, port, listen(server, server.ip, port))
        return "IW_MAPPER_SILENT" in reasons(client, port)

    before = counted(client, "IW_MAPPER_SILENT")
    assert waits_in_full(7004)
    assert not waits_in_full(7007)
    assert counted(client, "IW_MAPPER_SILENT") == before + 2
    stop_iwpmd(client, daemon)


@pytest.mark.long
def test_peer_that_starts_iwpmd_is_waited_for_again(lab):
    server, client = lab.pair(OURS, OURS, fresh=True)
    asker = start_iwpmd(client)
    ping(client, server.ip, 7010, listen(server, server.ip, 7010))
    daemon = start_iwpmd(server)
    # The answer may be late, and iwpmd passes it on only while the connection lasts.
    heard = asker.output.count("NLMSG_DONE")
    server.start(f"rping -s -a {server.ip} -p 7011")
    server.wait_listening(7011)
    caller = client.start(f"rping -c -a {server.ip} -p 7011")
    wait_until(lambda: asker.output.count("NLMSG_DONE") > heard, "the kernel to take the answer")
    caller.kill()
    stop_iwpmd(server, daemon)
    ping(client, server.ip, 7012, listen(server, server.ip, 7012))
    assert "IW_MAPPER_SILENT" in reasons(client, 7012)
    lab.discard()


def test_only_an_administrator_may_be_the_port_mapper(guests):
    job = guests[0].run("setpriv --reuid=1000 python3 -S -", stdin=IMPOSTOR)
    assert job.stdout.strip() == "1"


def test_connect_timeout_ends_the_tcp_handshake(guests):
    """siw alone would retry its SYN for two minutes, and the run would time out."""
    server, client = guests
    client.run("echo 1000 >/proc/sys/net/rdma_cm/connect_timeout_ms")
    with server.dropping("tcp dport 7005"):
        job = client.start(f"rping -c -C1 -a {server.ip} -p 7005")
        job.expect("timed out|UNREACHABLE", 100)
    client.run("echo 0 >/proc/sys/net/rdma_cm/connect_timeout_ms")
    assert "IW_NO_ANSWER" in reasons(client, 7005)


def test_destroy_ends_the_connect_of_another_thread(guests):
    server, client = guests
    with iwarp.connects_unanswered(client) as began:
        job = client.start(f"exec ucma_limits {server.ip} destroy-connecting")
        job.expect("connecting")
        began()
        job.signal(signal.SIGUSR1)
        job.wait(60)


def test_teardown_ends_with_the_cable_cut(guests):
    server, client = guests
    passive = server.start("rping -s -p 7006")
    server.wait_listening(7006)
    active = client.start(f"stdbuf -oL rping -c -v -a {server.ip} -p 7006")
    active.expect("ping data")
    with server.cable_cut():
        for guest, job in (client, active), (server, passive):
            job.kill()
            guest.wait_for('test -z "$(rdma resource show cm_id; rdma resource show qp)"')


@pytest.mark.long
@pytest.mark.parametrize("ours", [STOCK, CM], ids=["stock", "ours"])
def test_siw_refuses_rstreams_early_data(lab, ours):
    """Why the tests of Debian's programs let servers send first: stock fails alike."""
    server, client = lab.pair(Spec(ours, fabric="siw"))
    server.start("rstream -T b -S 4096 -C 1 -I 1 -p 7200")
    server.wait_listening(7200)
    with iwarp.late_reply(client):
        # Only a blocking connect reports its errno.
        job = client.run(f"rstream -T b -s {server.ip} -S 4096 -C 1 -I 1 -p 7200", check=False)
    assert "rconnect: Invalid argument" in job.output
