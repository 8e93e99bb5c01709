# SPDX-License-Identifier: GPL-2.0
"""kDAPL between two guests, and its KUnit tests on iWARP. test_kunit.py runs them on RoCE."""
import re

import iwarp
import pytest

from kdapl_lab import SLOW, await_server, example, example_passed, run_against_itself
from recorder import explained, reasons
from lab import CM, STOCK, Spec, kunit, wait_until

OURS = CM | {"kdapl"}
DAT_CONF = 'ofa-v2-cma u2.0 nonthreadsafe default libdaplofa.so.2 dapl.2.0 "eth0 0" ""\n'
CONN_QUAL = 45248


def ours(fabric):
    return Spec(OURS, fabric=fabric, drivers=["kdapl"])


def dtest(guest, arguments):
    guest.write("/tmp/dat.conf", DAT_CONF)
    return guest.start(f"DAT_OVERRIDE=/tmp/dat.conf dtest -P ofa-v2-cma {arguments}")


def dtest_passed(job, side, peer):
    output = job.wait(SLOW).output
    assert "DAPL Test Complete. PASSED" in output
    assert f"{side.upper()}: RDMA write buffer contains: {peer} RDMA write data..." in output
    # What it read from our window is what it had written there.
    assert f"RCV RDMA read buffer contains: {side} RDMA write data..." in output
    assert "Message PingPong: (100 x" in output


@pytest.fixture(scope="module", params=["rxe", "siw"])
def fabric(request):
    return request.param


@pytest.mark.parametrize("size, writes", [
    (8192, 1000), pytest.param(1 << 20, 20, marks=pytest.mark.long)])
class TestAgainstDtest:
    def test_as_client(self, lab, fabric, size, writes):
        here, there = lab.pair(ours(fabric), Spec(STOCK, fabric=fabric))
        iwarp.let_servers_send_first(here)
        server = dtest(there, f"-b {size} -B {writes}")
        await_server(there)
        client = example(here, f"server={there.ip} size={size} writes={writes}")
        example_passed(here, client, "server")
        dtest_passed(server, "server", "client")

    def test_as_server(self, lab, fabric, size, writes):
        here, there = lab.pair(ours(fabric), Spec(STOCK, fabric=fabric))
        server = example(here, f"size={size} writes={writes}")
        await_server(here)
        client = dtest(there, f"-b {size} -B {writes} -h {here.ip}")
        example_passed(here, server, "client")
        dtest_passed(client, "client", "server")


def test_a_reject_is_explained(lab, fabric):
    """rping brings none of the private data that the example asks for."""
    here, there = lab.pair(ours(fabric), Spec(STOCK, fabric=fabric))
    server = example(here)
    await_server(here)
    there.run(f"busybox nc {here.ip} 15828 </dev/null")
    there.start(f"rping -c -a {here.ip} -p {CONN_QUAL}").expect("REJECTED")
    assert "Protocol error" in server.wait(check=False).output
    assert "REJECTED_HERE" in reasons(here, CONN_QUAL)


def test_against_itself(lab, fabric):
    run_against_itself(*lab.pair(ours(fabric)))


@pytest.mark.parametrize("tolerated", [False, True])
def test_dtest_as_a_server_sends_first(lab, tolerated):
    here, there = lab.pair(ours("siw"), Spec(STOCK, fabric="siw"), fresh=True)
    if tolerated:
        iwarp.let_servers_send_first(here)
    server = dtest(there, "-b 4096 -B 20")
    await_server(there)
    with iwarp.late_reply(here):
        client = example(here, f"server={there.ip} size=4096 writes=20").wait(SLOW, check=False)
    if tolerated:
        example_passed(here, client, "server")
        dtest_passed(server, "server", "client")
    else:
        assert client.status
        explained(here, CONN_QUAL, "IW_DRIVER_FAILED", "server does not send first")


def test_the_example_as_a_server_waits_for_its_client(lab):
    server, client = lab.pair(ours("siw"))
    with iwarp.late_reply(client):
        run_against_itself(server, client)


def test_on_iwarp_the_qualifier_is_a_wildcard_tcp_port(lab):
    server, _ = lab.pair(ours("siw"))
    job = example(server)
    await_server(server)
    # The backlog is the length of the example's dispatcher.
    assert re.match(rf"LISTEN +0 +4 +0\.0\.0\.0(%eth0)?:{CONN_QUAL} ",
                    server.out(f"ss -Hltn 'sport = {CONN_QUAL}'"))
    job.kill()
    server.wait_for("! grep -q kdapl_dtest /proc/modules")


@pytest.mark.quick
def test_data_stands_in_for_a_lost_rtu(lab):
    server, client = lab.pair(ours("rxe"))
    # A UD send whose management attribute is ReadyToUse.
    with server.dropping("udp dport 4791 @th,64,8 0x64 @th,352,16 0x14") as dropped:
        run_against_itself(server, client)
        assert any(dropped())


def test_removing_the_device_under_traffic(lab):
    server, client = lab.pair(ours("rxe"))
    serving = example(server, "writes=1000000")
    await_server(server)
    calling = example(client, f"server={server.ip} writes=1000000")
    wait_until(lambda: "accepting" in server.dmesg(), "the connection")
    server.wait_for("rdma resource show | grep -q 'mr 1'")
    server.run("rdma link del rxe0")
    assert serving.wait(check=False).status
    assert calling.wait(check=False).status
    assert "DEVICE_REMOVED" in reasons(server, CONN_QUAL)
    server.run("rmmod kdapl; rdma link add rxe0 type rxe netdev eth0")


@pytest.mark.long
def test_a_dead_peer_breaks_the_connection(lab, fabric):
    """The example itself would wait two minutes for its write."""
    server, client = lab.pair(ours(fabric), fresh=True)
    example(server, "writes=1000000")
    await_server(server)
    calling = example(client, f"server={server.ip} writes=1000000")
    server.wait_for("test $(cat /sys/class/net/eth0/statistics/rx_bytes) -gt 1000000")
    server.kill()
    assert calling.wait(100, check=False).status
    assert "DAT_NO_PROGRESS" in reasons(client, CONN_QUAL)
    client.run("rmmod kdapl", 20)


@pytest.mark.long
def test_kunit_on_iwarp(lab):
    """The tests use the first device, and their last suite removes it."""
    guest = lab.guest(Spec(OURS - {"rdma_ucm"}, "debug", "siw+rxe", cpus=2, load=()), fresh=True)
    guest.run("modprobe kdapl_test; rmmod kdapl_test kdapl", 900)
    log = guest.dmesg()
    assert "running on siw0" in log
    results = kunit.parse(log)
    assert not results.failed, log[-20000:]
    assert results.skipped == ["kdapl_no_memory.each_allocation_fails_in_turn"]
    guest.check_leaks()
