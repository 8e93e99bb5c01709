# SPDX-License-Identifier: GPL-2.0
"""Once, whole and in order; and no socket, user or peer shuts out another."""
import re
import signal

import pytest
from rds_lab import (OURS, PATIENCE, forget_connections, install, ping, ready, run_cases, run_pair,
                     start)
from recorder import AS_USER, explained, failures
from test_rds_peers import boot

from lab import STOCK, Spec, wait_until

LOAD = ("rds_rdma", "rds_tcp", "rdma_ucm")
HISTORY = ("a_late_original_is_dropped,a_port_changes_paths,"
           "a_restarted_stock_peer_says_the_same_again,a_long_run_of_copies,an_address_comes_back,"
           "a_late_map_is_ignored,a_stock_peers_stale_map_is_replaced,every_ping_is_answered,"
           "an_overrun_socket_loses_nothing,"
           "a_full_table_forgets_no_number,cancel_takes_back_zero_copy_pages")
SHARING = "prepare,messages_follow_an_address,types_of_service_leave_room,a_sweep_shuts_nobody_out"
MIB = 1 << 20


def held(job):
    return int(job.expect(r"holds (\d+)\n", PATIENCE)[1])


def await_backlog(guest, messages):
    wait_until(lambda: held(start(guest, "backlog")) >= messages, "the backlog", PATIENCE)


def queue_during_a_cut(guest, job):
    with guest.cable_cut():
        job.signal(signal.SIGUSR1)
        job.expect("queued", PATIENCE)


@pytest.mark.parametrize("kernel", ["debian", pytest.param("debug", marks=pytest.mark.long)])
def test_one_host(lab, kernel):
    guest = lab.guest(Spec(ours=OURS, load=LOAD, kernel=kernel), setup=install)
    run_cases(guest, HISTORY, script="rds_history")
    explained(guest, "10.9.0.13", "RDS_STALLED")
    guest.run("ip netns del mock")
    forget_connections(guest)
    run_cases(guest, SHARING, guest.ip, script="rds_sharing")


@pytest.mark.long
def test_what_a_user_sends_is_that_users(lab):
    guest = lab.guest(Spec(ours=OURS, load=LOAD), setup=install, fresh=True)
    ready(guest, "waits_for_nobody")
    guest.start(f"exec {AS_USER} python3 -S /tmp/rds_sharing.py waits_for_nobody {guest.ip}")
    assert explained(guest, "", "RDS_UNRESOLVED", prefix=AS_USER)["owner"]["uid"] == 1000
    assert {report["owner"]["uid"] for report in failures(guest)
            if report["reason"] == "RDS_UNRESOLVED"} == {0, 1000}
    run_cases(guest, "prepare,messages_are_charged_to_their_cgroup,a_sweep_fits_the_default_limit",
              guest.ip, script="rds_sharing")


@pytest.mark.long
@pytest.mark.parametrize("case", ["tcp-ours-ours", "rxe-ours-ours", "siw-ours-ours",
                                  "tcp-ours-stock"])
def test_a_deaf_socket_stalls_no_other_port(lab, case):
    """Ours keeps to any limit.  Stock cannot be asked to, and gets the default."""
    server, client = boot(lab, case)
    senders, each = (6, 64) if client.ours else (10, 64)
    default = server.out("sysctl -n net.rds.max_receive_backlog")
    if client.ours:
        server.run(f"sysctl -w net.rds.max_receive_backlog={MIB}")
    server.start(f"exec rdsload echo {server.ip}").expect("ready", PATIENCE)
    ping(client, client.ip, server.ip)

    reader = ready(server, "deaf_reader", senders, each)
    queue_during_a_cut(client, ready(client, "many_senders", server.ip, senders, each))
    await_backlog(server, 15 if client.ours else senders * each)
    client.run(f"rdsload ask {client.ip} {server.ip} -n 20 -s 5000", PATIENCE)
    reader.signal(signal.SIGUSR1)
    assert not client.ours or held(reader) < senders * each
    reader.wait(PATIENCE)
    server.run(f"sysctl -w net.rds.max_receive_backlog={default}")


@pytest.mark.long
@pytest.mark.parametrize("case", ["rxe-ours-ours", "rxe-ours-stock"])
def test_an_echo_server_answers_its_way_out_of_a_backlog(lab, case):
    server, client = boot(lab, case)
    default = server.out("sysctl -n net.rds.max_receive_backlog")
    server.run(f"sysctl -w net.rds.max_receive_backlog={4 * MIB}")
    echo = ready(server, "echo_server")
    clients = ready(client, "echo_clients", server.ip, 4, 64)
    queue_during_a_cut(client, clients)
    await_backlog(server, 35 if client.ours else 73)
    echo.signal(signal.SIGUSR1)
    clients.wait(2 * PATIENCE)
    server.run(f"sysctl -w net.rds.max_receive_backlog={default}")


@pytest.mark.long
@pytest.mark.parametrize("fabric", ["rxe", "siw"])
def test_cancel_and_close_wait_for_the_device(lab, fabric):
    server, client = boot(lab, f"{fabric}-ours-ours")
    run_pair(server, "memory_owner",
             client, "our_cancel_and_close_wait_for_the_device,dismiss_owner")


@pytest.mark.long
def test_a_congested_peer_restarts(lab):
    """iWARP has no keepalive, and a blocked sender sends nothing."""
    server, client = lab.pair(Spec(ours=OURS, fabric="siw", load=("rds_rdma",)), setup=install,
                              fresh=True)
    ready(server, "deaf_reader", 1, 1)
    sender = start(client, "blocked_sender", server.ip)
    sender.expect("blocked", PATIENCE)
    server.restart()
    sender.wait(PATIENCE)


@pytest.mark.long
@pytest.mark.parametrize("ends", [(OURS, STOCK), (STOCK, OURS), (OURS, OURS)],
                         ids=["from-stock", "to-stock", "ours"])
def test_first_messages_after_a_restart_arrive_as_copies(lab, ends):
    server, client = lab.pair(*(Spec(ours=end, fabric="none", load=("rds_tcp",)) for end in ends),
                              setup=install, fresh=True)
    reader = ready(server, "printer")
    start(client, "counter", server.ip, "old", 200)
    reader.expect("old 199", PATIENCE)

    client.restart()
    install(client)
    ping(client, client.ip, server.ip)
    client.wait_for(f"test $(ss -Htn state established dst {server.ip} | wc -l) = 8", PATIENCE)
    with client.cable_cut():
        start(client, "counter", server.ip, "new", 20).expect("sent", PATIENCE)
        for guest in server, client:
            guest.run("sysctl -w net.rds.tcp.rds_tcp_sndbuf=1000000")
    reader.expect("new 19", PATIENCE)
    assert re.findall(r"new (\d+)", reader.stdout) == [str(number) for number in range(20)]


@pytest.mark.long
def test_a_restarted_stock_peer_gets_a_further_path_first(lab):
    """It takes that one for its first, and then refuses ours, which has all that we send."""
    server, client = lab.pair(*(Spec(ours=end, fabric="none", load=("rds_tcp",))
                                for end in (OURS, STOCK)), fresh=True)
    links = f"ss -OHtni state established dst {client.ip}"
    ping(client, client.ip, server.ip)
    server.wait_for(f"test $({links} | wc -l) = 8", PATIENCE)
    sent = re.findall(rf"{server.ip}:(\d+).*?bytes_sent:(\d+)", server.out(links))
    first, _ = max(sent, key=lambda link: int(link[1]))
    with server.dropping(f"tcp dport {first}"):
        client.restart()
        asking = client.start(f"rdsload ask {client.ip} {server.ip} -p 0")
        client.wait_for(f"ss -Htn state established 'sport = 16385' dst {server.ip} | grep -q .")
    asking.wait(60)
