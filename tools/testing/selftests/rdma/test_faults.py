# SPDX-License-Identifier: GPL-2.0
"""Each allocation and each verbs call fails in turn; see fault_sweep.py.

The short run fails calls 1, 2, 4, 8 and so on. KUnit has more, for the CM and for kDAPL.
"""
import json
from contextlib import contextmanager
from pathlib import Path

import pytest
from stack import MODULES, resources, unload

from lab import ALL, Spec, nfs, wait_until

LONG = pytest.mark.long
ADDRESSES = "".join(f"address add 198.51.100.{i}/24 dev eth0\n" for i in range(1, 41))
ON_RXE = [("rxe", "some"), pytest.param(("rxe", "all"), marks=LONG)]
on_any_fabric = pytest.mark.parametrize("scene", ON_RXE, ids="-".join, scope="module")
on_each_fabric = pytest.mark.parametrize(
    "scene", [*ON_RXE, pytest.param(("siw", "all"), marks=LONG)], ids="-".join, scope="module")


def prepare(guest):
    for name in "fault_sweep.py", "rds_api.py":
        guest.write(f"/tmp/{name}", Path(__file__).with_name(name))
    guest.run("ip -batch -", stdin=ADDRESSES)
    nfs.export(guest)


@pytest.fixture
def guest(lab, scene):
    return lab.guest(Spec(ALL, "debug", scene[0], memory=2048 if scene[1] == "all" else 1024,
                          load=("saboteur",), drivers=("saboteur", "dat_loop")), setup=prepare)


@pytest.fixture
def sweep(guest, scene):
    """Returns the verbs that were failed. Each kind of allocation must have been reached."""
    def run(workload, *faults, module=""):
        if scene[1] == "all" and not module:
            faults += ("slab:rdma_cm", f"slab:{'ib_cm' if scene[0] == 'rxe' else 'iw_cm'}")
        results = json.loads(guest.out(
            f"MODULE={module} python3 -S /tmp/fault_sweep.py {workload} {guest.device} {guest.ip} "
            f"{scene[1]} {' '.join(faults)}", 3000))
        print(workload, module, results)
        assert all(result["failed"] for name, result in results.items() if name != "verbs")
        return set(results.get("verbs", {}).get("sites", ()))

    return run


@pytest.fixture
def nothing_leaks(guest, scene):
    """kmemleak is slow, so in the short run only the last test asks it."""
    @contextmanager
    def check(last=False):
        before = resources(guest)
        yield
        wait_until(lambda: resources(guest) == before, f"the RDMA resources to be {before}")
        if last or scene[1] == "all":
            guest.check_leaks()

    return check


@on_each_fabric
def test_nfs_listen(sweep, nothing_leaks):
    with nothing_leaks():
        sweep("nfs_listen", "verbs", "slab:rpcrdma")


@on_each_fabric
def test_nfs_mount(guest, sweep, scene, nothing_leaks):
    with nothing_leaks(), nfs.tuned(guest, {"rdma_slot_table_entries": 4,
                                            "svc_rdma/max_requests": 4}):
        nfs.start(guest, threads=2)
        verbs = sweep("nfs_mount", "verbs", "slab:rpcrdma")
        nfs.stop(guest)
    # Which verbs the short run meets depends on the order of the two ends.
    assert verbs >= {"create_qp", "map_mr_sg", "post_send"} if scene[1] == "all" else verbs


@on_each_fabric
def test_rds_send(guest, sweep, nothing_leaks):
    with nothing_leaks():
        guest.run("modprobe rds_rdma; cd /proc/sys/net/rds; echo 2000 >max_connections\n"
                  "echo 32 >ib/max_recv_wr; echo 1 >ib/max_send_wr")
        assert sweep("rds_rdma", "verbs", "slab:rds", "slab:rds_rdma", "page:rds")
        unload(guest, "rds_rdma")


@LONG
@on_any_fabric
def test_rds_send_on_tcp(guest, sweep, nothing_leaks):
    with nothing_leaks():
        guest.run("modprobe rds_tcp")
        sweep("rds_tcp", "slab:rds", "slab:rds_tcp", module="rds_tcp")
        guest.run("ip -all netns del")
        unload(guest, "rds_tcp")


@on_each_fabric
def test_dat_connect(guest, sweep, nothing_leaks):
    with nothing_leaks(last=True):
        guest.run("modprobe dat_loop")
        assert sweep("dat", "verbs", "slab:kdapl")
        unload(guest, "dat_loop")


@LONG
@on_any_fabric
def test_module_load(guest, sweep, nothing_leaks):
    unload(guest, *reversed(MODULES))
    with nothing_leaks(last=True):
        for module in MODULES:
            sweep("load", "verbs", "slab:init", module=module)
            guest.run(f"modprobe {module}")
        unload(guest, *reversed(MODULES))
