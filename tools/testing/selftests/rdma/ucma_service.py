# SPDX-License-Identifier: GPL-2.0
"""Runs in a guest, for test_kernels.py: rdma_ucm's newer commands, which its library lacks.

Usage: ucma_service.py SCENE [ARGUMENT]. Each prints the kernel's answers, a line for each.
"""
import ctypes
import errno
import os
import select
import socket
import struct
import sys
from pathlib import Path

CREATE_ID, BIND_IP, RESOLVE_ROUTE, GET_EVENT, QUERY, BIND = 0, 2, 4, 12, 19, 20
RESOLVE_IB_SERVICE, WRITE_CM_EVENT = 23, 24
QUERY_IB_SERVICE, USER_EVENT, BY_ID, BY_NAME = 3, 18, 1, 2
AF_IB, PS_TCP, PS_IB, RECORD = 27, 0x106, 0x13f, 176
SERVICE_ID = 0x013f_1234
PORT = Path("/sys/class/infiniband/hca0/ports/1")

channel = os.open("/dev/infiniband/rdma_cm", os.O_RDWR)
answer = ctypes.create_string_buffer(4096)
ANSWER = ctypes.addressof(answer)


def command(number, arguments, room=0):
    try:
        os.write(channel, struct.pack("=IHH", number, len(arguments), room) + arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
    return "ok"


def create(space=PS_TCP, tag=77):
    assert command(CREATE_ID, struct.pack("=QQHB5x", tag, ANSWER, space, 2), 4) == "ok"
    return struct.unpack_from("=I", answer)[0]


def event():
    """Its tag, type, status and argument."""
    assert select.select([channel], [], [], 60)[0]
    assert command(GET_EVENT, struct.pack("=Q", ANSWER), 352) == "ok"
    return struct.unpack_from("=Q4xIiQ", answer)


def write_event(handle, kind):
    return command(WRITE_CM_EVENT, struct.pack("=I4xIIQ320x", handle, kind, 5, 0x1122334455667788))


def resolve(handle, flags, number=0, name=b""):
    return command(RESOLVE_IB_SERVICE, struct.pack("=I4xQ64sI4x", handle, number, name, flags))


def query(handle, room):
    return command(QUERY, struct.pack("=QII", ANSWER, handle, QUERY_IB_SERVICE), room)


def own_gid():
    return socket.inet_pton(socket.AF_INET6, (PORT / "gids/0").read_text().strip())


def without_infiniband(address):
    handle = create()
    for kind in (0, USER_EVENT - 1, USER_EVENT, USER_EVENT + 1, USER_EVENT + 2):
        result = write_event(handle, kind)
        print("write", kind, result, event() if result == "ok" else "")
    print("no such id", write_event(999, USER_EVENT), resolve(999, BY_ID))
    print("no tag", write_event(create(tag=0), USER_EVENT))
    print("unbound", resolve(handle, BY_ID), query(handle, 4), query(handle, 4096))
    local = struct.pack("=HH4s20x", socket.AF_INET, 0, socket.inet_aton(address))
    print("bound", command(BIND_IP, struct.pack("=Q28sI", 0, local, handle)),
          resolve(handle, BY_ID), resolve(handle, BY_ID))


def offer():
    """Registers two records with the subnet administrator."""
    umad = ctypes.CDLL("libibumad.so.3")
    port = umad.umad_open_port(None, 0)
    agent = umad.umad_register(port, 3, 2, 0, None)
    for index in range(2):
        packet = ctypes.create_string_buffer(umad.umad_size() + 256)
        # A Set of a ServiceRecord, with its number, GID, P_Key, lease and name.
        struct.pack_into(">BBBB4xQH6x12x8xH2xQ Q16sH2xI16x64s", packet, umad.umad_size(),
                         1, 3, 2, 2, index + 1, 0x31, RECORD // 8, 0x57,
                         SERVICE_ID + index, own_gid(), 0xffff, 0xffff_ffff, b"hawser")
        umad.umad_set_addr(packet, int((PORT / "sm_lid").read_text(), 16), 1, 0,
                           ctypes.c_uint(0x8001_0000))
        assert umad.umad_send(port, agent, packet, 256, 30000, 0) == 0
        assert umad.umad_recv(port, packet, ctypes.byref(ctypes.c_int(256)), 60000) >= 0
        assert struct.unpack_from(">3xBH", packet, umad.umad_size()) == (0x81, 0)


def on_infiniband():
    def bound():
        handle = create(PS_IB)
        local = struct.pack("=H", AF_IB) + struct.pack(">H4x16sQQ", 0xffff, own_gid(),
                                                       PS_IB << 16, 2**64 - 1)
        assert command(BIND, struct.pack("=IH2x128s", handle, 48, local)) == "ok"
        return handle

    handle = bound()
    print("absent", resolve(handle, BY_NAME, name=b"nothing"), event()[:3], query(handle, 4096))
    print("by name", resolve(handle, BY_NAME, name=b"hawser"), event()[:3])
    for room in (8 + RECORD, 4096):
        ctypes.memset(answer, 0, len(answer))
        print("records", query(handle, room), answer.raw[:8 + 2 * RECORD].hex())
    print("twice", resolve(handle, BY_NAME, name=b"hawser"))
    print("route", command(RESOLVE_ROUTE, struct.pack("=II", handle, 20000)), event()[:3])
    handle = bound()
    print("by number", resolve(handle, BY_ID, SERVICE_ID + 1), event()[:3], query(handle, 4096),
          struct.unpack_from("=I", answer), struct.unpack_from(">Q", answer, 8))
    # Closing the channel cancels this.
    print("unanswered", resolve(bound(), BY_ID, SERVICE_ID))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
