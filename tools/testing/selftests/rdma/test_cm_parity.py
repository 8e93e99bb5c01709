# SPDX-License-Identifier: GPL-2.0
"""Early repeats, pacing, orphans and keepalive cost nothing that stock would have had."""
import json
import signal
import time
from itertools import count

import pytest
from lab import CM, STOCK, Spec, wait_until
from recorder import counted
from test_recovery import Service, counter, losing, seen, wait_seen

SECOND = "192.0.2.12"
GIDS = "/sys/class/infiniband/rxe0/ports/1/gids"
PORTS = count(7800)


@pytest.fixture
def pair(lab):
    """A stock server and our client."""
    server, client = lab.pair(Spec(STOCK), Spec(CM))
    client.run(f"ping -c1 -w60 {server.ip}")
    return server, client


def gid_index(guest):
    """Of the guest's IPv4 address, or None."""
    found = guest.run(f"cd {GIDS}; grep -ls ffff:c000:0202 [0-9]", check=False).stdout
    return int(found) if found else None


@pytest.mark.parametrize("service, answer", [("", "REJECTED"), ("-u", "UNREACHABLE")],
                         ids=["connection", "datagram"])
def test_a_far_listener_that_rejects_sees_each_request_once(pair, service, answer):
    server, client = pair
    listener = Service(server, f"-r -d 50 {service}")
    before = counter(client, "tx_retries/req") + counter(client, "tx_retries/sidr_req")
    with server.netem("delay 150ms"), client.netem("delay 150ms"):
        job = listener.connect(client, f"-n 5 {service}")
        # It arrives behind anything that the others left on the cable.
        Service(server).connect(client)
    assert len(seen(job, answer)) == 5
    assert len(seen(listener.job, "CONNECT_REQUEST")) == 5
    assert counter(client, "tx_retries/req") + counter(client, "tx_retries/sidr_req") > before


def test_a_lost_request_is_sent_again_before_stock_would(pair):
    server, client = pair
    service = Service(server)
    client.run("sysctl net.rdma_cm.connect_timeout_ms=4000")
    with losing(server, "req"):
        job = service.connect(client)
    client.run("sysctl net.rdma_cm.connect_timeout_ms=0")
    assert seen(job, "CONNECT_RESPONSE") == [0]


def test_an_orphan_frees_its_gid_index_and_still_closes(lab):
    server, client = lab.pair(Spec(STOCK), Spec(CM), fresh=True)
    service = Service(server)
    for kill_first in True, False:
        index, closed = gid_index(client), len(seen(service.job, "DISCONNECTED"))
        job = service.connect(client)
        with client.cable_cut():
            if kill_first:
                job.kill()
            client.run(f"ip address del {client.ip}/24 dev eth0")
            wait_until(lambda: gid_index(client) is None, "the GID to go")
            if not kill_first:
                job.kill()
            client.wait_for("! rdma resource show cm_id | grep -q .")
            client.run(f"ip address add {client.ip}/24 dev eth0")
            wait_until(lambda: gid_index(client) is not None, "the GID to come back")
        assert gid_index(client) == index
        wait_seen(service.job, "DISCONNECTED", closed + 1)


@pytest.mark.long
def test_keepalive_judges_each_local_address_alone(lab):
    server, client = lab.pair(Spec(STOCK), Spec(CM), fresh=True)
    client.run(f"ip address add {SECOND}/24 dev eth0; sysctl net.rdma_cm.keepalive_ms=700")
    for dead, live in (client.ip, SECOND), (SECOND, client.ip):
        service, jobs = Service(server), {}
        for number, local in enumerate([client.ip, SECOND]):
            client.run(f"ip route replace {server.ip} dev eth0 src {local}")
            jobs[local] = service.connect(client, f"-Q {service.port * 1000 + 600 + number}")
        with server.dropping(f"ip saddr {dead}"):
            wait_seen(jobs[dead], "DISCONNECTED", 1)
            before = counter(client, "rx_msgs/drep")
            wait_until(lambda: counter(client, "rx_msgs/drep") >= before + 4, "more probes")
        assert not seen(jobs[live], "DISCONNECTED")


@pytest.mark.long
def test_a_server_that_dies_while_accepting_costs_one_deadline(lab):
    server, client = lab.pair(Spec(STOCK), Spec(CM), fresh=True)
    service = Service(server, "-d 600000")
    # Only the request and the first few of its early repeats arrive.
    with losing(server, "req", which="numgen inc mod 1000000 > 4"):
        service.call(client).expect("UNREACHABLE -110", 200)
    assert counter(client, "rx_msgs/mra")


@pytest.mark.long
def test_a_flood_delays_no_other_service(lab):
    server, client = lab.pair(Spec(CM), Spec(CM), fresh=True)
    healthy, stopped = next(PORTS), next(PORTS)
    for port in healthy, stopped:
        listener = server.start(f"exec cmload -p {port} -b 128 -Q {port << 10}")
        listener.expect("established")
    listener.signal(signal.SIGSTOP)
    client.start(f"exec cmload -a {server.ip} -p {stopped} -n 4000 -w 4000")
    wait_until(lambda: counter(client, "tx_msgs/req") >= 500, "the flood")
    began = time.monotonic()
    while time.monotonic() < began + 15:
        result = client.out(f"cmload -a {server.ip} -p {healthy} -Q 0x500000", 200)
        # One that is lost in the flood may need stock's second try.
        assert json.loads(result.splitlines()[0])["median_ns"] < 8e9


@pytest.mark.long
def test_requests_that_wait_for_arp_are_not_refused_for_their_number(lab):
    server, client = lab.pair(Spec(CM), Spec(STOCK), fresh=True)
    port, burst = next(PORTS), 450
    server.start(f"exec cmload -p {port} -Q 0x800000").expect("established")
    client.run(f"ip neighbour replace {server.ip} lladdr {server.mac} dev eth0\n"
               "sysctl net.ipv4.conf.eth0.arp_ignore=8")
    server.run("ip neighbour flush dev eth0")
    job = client.start(f"cmload -a {server.ip} -p {port} -n {burst} -w {burst}")
    wait_until(lambda: counted(server, "IB_NO_WAY_BACK") + counted(server, "IB_OVERLOAD") >= burst,
               "ARP to time out")
    client.run("sysctl net.ipv4.conf.eth0.arp_ignore=0")
    assert json.loads(job.wait(200).stdout.splitlines()[0])["failed"] == 0
    assert not counted(server, "IB_OVERLOAD")


@pytest.mark.long
def test_orphans_of_a_vanished_host_do_not_clog_rxe(lab):
    """rxe stops QP1 while 64 of its packets wait for ARP, which takes 3 s to fail."""
    server, client = lab.pair(Spec(STOCK), Spec(CM), fresh=True)
    orphans, port = 150, next(PORTS)
    server.run(f"ip address add {SECOND}/24 dev eth0")
    server.start(f"exec cmload -p {port} -Q 0x800000").expect("established")
    job = client.start(f"exec cmload -a {SECOND} -p {port} -n {orphans} -w 16 -H")
    job.expect("kernel_kib")
    server.run(f"ip address del {SECOND}/24 dev eth0")
    client.run(f"ip neighbour flush to {SECOND}")
    began = time.monotonic()
    job.kill()
    wait_until(lambda: counter(client, "tx_retries/dreq") >= 20, "repeats")
    assert seen(Service(server).connect(client), "CONNECT_RESPONSE") == [0]
    assert counter(client, "tx_retries/dreq") <= 1 + 8 * (time.monotonic() - began)
