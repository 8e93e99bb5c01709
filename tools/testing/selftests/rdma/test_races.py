# SPDX-License-Identifier: GPL-2.0
"""Teardown and network changes under load, on two CPUs. test_random.py has more races."""
import json
from itertools import count

import pytest
from rds_lab import streams
from recorder import states
from stack import EFFORTS, MODULES, TEARDOWN, consult_checker, unload

from lab import ALL, Spec, kunit, nfs, nvme, wait_until

QP_NUMBERS = count(1 << 16, 1 << 14)
BOND = """link add bond type bond mode 1 miimon 100 fail_over_mac active
link add leg0 master bond type dummy
link add leg1 master bond type dummy
link set bond up
address add 10.7.0.1/24 dev bond
"""


@pytest.fixture(scope="module", params=EFFORTS)
def effort(request):
    return request.param


@pytest.fixture
def rounds(effort):
    return range(effort[1])


@pytest.fixture
def guest(lab, effort):
    return lab.guest(Spec(ALL, effort[0], cpus=2))


def serve(guest, options=""):
    job = guest.start(f"exec cmload -Q {next(QP_NUMBERS)} {options}")
    job.expect("established")
    return job


def start_connecting(guest, address, options=""):
    """Connects and closes for as long as it is left to, whatever fails."""
    job = guest.start(f"while :; do cmload -a {address} -Q {next(QP_NUMBERS)} -n 20 -w 8 {options}"
                      " || :; done")
    job.expect("close_ns", 300)
    return job


def await_no_ids(guest):
    wait_until(lambda: not states(guest), "every id to go", TEARDOWN)


def test_device_removal_under_connects(guest, rounds):
    for _ in rounds:
        listener, load = serve(guest), start_connecting(guest, guest.ip)
        removal = guest.start("rdma link del rxe0")
        wait_until(lambda: set(states(guest)) <= {"listening"}, "the device's ids to go", TEARDOWN)
        # rxe cannot be taken from a program that has it open.
        load.kill()
        listener.kill()
        removal.wait(TEARDOWN)
        guest.run("rdma link add rxe0 type rxe netdev eth0")


def test_neighbour_changes_under_connects(guest, rounds):
    """rxe delivers to a local address whatever the neighbour entry says."""
    listener, load = serve(guest), start_connecting(guest, guest.ip)
    for _ in rounds:
        guest.run("ip -batch -", 300, stdin="".join(
            f"neighbour replace {guest.ip} dev eth0 nud reachable lladdr 02:00:00:00:00:{i:02x}\n"
            for i in range(100)) + f"neighbour del {guest.ip} dev eth0\n")
    load.expect(rf"(close_ns[\s\S]*){{{load.stdout.count('close_ns') + 1}}}", 300)
    load.kill()
    listener.kill()
    await_no_ids(guest)


def test_bonding_failover_under_connects(guest, rounds):
    guest.run("ip -batch -", stdin=BOND)
    guest.run("rdma link add rxe1 type rxe netdev bond")
    listener, load = serve(guest), start_connecting(guest, "10.7.0.1")
    failing = guest.start("while :; do for i in 1 0; do\n"
                          "ip link set bond type bond active_slave leg$i; sleep 0.3; done; done")
    wait_until(lambda: load.stderr.count("ADDR_CHANGE") > 3 * len(rounds), "failover events", 300)
    failing.kill()
    load.kill()
    listener.kill()
    await_no_ids(guest)
    guest.run("rdma link del rxe1; for n in bond leg0 leg1; do ip link del $n; done", TEARDOWN)


def test_namespace_deletion_under_traffic(guest, rounds):
    """The namespace's device goes only once its last id and socket have let go of it."""
    guest.run("modprobe rds_tcp")
    for _ in rounds:
        guest.run("ip netns add box; ip link add out up type veth peer name in netns box\n"
                  "ip address add 10.6.0.1/24 dev out\n"
                  "ip -n box address add 10.6.0.2/24 dev in; ip -n box link set in up")
        inside = [guest.start(f"exec ip netns exec box {command}")
                  for command in ("cmload", "rdsload echo 10.6.0.2")]
        for job in inside:
            job.expect("established|ready")
        guest.run("rdsload ask 10.6.0.1 10.6.0.2")
        traffic = guest.start("exec rdsload ask 10.6.0.1 10.6.0.2 -n 1000000 -w 8 -s 5000")
        guest.run("ip netns del box; ip link show out")
        for job in inside:
            job.kill()
        guest.wait_for("! ip link show out", TEARDOWN)
        traffic.kill()


def test_load_and_unload(guest, effort):
    cycles = {("debug", 1): 2, ("debug", 10): 100, ("kcsan", 10): 10}[effort]
    for _ in range(cycles):
        unload(guest, *reversed(MODULES))
        guest.run(f"modprobe -a {' '.join(MODULES)}; rdsload ask {guest.ip} -p 0")
        listener = serve(guest)
        result = guest.out(f"cmload -a {guest.ip} -Q {next(QP_NUMBERS) % (1 << 24)} -n 2")
        assert json.loads(result.splitlines()[0])["failed"] == 0
        listener.kill()
    unload(guest, *reversed(MODULES))
    consult_checker(guest)
    guest.run("modprobe rdma_ucm")


def test_device_removal_under_every_consumer(lab, effort):
    """Two guests with checkers take minutes for each round, so the brief run has none."""
    kernel = "debian" if effort[1] == 1 else effort[0]
    server, client = lab.pair(Spec(ALL, kernel, cpus=2, load=("rdma_ucm", "rds_rdma")),
                              setup=nfs.serve)
    for guest in server, client:
        guest.run("echo 17 >/sys/module/rds_rdma/parameters/rds_ib_ack_timeout")
    with nfs.mounted(client, server), streams(server, client, "-k 2 -s 20000 -d 200000") as rds:
        churn = client.start("exec nfsload churn /mnt")
        for victim in client, server:
            nvme.attach(server, client)
            jobs = [client.start("while :; do dd if=/dev/nvme0n1 of=/dev/null bs=16k count=8 "
                                 "iflag=direct || :; sleep 0.3; done"),
                    server.start("exec rping -s -p 7000")]
            server.wait_listening(7000)
            jobs.append(client.start(f"exec stdbuf -oL rping -c -v -a {server.ip} -p 7000"))
            jobs[0].expect("copied")
            jobs[2].expect("ping data")

            removal = victim.start("rdma link del rxe0")
            wait_until(lambda: "established" not in states(victim), "the ids to go", TEARDOWN)
            for job in jobs[1:]:
                job.kill()
            removal.wait(TEARDOWN)
            victim.run("rdma link add rxe0 type rxe netdev eth0")
            nvme.detach(server, client)
            jobs[0].kill()
            rds.flow()
        assert churn.kill(15, 600).status == 0, churn.output
    nfs.stop(server)
    for guest in server, client:
        unload(guest, "nvme_rdma", "nvmet_rdma", *reversed(MODULES))
    for guest in server, client:
        consult_checker(guest)


@pytest.mark.long
@pytest.mark.parametrize("kernel", ["debug", "kcsan"])
def test_destroy_against_every_event(lab, kernel):
    """test_kunit.py has the short run."""
    guest = lab.guest(Spec(kernel=kernel, fabric="rxe+siw", cpus=2), fresh=True)
    guest.run("printf cma_race >/sys/module/kunit/parameters/filter_glob\n"
              "modprobe rdma_cm_test rounds=200", timeout=1800)
    results = kunit.parse(guest.dmesg())
    assert results.passed and not results.failed
    consult_checker(guest)
