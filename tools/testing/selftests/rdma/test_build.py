# SPDX-License-Identifier: GPL-2.0
"""The build: what it selects, installs and refuses."""
import os
import re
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
    for name in ("scripts", "compat", "drivers", "include", "net", "samples"):
        shutil.copytree(TOP / name, tmp_path / name)
    yield tmp_path
    shutil.rmtree(tmp_path)


def exporter(tree):
    (path,) = [path for path in (tree / CORE / "iwcm").glob("*.c") if EXPORT in path.read_text()]
    return path


@pytest.mark.parametrize("release, options, message", [
    (None, "", "holds no configured kernel"),
    ("6.12.9", "CONFIG_INFINIBAND=y\n", "not built with CONFIG_INFINIBAND=m"),
])
def test_unsupported_kernel_gets_one_message(tmp_path, release, options, message):
    if release:
        for name, text in (("generated/utsrelease.h", f'#define UTS_RELEASE "{release}"\n'),
                           ("config/auto.conf", options)):
            (tmp_path / "include" / name).parent.mkdir(parents=True)
            (tmp_path / "include" / name).write_text(text)
    assert message in only_message(make(TOP, "modules", f"KDIR={tmp_path}"))


def another_kernel(folder, edits=()):
    """The lab's kernel as if it came from elsewhere, with changes to its headers."""
    debian = kernel.get("debian")
    shutil.copytree(debian.kdir.resolve(), folder / "build", symlinks=False, ignore=(
        lambda _, names: {"scripts", "tools", ".kernelvariables"} & {*names}))
    for name in ("scripts", "tools"):
        (folder / "build" / name).symlink_to((debian.kdir / name).resolve())
    shutil.copy(debian.kdir / ".kernelvariables", folder / "build/variables")
    makefile = folder / "build/Makefile"
    makefile.write_text(f"include {folder}/build/variables\n{makefile.read_text()}")
    (folder / "kernel").symlink_to(debian.kdir.parent / "kernel")
    with (folder / "build/include/generated/autoconf.h").open("a") as header:
        header.writelines(f"#define {old} {new}\n" for old, new in edits)
    return f"KDIR={folder}/build"


def only_message(result):
    status, output = result
    (line,) = [line for line in output.splitlines() if not re.match(r"make\S*: \*\*\*", line)]
    assert status
    return line


@pytest.mark.long
def test_an_untested_kernel_builds_if_it_can_be_checked(tree):
    other = another_kernel(tree / "other")
    (tree / "other/build/vmlinux").rename(tree / "vmlinux")
    assert "cannot be checked: the kernel's image" in only_message(make(tree, other, "ONLY=cmlib"))
    (tree / "vmlinux").rename(tree / "other/build/vmlinux")
    status, output = make(tree, other, "ONLY=cmlib", "CONFIG_DEBUG_INFO_BTF_MODULES=")
    assert status == 0 and "passes every check, but is untested" in output, output


@pytest.mark.parametrize("edit, named", [
    (("timer_shutdown_sync(timer)", "timer_shutdown_sync(timer, int more)"), "TIMER_SHUTDOWN"),
    pytest.param(("genlmsg_cancel(a, b)", "genlmsg_cancel(a, b, int more)"), "genlmsg_cancel",
                 marks=pytest.mark.long)], ids=["probed", "unforeseen"])
def test_a_kernel_that_differs_gets_one_message(tree, edit, named):
    line = only_message(make(tree, another_kernel(tree / "other", [edit]), "ONLY=cmlib"))
    assert "is not supported" in line and named in line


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


@pytest.mark.long
def test_what_differs_from_stocks_btf_fails_the_build(tree):
    changes = {"cma_abi.qp_num": ("cma/id_abi.h", "\tu32 qp_num;", "\tu32 extra, qp_num;"),
               "CMA_ABI_LISTEN": ("cma/id_abi.h", "= 8,", "= 13,"),
               "ib_client_nl_info.port": ("cmlib/core_abi.h", "\tu32 port;", "\tu16 port;"),
               "roce_gid_type_mask_support()": ("cmlib/core_abi.h", "long roce", "int roce")}
    for name, old, new in changes.values():
        header = tree / CORE / name
        header.write_text(header.read_text().replace(old, new))
    status, output = build(tree, "ONLY=cma")
    assert status and all(f"{what} is not as stock ib_core" in output for what in changes), output


def test_an_export_that_stock_lacks_fails_the_build(tree):
    path = exporter(tree)
    path.write_text(path.read_text() + "int iw_cm_extra;\nEXPORT_SYMBOL(iw_cm_extra);\n")
    status, output = build(tree, "ONLY=iwcm")
    assert status and re.search("iw_cm: export iw_cm_extra is .* but stock has none", output)
