# SPDX-License-Identifier: GPL-2.0
"""Each consumer on each adapter model and behind bounce buffers. Stock goes first."""
import kdapl_lab
import pytest
import workloads
from stack import unload

from lab import ADAPTERS, ALL, STOCK, Spec, kunit, nfs

long = pytest.mark.long
IN_MAKE_TEST = {"mlx5-rxe-ours", "irdma-siw-ours"}
# It has no fast registration, so it can only serve; test_adapter_habits.py does that.
MODELS = [(adapter, fabric) for adapter, fabrics in ADAPTERS.items() if adapter != "mthca"
          for fabric in fabrics]


def case(*words):
    name = "-".join(words)
    return pytest.param(words, id=name, marks=[long] * (name not in IN_MAKE_TEST))


@pytest.fixture(scope="module", params=[case(*model, stack) for model in MODELS
                                        for stack in ("stock", "ours")])
def setting(request):
    return request.param


@pytest.fixture
def pair(lab, setting):
    adapter, fabric, stack = setting
    ours = stack == "ours"
    return lab.pair(Spec(ALL if ours else STOCK, adapter=adapter, fabric=fabric,
                         drivers=["kdapl"] * ours))


def test_rping(pair):
    workloads.rping(*pair)


def test_kdapl(pair):
    if not pair[0].ours:
        pytest.skip("stock has no kDAPL")
    kdapl_lab.run_against_itself(*pair)


def test_nvme(pair):
    workloads.nvme_disk(*pair)


def test_nfs(pair):
    workloads.nfs_files(*pair)


def test_nfs_reconnects(pair):
    server, client = pair
    workloads.serve_nfs(server)
    with nfs.mounted(client, server):
        client.run("nfsload write /mnt", 300)
        nfs.stop(server)
        nfs.start(server)
        client.run("nfsload check /mnt", 300)
        assert nfs.transports(client)[0]["connects"] > 1
    server.run(f"rm {nfs.EXPORT}/*")


def use_rds(server, client):
    workloads.rds_messages(server, client)
    # A region is one registration, and cxgb4's have 32 pages.
    small = server.spec.adapter == "cxgb4"
    workloads.rds_memory(server, client, "small_memory_user" if small else "memory_user")
    for guest in server, client:
        if guest.ours:
            unload(guest, "rds_rdma")


def test_rds(pair):
    if not pair[0].ours and pair[0].fabrics == ["siw"]:
        pytest.skip("stock's RDS has no iWARP")
    use_rds(*pair)


@pytest.mark.parametrize("kernel, adapter", [
    ("debian", "mlx5"), *(pytest.param("debug", name, marks=long) for name in ("mlx5", "erdma"))])
def test_bounce_buffers(lab, kernel, adapter):
    """Each mapping is a copy, and the debug kernel checks the use of the DMA API."""
    server, client = lab.pair(Spec(ALL, kernel, adapter=adapter, bounce=True, drivers=["kdapl"]))
    kdapl_lab.run_against_itself(server, client)
    workloads.nfs_files(server, client)
    use_rds(server, client)
    for guest in server, client:
        assert int(guest.out("cat /sys/kernel/debug/swiotlb/io_tlb_used_hiwater")) > 512


@long
@pytest.mark.parametrize("adapter, bounce", [
    ("mlx5", True), ("bnxt_re", False), ("qedr", False), ("irdma", False)])
def test_kdapl_transfers(lab, adapter, bounce):
    """KUnit's reads and writes, at odd offsets and lengths. Its other cases overlap buffers."""
    guest = lab.guest(Spec(ALL, "debug", cpus=2, load=(), adapter=adapter, bounce=bounce),
                      fresh=True)
    guest.run("printf 'kdapl_transfer.rdma_*' >/sys/module/kunit/parameters/filter_glob\n"
              "modprobe kdapl_test; rmmod kdapl_test kdapl", 900)
    results = kunit.parse(guest.dmesg())
    assert results.passed and not results.failed, guest.dmesg()[-20000:]
    guest.check_leaks()
