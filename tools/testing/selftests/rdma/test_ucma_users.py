# SPDX-License-Identifier: GPL-2.0
"""One user cannot take all the ids, handles or ports of rdma_ucm."""
from contextlib import contextmanager

import pytest
from recorder import AS_USER, counted, explained

from lab import Spec, wait_until

LIMIT = "net.rdma_ucm.max_user_ids"
PORTS = "net.ipv4.ip_local_port_range"
AS_OTHER = "setpriv --reuid 1001 --regid 100 --clear-groups"
LOW_HANDLES = 65536


@pytest.fixture
def guest(lab):
    return lab.guest(Spec())


@contextmanager
def sysctl(guest, name, value):
    old = guest.out(f"sysctl -n {name}")
    guest.run(f"sysctl '{name}={value}'")
    yield
    guest.run(f"sysctl '{name}={old}'")


def hoard(guest, user, scenario, most):
    """Returns the job, how many it got, its highest handle, and the errno that stopped it."""
    job = guest.start(f"exec {user} ucma_limits {guest.ip} {scenario} {most}")
    job.expect("holding", 600)
    return job, *map(int, job.stdout.split()[:3])


def ping(guest, serving, calling):
    listener = guest.start(f"exec {serving} rping -s -C1 -p 7000")
    guest.wait_listening(7000)
    assert "ping data" in guest.out(f"{calling} rping -c -v -C1 -a {guest.ip} -p 7000")
    listener.wait()


def test_the_limit_is_for_each_user(guest):
    assert int(guest.out(f"sysctl -n {LIMIT}")) > LOW_HANDLES
    with sysctl(guest, LIMIT, 50):
        first, count, _, error = hoard(guest, AS_USER, "hoard-ids", 100)
        assert (count, error) == (50, 24)
        explained(guest, "", "UCM_USER_LIMIT", "The limit is 50", prefix=AS_USER)
        assert hoard(guest, f"{AS_USER} unshare -r", "hoard-ids", 100)[1] == 0
        assert hoard(guest, AS_OTHER, "hoard-ids", 100)[1] == 50
        assert hoard(guest, "", "hoard-ids", 100)[1] == 100
        first.kill()
        _, count, _, error = hoard(guest, AS_USER, "hoard-joins", 100)
        assert (count, error) == (49, 24)


@pytest.mark.long
def test_a_request_beyond_the_limit_is_served_when_there_is_room(guest):
    with sysctl(guest, LIMIT, 10):
        listener = guest.start(f"exec {AS_USER} rping -s -C1 -p 7001")
        guest.wait_listening(7001)
        hog = hoard(guest, AS_USER, "hoard-ids", 100)[0]
        before = counted(guest, "UCM_USER_LIMIT")
        caller = guest.start(f"rping -c -v -C1 -a {guest.ip} -p 7001")
        wait_until(lambda: counted(guest, "UCM_USER_LIMIT") > before, "a refusal")
        hog.kill()
        assert "ping data" in caller.wait().stdout
        listener.wait()


def test_unread_events_count_for_each_user(guest):
    """The address is on an interface without an RDMA device, so every resolution fails."""
    guest.run("ip link add d0 type dummy; ip link set d0 up; ip address add 198.51.100.1/24 dev d0")
    with sysctl(guest, LIMIT, 10):
        assert guest.out(f"{AS_USER} ucma_limits {guest.ip} unread") in ("10 queued", "11 queued")
    guest.run("ip link delete d0")


def test_a_user_who_holds_every_port_stops_no_other(guest):
    with sysctl(guest, PORTS, "40000 40019"):
        assert hoard(guest, AS_USER, "hoard-ports", 100)[1] == 20
        ping(guest, "", "")
        ping(guest, "", AS_OTHER)


@pytest.mark.long
def test_a_user_at_the_default_limit_leaves_low_handles(guest):
    limit = int(guest.out(f"sysctl -n {LIMIT}"))
    before = guest.kernel_kib()
    _, count, _, error = hoard(guest, AS_USER, "hoard-ids", 2 * limit)
    assert (count, error) == (limit, 24)
    assert guest.kernel_kib() - before < guest.spec.memory * 1024 / 4
    for user in AS_OTHER, "":
        job, count, highest, _ = hoard(guest, user, "hoard-ids", 3000)
        assert count == 3000 and highest < LOW_HANDLES
        job.kill()
    ping(guest, AS_OTHER, "")


@pytest.mark.long
def test_librdmacm_works_with_high_handles(guest):
    assert hoard(guest, AS_USER, "hoard-ids", LOW_HANDLES)[2] >= LOW_HANDLES
    ping(guest, AS_USER, AS_USER)
