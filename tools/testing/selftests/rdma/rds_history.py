# SPDX-License-Identifier: GPL-2.0
"""Once, whole and in order on TCP, against the scripted peer of rds_mock."""
import socket
import struct
import time
from contextlib import suppress

import rds_api as rds
from rds_api import MIB, Socket, sockaddr, until
from rds_mock import (HOST, MAP, RESENT, await_reset, dial, frame, greeting, prepare,
                      send_acknowledged, send_on_a_new_link)

KIN = struct.pack("!BI", 1, 0x48570001)
STOCK_GREETING = frame(0, bytes(8192), 0, 0, MAP)
PROBE = frame(1, sport=1, dport=0, extensions=struct.pack("!BH", 5, 8))
PONG = frame(9, sport=0, dport=1, extensions=struct.pack("!BH", 5, 8))


def kin_greeting(generation, bits=bytes(8192)):
    return frame(0, bits, 0, 0, MAP, struct.pack("!BHBI", 5, 8, 6, generation) + KIN)


def link(number, hello):
    peer = dial(number)
    peer.sendall(hello)
    assert peer.recv(1)
    return peer


def run_of(word, numbers, flags=0):
    return b"".join(frame(seq, b"%s %d" % (word, seq), flags=flags) for seq in numbers)


def expect(sock, word, numbers):
    for seq in numbers:
        assert (got := sock.recv(99)) == b"%s %d" % (word, seq), (got, word, seq)


def a_late_original_is_dropped():
    sock = Socket(HOST, 80)
    for number, hello in (1, kin_greeting(1)), (2, STOCK_GREETING):
        with link(number, hello) as old, link(number, hello) as new:
            new.sendall(run_of(b"m", [1, 2, 3], RESENT))
            expect(sock, b"m", [1, 2, 3])
            old.sendall(run_of(b"m", [1, 2, 3, 4]))
            expect(sock, b"m", [4])
            new.sendall(run_of(b"m", [4], RESENT) + run_of(b"m", [5]))
            expect(sock, b"m", [5])


def a_port_changes_paths():
    sock = Socket(HOST, 80)
    with link(3, STOCK_GREETING) as first, link(3, STOCK_GREETING) as second:
        first.sendall(run_of(b"old", range(1, 201)))
        expect(sock, b"old", range(1, 201))
        second.sendall(run_of(b"new", range(5, 25), RESENT))
        expect(sock, b"new", range(5, 25))


def a_restarted_stock_peer_says_the_same_again():
    """Linux 6.12 shows a restart only by probing; later ones put a generation in the answer."""
    def answer(generation):
        return frame(9, sport=0, dport=1, extensions=struct.pack("!BHBI", 5, 8, 6, generation))

    sock = Socket(HOST, 80)
    for number, before, after in (4, PONG, PROBE), (5, answer(1), answer(2)):
        for sign, flags in (before, 0), (after, RESENT):
            with link(number, STOCK_GREETING + sign) as peer:
                peer.sendall(run_of(b"same", range(2, 22), flags))
                expect(sock, b"same", range(2, 22))


def a_long_run_of_copies():
    sock = Socket(HOST, 80)
    for flags, last, new in (0, 2500, range(1, 2501)), (RESENT, 2501, [2501]):
        with link(6, STOCK_GREETING) as peer:
            peer.sendall(run_of(b"m", range(1, last + 1), flags))
            expect(sock, b"m", new)


def an_address_comes_back():
    sock = Socket(HOST, 80)
    for generation, frames, word, new in [(1, run_of(b"here", [1]), b"here", [1]),
                                          (2, run_of(b"there", [1]), b"there", [1]),
                                          (1, run_of(b"here", [1, 2], RESENT), b"here", [2])]:
        with link(7, kin_greeting(generation)) as peer:
            peer.sendall(frames)
            expect(sock, word, new)


def a_late_map_is_ignored():
    sock = Socket(HOST, 80)
    with link(8, kin_greeting(1)) as old, link(8, kin_greeting(1)) as new:
        new.sendall(run_of(b"m", [1]))
        expect(sock, b"m", [1])
        old.sendall(kin_greeting(1, b"\xff" * 8192) + run_of(b"m", [2]))
        expect(sock, b"m", [2])
        sock.sendto(b"", socket.MSG_DONTWAIT, ("10.9.0.8", 9))


def a_stock_peers_stale_map_is_replaced():
    """Stock sends a map on any stream, and again whenever one connects."""
    sock, port, congested = Socket(HOST, 80), ("10.9.0.14", 9), frame(0, b"\xff" * 8192, 0, 0, MAP)
    with link(14, STOCK_GREETING) as first, link(14, STOCK_GREETING) as second:
        first.sendall(congested)
        await_reset(second)
        # The port really is congested, and one answer is enough.
        with link(14, congested) as third:
            time.sleep(3)
            third.sendall(run_of(b"m", [1]))
            expect(sock, b"m", [1])
            with rds.fails("ENOBUFS"):
                sock.sendto(b"", socket.MSG_DONTWAIT, port)

            first.sendall(STOCK_GREETING + run_of(b"m", [2]))
            expect(sock, b"m", [2])
            third.sendall(congested)
            await_reset(third)
        with link(14, STOCK_GREETING):
            sock.sendto(b"", port)


def every_ping_is_answered():
    with dial(9) as peer, peer.makefile("rb") as stream:
        send_acknowledged(peer, greeting(1) + b"".join(frame(seq, dport=0)
                                                       for seq in range(1, 3001)))
        stream.read(48 + 8192)
        for _ in range(3000):
            assert struct.unpack_from("!IHH", stream.read(48), 16) == (0, 0, 9)


def an_overrun_socket_loses_nothing():
    """Each link is closed as soon as TCP has acknowledged its message."""
    sock = Socket(HOST, 80, rcvbuf=10000)
    with rds.setting("max_receive_backlog", MIB):
        for seq in range(1, 151):
            send_on_a_new_link(10, seq, bytes([seq]) * 40000)
        assert len(sock.info(rds.INBOX)) < 130
        for seq in range(1, 151):
            assert sock.recv(MIB) == bytes([seq]) * 40000, seq


def a_full_table_forgets_no_number():
    sock = Socket(HOST, 80)
    with link(11, kin_greeting(1)) as peer:
        peer.sendall(run_of(b"m", [1]))
        expect(sock, b"m", [1])
    until(lambda: not sock.info(rds.TCP_SOCKETS))
    with rds.setting("max_connections", 1):
        for _ in range(20):
            with suppress(ConnectionResetError), dial(12) as stranger:
                stranger.recv(1)
        with link(11, kin_greeting(1)) as peer:
            peer.sendall(run_of(b"m", [1, 2], RESENT))
            expect(sock, b"m", [2])


def cancel_takes_back_zero_copy_pages():
    """The peer does not read, so TCP holds the pages until the link is reset."""
    sock, data = Socket(HOST, 80), bytes(100000)
    sock.setsockopt(socket.SOL_SOCKET, rds.SO_ZEROCOPY, 1)
    with link(13, greeting(1)) as peer:
        sock.tell(data, ("10.9.0.13", 9), (rds.ZCOOKIE, struct.pack("I", 7)),
                  flags=rds.MSG_ZEROCOPY)
        until(lambda: any(record[8:12] == struct.pack("I", len(data))
                          for record in sock.info(rds.UNACKED)))
        sock.set(rds.CANCEL, sockaddr("10.9.0.13", 9))
        await_reset(peer)

    def cookies():
        with suppress(BlockingIOError):
            return sock.hear(socket.MSG_DONTWAIT)[1]
    assert until(cookies)[rds.ZDONE][:8] == struct.pack("II", 1, 7)


if __name__ == "__main__":
    prepare()
    rds.main(globals())
