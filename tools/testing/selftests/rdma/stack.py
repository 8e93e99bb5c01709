# SPDX-License-Identifier: GPL-2.0
"""The whole set of our modules in a guest, and what it holds."""
import json

import pytest

# In an order in which they can be loaded.
MODULES = ["rdma_cmlib", "ib_cm", "iw_cm", "rdma_cm", "rdma_ucm", "rpcrdma", "rds", "rds_rdma",
           "rds_tcp", "kdapl"]

# Seconds for any teardown, in an emulated guest with checkers. Waiting out a peer takes 74 or more.
TEARDOWN = 60

# The kernel, and how many times longer than in "make test".
EFFORTS = [pytest.param(("debug", 1), id="brief"),
           pytest.param(("debug", 10), id="debug", marks=pytest.mark.long),
           pytest.param(("kcsan", 10), id="kcsan", marks=pytest.mark.long)]


def unload(guest, *modules):
    guest.wait_for(f"for m in {' '.join(modules)}; do\n"
                   "test ! -d /sys/module/$m || rmmod $m; done", TEARDOWN)


def replace_device(guest):
    guest.run(f"rdma link del {guest.device}", TEARDOWN)
    guest.run(guest.device_command(guest.fabrics[0]))


def resources(guest):
    """How many PDs, CQs, QPs, ids and MRs the first device has."""
    return json.loads(guest.out("rdma --json resource show"))[0]


def consult_checker(guest):
    """kmemleak must find nothing, and KCSAN must have been looking."""
    if guest.spec.kernel == "debug":
        guest.check_leaks()
    elif guest.spec.kernel == "kcsan":
        watched = int(guest.out("sed -n 's/^setup_watchpoints: //p' /sys/kernel/debug/kcsan"))
        print(f"KCSAN watched {watched} accesses")
        assert watched
