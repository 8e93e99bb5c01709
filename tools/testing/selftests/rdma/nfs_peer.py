# SPDX-License-Identifier: GPL-2.0
"""Runs in a guest, for test_nfs_protocol.py: RPC-over-RDMA peers written from the RFCs.

Usage: nfs_peer.py SCENE ADDRESS. A scene that ends with status 0 has seen what it should.
"""
from __future__ import annotations

import itertools
import socket
import struct
import subprocess
import sys
from contextlib import suppress
from typing import Iterable, NamedTuple, Sequence

MSG, NOMSG, MSGP, DONE, ERROR = range(5)
ERR_VERS, ERR_CHUNK = 1, 2
NFS_PORT, FAKE_PORT = 20049, 20050
TERMS = bytes.fromhex("f6ab0e1801000303")     # 4 KiB each way, no remote invalidation
PATIENCE_MS = 100_000


def words(*values: int) -> bytes:
    return struct.pack(f">{len(values)}I", *values)


def padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def opaque(data: bytes) -> bytes:
    return words(len(data)) + padded(data)


def pattern(size: int, seed: int) -> bytes:
    return bytes((seed + index * 7 + index // 256) % 256 for index in range(size))


class Segment(NamedTuple):
    key: int
    length: int
    offset: int

    def wire(self) -> bytes:
        return struct.pack(">IIQ", *self)


Chunk = Sequence[Segment]


class Message(NamedTuple):
    xid: int
    body: bytes = b""
    reads: Sequence[tuple[int, Segment]] = ()
    writes: Sequence[Chunk] = ()
    reply: Chunk | None = None
    kind: int = MSG
    credits: int = 8
    version: int = 1

    def wire(self) -> bytes:
        def counted(chunk: Chunk) -> bytes:
            return words(1, len(chunk)) + b"".join(map(Segment.wire, chunk))

        return b"".join([
            words(self.xid, self.version, self.credits, self.kind),
            *(words(1, position) + segment.wire() for position, segment in self.reads), words(0),
            *map(counted, self.writes), words(0),
            words(0) if self.reply is None else counted(self.reply), self.body])


def parse(data: bytes) -> Message:
    stream = (word for word, in struct.iter_unpack(">I", data))

    def segment() -> Segment:
        return Segment(next(stream), next(stream), next(stream) << 32 | next(stream))

    def chunk() -> Chunk:
        return [segment() for _ in range(next(stream))]

    xid, version, credits, kind = itertools.islice(stream, 4)
    assert kind in (MSG, NOMSG), data.hex()
    reads = [(next(stream), segment()) for _ in iter(stream.__next__, 0)]
    writes = [chunk() for _ in iter(stream.__next__, 0)]
    reply = chunk() if next(stream) else None
    return Message(xid, words(*stream), reads, writes, reply, kind, credits, version)


class Closed(Exception):
    pass


class Link:
    """A connection, through rdmapipe."""

    def __init__(self) -> None:
        self.pipe = subprocess.Popen(["rdmapipe"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.key = self.window = self.used = 0
        self.terms = b""

    def ask(self, *command: object) -> list[str]:
        assert self.pipe.stdin and self.pipe.stdout
        line = " ".join((word.hex() or "-") if isinstance(word, bytes) else str(word)
                        for word in command)
        self.pipe.stdin.write(f"{line}\n".encode())
        self.pipe.stdin.flush()
        verdict, *answer = self.pipe.stdout.readline().decode().split()
        if verdict != "ok":
            raise {"closed": Closed, "timeout": TimeoutError}[verdict](line[:80])
        return answer

    def data(self, *command: object) -> bytes:
        return bytes.fromhex(self.ask(*command)[-1].strip("-"))

    def open(self, *command: object) -> Link:
        key, window, terms = self.ask(*command)
        self.key, self.window, self.terms = int(key), int(window), bytes.fromhex(terms.strip("-"))
        return self

    def send(self, message: Message | bytes) -> None:
        self.ask("send", message if isinstance(message, bytes) else message.wire())

    def receive(self, milliseconds: int = PATIENCE_MS) -> bytes:
        message = self.data("recv", milliseconds)
        # rdmapipe's buffers have room for RDS's header too.
        assert len(message) <= 4096, len(message)
        return message

    def exchange(self, message: Message) -> Message:
        self.send(message)
        reply = parse(self.receive())
        assert reply.xid == message.xid and not reply.reads
        return reply

    def expose(self, data: bytes, *cuts: int) -> list[Segment]:
        """Puts the data in the window, as segments that are cut at these offsets and apart."""
        segments = []
        for start, end in itertools.pairwise([0, *cuts, len(data)]):
            self.ask("poke", self.used, data[start:end])
            segments.append(Segment(self.key, end - start, self.window + self.used))
            self.used += end - start + 5
        return segments

    def contents(self, chunk: Iterable[Segment]) -> bytes:
        return b"".join(self.data("peek", part.offset - self.window, part.length) for part in chunk)

    def expect_close(self) -> None:
        try:
            data = self.receive()
        except Closed:
            return
        raise AssertionError(f"a message came in place of a close: {data.hex()}")


# Scenes for a client of our server. They use NFSv4.0, which needs no set-up.

def connect(address: str, terms: bytes = TERMS) -> Link:
    return Link().open("connect", address, NFS_PORT, terms)


def null_call(xid: int) -> bytes:
    return words(xid, 0, 2, 100003, 4, 0, 0, 0, 0, 0)


def compound(xid: int, operations: int) -> bytes:
    root = opaque(words(0, 0, 0, 0, 0))
    return words(xid, 0, 2, 100003, 4, 1, 1) + root + words(0, 0, 0, 0, operations)


def look_up(name: str) -> bytes:
    """Two operations."""
    return words(24, 15) + opaque(name.encode())


def read(offset: int, size: int) -> bytes:
    return words(25, 0, 0, 0, 0, 0, offset, size)


def write_head(offset: int, size: int) -> bytes:
    return words(38, 0, 0, 0, 0, 0, offset, 2, size)


def read_call(xid: int, size: int) -> bytes:
    return compound(xid, 3) + look_up("file") + read(0, size)


def succeeded(body: bytes) -> bool:
    return body[4:28] == words(1, 0, 0, 0, 0, 0)


def lengths(chunk: Chunk | None) -> list[int]:
    return [segment.length for segment in chunk or []]


def grant() -> int:
    with open("/proc/sys/sunrpc/svc_rdma/max_requests") as setting:
        return int(setting.read())


def expect_error(link: Link, wire: bytes, code: int) -> None:
    link.send(wire)
    assert link.receive() == wire[:8] + words(grant(), ERROR, code,
                                              *[1, 1] * (code == ERR_VERS)), wire


def bad_calls(address: str) -> None:
    link = connect(address)
    assert link.terms[:8] == bytes.fromhex("f6ab0e1801010404")
    call = Message(7, null_call(7))
    small, = link.expose(null_call(8))
    huge = small._replace(length=0xffff_fffc)

    # No answer: the next one to come must be for the good call.
    rpc_reply = words(7, 1, 0, 0, 0, 0)
    for ignored in (b"", call.wire()[:27], call._replace(kind=DONE), words(7, 1, 1, ERROR, 2),
                    words(7, 1, 1, ERROR, 1, 1, 1), Message(7, rpc_reply),
                    Message(7, rpc_reply[:20])):
        link.send(ignored)
        assert link.exchange(Message(9, null_call(9))).body == words(9, 1, 0, 0, 0, 0)

    expect_error(link, call._replace(version=2).wire(), ERR_VERS)
    for refused in [
            call._replace(kind=MSGP), call._replace(kind=5), call._replace(xid=8), Message(7),
            Message(7, kind=NOMSG), Message(7, reads=[(0, small)], kind=NOMSG),
            *(call._replace(reads=reads) for reads in [
                [(0, small)], [(10, small)], [(44, small)], [(8, huge)], [(8, huge), (8, huge)],
                [(16, small), (8, small)], [(8, small), (12, small)], [(40, small)] * 65]),
            call._replace(writes=[[small]] * 17), call._replace(reply=[small] * 65)]:
        expect_error(link, refused.wire(), ERR_CHUNK)
    for lists in (words(2, 0, 0), words(0, 1, 0x1000_0000), words(1, 0, 0), words(0, 0, 1, 2)):
        expect_error(link, words(7, 1, 1, MSG) + lists, ERR_CHUNK)

    for credits in (0, 0xffff_ffff):
        assert link.exchange(call._replace(credits=credits)).credits == grant()
    # Three times the grant, with the replies left unread for a while.
    for burst in range(2):
        for xid in range(96):
            link.send(Message(xid, null_call(xid)))
        assert {parse(link.receive()).xid for _ in range(96)} == set(range(96))

    # The link can close before this send is seen to complete.
    with suppress(Closed):
        link.send(call._replace(reads=[(40, small._replace(key=small.key ^ 0xffff00))]))
        link.expect_close()


def read_chunks(link: Link) -> bytes:
    """Fills the file through every kind of Read list, and returns its contents."""
    parts = [pattern(size, size) for size in (5001, 5002, 9003, 6001, 301, 502)]
    heads = [write_head(sum(map(len, parts[:i])), len(part)) for i, part in enumerate(parts)]
    trailer = words(10)     # GETFH

    def start(xid: int, operations: int) -> bytes:
        return compound(xid, 2 + operations) + look_up("file")

    def at(position: int, chunk: Chunk) -> list[tuple[int, Segment]]:
        return [(position, segment) for segment in chunk]

    for index, data, cuts in [(0, parts[0], range(100, 1600, 100)), (1, padded(parts[1]), [0])]:
        head = start(index, 2) + heads[index]
        assert succeeded(link.exchange(Message(
            index, head + trailer, at(len(head), link.expose(data, *cuts)))).body)

    whole = link.expose(start(2, 1) + heads[2] + padded(parts[2]), 3, 4097)
    assert succeeded(link.exchange(Message(2, reads=at(0, whole), kind=NOMSG)).body)

    head = start(3, 2) + heads[3]
    reads = at(0, link.expose(head + trailer, 50)) + at(len(head), link.expose(parts[3], 4000))
    assert succeeded(link.exchange(Message(3, reads=reads, kind=NOMSG)).body)

    head = start(4, 3) + heads[4]
    second = len(head + padded(parts[4]) + heads[5])
    reads = at(len(head), link.expose(parts[4], 7)) + at(second, link.expose(parts[5]))
    assert succeeded(link.exchange(Message(4, head + heads[5] + trailer, reads)).body)
    return b"".join(parts)


def write_chunks(link: Link, contents: bytes) -> None:
    def room(size: int, *cuts: int) -> list[Segment]:
        return link.expose(b"\xee" * size, *cuts)

    def read_and_links(xid: int, offset: int, size: int, links: int) -> bytes:
        """Not several READs: nfsd puts the data of all but the first in the wrong page."""
        return (compound(xid, 5 + links) + look_up("file") + read(offset, size) + look_up("link")
                + words(27) * links)

    # The second result asks to be inline, the fourth has no chunk left, and no padding is written.
    first, third = room(6000, 1000, 5500), room(12)
    reply = link.exchange(Message(1, read_and_links(1, 3, 5001, 3), writes=[first, [], third],
                                  reply=room(64)))
    assert [*map(lengths, reply.writes), lengths(reply.reply)] == [[1000, 4001, 0], [], [9], [0]]
    assert link.contents(first) == contents[3:5004].ljust(6000, b"\xee")
    assert link.contents(third) == b"somewhere\xee\xee\xee"
    whole_link = words(27, 0) + opaque(b"somewhere")
    assert reply.kind == MSG and reply.body.endswith(
        words(5001, 24, 0, 15, 0) + whole_link + words(27, 0, 9) + whole_link)

    # A Write chunk beside a Reply chunk, which does hold padding.
    reply = link.exchange(Message(2, read_and_links(2, 0, len(contents), 2), writes=[[], room(9)],
                                  reply=room(30000, *range(999, 16000, 1000))))
    assert reply.kind == NOMSG and not reply.body and link.contents(reply.writes[1]) == b"somewhere"
    assert link.contents(reply.reply or []).endswith(
        opaque(contents) + words(24, 0, 15, 0, 27, 0, 9) + whole_link)

    expect_error(link, Message(4, read_call(4, 5000)).wire(), ERR_CHUNK)
    expect_error(link, Message(5, read_call(5, 5000), reply=room(5000)).wire(), ERR_CHUNK)
    reply = link.exchange(Message(6, read_call(6, 5000), writes=[room(4999)]))
    assert not succeeded(reply.body) and lengths(*reply.writes) == [0]


def chunks(address: str) -> None:
    link = connect(address, b"\1\2\3" + TERMS)
    contents = read_chunks(link)
    write_chunks(link, contents)

    # More Reads at once than iWARP has memory regions for, or the send queue has room for.
    head = compound(0, 3) + look_up("file") + write_head(0, 640)
    reads = [(len(head), segment) for segment in link.expose(contents[:640], *range(10, 640, 10))]
    for xid in range(16):
        link.send(Message(xid, words(xid) + head[4:], reads))
    assert all(succeeded(parse(link.receive()).body) for _ in range(16))

    long_read = Message(1, read_call(1, 2000))
    assert link.exchange(long_read).body.endswith(contents[:2000])
    expect_error(connect(address, b""), long_read.wire(), ERR_CHUNK)


def largest_payload(address: str) -> None:
    """Every segment is a different view of one small window."""
    link, part, count = connect(address), 128 * 1024, 32
    data = pattern(part + count, 1)
    for start in range(0, len(data), 2048):
        link.ask("poke", start, data[start:start + 2048])
    views = [Segment(link.key, part, link.window + index) for index in range(count)]
    head = compound(1, 3) + look_up("file") + write_head(0, part * count)
    assert succeeded(link.exchange(Message(1, head, [(len(head), view) for view in views])).body)
    with open("/srv/file", "rb") as file:
        assert file.read() == b"".join(data[index:index + part] for index in range(count))

    reply = link.exchange(Message(2, read_call(2, part * count), writes=[views[:1] * count]))
    assert succeeded(reply.body) and lengths(*reply.writes) == [part] * count
    assert link.contents([views[0]._replace(length=2048)]) == data[count - 1:][:2048]


# Scenes for a server of our client: a proxy to the real nfsd, with no private data.

class Proxy:
    def __init__(self, address: str) -> None:
        self.nfsd = socket.create_connection((address, 2049)).makefile("rwb")
        self.link = Link()
        self.link.ask("listen", address, FAKE_PORT)
        print("listening", flush=True)
        self.accept()

    def accept(self) -> None:
        self.link.open("accept", b"")
        assert self.link.terms[:8] == bytes.fromhex("f6ab0e1801010404")

    def fill(self, chunk: Chunk, data: bytes) -> Chunk:
        used = []
        for segment in chunk:
            part, data = data[:segment.length], data[segment.length:]
            self.link.ask("write", segment.key, segment.offset, part)
            used.append(segment._replace(length=len(part)))
        assert not data
        return used

    def answer(self, call: Message) -> Message:
        """Like a server from before RFC 8166, it writes a READ's padding too."""
        assert len(call.wire()) <= 1024 and call.credits == 128
        position = call.reads[0][0] if call.reads else 0
        fetched = b"".join(self.link.data("read", key, offset, length)
                           for _, (key, length, offset) in call.reads)
        rpc = call.body[:position] + padded(fetched) + call.body[position:]
        self.nfsd.write(words(1 << 31 | len(rpc)) + rpc)
        self.nfsd.flush()
        body = self.nfsd.read(int.from_bytes(self.nfsd.read(4)) & ~(1 << 31))
        if call.reply:
            return Message(call.xid, reply=self.fill(call.reply, body), kind=NOMSG)
        if call.writes:
            # Leaving out the attributes puts the data earlier than the client expects.
            return Message(call.xid, body[:28] + words(0) + body[116:128],
                           writes=[self.fill(call.writes[0], body[128:])])
        return Message(call.xid, body)

    def until(self, name: bytes = b"", procedure: int = -1) -> Message:
        """Serves calls, up to one that has this name in it or is this procedure."""
        while True:
            call = parse(self.link.receive())
            if (name and name in call.body) or call.body[20:24] == struct.pack(">i", procedure):
                return call
            self.link.send(self.answer(call))

    def serve(self, call: Message, credits: int = 8) -> None:
        self.link.send(self.answer(call)._replace(credits=credits))

    def expect_quiet(self) -> None:
        try:
            data = self.link.receive(1500)
        except TimeoutError:
            return
        raise AssertionError(f"a call came without a credit: {data.hex()}")

    def finish(self) -> None:
        print("seen", flush=True)
        with suppress(Closed):
            self.until()


def bad_replies(address: str) -> None:
    proxy = Proxy(address)
    link = proxy.link
    link.send(words(proxy.until(b"refused").xid, 1, 8, ERROR, ERR_CHUNK))

    call = proxy.until(procedure=6)
    good = proxy.answer(call)
    data, pad = good.writes[0]
    assert pad.length == 3
    for writes in ([[data._replace(length=1 << 31)]], [[data._replace(key=data.key + 1)]],
                   [[data._replace(length=8), pad]], [[data, pad, pad]], [[data], [pad]]):
        link.send(good._replace(writes=writes))
    for bad in (good._replace(version=2), good._replace(reads=[(8, data)]),
                good._replace(kind=NOMSG, writes=[], reply=[data]), good.wire()[:24],
                good._replace(body=words(call.xid + 1) + good.body[4:])):
        link.send(bad)
    link.send(Message(call.xid + 999, words(call.xid + 999, 1, 0, 0, 0, 0)))
    link.send(Message(5, null_call(5), writes=[[data]]))
    assert link.receive() == words(5, 1, 16, ERROR, ERR_CHUNK)
    link.send(good._replace(credits=0xffff_ffff))

    # The READ has returned, so its memory must be out of reach.
    call = proxy.until(b"returned")
    with suppress(Closed):
        link.ask("write", data.key, data.offset, b"late")
    link.expect_close()
    proxy.accept()
    proxy.serve(proxy.until(b"returned"))
    proxy.finish()


def immediate_data(address: str) -> None:
    """The completion gives the Write's length, which is more than a receive buffer holds."""
    proxy = Proxy(address)
    data, = proxy.until(procedure=6).writes[0]
    with suppress(Closed):
        proxy.link.ask("notify", data.key, data.offset, bytes(data.length))
    proxy.link.expect_close()
    proxy.accept()
    proxy.finish()


def credits(address: str) -> None:
    proxy = Proxy(address)
    link = proxy.link
    proxy.serve(proxy.until(b"start"), credits=0)
    first = parse(link.receive())
    proxy.expect_quiet()
    proxy.serve(first, credits=2)
    held = [parse(link.receive()) for _ in range(2)]
    proxy.expect_quiet()
    print("holding two", flush=True)

    # They time out. The new connection's one credit goes to a NULL call, and then both come.
    link.expect_close()
    proxy.accept()
    first = parse(link.receive())
    assert first.body == words(first.xid, 0, 2, 100003, 3, 0, 0, 0, 0, 0)
    proxy.expect_quiet()
    proxy.serve(first)
    resent = [parse(link.receive()) for _ in held]
    assert {call.xid for call in resent} == {call.xid for call in held}
    for call in resent:
        proxy.serve(call)
    proxy.finish()


def signals(address: str) -> None:
    proxy = Proxy(address)
    call = proxy.until(b"inline")
    print("holding a lookup", flush=True)
    # An abandoned call with no chunks leaves the connection alone.
    next_call = proxy.until(b"next")
    proxy.serve(call)
    proxy.serve(next_call)
    listing = proxy.until(procedure=17).reply
    assert listing
    print("holding a listing", flush=True)
    # So does one with chunks, but they are out of reach once its process has ended.
    proxy.until(b"ended")
    with suppress(Closed):
        proxy.link.ask("write", listing[0].key, listing[0].offset, b"late")
    proxy.link.expect_close()
    proxy.accept()
    proxy.finish()


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2])
