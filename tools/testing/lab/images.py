# SPDX-License-Identifier: GPL-2.0
"""What a guest boots from: Debian's packages, a kernel's stock modules, and an initramfs."""
from __future__ import annotations

import lzma
import shutil
from functools import cache
from pathlib import Path
from typing import Iterable

from . import drivers
from .apt import Archive, merged_usr
from .cache import cached, digest, host
from .kernel import PACKAGED, Kernel
from .toolchain import Toolchain

BOOT = Path(__file__).parent / "boot"

PACKAGES = """
    base-files base-passwd bash busybox-static coreutils dash diffutils findutils grep gzip
    hostname libc-bin mawk mount netbase procps sed tar util-linux kmod strace python3
    iproute2 iputils-ping nftables tcpdump libmnl0
    rdma-core rdmacm-utils ibverbs-utils ibverbs-providers perftest qperf dapl2-utils nvme-cli
    nfs-common nfs-kernel-server rpcbind fio keyutils krb5-kdc krb5-admin-server krb5-user
    opensm ibacm
""".split()

# Debian has 4,000 modules. Guests get these, and what they depend on.
DEBIAN_MODULES = """
    drivers/infiniband/core/* drivers/infiniband/sw/rxe/* drivers/infiniband/ulp/*/*
    drivers/nvme/*/* net/rds/* net/sunrpc/**/* net/9p/* fs/nfs/* fs/nfsd/* fs/9p/* 8021q bonding
    dummy veth vrf macvlan sch_netem nf_tables nft_numgen nft_limit nft_quota nft_reject_inet loop
    tcp_diag virtio_net virtio_blk virtio_pci virtio_console erofs overlay crc32_generic
    crc32c_generic cts authenc krb5enc cmac sd_mod target_core_file configfs
""".split()

# Those that a kernel has as modules.
BOOT_MODULES = """
    crc32_generic crc32c_generic virtio_pci virtio_blk virtio_console erofs overlay
""".split()

FILES = {
    "etc/hosts": "127.0.0.1 localhost\n::1 localhost\n192.0.2.1 server\n192.0.2.2 client\n",
    "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
    "etc/passwd": "_rpc:x:101:65534::/:/bin/false\nstatd:x:102:65534::/:/bin/false\n"
                  "tcpdump:x:103:65534::/:/bin/false\nuser:x:1000:100::/tmp:/bin/sh\n",
    "etc/exports": "",
}


def _make_disk(tree: Path) -> None:
    host("mkfs.erofs", "--quiet", "--all-root", "-x-1", tree.parent / "disk", tree)


def _configure(tree: Path, userland: Archive) -> None:
    """The little that the packages' own scripts would have done."""
    for name in ("passwd", "group"):
        shutil.copy(tree / f"usr/share/base-passwd/{name}.master", tree / "etc" / name)
    for name, text in FILES.items():
        with (tree / name).open("a") as file:
            file.write(text)
    for name in ("mnt", "share", "opt/busybox", "usr/local/bin"):
        (tree / name).mkdir(parents=True, exist_ok=True)
    (tree / "usr/bin/awk").symlink_to("mawk")
    (tree / "etc/mtab").symlink_to("/proc/self/mounts")
    shutil.rmtree(tree / "var/run", ignore_errors=True)
    (tree / "var/run").symlink_to("/run")
    for name in ("doc", "man", "locale", "info"):
        shutil.rmtree(tree / "usr/share" / name)
    Toolchain(userland).run("/usr/bin/python3", "-m", "compileall", "-q", "-s", tree, "-p", "/",
                            "--invalidation-mode=unchecked-hash", *tree.glob("usr/lib/python3.*"))


@cache
def root(userland: Archive) -> Path:
    """A folder with the guests' root as a `tree` and as a `disk`."""
    def fill(folder: Path) -> None:
        tree = merged_usr(folder / "tree")
        userland.unpack(userland.with_dependencies(PACKAGES), tree)
        _configure(tree, userland)
        _make_disk(tree)

    return cached(f"root-{userland}-{digest(*PACKAGES, *FILES.values())}",
                  f"making the guests' root for {userland}", fill)


def extra_packages(userland: Archive, packages: Iterable[str]) -> Path:
    """A tar file of these packages and whatever they need that the root lacks."""
    names = sorted(packages)

    def fill(folder: Path) -> None:
        tree = merged_usr(folder / "tree")
        userland.unpack(userland.with_dependencies(names + PACKAGES) -
                        userland.with_dependencies(PACKAGES), tree)
        host("tar", "-cf", folder / "tar", "--owner=0", "--group=0", "-C", tree,
             "--exclude=./usr/share/doc", "--exclude=./usr/share/locale", ".")
        shutil.rmtree(tree)

    return cached(f"packages-{digest(root(userland).name, *names)}",
                  f"unpacking {' '.join(names)}", fill) / "tar"


def _copy_debian_modules(kernel: Kernel, target: Path) -> None:
    stock = kernel.kdir.parent / "kernel"
    by_name = {path.name.split(".")[0].replace("-", "_"): path for path in stock.rglob("*.ko*")}
    # A name that is not here is built in, on this kernel.
    wanted = [path for entry in DEBIAN_MODULES if "/" in entry
              for path in stock.glob(f"{entry}.ko*")]
    wanted += [by_name[entry] for entry in DEBIAN_MODULES if entry in by_name]
    for path in wanted:
        copy = target / str(path.relative_to(stock)).removesuffix(".xz")
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            data = path.read_bytes()
            copy.write_bytes(lzma.decompress(data) if path.suffix == ".xz" else data)
            needs = host("modinfo", "-F", "depends", copy).replace(",", " ").split()
            wanted += [by_name[name.replace("-", "_")] for name in needs]


def stock_folder(kernel: Kernel) -> Path:
    """The kernel's /lib/modules/RELEASE, as guests see it."""
    return stock(kernel) / "tree/usr/lib/modules" / kernel.release


@cache
def stock(kernel: Kernel) -> Path:
    """A folder with the kernel's stock modules as a `tree` and as a `disk`."""
    def fill(folder: Path) -> None:
        tree = merged_usr(folder / "tree")
        modules = tree / "usr/lib/modules" / kernel.release
        if kernel.name in PACKAGED:
            _copy_debian_modules(kernel, modules / "kernel")
            for index in kernel.kdir.parent.glob("modules.*"):
                shutil.copy(index, modules)
        else:
            kernel.toolchain.run("make", "-C", kernel.kdir, f"INSTALL_MOD_PATH={tree}",
                                 "modules_install")
            (modules / "build").unlink()
        siw = modules / "kernel" / drivers.SIW.folder
        siw.mkdir(parents=True, exist_ok=True)
        shutil.copy(drivers.mended_siw(kernel), siw)
        host("depmod", "-b", tree, kernel.release)
        _make_disk(tree)

    key = digest(kernel.cache_name, repr(drivers.SIW_EDITS), *DEBIAN_MODULES)
    return cached(f"stock-{kernel.name}-{key}",
                  f"collecting the {kernel.name} kernel's modules", fill)


@cache
def initramfs(kernel: Kernel) -> Path:
    def fill(folder: Path) -> None:
        tree = folder / "tree"
        for name in ("bin", "modules"):
            (tree / name).mkdir(parents=True, exist_ok=True)
        shutil.copy(root(kernel.userland) / "tree/bin/busybox", tree / "bin")
        shutil.copy(BOOT / "init", tree)
        toolchain = Toolchain(kernel.userland)
        toolchain.run(toolchain.tool("gcc"), "-O2", "-Wall", "-Werror", "-o", tree / "agent",
                      BOOT / "agent.c")
        present = {path.stem for path in stock_folder(kernel).rglob("*.ko")}
        plan = "".join(host("modprobe", "-C", "/dev/null", "-d", stock(kernel) / "tree", "-S",
                            kernel.release, "--show-depends", name) + "\n"
                       for name in BOOT_MODULES if name in present)
        modules = dict.fromkeys(Path(line.split()[1]) for line in plan.splitlines()
                                if line.startswith("insmod"))
        for module in modules:
            shutil.copy(module, tree / "modules")
        (tree / "modules/order").write_text("".join(f"{module.name}\n" for module in modules))
        host("sh", "-c", 'find . | "$0" cpio -o -H newc -R 0:0 >../cpio',
             root(Archive()) / "tree/bin/busybox", cwd=tree)

    key = digest(root(kernel.userland).name, stock(kernel).name, *BOOT_MODULES,
                 *(path.read_text() for path in sorted(BOOT.iterdir())))
    return cached(f"initramfs-{key}", f"making the {kernel.name} initramfs", fill) / "cpio"
