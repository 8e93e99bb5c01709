# SPDX-License-Identifier: GPL-2.0
"""Seeded random calls to each of our interfaces, from several threads on two CPUs."""
import json
import os

import pytest
from stack import EFFORTS, consult_checker, replace_device, unload

from lab import ALL, Spec, wait_until

SEED = int(os.environ.get("HAWSER_SEED", "1"))
CONNECT, MIGRATE = 6, 18
CONNECT_REQUEST, REJECTED = 4, 8


@pytest.fixture(scope="module", params=EFFORTS)
def effort(request):
    return request.param


@pytest.fixture(scope="module", params=["rxe", pytest.param("siw", marks=pytest.mark.long)])
def fabric(request, effort):
    return request.param


@pytest.fixture
def scale(effort):
    return effort[1]


@pytest.fixture
def guest(lab, effort, fabric):
    guest = lab.guest(Spec(ALL, effort[0], fabric, cpus=2))
    yield guest
    wait_until(lambda: not guest.out("rdma resource show cm_id"), "every id to go")


def counts_of(guest, command):
    counts = json.loads(guest.out(f"{command} {SEED}", 3000))
    print(command, counts)
    return counts


def stress(guest, mode, rounds):
    return counts_of(guest, f"ucma_stress {guest.ip} {mode} {rounds}")


def test_ucma_commands(guest, scale):
    counts = stress(guest, "random", 800 * scale)
    assert counts["commands"][CONNECT] and counts["events"][CONNECT_REQUEST]
    assert sum(map(bool, counts["commands"])) >= 14


def test_migrate_against_destroy(guest, scale):
    counts = stress(guest, "migrate", 150 * scale)
    assert counts["commands"][MIGRATE] and sum(counts["events"])


def test_listener_closes_under_load(guest, scale):
    counts = stress(guest, "listener", 30 * scale)
    assert counts["events"][CONNECT_REQUEST] and counts["events"][REJECTED]


def test_device_removal_under_ucma_commands(guest, scale):
    job = guest.start(f"ucma_stress {guest.ip} random {400 * scale} {SEED + 1}")
    wait_until(lambda: guest.out("rdma resource show cm_id") or job.status is not None, "ids")
    replace_device(guest)
    job.wait(3000)


def test_netlink_requests(guest, scale):
    """Ids come and go, and fail, while they are being listed."""
    churn = guest.start(f"ucma_stress {guest.ip} random {400 * scale} {SEED + 2}")
    counts = counts_of(guest, f"flight_stress {200 * scale}")
    assert counts["records"] and counts["errors"] and counts["abandoned"]
    churn.wait(3000)


def test_rds_calls(guest, scale):
    guest.run("modprobe -a rds_rdma rds_tcp; ip address replace 192.0.2.11/24 dev eth0")
    counts = counts_of(guest, f"rds_stress {guest.ip} 192.0.2.11 {1500 * scale}")
    assert all(counts.values())
    unload(guest, "rds_rdma", "rds_tcp", "rds")
    guest.wait_for("cat /proc/sys/vm/stat_refresh\n"
                   "test $(awk '/nr_foll_pin/ { print $2 }' /proc/vmstat | uniq | wc -l) = 1")


def test_each_ucma_allocation_fails_and_nothing_has_leaked(guest):
    guest.needs_fault_injection()
    guest.run("cd /sys/kernel/debug; echo N >failslab/ignore-gfp-wait\n"
              "for f in fail*/verbose; do echo 0 >$f; done")
    assert stress(guest, "allocations", 1)["faults"] >= 10
    unload(guest, "rdma_ucm", "rdma_cm", "iw_cm", "ib_cm")
    consult_checker(guest)
    guest.run("modprobe rdma_ucm")
