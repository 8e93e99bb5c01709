# SPDX-License-Identifier: GPL-2.0
"""The packages and "make install": installed in a chroot, then run in a guest."""
import json
import shutil

import pytest

from debian_root import DebianRoot
from lab import ALL, STOCK, Spec, build, nfs
from lab.cache import TOP, host

PRODUCT = sorted(ALL)
OLD_KERNEL = "6.1.0-9-amd64"

RDS_TO_SELF = """
modprobe rds_rdma
python3 -c '
import socket
rds = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET)
rds.bind(("192.0.2.1", 4000))
rds.sendto(b"again", ("192.0.2.1", 4000))
print(rds.recv(100).decode())'
"""


@pytest.fixture(scope="module")
def packages():
    build.make("deb")
    return build.BUILD / "deb"


def root_with(packages, folder):
    root = DebianRoot(folder)
    for package in packages.glob("hawser-*s_*.deb"):
        shutil.copy(package, root.home)
    return root


def added_modules(root):
    found = root.out(f"find {root.modules}/ -path '*/updates/*' -name '*.ko*' -printf '%f\\n'")
    return sorted(name.split(".")[0] for name in found.split())


def initramfs_has_ours(root):
    listing = root.out(f"lsinitramfs /boot/initrd.img-{root.release}")
    assert "rdma_ucm.ko" in listing
    return "rdma_cmlib.ko" in listing


def copy_modules(root, guest, programs=""):
    """Gives the guest the chroot's whole module tree, with its index."""
    guest.run(f"rm -r {root.modules}; tar -xm -C /",
              stdin=root.archive(f"usr{root.modules} {programs}"))


def boot_from(lab, root, ours, programs=""):
    """A guest with nothing from this checkout, on which NFS and RDS have just worked."""
    guest = lab.guest(Spec(ours=STOCK, load=()))
    guest.restart()
    guest.run("rm /usr/local/bin/*")
    copy_modules(root, guest, programs)
    guest.ours = ours
    guest.run("modprobe rdma_ucm")
    nfs.serve(guest)
    assert guest.out(f"echo hello >{nfs.EXPORT}/file; {nfs.mount_command(guest)}\n"
                     "cat /mnt/file; umount /mnt") == "hello"
    assert guest.out(RDS_TO_SELF) == "again"
    assert {"rdma_cm", "rpcrdma", "rds_rdma"} <= guest.loaded().keys()
    guest.check()
    return guest


def status(guest):
    job = guest.run("cmstat status --json", check=False)
    return job.status, json.loads(job.stdout)


def test_lintian_is_silent(packages):
    changes, = packages.glob("*.changes")
    assert host("lintian", "--fail-on", "error,warning,pedantic", "--pedantic", changes) == ""


def test_install_use_and_purge(lab, packages, tmp_path):
    root = root_with(packages, tmp_path)
    before = root.fingerprint(root.modules), root.fingerprint(f"{root.modules}/kernel")

    assert f"Hawser: installed for Linux {root.release}" in root.out("dpkg -i /root/*.deb")
    assert added_modules(root) == PRODUCT
    assert root.fingerprint(f"{root.modules}/kernel") == before[1]
    signers = root.out(f"modinfo -k {root.release} -F signer {' '.join(PRODUCT)}").splitlines()
    assert signers == ["DKMS module signing key"] * len(PRODUCT)
    assert initramfs_has_ours(root)

    guest = boot_from(lab, root, ALL, "usr/bin/cmstat usr/bin/xz")
    code, report = status(guest)
    assert code == 0, report
    assert {module["on_disk"] for module in report["modules"]} == {"hawser"}
    assert all(module["matches_disk"] for module in report["modules"] if module["loaded"])

    root.run("dpkg --purge hawser-dkms hawser-tools")
    assert root.fingerprint(root.modules) == before[0]
    assert not initramfs_has_ours(root)
    assert root.out("find /usr /var/lib/dkms -name '*hawser*' -o -name 'cmstat*'") == ""

    copy_modules(root, guest)
    code, report = status(guest)
    assert code == 1 and "differ from those on disk" in report["summary"]
    guest.check()
    boot_from(lab, root, STOCK)


def test_an_unsupported_kernel_and_ofed_keep_their_modules(packages, tmp_path):
    root = root_with(packages, tmp_path)
    root.run(f"mkdir -p /lib/modules/{OLD_KERNEL}/kernel /lib/modules/{OLD_KERNEL}/build/include\n"
             f"mkdir -p {root.modules}/updates/dkms\n"
             f"cp $(modinfo -k {root.release} -n ib_core) {root.modules}/updates/dkms")

    output = root.out("dpkg -i /root/*.deb")
    assert f"not installed for Linux {OLD_KERNEL}: only 6.12 is supported" in output
    assert f"not installed for Linux {root.release}: a vendor's RDMA stack (OFED)" in output
    assert added_modules(root) == ["ib_core"]

    # This hook runs when that kernel is upgraded, which must not fail because of us.
    assert "only 6.12 is supported" in root.out(f"/etc/kernel/postinst.d/dkms {OLD_KERNEL}")


def test_a_failed_build_installs_nothing(packages, tmp_path):
    root = root_with(packages, tmp_path)
    before = root.fingerprint(root.modules)
    root.run("dpkg --unpack /root/hawser-dkms*.deb\n"
             "cd /usr/src/hawser-*; echo '#error' >>drivers/infiniband/core/cmlib/main.c")

    failed = root.run("dpkg --configure hawser-dkms", check=False)
    assert failed.returncode and "The stock modules stay in use" in failed.stdout
    assert "make.log" in failed.stdout
    assert root.fingerprint(root.modules) == before
    root.run("dpkg --purge hawser-dkms")


def test_a_part_of_the_set_is_taken_back(tmp_path):
    root = DebianRoot(tmp_path)
    shutil.copy(TOP / "scripts/module-set", root.home)
    root.run(f"mkdir -p /root/built {root.modules}/updates/dkms; cd /root/built\n"
             f"for name in {' '.join(PRODUCT)}; do echo whole >$name.ko; done\n"
             f"cp * {root.modules}/updates/dkms; : >{root.modules}/updates/dkms/rds.ko")

    failed = root.run(f"/root/module-set verify {root.release} /root/built", check=False)
    assert failed.returncode and "rds.ko could not be copied" in failed.stdout
    assert added_modules(root) == []


@pytest.mark.long
def test_make_install_from_a_fresh_clone(lab, tmp_path):
    root = DebianRoot(tmp_path)
    before = root.fingerprint(root.modules)
    host("git", "clone", "-q", TOP, root.home / "hawser")

    root.run("cd /root/hawser; make; make install")
    assert added_modules(root) == PRODUCT
    assert initramfs_has_ours(root)
    assert status(boot_from(lab, root, ALL, "usr/local/bin/cmstat"))[0] == 0

    root.run("cd /root/hawser; make uninstall")
    assert root.fingerprint(root.modules) == before
    assert root.out("find /usr/local -type f") == ""
