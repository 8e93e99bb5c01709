# SPDX-License-Identifier: GPL-2.0
"""NFS and RDS over two cables. "make bench T=multipath" has the times."""
import os
import random
import subprocess
import time

import pytest
from rds_lab import streams

from lab import ALL, STOCK, Spec, nfs, paths, wait_until
from recorder import AS_USER, explained, promtool

long = pytest.mark.long
FABRICS = ["rxe", "siw", pytest.param("ib", marks=long)]


def boot(lab, fabric="rxe", server=ALL, **options):
    return lab.pair(*(Spec(ours, fabric=fabric, cables=2, **options) for ours in (server, ALL)),
                    fresh=True)


def serve(server):
    nfs.serve(server)
    server.run(f"cd {nfs.EXPORT}; head -c 1M /dev/urandom >file; mkdir data names")


def reading(client):
    job = client.start("exec pathload read /mnt/file")
    paths.await_work(job)
    return job


def resent(client):
    lines = client.out(r"grep -E '^\s+[A-Z_]+: [0-9]' /proc/self/mountstats").splitlines()
    return sum(int(line.split()[2]) - int(line.split()[1]) for line in lines if "READ:" in line)


def failures_for(fabric):
    return paths.FAILURES[:2] if fabric == "ib" else paths.FAILURES


@pytest.mark.parametrize("fabric, ours", [
    ("rxe", STOCK), ("siw", ALL), pytest.param("ib", ALL, marks=long),
    pytest.param("siw", STOCK, marks=long)], ids=["rxe-stock", "siw", "ib", "siw-stock"])
def test_a_mount_spreads_fails_over_and_back(lab, fabric, ours):
    server, client = boot(lab, fabric, ours)
    serve(server)
    client.run(nfs.mount_command(server, "4.2", "nconnect=4"))
    job = reading(client)
    paths.join(client, server)
    paths.await_links(client, [2, 2])
    assert not resent(client)

    for number, how in enumerate(failures_for(fabric)):
        cable = number % 2
        with paths.failed(client, how, cable):
            paths.await_links(client, [4 * cable, 4 - 4 * cable])
            paths.await_work(job)
            path = paths.show(client)[cable]
            assert path["state"] != "up" or how == "removed"
            assert path["failovers"] >= 2 and path["received_bytes"]
            before = resent(client)
        paths.await_links(client, [2, 2])
        paths.await_work(job)
        assert resent(client) == before
    explained(client, "", "PATH_FAILOVER", "No answer came")
    explained(client, "", "PATH_CHANGED", "It now goes to")
    subprocess.run([promtool(), "check", "metrics"], check=True, text=True,
                   input=client.out("cmstat counters -p") + "\n")
    assert 'hawser_path_links{peer="192.0.2.1",address="198.51' in client.out("cmstat counters -p")

    client.run(f"cmpath del {server.ips[1]}")
    wait_until(lambda: server.ips[1] not in client.out("cmstat"), "the links to go home")
    paths.await_work(job)
    job.kill()
    client.run("umount /mnt")


def test_links_that_feel_a_dead_port_first_are_counted(lab):
    """rxe fails a busy link at once, with a flush that names no cause."""
    server, client = boot(lab)
    serve(server)
    client.run(nfs.mount_command(server, "4.2", "nconnect=8"))
    jobs = [reading(client) for _ in range(4)]
    for _ in range(4):
        paths.join(client, server)
        paths.await_links(client, [4, 4])
        client.run("ip link set eth1 down")
        paths.await_links(client, [8, 0])
        assert paths.show(client)[1]["failovers"] >= 4
        client.run(f"ip link set eth1 up; cmpath del {server.ip}")
        paths.await_work(jobs[0])


@pytest.mark.parametrize("version, ours", [
    ("3", STOCK), ("4.0", ALL), ("4.1", STOCK), pytest.param("3", ALL, marks=long),
    pytest.param("4.0", STOCK, marks=long)], ids=["3-stock", "4.0", "4.1-stock", "3", "4.0-stock"])
def test_no_call_runs_twice(lab, version, ours):
    server, client = boot(lab, server=ours)
    serve(server)
    server.run(f"cd {nfs.EXPORT}; mkdir a b c; touch b/old c/doomed")
    paths.join(client, server)
    client.run(nfs.mount_command(server, version, "actimeo=600"))
    client.run("cd /mnt; ls -l a b c; ! stat a/new b/new; mkdir warm")
    # These calls run, and their replies are lost.
    holds = [nfs.hold(server, f"{nfs.EXPORT}/{name}") for name in "abc"]
    jobs = [client.start(f"exec python3 -Sc 'import os; os.{call}'") for call in (
        'mkdir("/mnt/a/new")', 'rename("/mnt/b/old", "/mnt/b/new")', 'unlink("/mnt/c/doomed")')]
    server.wait_for("[ $(grep -l '(nfsd) D' /proc/[0-9]*/stat | wc -l) -ge 3 ]")
    with client.cable_cut():
        for hold in holds:
            hold.kill()
        server.wait_for(f"cd {nfs.EXPORT}; test -e a/new -a -e b/new -a ! -e c/doomed")
        reading(client)
        if version == "4.1":
            for job in jobs:
                job.wait()
        else:
            explained(client, "", "RPC_AWAITS_PATH", f"from {client.ip}")
            assert [job.status for job in jobs] == [None] * 3
    for job in jobs:
        job.wait(50)


@pytest.mark.parametrize("fabric", FABRICS)
def test_a_mount_starts_by_its_alternate(lab, fabric):
    server, client = boot(lab, fabric)
    serve(server)
    paths.join(client, server)
    with client.cable_cut():
        client.run(nfs.mount_command(server, "4.2", "retry=0"), 60)
        reading(client)
    paths.await_links(client, [1, 0])


def test_a_trunk_needs_no_entry(lab):
    server, client = boot(lab, server=STOCK)
    serve(server)
    for address, folder in zip(server.ips, ("/mnt", "/tmp/second")):
        client.run(f"mkdir -p {folder}; " + nfs.mount_command(
            server, "4.1", "max_connect=2", path=folder).replace(server.ip, address))
    assert len(nfs.transports(client)) >= 2
    job = reading(client)
    for cable in (0, 1):
        with client.cable_cut(cable):
            paths.await_work(job)
        wait_until(lambda: all(path["trunk"] and path["state"] == "up"
                               for path in paths.show(client)), "both paths")


def test_an_alternate_that_is_another_server_gets_no_call(lab):
    server, client = boot(lab)
    serve(server)
    serve(client)
    client.run(f"cmpath set {server.ip} {client.ips[1]}")
    client.run(nfs.mount_command(server, "3", "nconnect=2"))
    job = reading(client)
    explained(client, "", "PATH_WRONG_PEER")
    with client.cable_cut():
        wait_until(lambda: paths.show(client)[0]["state"] == "down", "the path to fail")
        time.sleep(2)
    paths.await_work(job)
    assert client.out("awk '/^rpc/ { print $2 }' /proc/net/rpc/nfsd") == "0"


def test_a_path_that_flaps_is_held_down_for_longer(lab):
    server, client = boot(lab)
    serve(server)
    client.run(f"cmpath set {server.ip6s[0]} {server.ip6s[1]} from {client.ip6s[1]}")
    client.run(nfs.mount_command(server, "4.2", "nconnect=2", ipv6=True))
    job = reading(client)
    holds = []
    for _ in range(3):
        paths.await_links(client, [1, 1])
        with client.cable_cut(1):
            wait_until(lambda: paths.show(client)[1]["state"] == "down", "the path to fail")
            holds.append(paths.show(client)[1]["hold_ms"])
    assert holds[0] < holds[1] < holds[2]
    paths.await_work(job)


def rds_hosts(lab, fabric, ours=ALL, **options):
    server, client = boot(lab, fabric, ours, load=("rdma_ucm", "rds_rdma"), **options)
    paths.join(client, server)
    if ours:
        paths.join(server, client)
    return server, client


@pytest.mark.parametrize("fabric", FABRICS)
def test_rds_fails_over_and_back(lab, fabric):
    server, client = rds_hosts(lab, fabric)
    with streams(server, client) as running:
        for how in failures_for(fabric):
            paths.await_links(client, [1, 0])
            with paths.failed(client, how):
                paths.await_links(client, [0, 1])
                running.flow()
        paths.await_links(client, [1, 0])


@pytest.mark.parametrize("work", ["nfs", "rds"])
def test_packets_that_wait_for_arp_do_not_hold_a_failover_up(lab, work):
    """rxe cannot destroy their queue pair until they have gone."""
    server, client = rds_hosts(lab, "rxe")
    if work == "nfs":
        serve(server)
        client.run(nfs.mount_command(server, "4.2"))
        job = reading(client)
    else:
        job = client.start(f"exec pathload rds {client.ip} {server.ip}")
        paths.await_work(job)
    paths.await_links(client, [1, 0])
    server.run("sysctl net.ipv4.conf.eth0.arp_ignore=8 "
               "net.ipv4.neigh.eth0.delay_first_probe_time=1000")
    client.run("sysctl net.ipv4.neigh.eth0.retrans_time_ms=100000 "
               "net.ipv4.neigh.eth0.unres_qlen_bytes=100000000; ip neighbour flush dev eth0")
    paths.await_links(client, [0, 1], 30)
    paths.await_work(job)
    assert "INCOMPLETE" in client.out("ip neighbour show dev eth0")
    client.run("ip neighbour flush dev eth0")


@pytest.mark.parametrize("how", ["bond", "address"])
def test_rds_follows_its_address_to_another_port(lab, how):
    server, client = boot(lab, load=("rdma_ucm", "rds_rdma"))
    paths.one_address(server, client, how)
    with streams(server, client) as running:
        running.flow()
        with paths.shifted(client, how):
            running.flow()
            running.flow()
            assert "rxe1" in client.out("cmstat") or how == "bond"
        running.flow()


def test_rds_reaches_a_stock_peer_by_its_alternate(lab):
    server, client = rds_hosts(lab, "rxe", STOCK)
    with client.cable_cut():
        job = client.start(f"exec pathload rds {client.ip} {server.ip}")
        paths.await_work(job)
        paths.await_links(client, [0, 1])
    paths.await_links(client, [1, 0])
    paths.await_work(job)


def test_rds_takes_an_alternate_only_from_its_own_table(lab):
    server, client = boot(lab, load=("rdma_ucm", "rds_rdma"))
    paths.join(client, server)
    with client.cable_cut():
        job = client.start(f"exec pathload rds {client.ip} {server.ip}")
        explained(server, "", "RDS_UNKNOWN_PATH")
        paths.join(server, client)
        paths.await_work(job)
        job.kill()
    client.run(f"cmpath del {server.ip}; cmpath set 192.0.2.77 {server.ips[1]}")
    job = client.start(f"exec pathload rds {client.ip} 192.0.2.77")
    before = explained(server, "", "RDS_UNKNOWN_PATH")["count"]
    wait_until(lambda: explained(server, "", "RDS_UNKNOWN_PATH")["count"] > before, "a refusal")
    assert job.stdout.count("working") <= 1


def test_the_table(lab):
    guest = lab.guest(Spec(kernel="debug", load=()), fresh=True)

    def table(prefix=""):
        return guest.out(f"{prefix} cmpath | awk 'NR > 1 {{ print $1, $2, $3 }}'").splitlines()

    def refused(command, status, words, stdin=b""):
        job = guest.run(command, check=False, stdin=stdin)
        assert job.status == status and words in job.stderr, job.output
        assert table() == loaded

    guest.run("cmpath load -", stdin=b"\xef\xbb\xbf# paths\r\n\r\n10.0.0.1\t10.1.0.1 FROM 10.1.0.2"
              b" # filer\r2001:DB8::5,\xc2\xa02001:db8:1::5")
    loaded = table(AS_USER)
    assert loaded == ["10.0.0.1 10.0.0.1 *", "10.0.0.1 10.1.0.1 10.1.0.2",
                      "2001:db8::5 2001:db8::5 *", "2001:db8::5 2001:db8:1::5 *"]
    for line, words in [
            (b"10.2.0.1", "alternate"), (b"10.2.0.1 ::2", "mixes"), (b"10.2.0.1 10.2.0", "10.2.0'"),
            (b"10.2.0.1 10.3.0.1", "line 1 too"), (b"10.2.0.1 10.2.0.1", "twice"),
            (b"10.2.0.1 224.0.0.1", "multicast"), (b"10.2.0.1 10.2.0.2 from", "'from'"),
            (b"1\0", "UTF-16"), (b"x" * 5000, "longer"), (b"\x1b[2J ::1", r"\x1b")]:
        refused("cmpath load -", 1, "line 2: ", b"10.3.0.1 10.3.0.2\n" + line)
        refused("cmpath load -", 1, words, b"10.3.0.1 10.3.0.2\n" + line)
    refused("cmpath set 10.2.0.1 10.1.0.1", 1, "another peer")
    refused("cmpath set 10.2.0.1", 2, "alternate")
    refused("cmpath del 10.2.0.1", 1, "no peer")
    refused("cmpath load /nowhere", 1, "No such file")
    refused(f"{AS_USER} cmpath del 10.0.0.1", 1, "CAP_NET_ADMIN")

    assert guest.out("unshare -n sh -c 'cmpath set 10.0.0.1 10.9.0.1; cmpath | wc -l'") == "3"
    assert table() == loaded
    guest.run("cmpath load -", stdin="\n".join(" ".join(
        f"2001:db8:{peer:x}::{path + 1} from 2001:db8::{path + 1:x}:0" for path in range(8))
        for peer in range(1024)))
    assert guest.out("cmpath | wc -l") == "8193"
    assert "at most" in guest.run("cmpath set 10.0.0.1 10.1.0.1", check=False).stderr
    guest.run("cmpath load /dev/null")
    guest.wait_for("rmmod rdma_cmlib")
    guest.check_leaks()


def fail_at_random(server, client, count, await_work):
    """Each failure lasts until the work has gone on without that cable, or a short while."""
    chance = random.Random(os.environ.get("HAWSER_SEED", 1))
    for number in range(count):
        how = chance.choice(failures_for(client.spec.fabric))
        with paths.failed(chance.choice((server, client)), how, chance.randrange(2)):
            time.sleep(chance.choice((0, 0.05, 0.3, 1.3)))
        if number % 10 == 9:
            await_work()


@pytest.mark.parametrize("fabric, version, kernel, count", [
    pytest.param("rxe", "3", "debug", 10, marks=long),
    pytest.param("rxe", "3", "debian", 400, marks=long),
    pytest.param("rxe", "4.2", "debian", 300, marks=long),
    pytest.param("siw", "4.0", "debian", 300, marks=long)])
def test_random_failures(lab, fabric, version, kernel, count):
    server, client = rds_hosts(lab, fabric, kernel=kernel)
    serve(server)
    client.run(nfs.mount_command(server, version, "nconnect=2"))
    names = client.start("exec pathload names /mnt/names")
    data = client.start("exec nfsload churn /mnt/data")

    def await_work():
        paths.await_work(names, 200)
        running.flow()

    with streams(server, client, "-k 2 -s 20000 -d 100000") as running:
        fail_at_random(server, client, count, await_work)
    data.signal(15)
    data.wait(300)
    names.kill()
    client.run("umount /mnt; cmpath load /dev/null")
