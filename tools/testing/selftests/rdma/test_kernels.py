# SPDX-License-Identifier: GPL-2.0
"""Other kernels and processors, and what only the newest kernel has.

"make test-kernels" also runs the other files on each kernel.
"""
import re
from pathlib import Path

import pytest

import workloads
from kdapl_lab import run_against_itself
from lab import ALL, CM, STOCK, Spec, nfs
from rds_lab import ping, streams
from recorder import cmstat, explained
from stack import MODULES, unload

PROCESSORS = ["arm64", "ppc64el", "s390x"]
long = pytest.mark.long


def exchange(server, client):
    workloads.rping(server, client)
    workloads.nfs_files(server, client)
    workloads.rds_messages(server, client)


def rds_over_tcp(*guests):
    in_both(guests, "modprobe rds_tcp")
    with streams(*guests):
        pass
    for guest in guests:
        guest.wait_for("modprobe -r rds_tcp rds", 300)


def in_both(guests, command):
    return [job.wait(300).stdout for job in [guest.start(command) for guest in guests]]


@pytest.mark.parametrize("kernel", ["6.1", "7.3"])
def test_beside_stock_on_the_same_kernel(lab, kernel):
    server, client = lab.pair(Spec(ALL, kernel), Spec(STOCK, kernel))
    exchange(server, client)
    workloads.nfs_files(client, server, "4.1")

    ours, stock = (set(text.split()) for text in in_both(
        (server, client), "modprobe rds_tcp; cd /proc/sys\n"
        "find net/rds net/rdma_ucm net/iw_cm sunrpc -type f"))
    assert len(stock) > 30 and stock <= ours

    # These take several buffers of a dump.
    assert server.out("cmstat counters --prometheus").count("reason=") > 100
    assert server.run(f"rping -c -C1 -a {client.ip} -p 7999", check=False).status
    explained(server, 7999, "NO_LISTENER")
    report = cmstat(server, "status")
    assert report["kernel"].startswith(f"{kernel}.") and report["last_reviewed"]
    assert not report["kernel"].endswith(".0")

    nfs.stop(server)
    for guest in (server, client):
        # Stock gives up on an iWARP device when rds_tcp has a listener's port.
        guest.wait_for("modprobe -r rds_tcp")
        guest.run(f"rdma link del rxe0; modprobe siw; {guest.device_command('siw')}")
        guest.fabrics = ["siw"]
    workloads.rping(server, client)
    unload(server, *reversed(MODULES))


@long
@pytest.mark.parametrize("ours", [(ALL, ALL), (ALL, STOCK), (STOCK, ALL)],
                         ids=["ours", "our-server", "our-client"])
@pytest.mark.parametrize("kernels", [("6.1", "7.3"), ("7.3", "debian"), ("debian", "6.1")],
                         ids="-".join)
def test_between_kernels(lab, kernels, ours):
    server, client = lab.pair(*map(Spec, ours, kernels))
    rds_over_tcp(server, client)
    exchange(server, client)
    workloads.rds_memory(server, client)


@long
@pytest.mark.parametrize("processor", PROCESSORS)
def test_on_another_processor(lab, processor):
    """The peer is a stock PC, so byte order and page size must not show on the wire."""
    # A big-endian rxe understands only its own kind, with stock's modules too.
    peer = processor if processor == "s390x" else "debian"
    other, pc = lab.pair(Spec(ALL, processor, memory=2048), Spec(STOCK, peer))
    exchange(other, pc)
    workloads.rping(pc, other)
    workloads.nfs_files(pc, other, "3")
    workloads.rds_memory(other, pc)
    assert other.run(f"rping -c -C1 -a {pc.ip} -p 7999", check=False).status
    explained(other, 7999, "NO_LISTENER")
    nfs.stop(other)
    unload(other, *reversed(MODULES))


@long
@pytest.mark.parametrize("processor", PROCESSORS)
def test_two_of_ours_with_another_processor(lab, processor):
    other, pc = lab.pair(*(Spec(ALL, kernel, "siw", memory=2048, drivers=("kdapl",))
                           for kernel in (processor, "debian")))
    run_against_itself(other, pc)
    rds_over_tcp(other, pc)
    exchange(other, pc)
    workloads.nfs_files(pc, other)


@long
@pytest.mark.parametrize("processor", ["arm64", "ppc64el"])
def test_another_processors_commands_answer_as_stocks(lab, processor):
    guests = lab.pair(*(Spec(ours, processor, memory=2048) for ours in (CM, STOCK)))
    ours, stock = (job.wait(1200).stdout.splitlines()
                   for job in [guest.start(f"ucma_abi {guest.ip} rxe") for guest in guests])
    assert stock[-1] == "done" and ours == stock


@long
def test_large_pages_cost_rds_no_more_memory(lab):
    guests = lab.pair(Spec(ALL, "ppc64el", memory=2048), Spec(ALL))
    assert in_both(guests, "getconf PAGESIZE") == ["65536\n", "4096\n"]
    workloads.load_rds(*guests)
    large, small = guests
    small.run("for i in $(seq 101 132); do ip address add 192.0.2.$i/24 dev eth0; done")
    ping(small, small.ip, large.ip)
    before = [guest.kernel_kib() for guest in guests]
    small.run(f"for i in $(seq 101 132); do rdsload ask 192.0.2.$i {large.ip} -p 0; done", 600)
    grown = [guest.kernel_kib() - kib for guest, kib in zip(guests, before)]
    print("KiB for 32 connections, with large and with small pages:", *grown)
    assert grown[0] < 2 * grown[1]


def ask_both(guests, scene):
    for guest in guests:
        guest.write("/tmp/service.py", Path(__file__).with_name("ucma_service.py"))
    ours, stock = (guest.out(f"python3 /tmp/service.py {scene(guest)}", 300) for guest in guests)
    assert ours == stock
    return ours


@pytest.mark.parametrize("kernel, outcome", [("debian", "EINVAL"), ("7.3", "ok (77, 18, 5, ")])
def test_a_program_writes_an_event_where_stock_lets_it(lab, kernel, outcome):
    guests = lab.pair(Spec(CM, kernel), Spec(STOCK, kernel))
    assert f"write 18 {outcome}" in ask_both(guests, lambda guest: f"without_infiniband {guest.ip}")


@long
def test_a_service_is_found_by_name_or_number(lab):
    guests = server, _ = lab.pair(Spec(CM, "7.3", "ib"), Spec(STOCK, "7.3", "ib"))
    server.write("/tmp/service.py", Path(__file__).with_name("ucma_service.py"))
    server.run("python3 /tmp/service.py offer")
    answers = ask_both(guests, lambda _: "on_infiniband")
    assert "by name ok (77, 16, 0)" in answers and "route ok (77, 2, 0)" in answers


@pytest.mark.parametrize("ours", [CM, pytest.param(STOCK, marks=long)], ids=["ours", "stock"])
def test_an_id_keeps_to_one_kind_of_device(lab, ours):
    guest = lab.guest(Spec(ours, "7.3", "rxe+siw", drivers=("node_type",)))
    for node_type, devices in ((1, {"rxe0"}), (4, {"siw0"}), (7, {"rxe0", "siw0"})):
        listeners = guest.out(f"modprobe node_type type={node_type}; rdma resource show cm_id\n"
                              "rmmod node_type")
        assert set(re.findall(r"link (\w+)/", listeners)) == devices
    assert "siw0" in guest.out(f"modprobe node_type type=4 address={guest.ip}\n"
                               "rdma resource show cm_id; rmmod node_type")
    assert "Invalid argument" in guest.run("modprobe node_type type=2", check=False).stderr


@pytest.mark.parametrize("ours", [CM, pytest.param(STOCK, marks=long)], ids=["ours", "stock"])
def test_a_container_has_its_own_rxe(lab, ours):
    server, client = lab.pair(Spec(ours, "7.3"), Spec(ours, "7.3"), fresh=True)
    inside = "ip netns exec box"
    client.run("ip netns add box; ip link add link eth0 name mv0 netns box type macvlan\n"
               "ip -n box address add 192.0.2.15/24 dev mv0; ip -n box link set mv0 up\n"
               f"rdma link del rxe0; {inside} rdma link add box0 type rxe netdev mv0")
    job = server.start("rping -s -C 1 -p 7015")
    server.wait_listening(7015)
    assert "ping data" in client.out(f"{inside} rping -c -v -C 1 -a {server.ip} -p 7015")
    job.wait()


@pytest.mark.parametrize("fabric", ["rxe", pytest.param("siw", marks=long)])
def test_a_call_carries_4_mib(lab, fabric):
    """Linux's own client asks for no more than 1 MiB."""
    guest = lab.guest(Spec(ALL, "7.3", fabric))
    nfs.export(guest, "insecure")
    guest.run(f"touch {nfs.EXPORT}/file")
    nfs.start(guest, payload=4 << 20)
    guest.wait_for("grep -x Y /proc/fs/nfsd/v4_end_grace")
    guest.write("/tmp/peer.py", Path(__file__).with_name("nfs_peer.py"))
    guest.run(f"python3 /tmp/peer.py largest_payload {guest.ip}", 300)
