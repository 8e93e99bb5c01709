# SPDX-License-Identifier: GPL-2.0
"""What one socket, user or address can do to the others, as seen inside a guest."""
import fcntl
import os
import select
import signal
import socket
import struct
import time
from contextlib import contextmanager, suppress
from socket import MSG_DONTWAIT

import rds_api as rds
from rds_api import MIB, Socket, fails, until
from rds_cases import NOBODY, ping

NEAR, FAR, FLOATING = "10.7.0.2", "10.7.0.1", "10.7.0.50"
ECHO, DEAF = 4000, 4100
SIZE = 65536


def shell(commands):
    assert os.system(f"set -e; {commands}") == 0


def plain(host, port=0):
    """With the default buffers, which an unprivileged user has too."""
    sock = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET)
    sock.bind((host, port))
    return sock


def far(host, port=0):
    with rds.namespace("far"):
        return Socket(host, port, rds.TCP)


def prepare(here):
    shell("ip netns add far; ip link add n0 type veth peer f0 netns far\n"
          f"ip address add {NEAR}/24 dev n0; ip link set n0 up\n"
          f"ip -n far address add {FAR}/24 dev f0; ip -n far link set f0 up")


def messages_follow_an_address(here):
    def exchange(receiver, *words):
        for word in words:
            sender.sendto(word, (FLOATING, 80))
        assert receiver.recvfrom(99)[0] == b"one" and receiver.recv(99) == b"two"
        receiver.sendto(b"thanks", sender.getsockname())
        assert sender.recvfrom(99) == (b"thanks", (FLOATING, 80))

    sender = Socket(NEAR, 0, rds.TCP)
    shell(f"ip address add {FLOATING}/24 dev n0")
    near = Socket(FLOATING, 80, rds.TCP)
    exchange(near, b"one", b"two")

    shell(f"ip address del {FLOATING}/24 dev n0; ip -n far address add {FLOATING}/24 dev f0")
    exchange(far(FLOATING, 80), b"one", b"two")

    # What is sent while nobody has the address arrives first.
    until(lambda: not sender.info(rds.UNACKED))
    shell(f"ip -n far address del {FLOATING}/24 dev f0")
    sender.sendto(b"one", (FLOATING, 80))
    shell(f"ip address add {FLOATING}/24 dev n0")
    exchange(near, b"two")


@contextmanager
def child(work):
    """Runs work() in a process that keeps what it returns until the block ends."""
    done, tell = os.pipe()
    if not (pid := os.fork()):
        kept = work()  # noqa: F841
        os.write(tell, b"x")
        signal.pause()
    os.close(tell)
    try:
        assert os.read(done, 1)
        yield
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


@rds.setting("max_connections", 20)
def a_sweep_shuts_nobody_out(here):
    def sweep():
        os.setuid(1000)
        socks = plain(here), plain(NEAR)
        for number in range(20):
            socks[number % 2].sendto(b"", MSG_DONTWAIT, (f"10.99.0.{number + 1}", 0))
        with fails("ENOSPC"):
            socks[0].sendto(b"", MSG_DONTWAIT, ("10.99.0.99", 0))
        return socks

    shell("ip address add 10.7.0.3/24 dev n0; ip -n far address add 10.7.0.4/24 dev f0")
    with child(sweep):
        ping(Socket(here), here)
        ping(Socket("10.7.0.3"), FAR)
        ping(far("10.7.0.4"), NEAR)


def a_sweep_fits_the_default_limit(here):
    sock = plain(NEAR)
    for number in range(600):
        sock.sendto(b"", MSG_DONTWAIT, (f"10.98.{number // 250}.{number % 250 + 1}", 0))
    ping(far(FAR), NEAR)

    # Every pause ends while this task has the CPU. The retries must then go one at a time.
    observer = Socket(NEAR)
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    time.sleep(3)
    busy_until = time.monotonic() + 0.5
    while time.monotonic() < busy_until:
        pass
    connecting = sum(entry[40] & rds.CONNECTING > 0 for entry in observer.info(rds.CONNECTIONS))
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    assert connecting < 30, connecting


@rds.setting("ib/max_accepted_links", 4)
def types_of_service_leave_room(here):
    socks = [Socket(here) for _ in range(6)]
    for tos, sock in enumerate(socks, 1):
        fcntl.ioctl(sock, rds.SET_TOS, bytes([tos]))
        sock.sendto(b"", (here, 0))
    until(lambda: socks[0].info(rds.INBOX))
    shell("ip address add 192.0.2.61/24 dev eth0")
    ping(until(lambda: bound("192.0.2.61")), here)
    assert len(socks[0].info(rds.INBOX)) <= 2


def bound(host):
    """A new address has no GID for a moment."""
    with suppress(OSError):
        return Socket(host, 0, rds.IB)


def messages_are_charged_to_their_cgroup(here):
    def queue():
        shell(f"echo {os.getpid()} >/tmp/groups/sender/cgroup.procs")
        sock = Socket(here, sndbuf=32 * MIB)
        for size in [MIB] * 16 + [1500] * 4000:
            sock.sendto(bytes(size), (NOBODY, 5))
        return sock

    def charged():
        return rds.proc_numbers("/tmp/groups/sender/memory.stat")["kernel"]

    shell("mkdir /tmp/groups; mount -t cgroup2 none /tmp/groups; cd /tmp/groups\n"
          "echo +memory >cgroup.subtree_control; mkdir sender")
    with child(queue):
        until(lambda: charged() > 19 * MIB)
    until(lambda: charged() < 2 * MIB)


def waits_for_nobody(here):
    sock = plain(here)
    sock.sendto(b"", (NOBODY, 0))
    print("ready")
    signal.pause()


# The rest are in pairs, one for each of two guests.  The host cuts the cable between the steps.

def step(word):
    print(word)
    signal.sigwait([signal.SIGUSR1])


def numbered(number):
    return struct.pack("I", number).ljust(SIZE, b".")


def queue_up(socks, each, peer):
    step("ready")
    for sock in socks:
        for number in range(each):
            sock.sendto(numbered(number), MSG_DONTWAIT, peer)
    print("queued")


def deaf_reader(here, senders, each):
    sock, arrived = plain(here, DEAF), {}
    step("ready")
    print("holds", len(Socket().info(rds.INBOX)))
    for _ in range(int(senders) * int(each)):
        data, sender = sock.recvfrom(SIZE)
        assert data == numbered(arrived.setdefault(sender, 0))
        arrived[sender] += 1


def many_senders(here, there, senders, each):
    socks = [Socket(here, sndbuf=8 * MIB) for _ in range(int(senders))]
    queue_up(socks, int(each), (there, DEAF))
    signal.pause()


def echo_server(here):
    sock = plain(here, ECHO + 1)
    step("ready")
    while True:
        sock.sendto(*sock.recvfrom(SIZE))


def echo_clients(here, there, senders, each):
    socks = {Socket(here, sndbuf=8 * MIB, rcvbuf=16 * MIB): 0 for _ in range(int(senders))}
    queue_up(socks, int(each), (there, ECHO + 1))
    while sum(socks.values()) < int(senders) * int(each):
        assert (readable := select.select(socks, [], [], rds.PATIENCE)[0]), socks.values()
        for sock in readable:
            with suppress(BlockingIOError):
                assert sock.recv(SIZE, MSG_DONTWAIT) == numbered(socks[sock])
                socks[sock] += 1


def backlog(here):
    print("holds", len(Socket().info(rds.INBOX)))


def printer(here):
    sock = plain(here, ECHO + 2)
    print("ready")
    while True:
        print(sock.recv(99).decode())


def counter(here, there, word, count):
    sock = plain(here, 5000)
    for number in range(int(count)):
        sock.sendto(f"{word} {number}".encode(), (there, ECHO + 2))
    step("sent")


def blocked_sender(here, there):
    sock = Socket(here)
    with fails("ENOBUFS"):
        while True:
            with suppress(BlockingIOError):
                sock.sendto(bytes(SIZE), MSG_DONTWAIT, (there, DEAF))
    until(lambda: not sock.info(rds.UNSENT) and not sock.info(rds.UNACKED))
    print("blocked")
    sock.sendto(b"", (there, DEAF))


if __name__ == "__main__":
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    rds.main(globals())
