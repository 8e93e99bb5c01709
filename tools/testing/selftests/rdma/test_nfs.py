# SPDX-License-Identifier: GPL-2.0
"""Real NFS mounts: ours with ours, and each of our ends with stock's other end."""
import re
import signal
from contextlib import contextmanager

import pytest

from lab import CM, STOCK, Spec, host, nfs

OURS = CM | {"rpcrdma"}
PAIRINGS = {"stock-client": (OURS, STOCK), "stock-server": (STOCK, OURS), "ours": (OURS, OURS)}
VERSIONS = ["3", "4.0", "4.1", "4.2"]

KERBEROS = """
cat >/etc/krb5.conf <<END
[libdefaults]
default_realm = LAB
rdns = false
dns_canonicalize_hostname = false
dns_lookup_kdc = false
permitted_enctypes = aes128-cts-hmac-sha1-96
[realms]
LAB = {
kdc = server
master_key_type = aes128-cts-hmac-sha1-96
supported_enctypes = aes128-cts-hmac-sha1-96:normal
}
END
modprobe -a cts rpcsec_gss_krb5
"""
KDC = """
mkdir -p /var/lib/krb5kdc /etc/krb5kdc
kdb5_util create -s -P lab
kadmin.local <<END
addprinc -randkey nfs/server
addprinc -randkey nfs/client
ktadd nfs/server
ktadd -k /tmp/client.keytab nfs/client
END
krb5kdc; rpc.svcgssd
"""


def serve(server, client):
    nfs.export(server, "sec=sys:krb5:krb5i:krb5p")
    nfs.start(server)


def boot(lab, pairing, fabric):
    """Changing the device is quicker than booting for each fabric."""
    server, client = lab.pair(*(Spec(ours, fabric="none", load=("rdma_rxe", "siw"))
                                for ours in PAIRINGS[pairing]), setup=serve)
    for guest in server, client:
        guest.run(f"""cd /sys/class/infiniband; [ ! -e {fabric}0 ] || exit 0
                      for old in $(ls); do rdma link del $old; done
                      rdma link add {fabric}0 type {fabric} netdev eth0""")
    server.run(f"rm -rf {nfs.EXPORT}/*; chmod 777 {nfs.EXPORT}")
    return server, client


@pytest.fixture(scope="module", ids="-".join,
                params=[(pairing, fabric) for pairing in PAIRINGS for fabric in ("rxe", "siw")])
def setting(request):
    return request.param


@pytest.fixture
def pair(lab, setting):
    return boot(lab, *setting)


def test_sysctls_and_aliases_are_stocks(lab):
    ours, stock = boot(lab, "stock-client", "rxe")
    listing = ("modprobe rpcrdma; modinfo -F alias rpcrdma | sort; cd /proc/sys/sunrpc\n"
               "for name in svc_rdma/rdma_stat_*; do echo 0 >$name; done\n"
               "stat -c '%n %a' rdma_* svc_rdma/*; grep . rdma_* svc_rdma/*\n"
               "for name in rdma_[ims]* svc_rdma/max*; do old=$(cat $name)\n"
               "  for new in 0 1 3 4 6 7 255 256 1023 1024 4095 4096 4097 16384 16385 65536 65537\n"
               "  do echo $new 2>/dev/null >$name && echo $name takes $new; done\n"
               "echo $old >$name; done")
    # Only the three inline sizes start larger.
    assert ours.out(listing) == re.sub(r"(max_inline_\w+|max_req_size):4096", r"\1:5120",
                                       stock.out(listing))

    with nfs.mounted(stock, ours):
        stock.run("dd if=/dev/zero of=/mnt/file bs=8k count=1 oflag=direct\n"
                  "dd if=/mnt/file of=/dev/null bs=8k count=1 iflag=direct")
        sends = nfs.transports(stock)[0]["sends"]
        counters = ours.out("cd /proc/sys/sunrpc/svc_rdma; cat rdma_stat_recv rdma_stat_read "
                            "rdma_stat_write").split()
    assert counters == [str(sends), "1", "1"]


def assert_clean(client):
    """No reconnect or bad message hid behind the right result."""
    for stats in nfs.transports(client):
        assert stats["connects"] == 1 and stats["sends"]
        assert stats["bad_replies"] == stats["bad_xids"] == 0
        # Stock counts each wait for a memory region as a failure.
        assert not stats["failed_marshals"] or "rpcrdma" not in client.ours


@pytest.mark.parametrize("stacks, regions", [("ours", 0), ("stock-server", 2)])
def test_a_page_travels_inline_between_two_of_ours(lab, stacks, regions):
    server, client = boot(lab, stacks, "rxe")
    with nfs.mounted(client, server, "4.2"):
        client.run("head -c 4096 /dev/urandom >/tmp/page; touch /mnt/page")
        before, = nfs.transports(client)
        client.run("dd if=/tmp/page of=/mnt/page bs=4k oflag=direct conv=notrunc\n"
                   "dd if=/mnt/page bs=4k count=1 iflag=direct | cmp - /tmp/page")
        after, = nfs.transports(client)
        client.run("rm /mnt/page")
    assert sum(after[kind] - before[kind]
               for kind in ("read_segments", "write_segments")) == regions


def verify_sizes(server, client, version, options="", ipv6=False):
    with nfs.mounted(client, server, version, options, ipv6):
        client.run("nfsload write /mnt; nfsload check /mnt", 300)
        assert_clean(client)
        stats = nfs.transports(client)
    server.run(f"nfsload check {nfs.EXPORT}; rm {nfs.EXPORT}/*")
    return stats


def versions(*usual):
    return [version if version in usual else pytest.param(version, marks=pytest.mark.long)
            for version in VERSIONS]


@pytest.mark.parametrize("version", versions("3", "4.2"))
def test_sizes(pair, version):
    stats, = verify_sizes(*pair, version)
    assert stats["read_segments"] and stats["write_segments"] + stats["reply_segments"]


@pytest.mark.parametrize("version", versions("3", "4.0"))
def test_long_symlinks_and_a_large_directory(pair, version):
    server, client = pair
    with nfs.mounted(client, server, version):
        client.run("nfsload link /mnt; echo 3 >/proc/sys/vm/drop_caches; nfsload list /mnt", 300)
        assert_clean(client)
        assert nfs.transports(client)[0]["reply_segments"]
    server.run(f"nfsload list {nfs.EXPORT}")


def test_fio_verifies_over_ipv6_with_nconnect(pair):
    server, client = pair
    with nfs.mounted(client, server, "4.1", "nconnect=2", ipv6=True):
        report = client.out(
            "cd /tmp; fio --name=verify --filename=/mnt/fio --size=4M --rw=randwrite --thread "
            "--bsrange=512-128k --bs_unaligned --direct=1 --ioengine=libaio --iodepth=24 "
            "--verify=crc32c --verify_fatal=1 --randseed=1", 300)
        assert "err= 0" in report and re.search(r"READ:.*io=4\d\d\dKiB", report)
        assert_clean(client)
        assert len(nfs.transports(client)) == 2


def recall_delegation(server, client):
    """Returns how many recalls the client answered, as the server counts them."""
    server.run(f"echo before >{nfs.EXPORT}/file\n"
               "cd /sys/kernel/tracing; echo >trace\n"
               "echo 1 >events/nfsd/nfsd_cb_recall_done/enable")
    # NFSv4.1 has no callback path but the backchannel.
    with nfs.mounted(client, server, "4.1"):
        reader = client.start("exec 3</mnt/file; cat <&3; exec sleep 1000")
        reader.expect("before")
        assert "DELEG" in server.out("cat /proc/locks")
        server.run(f"echo after >{nfs.EXPORT}/file")
        server.wait_for("grep nfsd_cb_recall_done /sys/kernel/tracing/trace")
        assert client.out("cat /mnt/file") == "after"
        assert_clean(client)
        reader.kill()
    return len(re.findall("recall_done.*status=0", server.out("cat /sys/kernel/tracing/trace")))


def test_a_delegation_is_recalled_over_the_backchannel(pair):
    assert recall_delegation(*pair) == 1


@contextmanager
def kerberos(server, client):
    """rpc.gssd does not outlive the test, or every later NFSv4 mount would call on it."""
    if client.run("test -e /etc/krb5.keytab", check=False).status:
        server.run(KERBEROS + KDC, 300)
        client.write("/etc/krb5.keytab", server.read("/tmp/client.keytab"))
        client.run(KERBEROS + "mkdir -p /run/rpc_pipefs; mount -t rpc_pipefs none /run/rpc_pipefs")
    gssd = client.start("exec rpc.gssd -f -p /run/rpc_pipefs")
    # The kernel denies access unless both daemons hold their pipes.
    client.wait_for("ls -l /proc/$(pidof rpc.gssd)/fd | grep -q gssd/clntXX/gssd")
    server.wait_for("ls -l /proc/$(pidof rpc.svcgssd)/fd | grep -q auth.rpcsec.init/channel")
    # If it looks while the kernel makes a mount's pipes, it may open the legacy one. That names
    # no encryption types, so it works only once an upcall by the other pipe has named them.
    gssd.signal(signal.SIGSTOP)
    # Once it works on TCP, a refusal is the transport's fault and not a daemon's.
    first = client.start("mount -t nfs -o vers=3,proto=tcp,nolock,sec=krb5p "
                         f"{server.ip}:{nfs.EXPORT} /mnt; ls /mnt; umount /mnt")
    client.wait_for("ls /run/rpc_pipefs/nfs/*/krb5")
    gssd.signal(signal.SIGCONT)
    first.wait()
    yield
    gssd.kill()


@pytest.mark.parametrize("flavour, version", [
    ("krb5p", "4.2"), *(pytest.param(*case, marks=pytest.mark.long) for case in [
        ("krb5", "4.2"), ("krb5i", "4.2"), ("krb5", "3"), ("krb5i", "3"), ("krb5p", "3")])])
def test_kerberos(pair, flavour, version):
    with kerberos(*pair):
        stats, = verify_sizes(*pair, version, f"sec={flavour}")
    if flavour != "krb5":
        assert stats["nomsg_calls"] and stats["reply_segments"] and not stats["write_segments"]


@pytest.mark.quick
def test_one_region_carries_a_megabyte_and_the_server_invalidates_it(lab):
    server, client = boot(lab, "ours", "rxe")
    with nfs.mounted(client, server, options="noacl"):
        before, = nfs.transports(client)
        client.run("dd if=/dev/zero of=/mnt/file bs=1M count=1 oflag=direct\n"
                   "dd if=/mnt/file of=/dev/null bs=1M count=1 iflag=direct")
        after, = nfs.transports(client)
    assert [after[name] - before[name] for name in (
        "read_segments", "write_segments", "local_invalidations")] == [1, 1, 0]


def test_access_lists_arrive_in_sparse_pages(lab):
    """Lists of about 4 KiB fail with stock's transport too, so the inline size is lowered."""
    server, client = boot(lab, "ours", "rxe")
    acl = ("import os, struct; entry = struct.Struct('<HHi').pack; "
           "acl = struct.pack('<I', 2) + entry(1, 6, -1) + "
           "b''.join(entry(2, 4, uid) for uid in range(200)) + "
           "entry(4, 4, -1) + entry(16, 4, -1) + entry(32, 4, -1); "
           "where = '/mnt/file', 'system.posix_acl_access'; ")
    with nfs.tuned(client, {"rdma_max_inline_read": 1024, "rdma_max_inline_write": 1024}):
        with nfs.mounted(client, server):
            client.run(f'touch /mnt/file; python3 -c "{acl} os.setxattr(*where, acl)"')
            assert nfs.transports(client)[0]["nomsg_calls"] == 1
        with nfs.mounted(client, server):
            client.run(f'python3 -c "{acl} assert os.getxattr(*where) == acl"')
            assert_clean(client)


def test_tshark_finds_nothing_malformed(lab):
    server, client = boot(lab, "ours", "rxe")
    with client.capture() as pcap:
        with nfs.mounted(client, server):
            client.run("cd /mnt; dd if=/dev/urandom of=data bs=20001 count=1 oflag=direct\n"
                       "dd if=data of=/dev/null bs=20001 count=1 iflag=direct\n"
                       "nfsload link .; echo 3 >/proc/sys/vm/drop_caches; nfsload list .", 300)
        recall_delegation(server, client)
    fields = ["_ws.malformed", "ip.src", "rpcordma.msg_type", "rpcordma.flow_control",
              "rpcordma.reads_count", "rpcordma.writes_count", "rpcordma.reply_count",
              "rpc.msgtyp"]
    rows = [tuple(line.split("\t")) for line in host(
        "tshark", "-2", "-r", pcap, "-Y", "rpcordma or _ws.malformed", "-T", "fields",
        "-E", "occurrence=f", *(f"-e{field}" for field in fields)).splitlines() if "\t" in line]
    assert not [row for row in rows if row[0]]
    assert {(client.ip, "0", "128", "1", "0", "0"),     # a Read chunk
            (server.ip, "0", "64", "0", "1", "0"),      # a Write chunk
            (server.ip, "1", "64", "0", "0", "1"),      # a Reply chunk
            } <= {row[1:-1] for row in rows}
    # A callback and its reply have seven-word headers, with their own credits.
    assert {(server.ip, "0", "2", "0", "0", "0", "0"),
            (client.ip, "0", "16", "0", "0", "0", "1")} <= {row[1:] for row in rows}


def test_swap(lab):
    server, client = boot(lab, "ours", "rxe")
    with nfs.mounted(client, server):
        client.run("dd if=/dev/zero of=/mnt/swap bs=1M count=16; chmod 600 /mnt/swap\n"
                   "mkswap /mnt/swap; swapon /mnt/swap; mount -t cgroup2 none /sys/fs/cgroup\n"
                   "nfsload swap -; swapoff /mnt/swap; umount /sys/fs/cgroup", 300)
        assert nfs.transports(client)[0]["connects"] == 1
        assert int(client.out("awk '/pswpin/ { print $2 }' /proc/vmstat"))


@pytest.mark.parametrize("client_settings, server_settings", [
    ({"rdma_max_inline_read": 1024, "rdma_max_inline_write": 1024, "rdma_slot_table_entries": 4},
     {"svc_rdma/max_requests": 16384}),
    ({"rdma_max_inline_read": 65536, "rdma_max_inline_write": 65536},
     {"svc_rdma/max_req_size": 65536, "svc_rdma/max_requests": 4}),
    ({"/sys/module/rpcrdma/parameters/max_mr_pages": 1},
     {"/sys/module/rpcrdma/parameters/max_send_sge": 1}),
], ids=["small-inline", "large-inline", "small-regions"])
@pytest.mark.parametrize("fabric", ["rxe", pytest.param("siw", marks=pytest.mark.long)])
def test_extreme_settings(lab, fabric, client_settings, server_settings):
    server, client = boot(lab, "ours", fabric)
    with nfs.tuned(client, client_settings), nfs.tuned(server, server_settings):
        verify_sizes(server, client, "4.1")
