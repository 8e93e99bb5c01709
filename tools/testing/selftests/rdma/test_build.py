# SPDX-License-Identifier: GPL-2.0
"""The build: what it selects, installs and refuses."""
import os
import shutil
import subprocess

import pytest

from lab import ALL, TOP, host, kernel
from lab.build import alone

CORE = "drivers/infiniband/core"
EXPORT = "EXPORT_SYMBOL(iw_cm_listen);"


def make(tree, *arguments):
    environment = {name: os.environ[name] for name in ("PATH", "HOME", "HAWSER_CACHE",
                                                       "XDG_CACHE_HOME") if name in os.environ}
    done = subprocess.run(["make", "-s", *arguments], cwd=tree, env=environment, text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT)
    return done.returncode, done.stdout


def build(tree, *arguments):
    return make(tree, f"KDIR={kernel.get('debian').kdir}", *arguments)


def modules_in(folder):
    return {path.name.split(".")[0] for path in folder.rglob("*.ko*") if path.name[0] != "."}


@pytest.fixture
def tree(tmp_path):
    """A copy of what the modules are built from."""
    for name in ("Makefile", "Kbuild", "Kconfig"):
        shutil.copy(TOP / name, tmp_path)
    for name in ("scripts", "drivers", "include", "net", "samples"):
        shutil.copytree(TOP / name, tmp_path / name)
    yield tmp_path
    shutil.rmtree(tmp_path)


def exporter(tree):
    (path,) = [path for path in (tree / CORE / "iwcm").glob("*.c") if EXPORT in path.read_text()]
    return path


@pytest.mark.parametrize("release, options, message", [
    (None, "", "holds no configured kernel"),
    ("6.1.0-18-amd64", "", "Linux 6.1.0-18-amd64 is not supported"),
    ("6.120.1", "", "Linux 6.120.1 is not supported"),
    ("6.12.9", "CONFIG_INFINIBAND=y\n", "not built with CONFIG_INFINIBAND=m"),
])
def test_unsupported_kernel_gets_one_message(tmp_path, release, options, message):
    if release:
        for name, text in (("generated/utsrelease.h", f'#define UTS_RELEASE "{release}"\n'),
                           ("config/auto.conf", options)):
            (tmp_path / "include" / name).parent.mkdir(parents=True)
            (tmp_path / "include" / name).write_text(text)
    status, output = make(TOP, "modules", f"KDIR={tmp_path}")
    (line,) = [line for line in output.splitlines() if not line.startswith("make: ***")]
    assert status and message in line


def test_help_lists_the_targets():
    targets = [line.split()[0] for line in make(TOP, "help")[1].splitlines() if line]
    assert {"modules", "modules_install", "menuconfig", "test", "demo", "bench"} <= set(targets)


def test_a_parallel_build_links_only_after_it_has_configured():
    _, plan = build(TOP, "-n", "-f", "scripts/Makefile.modules", "BUILD=build", "links")
    assert 0 <= plan.find("--syncconfig") < plan.find("-xtype l -delete")


@pytest.mark.long
def test_kconfig_selects_modules(tree):
    assert build(tree, "defconfig")[0] == 0
    config = (tree / ".config").read_text()
    for name in ("IB_CM", "RDS", "RPCRDMA", "KDAPL"):
        assert f"CONFIG_HAWSER_{name}=m" in config
        config = config.replace(f"CONFIG_HAWSER_{name}=m", f"# CONFIG_HAWSER_{name} is not set")
    (tree / ".config").write_text(config)
    status, output = build(tree)
    assert status == 0, output
    # rdma_cm, rdma_ucm and the RDS transports go with what they depend on.
    assert modules_in(tree / "build") == {"rdma_cmlib", "iw_cm"}


def test_install_leaves_out_test_modules(tmp_path):
    debian = kernel.get("debian")
    folder = tmp_path / "lib/modules" / debian.release
    folder.mkdir(parents=True)
    for name in ("modules.order", "modules.builtin", "modules.builtin.modinfo"):
        (folder / name).touch()
    with alone():
        status, output = make(TOP, "modules_install", "KERNEL=debian", "DOTCONFIG=/dev/null",
                              f"INSTALL_MOD_PATH={tmp_path}")
    assert status == 0, output
    assert modules_in(TOP / "build" / debian.release) > ALL
    assert modules_in(folder / "updates") == modules_in(folder) == ALL
    assert "/updates/" in host("modinfo", "-b", tmp_path, "-k", debian.release, "-n", "rdma_cm")


def test_one_folder_builds_with_what_it_needs():
    with alone():
        status, output = make(TOP, "modules", "KERNEL=debian", "DOTCONFIG=/dev/null", "ONLY=cma")
    assert status == 0, output


def test_missing_export_fails_the_build(tree):
    path = exporter(tree)
    path.write_text(path.read_text().replace(EXPORT, ""))
    status, output = build(tree, "ONLY=iwcm")
    assert status and "iw_cm: export iw_cm_listen is missing" in output


def test_different_crc_fails_the_build(tree):
    # A structure that is complete here, but not in stock, changes every CRC that reaches it.
    path = exporter(tree)
    path.with_name("extra.h").write_text("struct rdma_restrack_root { int extra; };\n")
    path.write_text('#include "extra.h"\n' + path.read_text())
    status, output = build(tree, "ONLY=iwcm")
    assert status and "iw_cm: export iw_cm_listen is 0x" in output


@pytest.mark.parametrize("old, new, what", [
    ("\tu32 qp_num;", "\tu32 extra, qp_num;", "cma_abi.qp_num"),
    ("= 8,", "= 11,", "CMA_ABI_LISTEN"),
])
def test_different_layout_fails_the_build(tree, old, new, what):
    header = tree / CORE / "cma/id_abi.h"
    header.write_text(header.read_text().replace(old, new))
    status, output = build(tree, "ONLY=cma")
    assert status and f"{what} is not as stock ib_core reads it" in output
