# SPDX-License-Identifier: GPL-2.0
"""The socket interface, as seen inside a guest. Stock passes all but the cases named our_*."""
import errno
import fcntl
import os
import random
import resource
import select
import socket
import struct
import time
from socket import MSG_DONTWAIT

import rds_api as rds
from rds_api import MIB, Memory, Socket, fails, libc, sockaddr, until

NOBODY = "192.0.2.77"
SIZES = [0, 1, 207, 208, 209, 1792, 1793, 4095, 4096, 4097, 8192, 70000, MIB - 1, MIB]


def is_ours():
    with open("/sys/module/rds/taint") as taint:
        return "O" in taint.read()


def ping(sock, host):
    sock.sendto(b"", (host, 0))
    assert sock.recvfrom(1) == (b"", (host, 0))


def binding(here):
    for kind, protocol in (socket.SOCK_DGRAM, 0), (socket.SOCK_SEQPACKET, 6):
        with fails("ESOCKTNOSUPPORT"):
            socket.socket(socket.AF_RDS, kind, protocol)
    sock = Socket()
    assert sock.getsockopt(rds.SOL_RDS, rds.TRANSPORT) == -1
    for name in [sockaddr(host, 5) for host in
                 ("0.0.0.0", "224.0.0.1", "255.255.255.255", "::", "ff02::1", "fe80::1")] + [
                     sockaddr(here, 1), sockaddr(here, 5)[:15], bytes(16)]:
        with fails("EINVAL"):
            sock.call(libc.bind, name)
    with fails("EADDRNOTAVAIL"):
        sock.bind((NOBODY, 5))
    with fails("ENOTCONN"):
        sock.sendto(b"", (here, 5))
    with fails("ENOTCONN"):
        sock.getpeername()
    sock.bind((here, 0))
    assert sock.getsockname()[0] == here and sock.getsockname()[1] >= 2
    assert sock.getsockopt(rds.SOL_RDS, rds.TRANSPORT) == rds.IB
    with fails("EINVAL"):
        sock.bind((here, 5))
    with fails("EADDRINUSE"):
        Socket(*sock.getsockname())

    for host, error in [("0.0.0.0", "EDESTADDRREQ"), ("224.0.0.1", "EINVAL"),
                        ("ff02::1", "EPROTOTYPE"), ("fe80::1", "EINVAL")]:
        with fails(error):
            sock.call(libc.connect, sockaddr(host, 5))
    with fails("EAFNOSUPPORT"):
        sock.call(libc.connect, bytes(16))
    with fails("ENOTCONN"):
        sock.send(b"")
    sock.connect(sock.getsockname())
    assert sock.getpeername() == sock.getsockname()
    sock.send(b"to myself")
    assert sock.recv(99) == b"to myself"


def options(here):
    sock = Socket()
    for option, value, error in [
            (rds.TRANSPORT, 3, "EINVAL"), (rds.TRANSPORT, b"x", "EINVAL"),
            (rds.TRANSPORT, 1, "ENOPROTOOPT"), (4, 0, "ENOPROTOOPT"), (rds.RECVERR, b"x", "EINVAL"),
            (rds.CANCEL, sockaddr(here, 5), "ENOTCONN"), (rds.GET_MR, bytes(31), "EINVAL"),
            (rds.GET_MR, bytes(32), "ENOTCONN"), (rds.FREE_MR, bytes(16), "EINVAL"),
            (rds.LATENCY, b"\4\0\0\0", "EFAULT"), (rds.LATENCY, b"\1\3\0\0", "EFAULT"),
            (rds.SO_TIMESTAMP, b"x", "EFAULT")]:
        with fails(error):
            sock.set(option, value)
    with fails("ENOTTY"):
        fcntl.ioctl(sock, rds.SET_TOS, b"\4")
    sock.set(rds.RECVERR, 7)
    assert sock.getsockopt(rds.SOL_RDS, rds.RECVERR) == 1
    sock.set(rds.TRANSPORT, rds.TCP)
    with fails("EOPNOTSUPP"):
        sock.set(rds.TRANSPORT, rds.TCP)
    with fails("ENOPROTOOPT"):
        sock.bind((NOBODY, 0))
    fcntl.ioctl(sock, rds.SET_TOS, b"\4")
    assert fcntl.ioctl(sock, rds.GET_TOS, b"x") == b"\0"
    sock.bind((here, 0))
    with fails("EOPNOTSUPP"):
        sock.set(rds.GET_MR, Memory(4096).region(0, 10))

    defaults = {"reconnect_max_delay_ms": 1000, "max_unacked_packets": 8, "ping_enable": 1,
                "max_unacked_bytes": 16 * MIB, "ib/max_send_wr": 256, "ib/max_recv_wr": 1024,
                "ib/max_unsignaled_wr": 16, "ib/flow_control": 0, "tcp/rds_tcp_sndbuf": 0}
    assert {name: rds.sysctl(name) for name in defaults} == defaults
    assert rds.sysctl("reconnect_min_delay_ms") <= 10 < rds.sysctl("ib/max_recv_allocation")
    with fails("EINVAL"):
        rds.sysctl("tcp/rds_tcp_rcvbuf", 1)


def bad_sends(here):
    sock, memory = Socket(here, sndbuf=10000), Memory(2 * MIB)
    peer = sock.getsockname()
    with fails("EOPNOTSUPP"):
        sock.sendto(b"", socket.MSG_MORE, peer)
    with fails("EOPNOTSUPP"):
        sock.to(b"", sockaddr("2001:db8::1", 5))
    with fails("EINVAL"):
        sock.sendto(b"", ("224.0.0.1", 5))
    with fails("EMSGSIZE"):
        sock.sendto(bytes(10001), peer)
    with fails("EMSGSIZE"):
        Socket(here, sndbuf=4 * MIB).sendto(bytes(MIB + 1), peer)
    with fails("EFAULT"):
        rds.checked(libc.sendto(sock.fileno(), 8, 100, 0, sockaddr(*peer), 16))
    with fails("EINVAL"):
        sock.sendto(b"x", rds.MSG_ZEROCOPY, peer)

    for error, controls in [
            ("EINVAL", lambda: [(99, b"")]),
            ("EINVAL", lambda: [(rds.ARGS, bytes(8))]),
            ("EINVAL", lambda: [(rds.DEST, struct.pack("Q", 12345))]),
            ("EINVAL", lambda: [memory.transfer(1, 0, [], 0)]),
            ("EINVAL", lambda: [memory.transfer(1, 0, [(0, 0)], 0)]),
            ("EINVAL", lambda: [memory.transfer(1, 0, [(0, 9)], 0, length=8)]),
            ("EINVAL", lambda: [memory.transfer(1, 0, [(0, 8)], 0), (rds.DEST, bytes(8))]),
            ("EMSGSIZE", lambda: [memory.transfer(1, 0, [(0, MIB + 1)], 0)]),
            ("EMSGSIZE", lambda: [memory.transfer(1, 0, [(0, 1)] * 1025, 0)]),
            ("EFAULT", lambda: [memory.transfer(1, 0, [(8 - memory.address, 8)], 0)]),
            ("EFAULT", lambda: [(rds.FADD, struct.pack("9Q", 1, memory.address + 1, *[0] * 7))]),
            ("EINVAL", lambda: [(rds.MAP, memory.region(0, 0))]),
            ("EMSGSIZE", lambda: [(rds.MAP, memory.region(0, 2 * MIB))])]:
        with fails(error):
            sock.tell(b"x", peer, *controls())
    assert not sock.info(rds.UNSENT)


def datagrams(here):
    for host, transport in [("127.0.0.1", None), ("::1", None), (here, rds.TCP), (here, rds.IB),
                            ("2001:db8::1", rds.IB)]:
        sender, receiver = Socket(host, 5, transport), Socket(host, 6, transport)
        for size in SIZES:
            data = random.randbytes(size)
            assert sender.to(data, sockaddr(host, 6)) == size
            assert receiver.recv(MIB) == data, (host, transport, size)
        sender.to(b"", sockaddr(host, 0))
        assert sender.recv(9) == b""
        sender.close()
        receiver.close()


def loopback_takes_more_than_a_buffer(here):
    sock = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET)
    sock.bind(("127.0.0.1", 0))
    for number in range(40):
        sock.sendto(bytes([number]) * 50000, MSG_DONTWAIT, sock.getsockname())
        until(lambda: select.select([], [sock], [], 0)[1])
    for number in range(40):
        assert sock.recv(MIB) == bytes([number]) * 50000


def receiving(here):
    sock = Socket(here)
    peer = sock.getsockname()
    with fails("EAGAIN"):
        sock.recv(1, MSG_DONTWAIT)
    sock.patience(0.05)
    with fails("ETIMEDOUT"):
        sock.recv(1)
    sock.patience(rds.PATIENCE)

    sock.sendto(b"0123456789", peer)
    assert sock.recvfrom(99, socket.MSG_PEEK) == (b"0123456789", peer)
    assert sock.ready() and len(sock.info(rds.INBOX)) == 1
    with fails("EFAULT"):
        rds.checked(libc.recv(sock.fileno(), 8, 10, 0))
    assert sock.recv_into(bytearray(4), 4, socket.MSG_PEEK | socket.MSG_TRUNC) == 10
    assert sock.recvmsg(4)[:3] == (b"0123", [], socket.MSG_TRUNC)
    assert not sock.ready()

    sock.set(rds.SO_TIMESTAMP, 1)
    sock.set(rds.LATENCY, b"\2\1\2\0")
    sock.sendto(b"timed", peer)
    _, controls, _ = sock.hear()
    assert abs(struct.unpack("qq", controls[rds.SO_TIMESTAMP])[0] - time.time()) < rds.PATIENCE
    assert controls[rds.TRACE][:3] == b"\2\1\2"
    assert 0 < struct.unpack_from("QQ", controls[rds.TRACE], 8)[1] < rds.PATIENCE * 1e9


def full_queue_and_cancel(here):
    sock, other = Socket(here, sndbuf=10000), Socket(here)
    other.sendto(b"kept", (NOBODY, 5))
    for port in 5, 6:
        sock.sendto(bytes(5000), (NOBODY, port))
    assert not sock.ready(select.POLLOUT)
    with fails("EAGAIN"):
        sock.sendto(b"x", MSG_DONTWAIT, (NOBODY, 5))
    sock.patience(0.05)
    with fails("ETIMEDOUT"):
        sock.sendto(b"x", (NOBODY, 5))

    # A stuck peer delays no other.
    ping(other, here)

    def unsent():
        return sorted(struct.unpack_from("I", record, 8)[0] for record in sock.info(rds.UNSENT))

    sock.set(rds.CANCEL, sockaddr(NOBODY, 5))
    assert sock.ready(select.POLLOUT) and unsent() == [4, 5000]
    sock.close()
    sock = other
    assert unsent() == [4]


def type_of_service(here):
    sock = Socket(here)
    fcntl.ioctl(sock, rds.SET_TOS, b"\5")
    assert fcntl.ioctl(sock, rds.GET_TOS, b"x") == b"\5"
    with fails("EINVAL"):
        fcntl.ioctl(sock, rds.SET_TOS, b"\6")
    sock.sendto(b"five", sock.getsockname())
    assert sock.recv(9) == b"five"
    assert any(record[41] == 5 and record[40] & 4 for record in sock.info(rds.CONNECTIONS))
    assert any(record[60:62] == b"\5\5" for record in sock.info(rds.IB_CONNECTIONS))


def info(here):
    sock = Socket(here, 4321)
    sizes = [40, 42, None, 26, 26, 26, 28, 41, 68, None, None, 65, 50, 50, 50, 52, 64, 92]
    for option, size in enumerate(sizes, rds.COUNTERS):
        assert sock.raw_info(option, MIB)[0] == (size or -errno.ENOPROTOOPT), option
    result, needed, _ = sock.raw_info(rds.COUNTERS, 39)
    assert (result, needed) == (-errno.ENOSPC, 40 * len(sock.counters()))
    mine = struct.pack("I4s4s", MIB, socket.inet_aton(here), bytes(4)) + struct.pack(
        "!HH", 4321, 0) + struct.pack("=IQ", 4 * MIB, os.fstat(sock.fileno()).st_ino)
    assert mine in sock.info(rds.SOCKETS)
    print("counters", *sorted(sock.counters()))


def fill(sender, peer):
    """Sends until the port is congested, and returns how many messages that took."""
    for number in range(100000):
        try:
            while not sender.ready(select.POLLOUT, 1):
                pass
            sender.sendto(struct.pack("I996x", number), MSG_DONTWAIT, peer)
        except OSError as error:
            assert error.errno == errno.ENOBUFS, error
            return number
    raise AssertionError("the port never congested")


def drain(receiver, count):
    for number in range(count):
        assert receiver.recv(2000) == struct.pack("I996x", number)


def await_clear(sender, port):
    assert sender.ready(select.POLLIN, rds.PATIENCE)
    data, controls, _ = sender.hear()
    assert (data, controls[rds.CONG_UPDATE]) == (b"", struct.pack("Q", 1 << port % 64))


def our_local_congestion(here):
    for host in "127.0.0.1", here:
        sender, receiver = Socket(host), Socket(host, 70, rcvbuf=20000)
        sender.set(rds.MONITOR, 1)
        count = fill(sender, (host, 70))
        assert count > 20
        sender.patience(0.05)
        with fails("ETIMEDOUT"):
            sender.sendto(b"", (host, 70))
        drain(receiver, count)
        await_clear(sender, 70)
        sender.sendto(b"again", MSG_DONTWAIT, (host, 70))
        assert receiver.recv(9) == b"again"


def our_eviction_strands_no_sender(here):
    host, limit = "127.0.0.70", rds.sysctl("max_connections")
    sender, receiver = Socket(host), Socket(host, 70, rcvbuf=20000)
    sender.set(rds.MONITOR, 1)
    count = fill(sender, (host, 70))

    # Unused connections make way, and the sender's is one.
    rds.sysctl("max_connections", 1)
    ping(Socket("127.0.0.71"), "127.0.0.71")
    rds.sysctl("max_connections", limit)
    assert socket.inet_aton(host) not in [record[20:24] for record in sender.info(rds.CONNECTIONS)]

    drain(receiver, count)
    await_clear(sender, 70)


@rds.setting("max_receive_backlog", MIB)
def our_empty_messages_are_bounded(here):
    sender, receiver = Socket("127.0.0.1"), Socket("127.0.0.1", rcvbuf=5000)
    with fails("ENOBUFS"):
        for _ in range(10000):
            sender.sendto(b"", MSG_DONTWAIT, receiver.getsockname())


def our_pins_are_charged(here):
    sock, memory, before = Socket(here), Memory(MIB), rds.pinned_pages()
    ping(sock, here)
    if os.fork() == 0:
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (MIB, MIB))
        os.setuid(1000)
        for _ in range(3):
            sock.set(rds.GET_MR, memory.region(0, MIB * 3 // 4))
            with fails("ENOMEM"):
                sock.set(rds.GET_MR, memory.region(0, MIB // 2))
            with fails("ENOMEM"):
                sock.tell(b"", (NOBODY, 5), memory.transfer(1, 0, [(0, MIB // 2)], 0))
            sock.set(rds.FREE_MR, struct.pack("QQ", memory.cookie.value, 0))
        os._exit(0)
    assert os.wait()[1] == 0

    sock.tell(b"", (NOBODY, 5), memory.transfer(1, 0, [(0, MIB)], rds.NOTIFY, 9))
    assert rds.pinned_pages() == before + 256
    sock.set(rds.CANCEL, sockaddr(NOBODY, 5))
    assert outcome(sock) == (9, rds.CANCELED)
    sock.tell(b"", (NOBODY, 5), memory.transfer(1, 0, [(0, MIB)], 0))
    sock.set(rds.GET_MR_FOR_DEST, sockaddr(here, 5).ljust(128, b"\0") + memory.region(1, 9999))
    assert memory.cookie.value >> 32 == 1
    sock.close()
    until(lambda: rds.pinned_pages() == before)


def our_region_outlives_its_device(here):
    sock, memory, before = Socket(here), Memory(MIB), rds.pinned_pages()
    ping(sock, here)
    sock.set(rds.GET_MR, memory.region(0, MIB))
    assert os.system("rdma link del rxe0") == 0
    sock.sendto(b"waited", sock.getsockname())
    assert os.system("rdma link add rxe0 type rxe netdev eth0") == 0
    assert sock.recv(9) == b"waited"
    sock.set(rds.FREE_MR, struct.pack("QQ", memory.cookie.value, 0))
    assert rds.pinned_pages() == before


def our_keys_stay_unique_across_devices(here):
    """A new rxe counts its regions from the start again, so one key in 256 would recur."""
    sock, memory, keys = Socket(here), Memory(MIB), []
    for replace in True, False:
        ping(sock, here)
        for _ in range(2000):
            sock.set(rds.GET_MR, memory.region(0, 1))
            keys.append(memory.cookie.value)
        if replace:
            assert os.system("rdma link del rxe0; rdma link add rxe0 type rxe netdev eth0") == 0
    assert len(set(keys)) == len(keys)


def our_region_keeps_to_its_link_local_scope(here):
    assert os.system("""set -e; ip link add twin up type dummy
        for name in eth0 twin; do ip address add fe80::77/64 dev $name nodad; done
        rdma link add twin0 type rxe netdev twin
        until grep -qs ':0077$' /sys/class/infiniband/twin0/ports/1/gids/[0-3]; do sleep .1; done
    """) == 0
    first, second, memory = Socket("fe80::77%eth0"), Socket("fe80::77%twin"), Memory(4096)
    first.to(b"", sockaddr("fe80::77%eth0", 0))
    first.recv(1)
    first.set(rds.GET_MR, memory.region(0, 1))
    with fails("ENODEV"):
        second.set(rds.GET_MR, memory.region(0, 1))
    assert os.system("ip link del twin; ip address del fe80::77/64 dev eth0") == 0


# The rest are in pairs, one for each of two guests.

def slow_reader(here, there):
    slow, control = Socket(here, 70, rcvbuf=20000), Socket(here, 71)
    print("ready")
    count, sender = control.recvfrom(99)
    drain(slow, int(count))
    assert slow.recv(9) == b"again"
    control.sendto(b"done", sender)
    control.recv(9)


def fast_writer(here, there):
    sock, control = Socket(here, sndbuf=50000), Socket(here)
    sock.set(rds.MONITOR, 1)
    count = fill(sock, (there, 70))
    assert count > 20
    # Another port of the same host is not held up.
    control.sendto(b"%d" % count, (there, 71))
    await_clear(sock, 70)
    sock.sendto(b"again", (there, 70))
    assert control.recv(9) == b"done"
    say_goodbye(control, (there, 71))


def say_goodbye(sock, peer):
    """Closing cancels what has not left, so wait for a ping that is queued behind it."""
    sock.sendto(b"bye", peer)
    ping(sock, peer[0])


def zero_copy_reader(here, there):
    sock = Socket(here, 72)
    print("ready")
    for size in SIZES[1:]:
        assert sock.recv(MIB) == random.Random(size).randbytes(size)


def zero_copy_writer(here, there):
    sock, waiting = Socket(here, sndbuf=4 * MIB), {}
    sock.setsockopt(socket.SOL_SOCKET, rds.SO_ZEROCOPY, 1)
    for size in SIZES[1:]:
        waiting[size] = random.Random(size).randbytes(size)
        sock.tell(waiting[size], (there, 72), (rds.ZCOOKIE, struct.pack("I", size)),
                  flags=rds.MSG_ZEROCOPY)
    while waiting:
        assert sock.ready(select.POLLIN, rds.PATIENCE)
        try:
            count, *cookies = struct.unpack("9I", sock.hear(MSG_DONTWAIT)[1][rds.ZDONE])
        except BlockingIOError:
            continue
        for cookie in cookies[:count]:
            del waiting[cookie]


def outcome(sock):
    data, controls, _, _ = sock.recvmsg(0, socket.CMSG_SPACE(16))
    assert [kind for _, kind, _ in controls] == [rds.STATUS]
    return struct.unpack("Qi4x", controls[0][2])


def lend(sock, peer, memory, offset, size, flags):
    def mapped():
        try:
            return sock.tell(b"region", peer, (rds.MAP, memory.region(offset, size, flags)))
        except BlockingIOError:
            return False
    until(mapped)


def memory_owner(here, there):
    """Lends a region for each request, and checks what is in it afterwards."""
    sock, memory, before = Socket(here, 73), Memory(MIB + 4096), rds.pinned_pages()
    print("ready")
    while (request := sock.recvfrom(99))[0] != b"bye":
        offset, size, flags, seed = map(int, request[0].split())
        memory.bytes[:] = guarded = random.Random(seed).randbytes(MIB + 4096)
        lend(sock, request[1], memory, offset, size, flags)
        # The rest of the region's pages stays the program's own.
        around = random.randbytes(MIB + 4096)
        memory.bytes[:offset] = around[:offset]
        memory.bytes[offset + size:] = around[offset + size:]
        expected = sock.recv(MIB) or guarded[offset:offset + size]
        free = struct.pack("QQ", memory.cookie.value, 0)
        if flags & rds.USE_ONCE:
            with fails("EINVAL"):
                sock.set(rds.FREE_MR, free)
        else:
            sock.set(rds.FREE_MR, free)
        assert memory.bytes[:] == around[:offset] + expected + around[offset + size:], request
        sock.sendto(b"checked", request[1])
    sock.set(rds.FREE_MR, bytes(16))
    sock.close()
    if is_ours():
        until(lambda: rds.pinned_pages() == before)


class Borrower:
    def __init__(self, here, there):
        self.sock, self.peer, self.memory = Socket(here), (there, 73), Memory(2 * MIB)

    def borrow(self, offset, size, flags=0):
        """Returns the cookie and what the region holds."""
        self.sock.sendto(b"%d %d %d %d" % (offset, size, flags, size), self.peer)
        cookie, = struct.unpack("Q", self.sock.hear()[1][rds.DEST])
        return cookie, random.Random(size).randbytes(MIB + 4096)[offset:offset + size]

    def gather(self, pieces):
        return b"".join(self.memory.bytes[offset:offset + size] for offset, size in pieces)

    def silent_outcome(self):
        """Stock asks for no completion of a silent operation, and needs a later send to find it."""
        if is_ours():
            return outcome(self.sock)
        self.sock.sendto(b"", (self.peer[0], 0))
        heard = self.sock.hear()[1] | self.sock.hear()[1]
        return struct.unpack("Qi4x", heard[rds.STATUS])

    def finish(self, expected=b""):
        self.sock.sendto(expected, self.peer)
        assert self.sock.recv(9) == b"checked"


def memory_user(here, there, most=MIB):
    user, before = Borrower(here, there), rds.pinned_pages()
    sock, memory, long = user.sock, user.memory, min(most, 200000)
    scattered = [(3 + 5000 * i, 1 + 37 * i) for i in range(40)]
    for offset, pieces in [(0, [(0, 1)]), (2500, [(9, 7)]), (4000, [(77, 10000)]), (123, scattered),
                           (0, [(1, most)])]:
        size = sum(size for _, size in pieces)
        cookie, content = user.borrow(offset, size)
        sock.tell(b"", user.peer, memory.transfer(cookie, 0, pieces, rds.NOTIFY | rds.SILENT, size))
        assert user.silent_outcome() == (size, rds.SUCCESS)
        assert user.gather(pieces) == content

        memory.bytes[:] = random.randbytes(2 * MIB)
        sock.tell(b"", user.peer,
                  memory.transfer(cookie, 0, pieces, rds.WRITE | rds.NOTIFY | rds.SILENT, 7))
        assert user.silent_outcome() == (7, rds.SUCCESS)
        user.finish(user.gather(pieces))

    # The owner frees these when the message arrives, so the fence is what saves the read.
    for flags in rds.FENCE, rds.WRITE:
        cookie, content = user.borrow(5, long, rds.USE_ONCE)
        written = user.gather([(9, long)])
        sock.tell(written if flags == rds.WRITE else content, user.peer,
                  memory.transfer(cookie, 0, [(9, long)], flags))
        assert sock.recv(9) == b"checked"
        assert user.gather([(9, long)]) == (written if flags == rds.WRITE else content)
    # Stock unpins only when the message is acknowledged.
    if is_ours():
        until(lambda: rds.pinned_pages() == before)


def small_memory_user(here, there):
    memory_user(here, there, 100000)


def our_atomics(here, there, possible=True):
    user = Borrower(here, there)
    cookie, content = user.borrow(8, 8)

    def atomic(kind, *operands):
        user.sock.tell(b"", user.peer, (kind, struct.pack(
            "9Q", cookie, user.memory.address, 0, *(operands + (0, 0, 0))[:4],
            rds.NOTIFY | rds.SILENT, 1)))
        return outcome(user.sock)[1], struct.unpack("Q", user.memory.bytes[:8])[0]

    if not possible:
        assert [atomic(rds.FADD, 2)[0] for _ in range(2)] == [rds.OTHER_ERROR] * 2
        return user.finish()
    first, = struct.unpack("Q", content)
    assert atomic(rds.CSWP, first, 40) == (rds.SUCCESS, first)
    assert atomic(rds.CSWP, 39, 99) == (rds.SUCCESS, 40)
    assert atomic(rds.FADD, 2) == (rds.SUCCESS, 40)
    # rxe has no masked atomics, whatever a model advertises; the link survives.
    assert atomic(rds.MASKED_FADD, 1, 0x80)[0] == rds.OTHER_ERROR
    user.finish(struct.pack("Q", 42))


def our_refused_atomics(here, there):
    our_atomics(here, there, possible=False)


def our_bad_key(here, there):
    """The operation fails and its message is dropped; the next message still arrives."""
    user = Borrower(here, there)
    cookie, _ = user.borrow(0, 100)
    user.sock.set(rds.RECVERR, 1)
    user.sock.tell(b"never", user.peer, user.memory.transfer(cookie ^ 1, 0, [(0, 9)], rds.WRITE, 3))
    token, status = outcome(user.sock)
    assert token == 3 and status in (rds.REMOTE_ERROR, rds.DROPPED)
    print("status", status)
    user.finish()


def our_freed_key_is_dead(here, there):
    """Whether its region lies in the pool, or has been lent again."""
    user = Borrower(here, there)
    user.sock.set(rds.RECVERR, 1)
    for reused in False, True:
        freed, _ = user.borrow(0, 100)
        user.finish()
        fresh, _ = user.borrow(0, 100 if reused else 100000)
        assert freed != fresh and ((freed ^ fresh) & 0xffffff00 == 0) == reused
        user.sock.tell(b"never", user.peer, user.memory.transfer(freed, 0, [(0, 9)], rds.WRITE, 3))
        assert outcome(user.sock) in ((3, rds.REMOTE_ERROR), (3, rds.DROPPED))
        user.finish()


def regions_in_turn(here, there):
    user = Borrower(here, there)
    for flags in (0, rds.USE_ONCE) * 2:
        cookie, _ = user.borrow(0, 8192, flags)
        user.sock.tell(user.gather([(0, 8192)]), user.peer,
                       user.memory.transfer(cookie, 0, [(0, 8192)], rds.WRITE))
        assert user.sock.recv(9) == b"checked"


def our_cancel_and_close_wait_for_the_device(here, there):
    """Nothing gets in, so a read stays with the device until its link ends."""
    control = Borrower(here, there)
    for closing in False, True:
        cookie, _ = control.borrow(0, 100000)
        sock, before = Socket(here), rds.pinned_pages()
        assert os.system("nft 'add table ip cut; add chain ip cut c"
                         " { type filter hook input priority 0; policy drop; }'") == 0
        sock.tell(b"", control.peer,
                  control.memory.transfer(cookie, 0, [(0, 100000)], rds.NOTIFY | rds.SILENT, 4))
        if closing:
            sock.close()
        else:
            sock.set(rds.CANCEL, sockaddr(*control.peer))
        assert rds.pinned_pages() == before
        assert os.system("nft delete table ip cut") == 0
        assert closing or outcome(sock) in ((4, rds.DROPPED), (4, rds.CANCELED))
        control.finish()


def dismiss_owner(here, there):
    say_goodbye(Socket(here), (there, 73))


if __name__ == "__main__":
    rds.main(globals())
