# SPDX-License-Identifier: GPL-2.0
"""Debian's programs and NVMe modules between two guests, with ours at one end or both."""
import json
import re

import iwarp
import pytest

from lab import CM, STOCK, Spec, nvme, wait_until

PAIRINGS = {"ours-ours": (CM, CM), "ours_server": (CM, STOCK), "ours_client": (STOCK, CM),
            "stock-stock": (STOCK, STOCK)}
# mckey's sender exits without waiting for its sends. A pipe of one line, which is no longer
# read after the join, lets it say that it starts sending and holds it when it says that it is done.
HOLD_AT_EXIT = """
import fcntl, os, subprocess, sys
source, sink = os.pipe2(os.O_DIRECT)
fcntl.fcntl(sink, fcntl.F_SETPIPE_SZ, 1)
program = subprocess.Popen(["stdbuf", "-oL", *sys.argv[1:]], stdout=sink)
while b"joined" not in os.read(source, 4096):
    pass
program.wait()
"""
# A REJ, which is that attribute on QP1, and what siw has in its place.
REFUSALS = "udp dport 4791 @th,104,24 1 @th,352,16 0x12", "tcp flags rst"
# Makes a server lose the race to listen, which it otherwise seldom does.
SLOW_CM = "strace -o /dev/null -P /dev/infiniband/rdma_cm -e inject=write:delay_enter=50ms"
ports = iter(range(7100, 8000))


def prepare(*guests):
    for number, guest in enumerate(guests, 1):
        iwarp.let_servers_send_first(guest)
        if guest.netdev == "eth0":
            guest.run(f"ip link add v5 link eth0 up type vlan id 5\n"
                      f"ip address add 198.51.100.{number}/24 dev v5")


def only_on(*fabrics):
    def mark(test):
        test.fabrics = fabrics
        return test
    return mark


# For what fails on siw with stock too. It has no UD, for one.
not_on_siw = only_on("rxe", "ib")


def pytest_generate_tests(metafunc):
    """On InfiniBand stock is asked too, since the link layer is the lab's own."""
    networks = [pytest.param((fabric, name), id=f"{fabric}-{name}",
                             marks=[pytest.mark.long] * (fabric == "ib"))
                for fabric in getattr(metafunc.function, "fabrics", ["rxe", "siw", "ib"])
                for name in PAIRINGS if name != "stock-stock" or fabric == "ib"]
    metafunc.parametrize("network", networks, indirect=True)


@pytest.fixture(scope="module")
def network(request):
    return request.param


@pytest.fixture
def pair(lab, network):
    fabric, pairing = network
    return lab.pair(*(Spec(ours, fabric=fabric) for ours in PAIRINGS[pairing]), setup=prepare)


def converse(pair, serve, call, port=None):
    """Runs a server and a client program to their ends, and returns what each printed."""
    server, client = pair
    port = port or next(ports)
    job = server.start(serve.format(port=port))
    server.wait_listening(port)
    answer = client.run(call.format(port=port, ip=server.ip))
    return job.wait().output, answer.output


def rping(pair, bind, target):
    _, answer = converse(pair, f"rping -s -V -C 5 -S 3000 -a {bind} -p {{port}}",
                         f"rping -c -V -v -C 5 -S 3000 -a {target} -p {{port}}")
    assert re.findall(r"ping data: rdma-ping-(\d)", answer) == list("01234")


@pytest.mark.quick
def test_rping_ipv4(pair):
    rping(pair, "0.0.0.0", pair[0].ip)


def test_rping_ipv6(pair):
    rping(pair, pair[0].ip6, pair[0].ip6)


@not_on_siw
def test_rping_ipv4_to_an_ipv6_wildcard(pair):
    rping(pair, "::", pair[0].ip)


def test_rping_link_local(pair):
    address = f"{pair[0].link_local}%{pair[0].netdev}"
    rping(pair, address, address)


@only_on("rxe", "siw")
def test_rping_vlan(pair):
    rping(pair, "198.51.100.1", "198.51.100.1")


@not_on_siw
def test_rping_with_its_own_qp(pair):
    _, answer = converse(pair, "rping -s -q -C 1 -p {port}",
                         "rping -c -q -v -C 1 -a {ip} -p {port}")
    assert "rdma-ping-0" in answer


def test_ucmatose_migrates(pair):
    options = "-m -c 4 -C 5 -t 32 -p {port}"
    for text in converse(pair, f"ucmatose {options}", f"ucmatose -s {{ip}} {options}"):
        assert "migrating to new event channel" in text
        assert "return status 0" in text


@not_on_siw
def test_udaddy(pair):
    for text in converse(pair, "udaddy -c 2", "udaddy -c 2 -s {ip}", port=7174):
        assert "data transfers complete" in text


@not_on_siw
def test_mckey(pair):
    server, client = pair
    receiver = server.start(f"stdbuf -oL mckey -m 239.1.2.3 -b {server.ip}")
    receiver.expect("joined")
    sender = client.start(f"exec python3 -S - mckey -s -m 239.1.2.3 -b {client.ip}", HOLD_AT_EXIT)
    assert "data transfers complete" in receiver.wait().output
    sender.kill()


def test_rdma_client(pair):
    served, answer = converse(pair, "rdma_server -p {port}", "rdma_client -s {ip} -p {port}")
    assert "end 0" in served and "end 0" in answer


def test_rdma_xclient(pair):
    served, answer = converse(pair, "rdma_xserver -p {port}", "rdma_xclient -s {ip} -p {port}")
    assert "end 0" in served and "end 0" in answer


@pytest.mark.parametrize("program", ["rstream", "riostream"])
def test_rsockets(pair, program):
    options = "-T v -T b -S 4096 -C 10 -I 2 -p {port}"
    _, answer = converse(pair, f"{program} {options}", f"{program} -s {{ip}} {options}")
    assert re.search(r"^custom +4k +10 +2 ", answer, re.M)


def test_rcopy(pair):
    server, client = pair
    port = next(ports)
    server.start(f"rcopy -p {port}")
    server.wait_listening(port)
    client.run(f"rcopy /bin/busybox {server.ip}:/tmp/{port} -p {port}")
    server.wait_for(f"cmp /bin/busybox /tmp/{port}")


def test_cmtime(pair):
    server, client = pair
    port = next(ports)
    server.start(f"cmtime -p {port}")
    server.wait_listening(port)
    answer = client.run(f"cmtime -s {server.ip} -c 10 -p {port}").output
    assert re.search(r"^disconnect +:", answer, re.M) and "error" not in answer


@only_on("rxe", "siw")
@pytest.mark.parametrize("program", ["ib_send_bw", "ib_write_bw", "ib_read_bw"])
def test_perftest(pair, program):
    server, client = pair
    port = next(ports)
    command = f"stdbuf -oL {program} -R -F -d {server.device} -s 4096 -n 20 -p {port}"
    # perftest's client makes its second connection without waiting for the server to listen.
    # With no refusal to hear, it repeats the request until the server does.
    job = server.start(f"{SLOW_CM} {command}" if program == "ib_send_bw" else command)
    server.wait_listening(port)
    # Not as they leave the server: a send that is refused there kills rxe's QP1.
    with client.dropping(*REFUSALS):
        assert re.search(r"^ 4096 +20 ", client.out(f"{command} {server.ip}"), re.M)
    job.wait()


def ids(guest, port):
    return [entry for entry in json.loads(guest.out("rdma -j resource show cm_id"))
            if f":{port}" in entry["src-addr"] + entry.get("dst-addr", "")]


def test_rdma_resource_shows_ids(pair):
    server, client = pair
    port = next(ports)
    jobs = [server.start(f"exec rping -s -a {server.ip} -p {port}")]
    server.wait_listening(port)
    jobs.append(client.start(f"exec stdbuf -oL rping -c -v -a {server.ip} -p {port}"))
    jobs[1].expect("ping data")
    jobs[1].signal(19)

    (active,) = ids(client, port)
    passive = {entry["state"]: entry for entry in ids(server, port)}
    assert passive.keys() == {"LISTEN", "CONNECT"}
    assert active["state"] == "CONNECT"
    assert active["dst-addr"] == passive["CONNECT"]["src-addr"] == f"{server.ip}:{port}"
    assert active["src-addr"] == passive["CONNECT"]["dst-addr"]
    for guest, entry in ((client, active), (server, passive["CONNECT"])):
        assert (entry["comm"], entry["ps"], entry["qp-type"]) == ("rping", "TCP", "RC")
        assert entry["lqpn"] in [qp["lqpn"] for qp in json.loads(guest.out("rdma -j res show qp"))]

    for job in jobs:
        job.kill()
    wait_until(lambda: not ids(client, port) and not ids(server, port), "the ids to go")


def test_nvme(pair):
    server, client = pair
    nvme.attach(server, client)
    digest = client.out("head -c 8M /dev/urandom >/tmp/data\n"
                        "dd if=/tmp/data of=/dev/nvme0n1 bs=256k oflag=direct\n"
                        "dd if=/dev/nvme0n1 bs=64k iflag=direct | cmp - /tmp/data\n"
                        "md5sum </tmp/data")
    assert server.out("md5sum </tmp/disk") == digest
    nvme.detach(server, client)
    wait_until(lambda: not ids(client, 4420) and not ids(server, 4420), "the ids to go")
