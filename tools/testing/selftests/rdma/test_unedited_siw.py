# SPDX-License-Identifier: GPL-2.0
"""iw_cm on Linux's own siw, whose faults the guests' usual one does not have."""
import signal

import pytest
from recorder import counted

from lab import Spec, drivers, wait_until

PORT = 7000
BOUND = ["0.0.0.0", pytest.param("2001:db8::1", marks=pytest.mark.long)]

# At real-time priority, the close nearly always precedes siw's accept.
# A linger of 0 makes it a reset.
PROBE = """
import os, socket, struct
s = socket.socket(socket.AF_INET6 if ":" in {address!r} else socket.AF_INET)
s.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", {reset}, 0))
os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
s.connect((b"{address}", {port}))
s.close()
"""

# An MPA request, and on a signal an RDMA Send of four bytes.
PROMPT_PEER = """
import signal, socket, struct
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
s = socket.create_connection(({address!r}, {port}))
s.sendall(b"MPA ID Req Frame" + struct.pack("!BBH", 0, 1, 0))
signal.sigwait([signal.SIGUSR1])
s.sendall(struct.pack("!HBBIIII4sI", 22, 0x41, 0x43, 0, 0, 1, 0, b"ping", 0))
signal.pause()
"""


def load_unedited_siw(server, client):
    server.write("/tmp/siw.ko", drivers.unedited_siw(server.kernel))
    server.run("rdma link delete siw0; rmmod siw; insmod /tmp/siw.ko\n"
               "rdma link add siw0 type siw netdev eth0")


def probe(guest, address, reset):
    """Fails if nothing listens. True if the probe cost siw its listener."""
    before = counted(guest, "IW_LISTENER_RENEWED")
    guest.run("python3 -S -", stdin=PROBE.format(address=address, port=PORT, reset=reset))
    return counted(guest, "IW_LISTENER_RENEWED") > before


def listens(guest):
    return guest.out(f"ss -Hltn 'sport = {PORT}'")


@pytest.mark.parametrize("bound", BOUND)
def test_a_listener_survives_a_port_scan(lab, bound):
    server, client = lab.pair(Spec(fabric="siw"), setup=load_unedited_siw)
    address = server.ip6 if ":" in bound else server.ip
    listener = server.start(f"exec rping -s -C1 -a {bound} -p {PORT}")
    server.wait_listening(PORT)
    for reset in 0, 1:
        wait_until(lambda: probe(server, address, reset), "a probe that precedes the accept")
    assert "ping data" in client.out(f"rping -c -v -C1 -a {address} -p {PORT}")
    listener.wait()
    assert not listens(server)


@pytest.mark.long
def test_a_listener_survives_a_storm_of_probes(lab):
    server, client = lab.pair(Spec(fabric="siw"), setup=load_unedited_siw)
    listener = server.start(f"exec rping -s -C1 -a {server.ip} -p {PORT}")
    server.wait_listening(PORT)
    before = counted(server, "IW_LISTENER_RENEWED")
    client.run("python3 -S -", 300, stdin="import socket\nfor _ in range(500):\n"
               f"    with socket.socket() as s: s.connect_ex(({server.ip!r}, {PORT}))\n")
    assert counted(server, "IW_LISTENER_RENEWED") > before
    wait_until(lambda: listens(server), "a new socket")
    assert "ping data" in client.out(f"rping -c -v -C1 -a {server.ip} -p {PORT}")
    listener.wait()


@pytest.mark.parametrize("bound", BOUND)
def test_a_message_that_overtakes_the_accept_is_read(lab, bound):
    """siw treats all data alike until its accept ends, so the peer need not await the reply."""
    server, client = lab.pair(Spec(fabric="siw"), setup=load_unedited_siw)
    address = server.ip6 if ":" in bound else server.ip
    listener = server.start(f"exec rping -s -C1 -a {bound} -p {PORT + 1}")
    server.wait_listening(PORT + 1)
    listener.signal(signal.SIGSTOP)
    peer = client.start("exec python3 -S -", PROMPT_PEER.format(address=address, port=PORT + 1))
    server.wait_for("rdma resource show cm_id | grep -q 'state CONNECT'")
    peer.signal(signal.SIGUSR1)
    server.wait_for(f"ss -Htn 'sport = {PORT + 1}' | grep -q '^ESTAB  *28 '")
    listener.signal(signal.SIGCONT)
    listener.expect("Received bogus data, size 4", 40)
