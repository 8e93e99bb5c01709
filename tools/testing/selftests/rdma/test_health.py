# SPDX-License-Identifier: GPL-2.0
"""How a host is now: "cmstat health", what has recovered, and the metrics."""
import re
import subprocess

import pytest

from lab import ALL, Spec, nfs, wait_until
from recorder import AS_USER, cmstat, explained, failures, promtool

S = "192.0.2.1"


@pytest.fixture
def hosts(lab):
    return lab.pair(Spec(ALL), fresh=True)


def problems(guest, arguments="", prefix=""):
    job = guest.run(f"{prefix} cmstat health {arguments}", check=False)
    assert job.stdout.startswith(("OK: ", "CRITICAL: ")[job.status])
    health = cmstat(guest, f"health {arguments}", prefix)
    assert health["ok"] == (not health["problems"])
    return health["problems"]


def metrics(guest):
    text = guest.out(f"{AS_USER} cmstat counters --prometheus") + "\n"
    subprocess.run([promtool(), "check", "metrics"], input=text, text=True, check=True)
    return {name: float(value) for name, value in re.findall(r"^hawser_(.*) (\S+)$", text, re.M)}


def test_a_mount_is_down_and_recovers(hosts):
    server, client = hosts
    nfs.serve(server)
    client.run(nfs.mount_command(server) + "; dd if=/dev/zero of=/mnt/f bs=256k count=1 conv=fsync")
    assert nfs.transports(client)[0]["mrs_allocated"]
    assert not problems(client) and not problems(server)
    now = metrics(client)
    assert now['connections{state="established"}'] == 1 <= now["connect_seconds_count"]
    assert now['connect_seconds_bucket{le="+Inf"}'] == now["connect_seconds_count"]
    assert now["open_outages"] == 0 and metrics(server)["listeners"] == 2

    nfs.stop(server)
    write = client.start("echo data >/mnt/g")
    explained(client, f"{S}:{nfs.PORT}", "RPC_NO_SERVICE")
    outage, = problems(client)
    assert (outage["kind"], outage["owner"], outage["side"]) == ("outage", "rpcrdma", "peer")
    assert outage["peer"] == {"address": S, "port": nfs.PORT} and outage["since"]
    assert problems(client, prefix=AS_USER)[0]["cause"] == "1 outage is open"
    assert metrics(client)["open_outages"] == 1
    client.wait_for(f"cmstat | grep '^reconnecting .* {S}:{nfs.PORT} '")

    nfs.start(server)
    write.wait()
    assert not problems(client)
    assert all(report["recovered_time"] >= report["last_time"] for report in failures(client))
    assert "Over:" in client.run("cmstat why").stdout


@pytest.mark.parametrize("transport", ["rds_rdma", "rds_tcp"])
def test_an_rds_peer_counts_only_while_messages_wait(hosts, transport):
    _, client = hosts
    job = client.start(f"modprobe {transport}; exec rdsload ask {client.ip} {S}")
    outage, = wait_until(lambda: problems(client), "an outage")
    assert outage["reason"] == "RDS_NO_LISTENER"
    client.wait_for(f"cmstat | grep '^reconnecting .* {S}:'")
    job.kill()
    wait_until(lambda: not problems(client), "the outage to close", 60)


def test_devices(hosts):
    _, client = hosts
    client.run("""ip link add d0 up type dummy; rdma link add 'r"\\1' type rxe netdev d0""")
    client.wait_for("cmstat health")
    client.run("ip link set d0 down")
    problem, = wait_until(lambda: problems(client), "the port to go down")
    assert problem["device"] == 'r"\\1' and "DOWN" in problem["cause"]
    wait_until(lambda: problems(client)[0]["since"], "the port's report")
    assert metrics(client)[r'port_healthy{device="r\"\\x5c1",port="1"}'] == 0
    assert not problems(client, "rxe0") and not problems(client, "eth0")
    assert "no such" in problems(client, "mlx5_9")[0]["cause"]

    client.run("ip link set d0 up")
    client.wait_for("cmstat health && cmstat why")
    client.run("ip link del d0; rdma link del rxe0")
    wait_until(lambda: "no RDMA device" in str(problems(client)), "the last device to go")


def test_a_users_failure_leaves_the_host_healthy(hosts):
    _, client = hosts
    client.run(f"{AS_USER} rping -c -a {S} -p 7000", check=False)
    assert failures(client) and not problems(client)


@pytest.mark.parametrize("fabric", ["rxe", "siw"])
def test_ordinary_life_leaves_why_empty(lab, fabric):
    hosts = server, client = lab.pair(Spec(ALL, fabric="none"), fresh=True)
    for guest in hosts:
        guest.run("modprobe rds_rdma")
    nfs.serve(server)
    for guest in hosts:
        guest.run(f"modprobe {fabric.replace('rxe', 'rdma_rxe')}\n"
                  f"rdma link add dev0 type {fabric} netdev eth0")
    for guest in hosts:
        guest.wait_for("cmstat health")

    for arguments in ("", "7999", str(nfs.PORT), "18634", "16385"):
        client.run(f"cmstat check {S} {arguments}", check=False)
    client.run("cmstat check 192.0.2.77", check=False)
    with nfs.mounted(client, server):
        client.run("echo data >/mnt/f")
    listener = server.start("exec rping -s -P -p 7000")
    server.wait_listening(7000)
    client.run(f"rping -c -C1 -a {S} -p 7000")
    listener.kill()
    for guest in hosts:
        guest.start(f"exec rdsload echo {guest.ip}").expect("ready")
    # Requests that wait on the cable are sure to cross.
    with server.netem("delay 50ms"), client.netem("delay 50ms"):
        jobs = [guest.start(f"exec rdsload ask {guest.ip} {other.ip}")
                for guest, other in (hosts, hosts[::-1])]
        for job in jobs:
            job.wait()
    for guest in hosts:
        assert [report for report in failures(guest) if report["reason"] != "CONNECT_SLOW"] == []


def test_selecting(hosts):
    _, client = hosts
    client.run(f"echo {S} filer filer.example >>/etc/hosts")
    for address, port in ((S, 7001), ("2001:db8::1", 7002)):
        client.run(f"rping -c -a {address} -p {port}", check=False)

    def ports(selection):
        return [report["peer"]["port"] for report in failures(client, selection)
                if report["reason"] == "NO_LISTENER"]

    for selection in ("filer", "FILER.example:7001", f"{S}:7001", "192.0.2.0/30", "eth0 7001"):
        assert ports(selection) == [7001], selection
    for selection in ("'[2001:db8::1]:7002'", "'[2001:db8::1]'", "2001:db8::/32"):
        assert ports(selection) == [7002], selection
    for selection in (f"{client.ip}:7001", "192.0.3.0/24", "--since 2200-01-01", "--since 0s"):
        assert ports(selection) == [], selection
    for selection in ("rxe0", "--since 10m", "--since '1 hour ago'", "--since 2020-01-01"):
        assert ports(selection) == [7001, 7002], selection
    assert "7001" in client.run(f"cmstat check -s {client.ip} filer:7001", check=False).stdout

    assert cmstat(client, "why", AS_USER)["hidden"] >= 2 and not cmstat(client, "why")["hidden"]
    assert "hidden" in client.out(f"{AS_USER} cmstat why")
    client.run("rdma link del rxe0")
    assert ports("rxe0") == [7001, 7002]
