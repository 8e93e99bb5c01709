# SPDX-License-Identifier: GPL-2.0
"""The RDS socket interface in one guest. Stock runs the same cases, to show that they are right."""
import re

import pytest
from rds_lab import OURS, PATIENCE, forget_connections, install, run_cases
from recorder import explained

from lab import STOCK, Spec, kernel

LOAD = ("rds_rdma", "rds_tcp", "rdma_ucm")
COMMON = ("binding,options,bad_sends,datagrams,loopback_takes_more_than_a_buffer,receiving,"
          "full_queue_and_cancel,type_of_service,info")
ONLY_OURS = ("our_local_congestion,our_empty_messages_are_bounded,our_pins_are_charged,"
             "our_region_outlives_its_device,our_keys_stay_unique_across_devices,"
             "our_region_keeps_to_its_link_local_scope,our_eviction_strands_no_sender")
BAD_PEERS = ("prepare,duplicates_and_restarts,a_half_read_message_is_listed,oversized_message,"
             "a_map_holds_no_old_traffic,unread_pongs_are_bounded,"
             "ignored_congestion_pauses_the_peer,a_new_link_does_not_overtake_a_paused_one,"
             "connections_are_bounded")


def counter_names(guest):
    return set(re.search("^counters (.*)", run_cases(guest, COMMON, guest.ip), re.M)[1].split())


@pytest.mark.quick
def test_interface_is_stocks(lab):
    stock = counter_names(lab.guest(Spec(ours=STOCK, load=LOAD), setup=install))
    lab.check()
    assert counter_names(lab.guest(Spec(ours=OURS, load=LOAD), setup=install)) == stock - {
        "mprds_catchup_tx0_retries"}


def test_limits_and_pinned_pages(lab):
    guest = lab.guest(Spec(ours=OURS, load=LOAD), setup=install)
    run_cases(guest, ONLY_OURS, guest.ip)


def test_misbehaving_tcp_peer(lab):
    guest = lab.guest(Spec(ours=OURS, load=LOAD), setup=install)
    forget_connections(guest)
    run_cases(guest, BAD_PEERS, script="rds_mock")
    for reason in "RDS_PEER_RESTARTED", "RDS_TOO_MANY_PEERS":
        explained(guest, "", reason)
    for peer in "10.9.0.2", "10.9.0.13":
        explained(guest, peer, "RDS_BAD_FRAME", "a message of 1048577 bytes")


def test_namespaces_keep_their_own_state(lab):
    guest = lab.guest(Spec(ours=OURS, load=LOAD), setup=install)
    guest.run("ip netns add other; ip -n other link set lo up\n"
              "ip netns exec other sysctl -w net.rds.ping_enable=0")
    guest.start("rdsload echo 127.0.0.1").expect("ready")
    inside = guest.start("exec ip netns exec other rdsload echo 127.0.0.1")
    inside.expect("ready")
    guest.run("rdsload ask 127.0.0.1 -p 0; ip netns exec other rdsload ask 127.0.0.1")
    guest.run("! ip netns exec other timeout 1 rdsload ask 127.0.0.1 -p 0")
    inside.kill()
    guest.run("ip netns del other; rdsload ask 127.0.0.1")


@pytest.mark.long
def test_all_of_it_on_the_debug_kernel(lab):
    guest = lab.guest(Spec(ours=OURS, load=LOAD, kernel="debug", cpus=2), setup=install)
    run_cases(guest, f"{COMMON},{ONLY_OURS}", guest.ip)
    forget_connections(guest)
    run_cases(guest, BAD_PEERS, script="rds_mock")
    guest.run("ip netns del mock")
    guest.wait_for("modprobe -r rds_tcp rds_rdma rds", PATIENCE)
    guest.check_leaks()


@pytest.mark.parametrize("options", [
    "", pytest.param("--loss 5 --corruption 5 --duplicate 5", marks=pytest.mark.long)])
def test_kernel_selftest(lab, options):
    """Linux's own test, run from its source package, without the parts of lib that it ignores."""
    guest = lab.guest(Spec(ours=OURS, load=("rds_tcp",), fabric="none",
                           share=kernel.source() / "tools/testing/selftests/net"), fresh=True)
    job = guest.run("ln -s /usr/bin/tcpdump /usr/sbin; mkdir -p /tmp/net/rds /tmp/net/lib/py\n"
                    "cd /tmp/net; cp /share/rds/test.py rds; cp /share/lib/py/utils.py lib/py\n"
                    f"python3 rds/test.py {options}", 1800)
    assert "done 50000 50000" in job.stdout and "Success" in job.stdout
    guest.wait_for("ip -all netns del; modprobe -r rds_tcp rds", PATIENCE)
