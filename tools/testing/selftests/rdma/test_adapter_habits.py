# SPDX-License-Identifier: GPL-2.0
"""What each adapter does that rxe and siw do not. A model warns where a host would hang."""
import time

import iwarp
import kdapl_lab
import pytest
import workloads
from rds_lab import ping
from recorder import counted, explained
from stack import TEARDOWN, unload

from lab import ALL, STOCK, Spec, nfs, wait_until

pytestmark = pytest.mark.long

REQ = "udp dport 4791 @th,352,16 0x10"


def on(adapter, ours=ALL, **more):
    return Spec(ours, adapter=adapter, drivers=["kdapl"] * bool(ours), **more)


def test_mlx5_refuses_atomics_and_the_link_survives(lab):
    server, client = lab.pair(on("mlx5"))
    workloads.rds_memory(server, client, "our_refused_atomics")
    assert not counted(server, "RDS_LINK_ERROR") and not counted(client, "RDS_LINK_ERROR")


def test_mlx5_send_queues_are_small_and_always_fit(lab):
    server, client = lab.pair(on("mlx5"))
    server.panel("largest_send_queue", 0)
    workloads.nfs_files(server, client)
    assert int(server.panel("largest_send_queue")) <= 256 << 10
    with nfs.tuned(server, {"svc_rdma/max_requests": 16384}):
        workloads.nfs_files(server, client)


def test_bnxt_re_refuses_masked_atomics_and_the_link_survives(lab):
    server, client = lab.pair(on("bnxt_re"))
    workloads.rds_memory(server, client, "our_atomics")
    assert not counted(client, "RDS_LINK_ERROR")


def test_bnxt_re_never_spins_for_an_address_handle(lab):
    server, client = lab.pair(on("bnxt_re"), fresh=True)
    server.start("exec cmload -p 7000")
    server.wait_listening(7000)
    with client.netem("loss 10%"):
        client.run(f"cmload -p 7000 -a {server.ip} -n 100 -w 10", 300)
    for guest in server, client:
        assert guest.panel("atomic_handles") == "0"
    # No handle outlasts the traffic, so the address gets its GID back.
    gids = f"grep -H ffff: /sys/class/infiniband/{client.device}/ports/1/gids/?"
    before = client.out(gids)
    time.sleep(2)
    client.run(f"ip address del {client.ip}/24 dev eth0; sleep 1\n"
               f"ip address add {client.ip}/24 dev eth0")
    wait_until(lambda: client.run(gids, check=False).stdout.strip() == before, "the same GID")


def test_a_device_without_invalidation_serves_nfs(lab):
    for ours in STOCK, ALL:
        workloads.nfs_files(*lab.pair(on("mthca", ours), on("mlx4", ours, fabric="ib")))


@pytest.mark.parametrize("models", [("mlx4", "mlx5"), ("mlx5", "mlx4")], ids="-".join)
def test_keepalive_spares_a_peer_that_drops_probes(lab, models):
    server, client = lab.pair(*map(on, models))
    server.start("exec cmpeer -p 7000")
    server.wait_listening(7000)
    client.run("sysctl -w net.rdma_cm.keepalive_ms=100")
    job = client.start(f"exec cmpeer -p 7000 -a {server.ip}")
    job.expect("DONE")
    time.sleep(3)
    client.run("sysctl -w net.rdma_cm.keepalive_ms=0")
    assert "DISCONNECTED" not in job.stdout


def test_mlx4_closes_a_connection_whose_first_request_was_lost(lab):
    server, client = lab.pair(on("mlx5"), on("mlx4"))
    listener = server.start("exec cmpeer -p 7001")
    server.wait_listening(7001)
    with server.dropping(f"{REQ} numgen inc mod 1000 < 1") as dropped:
        client.start(f"exec cmpeer -p 7001 -a {server.ip} -c")
        listener.expect("DISCONNECTED", 30)
        assert dropped() == [1]


def test_mlx4_requests_need_no_worker(lab):
    """Its completions do not say what kind of header came."""
    server, client = lab.pair(on("mlx5"), on("mlx4"))
    client.start("exec cmload -p 7002")
    client.wait_listening(7002)
    client.run(f"ping -c 1 {server.ip}; cd /sys/kernel/tracing\n"
               "echo 'p:slow ib_init_ah_attr_from_wc' >kprobe_events\n"
               "echo 1 >events/kprobes/enable")
    server.run(f"cmload -p 7002 -a {client.ip} -n 20")
    assert client.out("cat /sys/kernel/tracing/kprobe_profile").split()[1] == "0"


def test_the_device_goes_while_requests_wait_for_arp(lab):
    server, client = lab.pair(on("mlx5", kernel="debug"), on("mlx5"), fresh=True)
    server.start("exec cmload -p 7000")
    server.wait_listening(7000)
    client.run(f"ip neighbour replace {server.ip} lladdr {server.mac} dev eth0\n"
               "echo 8 >/proc/sys/net/ipv4/conf/all/arp_ignore")
    client.start(f"exec cmload -p 7000 -a {server.ip} -n 50 -w 50")
    wait_until(lambda: counted(server, "IB_NO_WAY_BACK"), "requests that cannot be answered")
    server.run("pkill cmload; rdma link del rxe0", TEARDOWN)
    unload(server, "rdma_ucm", "rdma_cm", "ib_cm")
    server.check_leaks()


def test_a_server_that_checks_a_probes_key_is_probed_once(lab):
    server, client = lab.pair(on("mlx5"), fresh=True)
    server.panel("check_empty_writes", 1)
    workloads.serve_nfs(server)
    server.run(f"touch {nfs.EXPORT}/held")
    with nfs.mounted(client, server, "4.2"):
        for _ in range(2):
            holder = nfs.hold(server, f"{nfs.EXPORT}/held")
            write = client.start("dd if=/dev/zero of=/mnt/held count=1 oflag=direct conv=notrunc")
            nfs.wait_until_held(server)
            # The client probes when ping is answered again.
            time.sleep(2)
            with server.dropping("icmp type echo-request") as dropped:
                wait_until(lambda: dropped()[0] > 8, "pings")
            time.sleep(3)
            holder.kill()
            write.wait(300)
            assert nfs.transports(client)[0]["connects"] == 2


@pytest.mark.parametrize("adapter", ["qedr", "irdma"])
def test_connects_that_fail_are_cleaned_up(lab, adapter):
    """qedr flushes nothing before RTS, and both flush late and keep stale completions."""
    server, client = lab.pair(on(adapter), fresh=True)
    serving = kdapl_lab.example(server)
    kdapl_lab.await_server(server)
    with server.dropping(REQ if adapter == "qedr" else "tcp dport 45248") as dropped:
        client.run("sysctl -w net.rdma_cm.connect_timeout_ms=1000 net.ipv4.tcp_syn_retries=1")
        calling = kdapl_lab.example(client, f"server={server.ip}")
        wait_until(lambda: calling.status is not None or dropped()[0] > 4, "a connect to fail")
        calling.kill(timeout=TEARDOWN)
    wait_until(lambda: "kdapl_dtest: FAILED" in client.dmesg(), "the example to end", TEARDOWN)
    serving.kill()
    nfs.export(server)
    assert client.run(nfs.mount_command(server, "4.2", "retry=0"), check=False).status
    unload(client, "kdapl", "rpcrdma")


def test_irdma_connects_are_never_aborted(lab):
    server, client = lab.pair(on("irdma"), fresh=True)
    client.run("sysctl -w net.rdma_cm.connect_timeout_ms=500 net.ipv4.tcp_syn_retries=2")
    workloads.load_rds(client)
    with iwarp.connects_unanswered(client) as await_connect:
        program = client.start(f"exec rping -c -a {server.ip}")
        client.start(f"exec rdsload ask {client.ip} {server.ip} -p 0")
        await_connect()
        time.sleep(1)
        program.kill(timeout=TEARDOWN)
    workloads.load_rds(server)
    ping(client, client.ip, server.ip)


def test_a_failed_link_is_reset_on_iwarp(lab):
    """A close in good order would wait for the peer, and rule out a reset on qedr and cxgb4."""
    server, client = lab.pair(on("cxgb4"), fresh=True)
    workloads.serve_nfs(server)
    server.run(f"touch {nfs.EXPORT}/held")
    with nfs.mounted(client, server, options="timeo=10"):
        holder = nfs.hold(server, f"{nfs.EXPORT}/held")
        write = client.start("dd if=/dev/zero of=/mnt/held count=1 oflag=direct conv=notrunc")
        wait_until(lambda: nfs.transports(client)[0]["connects"] > 1, "a resend")
        assert client.panel("orderly_closes") == "0"
        holder.kill()
        write.wait(300)


def test_qedr_tells_of_a_failed_accept(lab):
    for ours in STOCK, ALL:
        server, client = lab.pair(on("qedr", ours, fabric="siw"))
        server.panel("fail_accepts", 1)
        listener = server.start("exec rdmapipe", f"listen {server.ip} 7003\naccept 00\n")
        server.wait_listening(7003)
        client.start(f"exec rping -c -C 1 -a {server.ip} -p 7003")
        assert "ESTABLISHED, status -104" in listener.wait(check=False).stderr


def test_a_device_that_refuses_to_stop_a_qp(lab):
    """As cxgb4 after a Terminate, and bnxt_re after a firmware fault: nothing is flushed."""
    server, client = lab.pair(on("bnxt_re"), fresh=True)
    workloads.serve_nfs(server)
    client.run(nfs.mount_command(server) + "; stat -f /mnt")
    kdapl_lab.example(server, "writes=1000000")
    kdapl_lab.await_server(server)
    calling = kdapl_lab.example(client, f"server={server.ip} writes=1000000")
    server.wait_for("test $(cat /sys/class/net/eth0/statistics/rx_bytes) -gt 1000000")
    client.panel("refuse_error_moves", 1)
    client.run("umount /mnt; rdma link del rxe0", TEARDOWN)
    assert calling.wait(TEARDOWN, check=False).status
    explained(client, "", "DEVICE_REMOVED")
    unload(client, "kdapl_dtest", "kdapl", "rpcrdma")
