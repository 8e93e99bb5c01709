# SPDX-License-Identifier: GPL-2.0
"""What would cost most on an adapter and a large host: firmware commands and shared locks."""
import re
from collections import defaultdict

import pytest
import workloads
from rds_lab import run_pair

from lab import ALL, Spec, nfs

TRACING = "/sys/kernel/tracing"
CALLS = 40
OTHERS = "192.0.2.101", "192.0.2.102"
IO = ("for size in 4k 256k; do\n"
      "dd if=/dev/zero of={0}/file bs=$size count=8 oflag=direct conv=notrunc\n"
      "dd if={0}/file of=/dev/null bs=$size count=8 iflag=direct; done")


@pytest.fixture
def pair(lab):
    return lab.pair(Spec(ALL, adapter="mlx5", drivers=["dat_loop"]))


def commands(guests, work):
    before = [int(guest.panel("commands")) for guest in guests]
    work()
    return [int(guest.panel("commands")) - count for guest, count in zip(guests, before)]


def settle(guests):
    """The address handles of the connect outlive it by a quarter of a second."""
    for guest in guests:
        guest.run("sleep 1")


def test_nfs_calls_make_no_firmware_command(pair):
    server, client = pair
    workloads.serve_nfs(server)
    with nfs.mounted(client, server):
        client.run(IO.format("/mnt"))
        settle(pair)
        assert commands(pair, lambda: client.run(IO.format("/mnt"))) == [0, 0]
        assert nfs.transports(client)[0]["write_segments"]


def test_rds_regions_make_no_firmware_command(pair):
    def lend():
        run_pair(pair[0], "memory_owner", pair[1], "regions_in_turn,dismiss_owner")

    workloads.load_rds(*pair)
    assert all(commands(pair, lend))
    settle(pair)
    assert commands(pair, lend) == [0, 0]


def test_a_pooled_rds_key_is_dead(pair):
    workloads.rds_memory(*pair, "our_freed_key_is_dead")


def test_kdapl_binds_make_no_firmware_command(pair):
    guest = pair[0]
    guest.run("modprobe dat_loop")

    def loop(binds):
        guest.run(f"cd /sys/module/dat_loop/parameters; echo {binds} >binds\n"
                  f"echo {guest.device} {guest.ip} >run")

    # Connecting takes a few more or fewer, as address handles are shared or not.
    (one,), (many,) = (commands([guest], lambda: loop(binds)) for binds in (1, 201))
    assert 0 < many < one + 20


def busy_locks(guest, work):
    """The CPUs that took each lock, by address and name, if it was taken for most calls."""
    guest.run(f"cd {TRACING}; echo 16384 >buffer_size_kb; echo >trace\n"
              f"echo 1 >events/lock/lock_acquire/enable\n{work}\n"
              "echo 0 >events/lock/lock_acquire/enable", 300)
    takers = defaultdict(list)
    for cpu, address, name in re.findall(r"\[(\d+)\].* lock_acquire: (\w+) +(?:try )?(\S.*)",
                                         guest.out(f"cat {TRACING}/trace", 600)):
        takers[address, name].append(cpu)
    return {lock: set(cpus) for lock, cpus in takers.items() if len(cpus) >= CALLS / 2}


def shared_locks(guest, modules, first, second):
    """Ours, that both connections take, and on both CPUs. A lock's name is in its module."""
    text = b"".join(guest.read(path) for path in guest.out(f"modinfo -n {modules}").split())
    one, other = ({lock: cpus for lock, cpus in busy_locks(guest, f"taskset {mask} {work}").items()
                   if b"\0%s\0" % lock[1].encode() in text}
                  for mask, work in ((1, first), (2, second)))
    assert one and other
    print(*sorted(name for _, name in one), sep="\n")
    return {name for address, name in one.keys() & other.keys()
            if len(one[address, name] | other[address, name]) > 1}


@pytest.fixture
def traced(lab):
    guest = lab.guest(Spec(ALL, "debug", cpus=2), setup=nfs.serve)
    guest.run("".join(f"ip address replace {ip}/24 dev eth0\n" for ip in OTHERS))
    return guest


@pytest.mark.long
@pytest.mark.parametrize("size", ["4k", "64k"])
def test_nfs_connections_share_no_lock(traced, size):
    works = []
    for number, ip in enumerate(OTHERS):
        traced.run(f"mkdir -p /tmp/{number}\n"
                   f"mount -t nfs -o vers=3,proto=rdma,port=20049,nolock {ip}:{nfs.EXPORT}"
                   f" /tmp/{number}\ntruncate -s 16M /tmp/{number}/{number}")
        works.append(f"dd if=/tmp/{number}/{number} of=/tmp/{number}/copy{number} bs={size}"
                     f" count={CALLS} iflag=direct oflag=direct")
    shared = shared_locks(traced, "rpcrdma rdma_cmlib", *works)
    traced.run("umount /tmp/0 /tmp/1")
    assert not shared


@pytest.mark.long
@pytest.mark.parametrize("size", [64, 20000])
def test_rds_connections_share_no_lock(traced, size):
    traced.run("modprobe rds_rdma")
    works = []
    for ip in OTHERS:
        traced.start(f"rdsload echo {ip}").expect("ready")
        works.append(f"rdsload ask {traced.ip} {ip} -n {CALLS} -s {size}")
        traced.run(works[-1])
    assert not shared_locks(traced, "rds rds_rdma rdma_cmlib", *works)
