# SPDX-License-Identifier: GPL-2.0
"""The packages and "make install": whatever goes wrong, a host keeps one whole set."""
import json

import pytest

from debian_root import BootedRoot, DebianRoot, kernel_package
from lab import ALL, STOCK, Spec, build, kernel, nfs
from lab.cache import TOP, host

PRODUCT = sorted(ALL)
SHADOWING = sorted(ALL - {"rdma_cmlib", "kdapl"})
# Each release with a kernel of its own. Debian 12's 6.12 is the one that arrives later.
SYSTEMS = [("bookworm", "6.1"), ("trixie", "7.3")]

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


def give(root, packages):
    for package in packages.glob("hawser-*s_*.deb"):
        root.put(package.name, package.read_bytes())
    return root


@pytest.fixture(params=[
    pytest.param((*system, booted), id=system[0] + "-booted" * booted,
                 marks=[pytest.mark.long] if booted or system != SYSTEMS[0] else [])
    for booted in (False, True) for system in SYSTEMS])
def root(request, lab, packages, tmp_path):
    *system, booted = request.param
    root = BootedRoot(lab, tmp_path, *system) if booted else DebianRoot(tmp_path, *system)
    root.use_ready_made(root.kernel, kernel.get("debian"))
    return give(root, packages)


def in_use(root, release=None):
    """Whose modules modprobe would load. They must all exist, and be of one set."""
    files = root.out(f"ls $(modinfo -k {release or root.release} -n {' '.join(SHADOWING)})").split()
    assert len(files) == len(SHADOWING)
    owner, = {"ours" if "/updates/hawser/" in file else "stock" for file in files}
    return owner


def is_configured(root, package):
    return root.out(f"dpkg-query -Wf '${{Status}}' {package}") == "install ok installed"


def initramfs_has_ours(root, release=None):
    listing = root.out(f"{root.initramfs_lister} /boot/initrd.img-{release or root.release}")
    assert "rdma_ucm.ko" in listing
    return "rdma_cmlib.ko" in listing


def use(lab, root, ours, programs=""):
    """A guest with the root's modules and nothing of this checkout, on which they have worked."""
    if isinstance(root, BootedRoot):
        guest = root.guest
        guest.run(f"mount --bind /tmp/root{root.modules} {root.modules}\n"
                  "rm /usr/local/bin/*; cp /tmp/root/usr/bin/cmstat /usr/local/bin")
    else:
        guest = lab.guest(Spec(STOCK, root.kernel.name, load=()), fresh=True)
        guest.run(f"rm -r /usr/local/bin/* {root.modules}; tar -xm -C /",
                  stdin=root.archive(f"usr{root.modules} {programs}"))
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


def test_the_rpms_hold_what_the_debs_do(packages, tmp_path):
    build.make("rpm")
    query = ["rpm", "--dbpath", tmp_path, "-qp"]
    for name, folders in (("dkms", ("/usr/src/", "/usr/include/", "/usr/share/hawser/")),
                          ("tools", ("/usr/bin/", "/usr/share/bash-completion/completions/"))):
        rpm, = (build.BUILD / "rpm/RPMS").glob(f"*/hawser-{name}-*.rpm")
        deb, = packages.glob(f"hawser-{name}_*.deb")
        in_rpm = {line.split()[-1] for line in host(*query, "-lv", rpm).splitlines()
                  if line[0] == "-"}
        in_deb = {line.split()[-1][1:] for line in host("dpkg-deb", "-c", deb).splitlines()
                  if line[0] == "-"}
        assert ({path for path in in_rpm if path.startswith(folders)} ==
                {path for path in in_deb if path.startswith(folders)} != set())
    rpm, = (build.BUILD / "rpm/RPMS").glob("*/hawser-dkms-*.rpm")
    for scriptlet in ("POSTTRANS", "PREUN"):
        (tmp_path / "script").write_text(host(*query, "--qf", f"%{{{scriptlet}}}", rpm))
        assert "/scripts/dkms-hook" in (tmp_path / "script").read_text()
        host("shellcheck", "--shell=sh", tmp_path / "script")


def test_the_life_of_a_host(lab, root):
    new = kernel.get("debian")
    before = root.fingerprint(root.modules), root.fingerprint(f"{root.modules}/kernel")

    assert f"Hawser: installed for Linux {root.release}" in root.out("dpkg -i /root/hawser*.deb")
    assert in_use(root) == "ours" and initramfs_has_ours(root)
    assert root.fingerprint(f"{root.modules}/kernel") == before[1]
    signers = root.out(f"modinfo -k {root.release} -F signer {' '.join(PRODUCT)}").splitlines()
    assert signers == ["DKMS module signing key"] * len(PRODUCT)
    assert root.out("dkms status").endswith(": installed")

    code, report = status(use(lab, root, ALL, "usr/bin/cmstat"))
    assert code == 0, report
    assert {module["on_disk"] for module in report["modules"]} == {"hawser"}

    # A kernel for which the build fails is installed all the same, with its own modules.
    root.put("image.deb", kernel_package("debian").read_bytes())
    output = root.out(f"mkdir /lib/modules/{new.release}\n"
                      f"ln -s {new.kdir.resolve()} /lib/modules/{new.release}/build\n"
                      "touch /root/break-the-build; dpkg -i /root/image.deb")
    assert "which keeps its stock modules" in output and "make.log" in output
    assert in_use(root, new.release) == "stock"
    assert is_configured(root, f"linux-image-{new.release}")

    assert f"Hawser: installed for Linux {new.release}" in root.out(
        "rm /root/break-the-build; dpkg -i /root/image.deb")
    assert in_use(root, new.release) == "ours" and initramfs_has_ours(root, new.release)

    root.run("dpkg --purge hawser-dkms hawser-tools")
    assert root.fingerprint(root.modules) == before[0]
    assert in_use(root, new.release) == "stock" and not initramfs_has_ours(root)
    assert root.out("find /usr /etc /var/lib/dkms -name '*hawser*' -o -name 'cmstat*'") == ""


def test_a_host_is_never_left_worse_off(root):
    before = root.fingerprint(f"{root.modules}/kernel")
    hook = f"/etc/kernel/postinst.d/hawser {root.release}"

    def refused(command, message):
        output = root.out(command)
        assert message in output and "Hawser: installed" not in output
        assert in_use(root) == "stock"

    refused("touch /root/break-the-build; dpkg -i /root/hawser-dkms*.deb", "make.log")
    assert is_configured(root, "hawser-dkms")
    root.run("rm /root/break-the-build")

    # A full disk, under the modules and then under the initramfs.
    for folder, message in (("/lib/modules", "the modules could not be copied"),
                            ("/boot", "the initramfs could not be updated")):
        refused(f"rm -rf /root/copy; cp -a {folder} /root/copy; cd /root/copy\n"
                f"mount -t tmpfs -o size=$(($(du -sk . | cut -f1) + 4000))k full {folder}\n"
                f"cp -a . {folder}; cat /dev/zero >{folder}/.filler || :\n"
                f"truncate -s -200K {folder}/.filler; {hook}\n"
                f"ls $(modinfo -k {root.release} -n {' '.join(SHADOWING)}) | grep -c /kernel/ |\n"
                f"grep -qx {len(SHADOWING)}", message)

    ofed = f"{root.modules}/updates/dkms"
    refused(f"mkdir -p {ofed}; cp $(modinfo -k {root.release} -n ib_core) {ofed}\n"
            f"{hook}; rm {ofed}/ib_core*", "a vendor's RDMA stack (OFED)")

    # The same headers, but not from Debian's package.
    refused(f"cp -rs $(realpath {root.modules}/build) /root/other\n"
            "rm /root/other/.kernelvariables\n"
            f"ln -sfn /root/other {root.modules}/build; {hook}", "it is untested")
    assert "Hawser: installed" in root.out(f"touch /etc/hawser/allow-untested; {hook}")
    assert in_use(root) == "ours"
    root.run(f"dkms uninstall $(dkms status | cut -d, -f1) -k {root.release}")
    assert in_use(root) == "stock" and not initramfs_has_ours(root)

    refused(root.enforce_signatures() + hook, "the key of ours is not enrolled")
    if isinstance(root, BootedRoot):
        root.run("modprobe rdma_ucm")
    # Enrolling takes firmware, so this stands in for its list.
    root.put("mokutil", b"#!/bin/sh\nopenssl x509 -inform der -text -in /var/lib/dkms/mok.pub\n")
    assert "Hawser: installed" in root.out(
        f"install /root/mokutil /usr/local/bin; {root.enforce_signatures()}{hook}")
    assert root.fingerprint(f"{root.modules}/kernel") == before


@pytest.mark.long
def test_dkms_compiles_it_and_the_example_builds_outside(lab, packages, tmp_path):
    root = give(DebianRoot(tmp_path, "bookworm", "6.1"), packages)
    assert f"Hawser: installed for Linux {root.release}" in root.out("dpkg -i /root/hawser*.deb")
    root.run("cp -r /usr/share/hawser/kdapl /root; cd /root/kdapl\n"
             f"make RELEASE={root.release} CONFIG_DEBUG_INFO_BTF_MODULES=")

    guest = use(lab, root, ALL, "usr/bin/cmstat root/kdapl/kdapl_dtest.ko")
    code, report = status(guest)
    assert code == 0, report
    assert all(module["matches_disk"] for module in report["modules"] if module["loaded"])
    guest.run("modprobe kdapl")
    assert guest.run("insmod /root/kdapl/kdapl_dtest.ko device=absent", check=False).status
    assert "kdapl_dtest: FAILED: -ENODEV" in guest.dmesg()

    root.run("dpkg --purge hawser-dkms")
    guest.run(f"rm -r {root.modules}; tar -xm -C /", stdin=root.archive(f"usr{root.modules}"))
    code, report = status(guest)
    assert code == 1 and "differ from those on disk" in report["summary"]


@pytest.mark.long
@pytest.mark.parametrize("release, default", [("bookworm", "6.1"), ("trixie", "trixie")])
def test_make_install_from_a_fresh_clone(lab, tmp_path, release, default):
    root = DebianRoot(tmp_path, release, default)
    before = root.fingerprint(root.modules)
    host("git", "clone", "-q", TOP, tmp_path / "changes/root/hawser")

    assert "untested" not in root.out("cd /root/hawser; make; make install")
    assert in_use(root) == "ours" and initramfs_has_ours(root)
    root.run(f"cd /usr/local/share/hawser/kdapl; make RELEASE={root.release} modules clean")
    use(lab, root, ALL)

    root.run("cd /root/hawser; make uninstall")
    assert root.fingerprint(root.modules) == before
    assert root.out("find /usr/local -type f") == ""
    failed = root.run(f"{root.enforce_signatures()}cd /root/hawser; make install", check=False)
    assert failed.returncode and "ours are not signed" in failed.stdout
    assert in_use(root) == "stock"
