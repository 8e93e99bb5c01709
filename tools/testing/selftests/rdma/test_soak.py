# SPDX-License-Identifier: GPL-2.0
"""NFS and RDS with verified data, through seeded random loss, cuts, path failures and restarts."""
import os
import random
import time
from collections import Counter

import pytest
from rds_lab import streams
from stack import replace_device, resources

from lab import ALL, Spec, nfs, paths, wait_until

SEED = int(os.environ.get("HAWSER_SEED", "1"))
GROWTH_KIB = 4096


def lose(guest, dice):
    change = "tc qdisc change dev eth0 root netem limit 100000 loss"
    guest.run(f"{change} {dice.choice([0.5, 1, 3])}%; sleep {dice.uniform(1, 5)}; {change} 0%")


def cut(guest, dice):
    with guest.cable_cut(0), guest.cable_cut(1):
        time.sleep(dice.uniform(0.5, 8))


def fail_a_path(guest, dice):
    with paths.failed(guest, dice.choice(paths.FAILURES[:2]), dice.randrange(2)):
        time.sleep(dice.uniform(0.1, 3))


def restart_nfsd(guest, dice):
    nfs.stop(guest)
    nfs.start(guest)


def restart_device(guest, dice):
    replace_device(guest)


def soak(server, client, dice, seconds, suffered):
    deadline = time.monotonic() + seconds
    with nfs.mounted(client, server, dice.choice(["3", "4.2"])), \
            streams(server, client, "-k 4 -s 70000 -d 100000") as rds:
        churn = client.start("exec nfsload churn /mnt")
        while not churn.stdout or time.monotonic() < deadline:
            troubles = [lose, cut, fail_a_path, restart_nfsd, restart_device]
            for trouble in dice.sample(troubles, len(troubles)):
                trouble(server if trouble is restart_nfsd else dice.choice([server, client]), dice)
                suffered[trouble.__name__] += 1
                rds.flow()
            churn.expect(f"^round {churn.stdout.count('round') + 1}$", 300)
        assert churn.kill(15, 300).status == 0, churn.output
        suffered["NFS rounds"] += churn.stdout.count("round")
    suffered["RDS messages"] += sum(int(job.stdout.split()[-1]) for job in rds.jobs)


def at_rest(guests):
    """Each guest's memory, once its RDMA resources are those of RDS's one connection."""
    for guest in guests:
        wait_until(lambda: resources(guest)["qp"] <= 3, "the NFS links to go")
    return [guest.kernel_kib() for guest in guests]


@pytest.mark.parametrize("laps, seconds", [(1, 1), pytest.param(6, 300, marks=pytest.mark.long)],
                         ids=["brief", "30-minutes"])
def test_soak(lab, laps, seconds):
    guests = server, client = lab.pair(Spec(ALL, load=("rds_rdma",), cables=2), setup=nfs.serve,
                                       fresh=True)
    paths.join(server, client)
    paths.join(client, server)
    dice, suffered, memory = random.Random(SEED), Counter(), []
    with server.netem(""), client.netem(""):
        for _ in range(laps):
            soak(server, client, dice, seconds, suffered)
            # A new link starts small, whatever the last one had grown to.
            replace_device(client)
            memory.append(at_rest(guests))
            print(f"{dict(suffered)}; KiB in use: {memory[-1]}")
    assert suffered["NFS rounds"] and suffered["RDS messages"]
    # The first lap loads modules and fills caches.
    for early, late in zip(memory[laps // 3], memory[-1]):
        assert late < early + GROWTH_KIB
