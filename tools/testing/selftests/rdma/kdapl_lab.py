# SPDX-License-Identifier: GPL-2.0
"""Runs the kDAPL example, in guests that have drivers=["kdapl"]."""
from lab import wait_until

SLOW = 600


def example(guest, arguments=""):
    return guest.start(f"modprobe kdapl_dtest device={guest.device} {arguments}\n"
                       "rmmod kdapl_dtest")


def await_server(guest):
    guest.wait_for("ss -Hltn 'sport = 15828' | grep -q .")


def example_passed(guest, job, peer):
    job.wait(SLOW)
    wait_until(lambda: "kdapl_dtest: PASSED" in guest.dmesg(), "the example's verdict")
    assert f'the peer wrote "{peer} RDMA write data..."' in guest.dmesg()
    # Nothing is left on the device.
    guest.wait_for("! rdma resource show | grep -Eq 'cm_id [1-9]|mr [1-9]'")


def run_against_itself(server, client):
    serving = example(server, "size=4096 writes=20")
    await_server(server)
    calling = example(client, f"server={server.ip} size=4096 writes=20")
    example_passed(client, calling, "server")
    example_passed(server, serving, "client")
