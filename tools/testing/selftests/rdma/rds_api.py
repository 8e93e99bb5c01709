# SPDX-License-Identifier: GPL-2.0
"""linux/rds.h for Python, for the cases that run inside a guest."""
import ctypes
import errno
import mmap
import os
import select
import socket
import struct
import sys
import time
from contextlib import contextmanager

SOL_RDS = 276
CANCEL, GET_MR, FREE_MR, RECVERR, MONITOR, GET_MR_FOR_DEST, TRANSPORT, LATENCY = (
    1, 2, 3, 5, 6, 7, 8, 10)
ARGS, DEST, MAP, STATUS, CONG_UPDATE, FADD, CSWP, MASKED_FADD = range(1, 9)
TRACE, ZCOOKIE, ZDONE = 11, 12, 13
WRITE, FENCE, USE_ONCE, NOTIFY, SILENT = 1, 2, 8, 0x20, 0x40
CONNECTING = 2
SUCCESS, REMOTE_ERROR, CANCELED, DROPPED, OTHER_ERROR = range(5)
IB, TCP = 0, 2
COUNTERS, CONNECTIONS, UNSENT, UNACKED, INBOX, SOCKETS, TCP_SOCKETS, IB_CONNECTIONS = (
    10000, 10001, 10003, 10004, 10005, 10006, 10007, 10008)
SET_TOS, GET_TOS = 0x89E0, 0x89E1
SO_SNDBUFFORCE, SO_RCVBUFFORCE, SO_TIMESTAMP, SO_ZEROCOPY = 32, 33, 29, 60
MSG_ZEROCOPY = 0x4000000
CLONE_NEWNET = 0x40000000
MIB = 1 << 20
PATIENCE = 120

libc = ctypes.CDLL(None, use_errno=True)


def timeval(seconds):
    return struct.pack("qq", int(seconds), int(seconds % 1 * 1e6))


def sockaddr(host, port):
    if ":" in host:
        host, _, interface = host.partition("%")
        return (struct.pack("H", socket.AF_INET6) + struct.pack("!HI", port, 0)
                + socket.inet_pton(socket.AF_INET6, host)
                + struct.pack("I", socket.if_nametoindex(interface) if interface else 0))
    return (struct.pack("H", socket.AF_INET) + struct.pack("!H", port)
            + socket.inet_aton(host) + bytes(8))


def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


class Socket(socket.socket):
    """Blocks for at most PATIENCE. Python itself knows only IPv4 for this family."""

    def __init__(self, host=None, port=0, transport=None, sndbuf=MIB, rcvbuf=4 * MIB):
        super().__init__(socket.AF_RDS, socket.SOCK_SEQPACKET)
        self.setsockopt(socket.SOL_SOCKET, SO_SNDBUFFORCE, sndbuf)
        self.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, rcvbuf)
        self.patience(PATIENCE)
        if transport is not None:
            self.set(TRANSPORT, transport)
        if host:
            self.call(libc.bind, sockaddr(host, port))

    def patience(self, seconds):
        for option in socket.SO_RCVTIMEO, socket.SO_SNDTIMEO:
            self.setsockopt(socket.SOL_SOCKET, option, timeval(seconds))

    def call(self, function, name):
        checked(function(self.fileno(), name, len(name)))

    def set(self, option, value):
        self.setsockopt(SOL_RDS, option, value)

    def to(self, data, name, flags=0):
        return checked(libc.sendto(self.fileno(), data, ctypes.c_size_t(len(data)), flags,
                                   name, len(name)))

    def tell(self, data, peer, *controls, flags=0):
        return self.sendmsg([data], [(SOL_RDS, *control) for control in controls], flags, peer)

    def hear(self, flags=0):
        """The data, the control messages by type, and the sender."""
        data, controls, _, sender = self.recvmsg(MIB, 256, flags)
        return data, {kind: value for _, kind, value in controls}, sender

    def ready(self, events=select.POLLIN, seconds=0):
        poller = select.poll()
        poller.register(self, events)
        return bool(poller.poll(seconds * 1000))

    def raw_info(self, option, room):
        buffer, length = ctypes.create_string_buffer(room), ctypes.c_int(room)
        result = libc.getsockopt(self.fileno(), SOL_RDS, option, buffer, ctypes.byref(length))
        return result if result >= 0 else -ctypes.get_errno(), length.value, buffer.raw

    def info(self, option):
        size, length, data = self.raw_info(option, MIB)
        assert size > 0, (option, size)
        return [data[at:at + size] for at in range(0, length, size)]

    def counters(self):
        return {name.rstrip(b"\0").decode(): value for name, value in
                (struct.unpack("32sQ", record) for record in self.info(COUNTERS))}


class Memory:
    """Page-aligned memory whose address is known."""

    def __init__(self, size):
        self.bytes = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self.bytes))
        self.cookie = ctypes.c_uint64()

    def region(self, offset, size, flags=0):
        """A struct rds_get_mr_args."""
        return struct.pack("4Q", self.address + offset, size, ctypes.addressof(self.cookie), flags)

    def transfer(self, cookie, at, pieces, flags, token=0, length=None):
        """A control message that moves the local (offset, size) pieces."""
        self.vector = ctypes.create_string_buffer(b"".join(
            struct.pack("QQ", self.address + offset, size) for offset, size in pieces))
        total = sum(size for _, size in pieces) if length is None else length
        return ARGS, struct.pack("7Q", cookie, at, total, ctypes.addressof(self.vector),
                                 len(pieces), flags, token)


@contextmanager
def fails(*names):
    try:
        yield
    except OSError as error:
        assert errno.errorcode[error.errno].replace("ENOTSUP", "EOPNOTSUPP") in names, (
            names, error)
    else:
        raise AssertionError(f"no {names}")


@contextmanager
def namespace(name):
    """Sockets that are made meanwhile belong to this network namespace."""
    with open("/proc/self/ns/net") as home, open(f"/run/netns/{name}") as away:
        checked(libc.setns(away.fileno(), CLONE_NEWNET))
        try:
            yield
        finally:
            checked(libc.setns(home.fileno(), CLONE_NEWNET))


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return value


def proc_numbers(path):
    with open(path) as lines:
        return {words[0].rstrip(":"): int(words[1]) for words in map(str.split, lines)}


def pinned_pages():
    with open("/proc/sys/vm/stat_refresh") as refresh:
        refresh.read()
    counts = proc_numbers("/proc/vmstat")
    return counts["nr_foll_pin_acquired"] - counts["nr_foll_pin_released"]


def sysctl(name, value=None):
    with open("/proc/sys/net/rds/" + name, "r" if value is None else "w") as file:
        return int(file.read()) if value is None else file.write(str(value))


@contextmanager
def setting(name, value):
    before = sysctl(name)
    sysctl(name, value)
    try:
        yield
    finally:
        sysctl(name, before)


def main(cases):
    """The arguments are a comma-separated list of cases, then theirs."""
    sys.stdout.reconfigure(line_buffering=True)
    for name in sys.argv[1].split(","):
        cases[name](*sys.argv[2:])
        print("passed", name)
