# SPDX-License-Identifier: GPL-2.0
"""A scripted TCP peer, in a namespace of its own inside the guest, against our modules."""
import fcntl
import os
import socket
import struct
import termios
from contextlib import suppress

import rds_api as rds
from rds_api import MIB, Socket, until

HOST = "10.9.0.200"
MAP, RESENT = 1, 4


def prepare():
    assert os.system("ip netns add mock; ip link add m0 type veth peer m1 netns mock\n"
                     f"ip address add {HOST}/24 dev m0; ip link set m0 up\n"
                     "(for i in $(seq 14); do echo address add 10.9.0.$i/24 dev m1; done\n"
                     "echo link set m1 up) | ip -n mock -batch -\n"
                     # The namespace has an rds_tcp of its own, which must stay out of it.
                     "ip netns exec mock nft 'add table ip t;"
                     " add chain ip t c { type filter hook input priority 0; };"
                     " add rule ip t c tcp dport 16385 drop'") == 0


def frame(seq, data=b"", sport=9, dport=80, flags=0, extensions=b"", length=None):
    return struct.pack("!QQIHHB7x16s", seq, 0, len(data) if length is None else length,
                       sport, dport, flags, extensions) + data


def greeting(generation, paths=1):
    return frame(0, bytes(8192), 0, 0, MAP, struct.pack("!BHBI", 5, paths, 6, generation))


def dial(number):
    with rds.namespace("mock"):
        peer = socket.socket()
    peer.settimeout(rds.PATIENCE)
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    peer.bind((f"10.9.0.{number}", 0))
    peer.connect((HOST, 16385))
    return peer


def send_acknowledged(peer, data):
    def acknowledged():
        if fcntl.ioctl(peer, termios.TIOCOUTQ, bytes(4)) == bytes(4):
            return True
        if error := peer.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            raise OSError(error, os.strerror(error))

    peer.sendall(data)
    until(acknowledged)


def send_on_a_new_link(number, seq, data):
    """A host whose paths are all still closing resets a new link. RDS then sends a copy."""
    flags = 0

    def delivered():
        nonlocal flags
        with suppress(ConnectionResetError, BrokenPipeError), dial(number) as peer:
            send_acknowledged(peer, frame(seq, data, flags=flags))
            return True
        flags = RESENT

    until(delivered)


def await_reset(peer):
    with rds.fails("ECONNRESET"):
        while peer.recv(MIB):
            pass


def duplicates_and_restarts():
    sock = Socket(HOST, 80)
    for generation, frames, expected in [
            (7, [frame(1, b"a"), frame(2, b"b")], b"ab"),
            (7, [frame(2, b"b", flags=RESENT), frame(3, b"c", flags=RESENT)], b"c"),
            (8, [frame(1, b"d", flags=RESENT), frame(2, b"e")], b"de"),
            (8, [frame(1, b"f")], b"f")]:
        with dial(1) as peer:
            peer.sendall(greeting(generation))
            # One byte at a time, so that headers straddle segments.
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for byte in b"".join(frames):
                peer.send(bytes([byte]))
            assert b"".join(sock.recv(9) for _ in expected) == expected


def a_half_read_message_is_listed():
    sock = Socket(HOST, 80)
    with dial(1) as peer:
        peer.sendall(greeting(9) + frame(1, bytes(100), length=1000))
        name = socket.inet_aton("10.9.0.1"), peer.getsockname()[1], 0, 900
        until(lambda: any(struct.unpack_from("!4sH", record, 6) +
                          struct.unpack_from("=QQ", record, 12) == name
                          for record in sock.info(rds.TCP_SOCKETS)))


def a_map_holds_no_old_traffic():
    sock, junk = Socket(HOST, 80), b"\xff" * MIB
    for seq in 1, 2, 3:
        with dial(1) as peer, peer.makefile("rb") as stream:
            peer.sendall(greeting(10))
            assert stream.read(48 + 8192)[48:] == bytes(8192)
            peer.sendall(frame(seq, junk))
            assert sock.recv(MIB) == junk


def oversized_message():
    """First before the link has been accepted, then after."""
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    peer = dial(2)
    peer.sendall(frame(1, length=MIB + 1))
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    await_reset(peer)

    peer = dial(13)
    assert peer.recv(1)
    peer.sendall(frame(1, length=MIB + 1))
    await_reset(peer)


def unread_pongs_are_bounded():
    sock, peer = Socket(HOST, 80), dial(3)
    peer.sendall(b"".join(frame(seq, dport=0) for seq in range(1, 10000)) + frame(10000, b"end"))
    assert sock.recv(9) == b"end"
    assert 500 < len(sock.info(rds.UNSENT)) + len(sock.info(rds.UNACKED)) <= 1024


@rds.setting("max_receive_backlog", MIB)
def ignored_congestion_pauses_the_peer():
    sock, peer = Socket(HOST, 80, rcvbuf=10000), dial(4)
    stream = memoryview(b"".join(frame(seq, bytes([seq]) * 100000) for seq in range(1, 201)))
    peer.settimeout(1)
    with suppress(TimeoutError):
        while stream:
            stream = stream[peer.send(stream):]
    assert stream and until(lambda: len(sock.info(rds.INBOX))) <= 12

    peer.setblocking(False)
    for seq in range(1, 201):
        while not sock.info(rds.INBOX):
            with suppress(BlockingIOError):
                stream = stream[peer.send(stream):]
        assert sock.recv(MIB) == bytes([seq]) * 100000


@rds.setting("max_receive_backlog", MIB)
def a_new_link_does_not_overtake_a_paused_one():
    def links():
        return sum(record[6:10] == socket.inet_aton("10.9.0.1")
                   for record in sock.info(rds.TCP_SOCKETS))

    def link(generation, frames=b""):
        peer = dial(1)
        send_acknowledged(peer, greeting(generation, 8) + frames)
        assert peer.recv(1)
        return peer

    sock = Socket(HOST, 80, rcvbuf=10000)
    for generation, new_link_ends in (11, False), (12, True):
        until(lambda: not links())
        # The new link is to get the first path, which is resumed first.
        with link(generation):
            old = link(generation)
        until(lambda: links() == 1)
        old.sendall(frame(1, bytes(MIB)) + frame(2, bytes(MIB)))
        until(lambda: len(sock.info(rds.INBOX)) == 2)
        send_acknowledged(old, frame(3, b"a") + frame(4, b"b"))

        with old, link(generation, frame(4, b"b", flags=RESENT) + frame(5, b"c")) as new:
            assert len(sock.info(rds.INBOX)) == 2
            if new_link_ends:
                new.close()
                until(lambda: len(sock.info(rds.INBOX)) > 2)
            assert [sock.recv(MIB)[:1] for _ in range(5)] == [b"\0", b"\0", b"a", b"b", b"c"]
        assert not sock.info(rds.INBOX)


def connections_are_bounded():
    sock, limit = Socket(HOST, 80), rds.sysctl("max_connections")
    rds.sysctl("max_connections", len(sock.info(10011)) + 1)
    room, peers = rds.sysctl("max_connections"), []
    with rds.fails("ECONNRESET"):
        for number in range(5, 13):
            peers.append(dial(number))
            assert peers[-1].recv(1)
    assert len(peers) > 1 and len(sock.info(10011)) <= room

    strangers = Socket(HOST)
    with rds.fails("ENOSPC"):
        for number in range(100, 101 + room):
            strangers.sendto(b"", (f"10.9.0.{number}", 80))
    strangers.close()

    # A connection that has lost its link makes way.
    peers[0].close()

    def admitted():
        with suppress(ConnectionResetError):
            return dial(12).recv(1)
    until(admitted)
    rds.sysctl("max_connections", limit)


if __name__ == "__main__":
    rds.main(globals())
