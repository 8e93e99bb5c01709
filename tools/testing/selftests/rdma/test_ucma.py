# SPDX-License-Identifier: GPL-2.0
"""rdma_ucm through raw commands: stock's answers, and the limits that only ours has."""
import difflib
import signal

import pytest

from recorder import counted
from lab import CM, STOCK, Spec, wait_until


def ids(guest):
    return guest.out("rdma resource show cm_id").splitlines()


def start(guest, scenario, pause):
    job = guest.start(f"exec ucma_limits {guest.ip} {scenario}")
    job.expect(pause)
    return job


def finish(job):
    job.signal(signal.SIGUSR1)
    job.wait()


@pytest.mark.parametrize("fabric", ["siw", "rxe"])
def test_answers_match_stock(lab, fabric):
    guests = lab.pair(Spec(ours=CM, fabric=fabric), Spec(ours=STOCK, fabric=fabric))
    jobs = [guest.start(f"ucma_abi {guest.ip} {fabric}") for guest in guests]
    ours, stock = (job.wait(600).stdout.splitlines() for job in jobs)
    if guests[1].kernel.name == "6.1":
        # A RoCE path's packet lifetime was 18 then, and is 16 now.
        stock = [line.replace(" 00021200 ", " 00021000 ").replace(" 00008580 92", " 00008580 90")
                 for line in stock]
    assert stock[-1] == "done" and len(stock) > 1000
    assert not "\n".join(difflib.unified_diff(stock, ours, "stock", "ours", n=1, lineterm=""))


@pytest.fixture
def guest(lab):
    return lab.pair(Spec(ours=CM), Spec(ours=STOCK))[0]


def test_node_and_sysctl(guest):
    assert guest.out("cat /sys/class/misc/rdma_cm/abi_version") == "4"
    assert guest.out("stat -c %a /dev/infiniband/rdma_cm") == "666"
    assert guest.out("cat /proc/sys/net/rdma_ucm/max_backlog") == "1024"
    assert guest.run("echo -1 >/proc/sys/net/rdma_ucm/max_backlog", check=False).status


def test_backlog_holds_and_loses_nothing(guest):
    before = counted(guest, "BACKLOG_FULL")
    job = start(guest, "backlog", "full")
    wait_until(lambda: counted(guest, "BACKLOG_FULL") >= before + 4, "four refusals")
    # The listener, six active ids and two requests; a refused one shows only for a moment.
    wait_until(lambda: len(ids(guest)) == 9, "nine ids")
    finish(job)


def test_listener_migrates_with_its_requests(guest):
    job = start(guest, "migrate-listener", "waiting")
    guest.wait_for("for p in $(pidof ucma_limits); do cat /proc/$p/wchan; done | grep -q poll")
    finish(job)


def test_unread_events_are_bounded(guest):
    """The address is on an interface without an RDMA device, so every resolution fails."""
    guest.run("ip link add d0 type dummy; ip link set d0 up; ip address add 198.51.100.1/24 dev d0")
    assert guest.out(f"ucma_limits {guest.ip} unread", 300) in ("256 queued", "257 queued")
    assert counted(guest, "UCM_EVENTS_UNREAD")


def test_device_removal_needs_no_help(guest):
    job = start(guest, "removal", "ready")
    guest.run("rdma link delete rxe0")
    assert not ids(guest)
    finish(job)
    guest.run("rdma link add rxe0 type rxe netdev eth0")
