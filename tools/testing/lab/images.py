# SPDX-License-Identifier: GPL-2.0
"""What a guest boots from: Debian's packages, a kernel's stock modules, and an initramfs."""
from __future__ import annotations

import lzma
import shutil
from functools import cache
from pathlib import Path
from typing import Iterable

from . import apt, drivers
from .cache import cached, digest, host
from .kernel import Kernel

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
    dummy veth macvlan sch_netem nf_tables nft_numgen nft_limit nft_quota nft_reject_inet loop
    tcp_diag virtio_net virtio_blk erofs overlay crc32_generic crc32c_generic cts
    sd_mod target_core_file
""".split()

BOOT_MODULES = ["crc32c_generic", "virtio_blk", "erofs", "overlay"]

FILES = {
    "etc/hosts": "127.0.0.1 localhost\n::1 localhost\n192.0.2.1 server\n192.0.2.2 client\n",
    "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
    "etc/passwd": "_rpc:x:101:65534::/:/bin/false\nstatd:x:102:65534::/:/bin/false\n"
                  "tcpdump:x:103:65534::/:/bin/false\nuser:x:1000:100::/tmp:/bin/sh\n",
    "etc/exports": "",
}


def _merged_usr(tree: Path) -> Path:
    shutil.rmtree(tree, ignore_errors=True)
    for name in ("bin", "sbin", "lib", "lib64"):
        (tree / "usr" / name).mkdir(parents=True)
        (tree / name).symlink_to(f"usr/{name}")
    return tree


def _make_disk(tree: Path) -> None:
    host("mkfs.erofs", "--quiet", "--all-root", "-x-1", tree.parent / "disk", tree)


def _configure(tree: Path) -> None:
    """The little that the packages' own scripts would have done."""
    for name in ("passwd", "group"):
        shutil.copy(tree / f"usr/share/base-passwd/{name}.master", tree / "etc" / name)
    for name, text in FILES.items():
        with (tree / name).open("a") as file:
            file.write(text)
    for name in ("mnt", "share", "opt/busybox", "usr/local/bin"):
        (tree / name).mkdir(parents=True, exist_ok=True)
    for applet in host(tree / "bin/busybox", "--list").split():
        (tree / "opt/busybox" / applet).symlink_to("/bin/busybox")
    (tree / "usr/bin/awk").symlink_to("mawk")
    (tree / "etc/mtab").symlink_to("/proc/self/mounts")
    shutil.rmtree(tree / "var/run", ignore_errors=True)
    (tree / "var/run").symlink_to("/run")
    for name in ("doc", "man", "locale", "info"):
        shutil.rmtree(tree / "usr/share" / name)
    host("/usr/bin/python3", "-m", "compileall", "-q", "--invalidation-mode=unchecked-hash",
         "-s", tree, "-p", "/", *tree.glob("usr/lib/python3.*"))


@cache
def root() -> Path:
    """A folder with the guests' root as a `tree` and as a `disk`."""
    def fill(folder: Path) -> None:
        tree = _merged_usr(folder / "tree")
        apt.unpack(apt.with_dependencies(PACKAGES), tree)
        _configure(tree)
        _make_disk(tree)

    return cached(f"root-{digest(*PACKAGES, *FILES.values())}", "making the guests' root", fill)


def extra_packages(packages: Iterable[str]) -> Path:
    """A tar file of these packages and whatever they need that the root lacks."""
    names = sorted(packages)

    def fill(folder: Path) -> None:
        tree = _merged_usr(folder / "tree")
        apt.unpack(apt.with_dependencies(names + PACKAGES) - apt.with_dependencies(PACKAGES), tree)
        host("tar", "-cf", folder / "tar", "--owner=0", "--group=0", "-C", tree,
             "--exclude=./usr/share/doc", "--exclude=./usr/share/locale", ".")
        shutil.rmtree(tree)

    return cached(f"packages-{digest(root().name, *names)}", f"unpacking {' '.join(names)}",
                  fill) / "tar"


def _copy_debian_modules(kernel: Kernel, target: Path) -> None:
    stock = kernel.kdir.parent / "kernel"
    by_name = {path.name.split(".")[0]: path for path in stock.rglob("*.ko.xz")}
    wanted = [path for entry in DEBIAN_MODULES
              for path in (stock.glob(f"{entry}.ko.xz") if "/" in entry else [by_name[entry]])]
    for path in wanted:
        copy = target / path.relative_to(stock).with_suffix("")
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(lzma.decompress(path.read_bytes()))
            needs = host("modinfo", "-F", "depends", copy).replace(",", " ").split()
            wanted += [by_name[name] for name in needs]


def stock_folder(kernel: Kernel) -> Path:
    """The kernel's /lib/modules/RELEASE, as guests see it."""
    return stock(kernel) / "tree/usr/lib/modules" / kernel.release


@cache
def stock(kernel: Kernel) -> Path:
    """A folder with the kernel's stock modules as a `tree` and as a `disk`."""
    def fill(folder: Path) -> None:
        tree = _merged_usr(folder / "tree")
        modules = tree / "usr/lib/modules" / kernel.release
        if kernel.name == "debian":
            _copy_debian_modules(kernel, modules / "kernel")
            for index in kernel.kdir.parent.glob("modules.*"):
                shutil.copy(index, modules)
        else:
            host("env", "-u", "MAKEFLAGS", "make", "-C", kernel.kdir, f"INSTALL_MOD_PATH={tree}",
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
        shutil.copy(root() / "tree/bin/busybox", tree / "bin")
        shutil.copy(BOOT / "init", tree)
        host("gcc", "-O2", "-Wall", "-Werror", "-o", tree / "agent", BOOT / "agent.c")
        plan = host("modprobe", "-C", "/dev/null", "-d", stock(kernel) / "tree", "-S",
                    kernel.release, "--show-depends", "-a", *BOOT_MODULES)
        modules = dict.fromkeys(Path(line.split()[1]) for line in plan.splitlines()
                                if line.startswith("insmod"))
        for module in modules:
            shutil.copy(module, tree / "modules")
        (tree / "modules/order").write_text("".join(f"{module.name}\n" for module in modules))
        host("sh", "-c", "find . | bin/busybox cpio -o -H newc -R 0:0 >../cpio", cwd=tree)

    key = digest(root().name, stock(kernel).name, *BOOT_MODULES,
                 *(path.read_text() for path in sorted(BOOT.iterdir())))
    return cached(f"initramfs-{key}", f"making the {kernel.name} initramfs", fill) / "cpio"
