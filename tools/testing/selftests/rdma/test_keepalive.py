# SPDX-License-Identifier: GPL-2.0
"""One id's own connect deadline and keepalive, and a peer that has restarted."""
import time

import pytest

from lab import CM, STOCK, Spec
from recorder import explained


def test_options_apply_to_one_id(lab):
    server, client = lab.pair(fresh=True)
    listener = server.start("exec cmpeer -p 7000 -k 200")
    listener.expect("LISTENING")
    connect = f"exec cmpeer -p 7000 -a {server.ip}"
    watched, plain = (client.start(f"{connect} {options}") for options in ("-k 200", "-Q 0x300000"))
    for guest, job in ((client, watched), (server, plain)):
        job.expect("DONE")
        guest.wait_for("grep -v ^0 /sys/class/infiniband/rxe0/ports/1/cm_rx_msgs/drep")
    with client.cable_cut():
        patient = client.start(f"{connect} -Q 0x400000")
        client.start(f"{connect} -t 500 -Q 0x500000").expect("UNREACHABLE", 30)
        watched.expect("DISCONNECTED -110", 30)
        listener.expect(r"(?s)DISCONNECTED -110.*DISCONNECTED -110", 30)
        assert "DISCONNECTED" not in plain.stdout and "UNREACHABLE" not in patient.stdout


@pytest.mark.parametrize("ours", [STOCK, CM], ids=["stock", "ours"])
def test_a_restart_is_noticed_although_probes_are_answered(lab, ours):
    server, client = lab.pair(Spec(ours), Spec(), fresh=True)
    server.start("exec cmpeer -p 7000").expect("LISTENING")
    job = client.start(f"exec cmpeer -p 7000 -a {server.ip} -n 2 -k 200")
    job.expect("DONE")
    time.sleep(3)
    assert "DISCONNECTED" not in job.stdout
    job.kill()

    job = client.start(f"exec cmpeer -p 7000 -a {server.ip} -n 2 -k 5000 -Q 0x300000")
    job.expect("DONE")
    server.restart()
    job.expect(r"(?s)DISCONNECTED.*DISCONNECTED", 60)
    explained(client, 7000, "IB_PEER_FORGOT")


@pytest.mark.parametrize("trouble", ["cut", "restart"])
def test_keepalive_on_siw(lab, trouble):
    server, client = lab.pair(Spec(fabric="siw"), fresh=True)
    server.start("exec cmload -q -p 7000")
    server.wait_listening(7000)
    client.start(f"exec cmload -q -a {server.ip} -p 7000 -n 1 -H").expect("connect_ns")
    client.run("sysctl net.rdma_cm.keepalive_ms=" + {"cut": "1000", "restart": "5000"}[trouble])
    if trouble == "restart":
        server.restart()
        explained(client, 7000, "CONNECTION_LOST|IW_RESET")
    else:
        time.sleep(4)
        assert "established" in client.out("cmstat 7000")
        with client.cable_cut():
            explained(client, 7000, "PEER_SILENT|IW_RESET")
