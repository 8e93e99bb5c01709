# SPDX-License-Identifier: GPL-2.0
"""A throwaway Debian system to install Hawser in.

dpkg, DKMS, the compiler and the maker of the initramfs are that release's own, over unpacked
packages. A kernel is one of the lab's, with only the modules that guests have. It is entered
in a user namespace, at the host's speed, or in a guest that runs its kernel.
"""
from __future__ import annotations

import hashlib
import shlex
import shutil
import subprocess
from pathlib import Path

from lab import ALL, STOCK, Spec, build, images, kernel
from lab.apt import Archive, merged_usr
from lab.cache import CACHE, LabError, cached, digest, host

PACKAGES = """
    base-files bash coreutils dash diffutils findutils grep gzip libc-bin mawk sed tar util-linux
    mount sysvinit-utils dpkg dkms gcc make libc6-dev libmnl-dev libelf-dev openssl bpftool ccache
    xz-utils zstd linux-base pahole
""".split()

# The maker of the initramfs, its settings, and the command that lists an image.
INITRAMFS = {
    "bookworm": ("initramfs-tools", {
        "initramfs-tools/conf.d/small": "MODULES=list\nCOMPRESSLEVEL=1\n",
        "initramfs-tools/modules": "rdma_ucm\n"}, "lsinitramfs"),
    "trixie": ("dracut", {
        "dracut.conf.d/small.conf": 'dracutmodules="bash kernel-modules"\ndrivers="rdma_ucm"\n'
                                    'hostonly=no\ncompress=cat\nearly_microcode=no\n'},
               "lsinitrd"),
}

MOUNT = """
mount -t overlay -o "$1lowerdir=$2,upperdir=$3/changes,workdir=$3/work" root "$3/root"
cd "$3/root"
for folder in /dev /proc /sys "$4"; do
    mkdir -p ".$folder"; mount --rbind "$folder" ".$folder"
done
"""
ENVIRONMENT = "env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin HOME=/root"

# Compiling takes minutes here, and hours in a guest.
READY_MADE = """#!/bin/sh
[ ! -e /root/break-the-build ] || { echo 'error: as asked'; exit 2; }
for word; do
    case $word in KDIR=*) release=$(basename "${word%/build}") ;; esac
done
[ "$2" = modules ] || exit 0
mkdir -p "build/$release" && tar -xf "/root/$release.tar" -C "build/$release"
"""


def _unpack(tree: Path, release: str) -> None:
    """Unpacks the packages, and does what their own scripts would have."""
    archive, (maker, settings, _) = Archive(release), INITRAMFS[release]
    names = archive.with_dependencies([*PACKAGES, maker])
    archive.unpack(names, merged_usr(tree))
    database = tree / "var/lib/dpkg"
    (database / "info").mkdir(parents=True, exist_ok=True)
    (database / "status").write_text("".join(
        f"{host('dpkg-deb', '-f', package).strip()}\nStatus: install ok installed\n\n"
        for package in archive.download(names)))
    (database / "info/format").write_text("1\n")
    for name in names:
        for suffix in ("", ":amd64"):
            (database / f"info/{name}{suffix}.list").touch()
    for name, text in {"passwd": "root:x:0:0::/root:/bin/sh\n", "group": "root:x:0:\n",
                       **settings}.items():
        (tree / "etc" / name).write_text(text)
    for link, target in (("awk", "mawk"), ("cc", "gcc"), ("which", "which.debianutils")):
        (tree / "usr/bin" / link).symlink_to(target)


def _copy_kernel(tree: Path, modules: Path, packaged: kernel.Kernel) -> None:
    real, guests = packaged.kdir.parent, images.stock_folder(packaged)
    for plain in (guests / "kernel").rglob("*.ko"):
        name = plain.relative_to(guests)
        for stock in (real / name).parent.glob(f"{name.name}*"):
            (modules / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(stock, (modules / name).parent)
    for index in real.glob("modules.*"):
        shutil.copy(index, modules)
    (tree / "boot").mkdir(exist_ok=True)
    shutil.copy(packaged.kdir / ".config", tree / f"boot/config-{packaged.release}")
    shutil.copy(packaged.image, tree / "boot")


def kernel_package(name: str) -> Path:
    """Debian's image package with its own scripts, less the modules that guests lack."""
    packaged = kernel.get(name)

    def fill(folder: Path) -> None:
        tree = folder / "tree"
        (tree / "lib/modules" / packaged.release).mkdir(parents=True, exist_ok=True)
        real, = packaged.origin.archive.download([f"linux-image-{packaged.release}"])
        host("dpkg-deb", "--control", real, tree / "DEBIAN")
        (tree / "DEBIAN/md5sums").unlink()
        _copy_kernel(tree, tree / "lib/modules" / packaged.release, packaged)
        host("dpkg-deb", "--root-owner-group", "-Znone", "--build", tree, folder / "image.deb")

    return cached(f"image-{images.stock(packaged).name}", "trimming a kernel's package",
                  fill) / "image.deb"


class DebianRoot:
    def __init__(self, folder: Path, release: str, kernel_name: str) -> None:
        self.kernel = packaged = kernel.get(kernel_name)
        self.release = packaged.release
        self.modules = f"/lib/modules/{self.release}"
        self.initramfs_lister = INITRAMFS[release][2]
        self._folder = folder

        def fill(cache: Path) -> None:
            tree = cache / "tree"
            _unpack(tree, release)
            modules = tree / "usr/lib/modules" / self.release
            _copy_kernel(tree, modules, packaged)
            (modules / "build").symlink_to(packaged.kdir.resolve())
            (tree / f"boot/initrd.img-{self.release}").touch()
            # This marks the kernel as the lab's, so that scripts/Makefile.modules takes from
            # ccache what the lab has compiled, and leaves out most debug information.
            (tree / "usr/.complete").touch()

        key = digest(images.stock(packaged).name, repr(INITRAMFS[release]), *PACKAGES)
        self._base = cached(f"chroot-{release}-{key}", "making a root to install in", fill) / "tree"
        self._prepare()
        self.run(f"depmod {self.release}")

    def _prepare(self) -> None:
        for name in ("changes/root", "work", "root"):
            (self._folder / name).mkdir(parents=True)

    def run(self, command: str, check: bool = True) -> subprocess.CompletedProcess[str]:
        """Runs `sh -ec command` as root. Its stdout holds both streams."""
        done = self._run(command)
        print(f"$ {command}\n{done.stdout}")
        if check and done.returncode:
            raise LabError(f"{command} failed in the chroot:\n{done.stdout[-6000:]}")
        return done

    def _run(self, command: str) -> subprocess.CompletedProcess[str]:
        ccache = Path(host("ccache", "--get-config", "cache_dir").strip())
        ccache.mkdir(parents=True, exist_ok=True)
        # ccache keeps each locale's objects apart.
        enter = (f'{MOUNT}mkdir -p ".$5"; mount --bind "$5" ".$5"\nexec {ENVIRONMENT} '
                 "CCACHE_DIR=\"$5\" $(env | grep -E '^(LANG|LC_[A-Z]+)=') chroot . sh -ec \"$6\"")
        return subprocess.run(
            ["unshare", "--map-root-user", "--mount", "sh", "-ec", enter, "enter", "userxattr,",
             self._base, self._folder, CACHE, ccache, command],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def out(self, command: str) -> str:
        return self.run(command).stdout.strip()

    def put(self, name: str, data: bytes) -> None:
        """Makes a file in /root."""
        (self._folder / "changes/root" / name).write_bytes(data)

    def archive(self, paths: str) -> bytes:
        """A tar file of the paths."""
        self.run(f"tar -cf /root/archive.tar -C / {paths}")
        return (self._folder / "changes/root/archive.tar").read_bytes()

    def fingerprint(self, folder: str) -> str:
        """Changes when any file under the folder does."""
        listing = self.out(f"find {folder} -type f -exec sha256sum {{}} + | sort")
        return hashlib.sha256(listing.encode()).hexdigest()

    def use_ready_made(self, *kernels: kernel.Kernel) -> None:
        """From now on, make only copies the modules that the lab has built."""
        for packaged in kernels:
            with build.alone():
                built = build.modules(packaged, frozenset(build.FOLDERS.values()))
                tree, pack = build.OBJECTS / packaged.release, self._folder / "ready.tar"
                host("tar", "-cf", pack, "-C", tree, "Module.symvers",
                     *(path.relative_to(tree) for path in built if path.stem in ALL))
            self.put(f"{packaged.release}.tar", pack.read_bytes())
        self.put("make", READY_MADE.encode())
        self.run("install -D /root/make /usr/local/bin/make")

    def enforce_signatures(self) -> str:
        """Returns what to put before a command. This machine's own kernel is left alone."""
        return ("mount -t tmpfs none /sys/module; mkdir -p /sys/module/module/parameters\n"
                "echo Y >/sys/module/module/parameters/sig_enforce\n")


class BootedRoot(DebianRoot):
    def __init__(self, lab, folder: Path, release: str, kernel_name: str) -> None:
        self.guest = lab.guest(Spec(STOCK, kernel_name, memory=3072, load=(), share=CACHE),
                               fresh=True)
        super().__init__(folder, release, kernel_name)

    def _prepare(self) -> None:
        self.guest.run(f"mkdir -p {CACHE} /tmp/changes /tmp/work /tmp/root\n"
                       f"mount --bind /share {CACHE}; set -- '' {self._base} /tmp {CACHE}\n{MOUNT}")

    def _run(self, command: str) -> subprocess.CompletedProcess[str]:
        job = self.guest.run(f"unshare --mount {ENVIRONMENT} chroot /tmp/root sh -ec "
                             f"{shlex.quote(command)} 2>&1", 1800, check=False)
        return subprocess.CompletedProcess(command, job.status, job.stdout)

    def put(self, name: str, data: bytes) -> None:
        self.guest.write(f"/tmp/root/root/{name}", data)

    def enforce_signatures(self) -> str:
        return "echo Y >/sys/module/module/parameters/sig_enforce\n"
