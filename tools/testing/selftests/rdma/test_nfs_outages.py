# SPDX-License-Identifier: GPL-2.0
"""An outage, a lost link or a signal costs no more than it must, and nothing waits for ever."""
import time

import pytest
from stack import replace_device
from test_nfs_recovery import connects, start_held_write
from recorder import reasons

from lab import CM, STOCK, Spec, nfs, wait_until

OURS = CM | {"rpcrdma"}
LONG = pytest.mark.long
FABRICS = ["rxe", pytest.param("siw", marks=LONG)]
XPRTS = "/sys/kernel/sunrpc/xprt-switches/*/xprt-*-rdma"


def pair(lab, fabric="rxe", ends="oo", setup=nfs.serve):
    return lab.pair(*(Spec(OURS if end == "o" else STOCK, fabric=fabric) for end in ends),
                    setup=setup)


def assert_written(server, client):
    assert server.read(f"{nfs.EXPORT}/file") == client.read("/tmp/data")


def wait_until_ignored(server, hits):
    """nfsd counts a duplicate as a hit even if it drops it, because the first still runs."""
    wait_until(lambda: cache_hits(server) > hits, "the duplicate")


def cache_hits(server):
    return int(server.out("awk '/^cache hits/ { print $3 }' /proc/fs/nfsd/reply_cache_stats"))


def test_mountstats_counts_the_regions_that_a_link_starts_with(lab):
    server, client = pair(lab)
    with nfs.mounted(client, server):
        regions = client.out("rdma resource show mr").count("rpcrdma")
        assert nfs.transports(client)[0]["mrs_allocated"] == regions > 0


def test_teardown_has_a_rescuer(lab):
    server, client = pair(lab)
    client.run("modprobe rpcrdma; grep -q '^kworker/R-rpcrd' /proc/[0-9]*/comm")


@pytest.mark.parametrize("fabric", FABRICS)
def test_an_interrupted_call_leaves_the_link_to_the_others(lab, fabric):
    """A long SYMLINK has a Read chunk. Its late reply invalidates that region once more."""
    server, client = pair(lab, fabric)
    with nfs.tuned(client, {"rdma_max_inline_write": 1024}), nfs.mounted(client, server):
        # This leaves the name known to be free, so that no LOOKUP is held in its place.
        client.run("! stat /mnt/link")
        holder = nfs.hold(server, nfs.EXPORT)
        link = client.start("exec ln -sT $(printf %4000s | tr ' ' x) /mnt/link")
        wait_until(lambda: nfs.transports(client)[0]["read_segments"], "the call")
        nfs.wait_until_held(server)
        link.kill()
        assert nfs.transports(client)[0]["local_invalidations"] == 1
        holder.kill()
        wait_until(lambda: nfs.transports(client)[0]["bad_xids"], "the late reply")
        client.run("nfsload write /mnt; nfsload check /mnt", 300)
        assert connects(client) == 1
    server.run(f"rm {nfs.EXPORT}/*")


def test_an_ignored_resend_is_sent_once_more(lab):
    server, client = pair(lab)
    server.wait_for("grep -x Y /proc/fs/nfsd/v4_end_grace")
    with nfs.mounted(client, server, "4.0", "timeo=30"):
        holder, write = start_held_write(server, client)
        hits = cache_hits(server)
        replace_device(client)
        wait_until_ignored(server, hits)
        holder.kill()
        write.wait()
    assert_written(server, client)


@LONG
def test_an_ignored_resend_holds_up_no_other_call(lab):
    server, client = pair(lab)
    with nfs.mounted(client, server, options="timeo=6000"):
        holder, write = start_held_write(server, client)
        hits = cache_hits(server)
        replace_device(client)
        wait_until_ignored(server, hits)
        client.run("for i in 1 2 3; do stat -f /mnt & done; wait")
        assert write.status is None and connects(client) == 2
        holder.kill()
        # This spares the test the wait for timeo.
        replace_device(client)
        write.wait()


@LONG
@pytest.mark.parametrize("fabric", ["rxe", "siw"])
def test_a_waiting_call_keeps_its_link_through_a_cut(lab, fabric):
    """On a new link the call would be a duplicate, and wait out its timeo."""
    server, client = pair(lab, fabric)
    with nfs.mounted(client, server, options="timeo=6000"):
        holder, write = start_held_write(server, client)
        with client.cable_cut():
            wait_until(lambda: "is down" in client.dmesg(), "the client to notice")
            client.run("sleep 6")
        # Long enough for a probe to fail.
        client.run("sleep 8")
        holder.kill()
        write.wait()
        assert connects(client) == 1
        assert "is up after" in client.dmesg()
    assert_written(server, client)


@LONG
def test_a_slow_server_that_filters_ping_is_not_called_down(lab):
    server, client = lab.pair(Spec(OURS), setup=nfs.serve, fresh=True)
    with server.dropping("icmp type echo-request") as dropped, nfs.mounted(client, server):
        holder, write = start_held_write(server, client)
        wait_until(lambda: dropped()[0] > 16, "pings")
        holder.kill()
        write.wait()
        assert connects(client) == 1
    assert "is down" not in client.dmesg()


def serve_with_long_leases(server, client):
    nfs.export(server)
    server.run(f"rpc.nfsd -V 3 -V 4.0 -G 10 -L 600 --rdma={nfs.PORT} 8\n{nfs.END_GRACE}")


@LONG
@pytest.mark.parametrize("fabric, ends, version", [
    ("rxe", "oo", "4.2"), ("rxe", "os", "4.1"), ("rxe", "so", "4.2"), ("siw", "oo", "4.1")])
def test_an_idle_link_carries_a_recall_after_a_cut(lab, fabric, ends, version):
    """A lost recall would wait for the lease, which the client renews only after 400 s."""
    server, client = pair(lab, fabric, ends, serve_with_long_leases)
    server.run(f"echo before >{nfs.EXPORT}/file")
    with nfs.mounted(client, server, version):
        reader = client.start("exec 3</mnt/file; cat <&3; exec sleep 1000")
        reader.expect("before")
        assert "DELEG" in server.out("cat /proc/locks")
        with client.cable_cut():
            server.run("sleep 32")
        server.run(f"echo after >{nfs.EXPORT}/file", 30)
        assert client.out("cat /mnt/file") == "after"
        assert connects(client) == 1
        reader.kill()


@LONG
def test_siw_does_not_sleep_through_the_end_of_a_cut(lab):
    """Each end's TCP has data to repeat, and is left with 20 s or more of its backoff."""
    server, client = pair(lab, "siw")
    backed_off = r"ss -Htno 'sport = {0} or dport = {0}' | grep -E '\(on,([2-5][0-9]sec|1min)'"
    with nfs.mounted(client, server, options="timeo=6000"):
        holder, write = start_held_write(server, client)
        # With ARP failing too, TCP would not back off.
        with client.dropping(f"ip saddr {server.ip}"), server.dropping(f"ip saddr {client.ip}"):
            holder.kill()
            ask = client.start("stat -f /mnt")
            wait_until(lambda: all(not guest.run(backed_off.format(nfs.PORT), check=False).status
                                   for guest in (server, client)), "TCP to back off", 240)
        write.wait(12)
        ask.wait(12)
        assert connects(client) == 1


def serve_with_one_thread(server, client):
    nfs.export(server)
    nfs.start(server, threads=1)


@LONG
def test_attempts_do_not_pile_up_on_a_busy_server(lab):
    server, client = pair(lab, ends="so", setup=serve_with_one_thread)
    with nfs.mounted(client, server, options="timeo=6000"):
        holder, write = start_held_write(server, client)
        replace_device(client)
        wait_until(lambda: "RPC_CONNECT_STALLED" in reasons(client), "a reconnect")
        client.run("sleep 10")
        ids = server.out("rdma resource show cm_id").splitlines()
        # The link that was lost, and one attempt.
        assert 1 <= sum("LISTEN" not in line for line in ids) <= 2, ids
        holder.kill()
        write.wait()
    assert_written(server, client)


def mount_with_a_dead_second_path(server, client):
    """Returns the second transport's folder, and calls that are stuck on it."""
    client.run(nfs.mount_command(server, "4.1", "nconnect=2,noac") + "; stat -f /mnt /mnt")
    second = client.out(f"dirname $(grep -l main_xprt=0 {XPRTS}/xprt_info)")
    client.run(f"echo 192.0.2.3 >{second}/dstaddr")
    calls = client.start("for i in $(seq 8); do stat -f /mnt & done; wait")
    wait_until(lambda: "RPC_CONNECT_STALLED" in reasons(client), "the connect to stall")
    client.wait_for("[ $(pgrep -cx stat) -le 4 ]")
    assert calls.status is None
    return second, calls


@LONG
@pytest.mark.parametrize("fabric", ["rxe", "siw"])
@pytest.mark.parametrize("cure", ["echo 192.0.2.1 >dstaddr",
                                  "echo offline >xprt_state; echo remove >xprt_state"],
                         ids=["readdress", "remove"])
def test_a_transport_can_be_managed_while_it_connects(lab, fabric, cure):
    server, client = lab.pair(Spec(OURS, fabric=fabric), setup=nfs.serve, fresh=True)
    server.run("ip address add 192.0.2.3/24 dev eth0")
    with server.dropping("ip daddr 192.0.2.3"):
        second, calls = mount_with_a_dead_second_path(server, client)
        client.run(f"cd {second}; {cure}", 20)
        calls.wait(30)
        client.run("umount /mnt", 30)
    client.wait_for("rmmod rpcrdma")


ASK_ALL = """
import os, sys, threading
threads = [threading.Thread(target=os.statvfs, args=[f"/tmp/m{1 + n % 20}"]) for n in range(320)]
for thread in threads:
    thread.start()
print("asking", flush=True)
for thread in threads:
    thread.join()
"""


@LONG
def test_more_transports_reconnect_than_a_workqueue_has_places(lab):
    server, client = lab.pair(Spec(OURS, memory=3072), setup=nfs.serve, fresh=True)
    server.run("for i in $(seq 20); do ip address add 192.0.2.$((100 + i))/24 dev eth0; done\n"
               "echo 2000 >/proc/fs/nfsd/max_connections")
    mount = nfs.mount_command(server, options="noac,nconnect=16", path="/tmp/m$i")
    mount = mount.replace(f"'{server.ip}:", "192.0.2.$((100 + i))':")
    client.run(f"for i in $(seq 20); do mkdir /tmp/m$i; {mount}\n"
               "stat -f $(yes /tmp/m$i | head -16) >/dev/null; done", 900)
    with client.cable_cut():
        ask = client.start("exec python3 -", ASK_ALL)
        ask.expect("asking", 300)
        client.wait_for("[ $(rdma resource show qp | grep -c 'RC.*RTS') -lt 32 ]", 300)
        time.sleep(20)
    ask.wait(400)
    assert sum(stats["connects"] > 1 for stats in nfs.transports(client)) > 256
    lab.discard()
