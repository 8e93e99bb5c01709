# SPDX-License-Identifier: GPL-2.0
"""Hard mounts through failures, dead and slow servers, and what the client says about them."""
import re

import pytest
from stack import replace_device
from recorder import reasons

from lab import CM, STOCK, Spec, nfs, wait_until

OURS = CM | {"rpcrdma"}
LONG = pytest.mark.long
FAULTS = "/sys/kernel/debug/fail_sunrpc"


def connects(client):
    return nfs.transports(client)[0]["connects"]


def links(guest):
    return guest.out("rdma resource show qp").count("type RC")


def restart_nfsd(server, client):
    nfs.stop(server)
    nfs.start(server)


def inject(guest, side):
    guest.needs_fault_injection()
    guest.run(f"cd {FAULTS}; echo 0 >verbose; echo Y | tee ignore-*\n"
              f"echo N >ignore-{side}-disconnect\n"
              "echo 7 >interval; echo 4 >times; echo 100 >probability")
    guest.wait_for(f"grep -x 0 {FAULTS}/times")


def cut_cable(server, client):
    with client.cable_cut():
        wait_until(lambda: "is down" in client.dmesg(), "the client to notice")


TROUBLES = {
    "server-restart": restart_nfsd,
    "client-injection": lambda server, client: inject(client, "client"),
    "server-injection": lambda server, client: inject(server, "server"),
    "client-device": lambda server, client: replace_device(client),
    "server-device": lambda server, client: replace_device(server),
    "cable-cut": cut_cable,
}


def debug_pair(lab, fabric):
    return lab.pair(Spec(OURS, kernel="debug", fabric=fabric), setup=nfs.serve)


def next_round(churn):
    churn.expect(f"^round {churn.stdout.count('round') + 1}$", 300)


@pytest.mark.parametrize("trouble", [
    pytest.param(name, marks=[LONG] * name.endswith("device")) for name in TROUBLES])
@pytest.mark.parametrize("fabric, version", [
    ("rxe", "3"), pytest.param("rxe", "4.2", marks=LONG),
    pytest.param("siw", "3", marks=LONG), pytest.param("siw", "4.2", marks=LONG)], scope="module")
def test_data_survives(lab, fabric, version, trouble):
    server, client = debug_pair(lab, fabric)
    with nfs.mounted(client, server, version):
        churn = client.start("exec nfsload churn /mnt")
        wait_until(lambda: nfs.transports(client)[0]["read_segments"], "traffic")
        TROUBLES[trouble](server, client)
        # TCP carries an iWARP link through a cut.
        if (fabric, trouble) != ("siw", "cable-cut"):
            wait_until(lambda: connects(client) > 1 or churn.status, "a reconnect")
        next_round(churn)
        assert churn.kill(15, 300).status == 0, churn.output
    server.run(f"rm {nfs.EXPORT}/*")


def test_nothing_is_left_and_the_module_unloads(lab):
    server, client = debug_pair(lab, "rxe")
    with nfs.mounted(client, server, "4.2"):
        client.run("nfsload write /mnt", 300)
        assert client.run("rmmod rpcrdma", check=False).status
    nfs.stop(server)
    for guest in server, client:
        guest.wait_for("rmmod rpcrdma")
        assert "rpcrdma" not in guest.out("for kind in cm_id qp cq mr pd\n"
                                          "do rdma resource show $kind; done")
    server.check_leaks()
    client.check_leaks()
    lab.discard()


LISTEN_ON_ONE_ADDRESS = """
import socket, struct, sys
def attribute(kind, data):
    return struct.pack("HH", 4 + len(data), kind) + data + bytes(-len(data) % 4)
def ask(family, command, data):
    link.send(struct.pack("IHH8xBB2x", 20 + len(data), family, 1 | 4, command, 1) + data)
    return link.recv(65536)
link = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 16)
family, = struct.unpack_from("H", ask(16, 3, attribute(2, b"nfsd\\0")), 36)
link.recv(65536)
address = struct.pack("=H2s4s8x", 2, int(sys.argv[2]).to_bytes(2), socket.inet_aton(sys.argv[1]))
listener = attribute(1, address) + attribute(2, b"rdma\\0")
sys.exit(struct.unpack_from("i", ask(family, 6, attribute(0x8001, listener)), 16)[0])
"""


def test_a_listener_on_one_address_follows_its_device(lab):
    """Only nfsd's netlink interface makes one, and Debian 12 has no program for that."""
    guest = lab.guest(Spec(OURS), setup=nfs.export, fresh=True)
    if guest.kernel.name == "6.1":
        pytest.skip("this nfsd has no netlink interface")
    guest.run(f"python3 -S - {guest.ip} {nfs.PORT}", stdin=LISTEN_ON_ONE_ADDRESS)
    guest.run(f"echo 2 >/proc/fs/nfsd/threads; {nfs.END_GRACE}; echo text >{nfs.EXPORT}/file")
    for _ in range(2):
        assert f"src-addr {guest.ip}:{nfs.PORT}" in guest.out("rdma resource show cm_id")
        replace_device(guest)
        guest.wait_listening(nfs.PORT)
    with nfs.mounted(guest, guest, "4.2"):
        assert guest.out("ls /mnt") == "file"
    guest.run("rdma link del rxe0")
    nfs.stop(guest)
    guest.wait_for("rmmod rpcrdma")


def plain_pair(lab, fabric, server_modules=OURS):
    return lab.pair(Spec(server_modules, fabric=fabric), Spec(OURS, fabric=fabric),
                    setup=nfs.serve)


def start_held_write(server, client):
    """nfsd has fetched all the data by the time that this returns."""
    server.run(f"echo old >{nfs.EXPORT}/file")
    holder = nfs.hold(server, f"{nfs.EXPORT}/file")
    write = client.start("seq 9000 >/tmp/data; exec dd if=/tmp/data of=/mnt/file bs=1M "
                         "oflag=direct conv=notrunc,nocreat")
    nfs.wait_until_held(server)
    return holder, write


@pytest.mark.parametrize("fabric", ["rxe", pytest.param("siw", marks=LONG)])
@pytest.mark.parametrize("version, options", [
    ("4.2", ""), pytest.param("3", "", marks=LONG)])
def test_a_slow_server_is_not_dropped(lab, fabric, version, options):
    server, client = plain_pair(lab, fabric)
    with nfs.mounted(client, server, version, options):
        holder, write = start_held_write(server, client)
        # Twice as long as a dead server takes to be logged.
        client.run("sleep 10")
        assert write.status is None
        holder.kill()
        write.wait()
        assert connects(client) == 1
    assert "is down" not in client.dmesg()
    assert server.read(f"{nfs.EXPORT}/file") == client.read("/tmp/data")


def test_a_held_write_survives_a_server_that_vanishes(lab):
    """The server loses all but its files while the cable is cut, so the client hears nothing."""
    server, client = plain_pair(lab, "rxe")
    with nfs.mounted(client, server, options="timeo=6000"):
        holder, write = start_held_write(server, client)
        with server.cable_cut():
            holder.kill()
            restart_nfsd(server, client)
            server.run(f"echo old >{nfs.EXPORT}/file")
            wait_until(lambda: "is down" in client.dmesg(), "the client to notice", 45)
        # Stock waits for the RPC's own timeout.
        write.wait()
    assert server.read(f"{nfs.EXPORT}/file") == client.read("/tmp/data")
    assert "RPC_PEER_SILENT" in reasons(client)


def test_reconnects_back_off(lab):
    """From 0.1 s to 1 s, less a quarter at most, so the eighth comes over 3 s after the first."""
    server, client = plain_pair(lab, "rxe")
    rejects = "$(cat /sys/class/infiniband/rxe0/ports/1/cm_rx_msgs/rej)"
    with nfs.mounted(client, server):
        nfs.stop(server)
        times = client.out(f"last=$(({rejects} + 8)); cat /proc/uptime; touch /mnt/new >&- 2>&- &\n"
                           f"until [ {rejects} -ge $last ]; do sleep 0.1; done; cat /proc/uptime")
        nfs.start(server)
        server.wait_for(f"rm {nfs.EXPORT}/new")
        client.wait_for("! pgrep touch")
    start, end = (float(line.split()[0]) for line in times.splitlines())
    assert end - start > 3


def test_few_short_sends_are_signalled(lab):
    server, client = plain_pair(lab, "rxe")
    with nfs.mounted(client, server):
        profile = client.out(
            "seq 999 >/mnt/file; cd /sys/kernel/tracing\n"
            "echo p:done rpcrdma:rpcrdma_on_op_completion >kprobe_events\n"
            "echo 1 >events/kprobes/enable\n"
            "dd if=/mnt/file of=/dev/null iflag=direct bs=1 count=320\n"
            "echo 0 >events/kprobes/enable; cat kprobe_profile; echo >kprobe_events")
    assert 0 < int(profile.split()[1]) <= 320 // 8


def test_a_mount_with_no_listener_fails_at_once_and_says_why(lab):
    server, client = plain_pair(lab, "rxe")
    control = "/sys/kernel/debug/dynamic_debug/control"
    mount = nfs.mount_command(server, "4.2", "retry=0")
    assert "Connection refused" in client.run(mount.replace("20049", "20048"), check=False).stderr
    assert "RPC_NO_SERVICE" in reasons(client)
    assert re.search("rpcrdma: connection to 192.0.2.1:20048 is down.*no NFS listener",
                     client.dmesg())

    client.run(f"echo 'module rpcrdma +p' >{control}; {mount}; umount /mnt")
    client.wait_for("dmesg | grep 'rpcrdma: closed the connection with 192.0.2.1:20049'")
    client.run(f"dmesg | grep 'rpcrdma: connected with 192.0.2.1:20049 on rxe0'\n"
               f"echo 'module rpcrdma -p' >{control}")


@pytest.mark.parametrize("address, error, reason", [
    ("203.0.113.1", "Network is unreachable", "RPC_NO_ROUTE"),
    ("192.0.2.77", "Protocol error", "RPC_NO_ADDRESS")])
def test_connect_errors_are_stocks(lab, address, error, reason):
    server, client = plain_pair(lab, "rxe")
    mount = nfs.mount_command(server, "4.2", f"retry=0,clientaddr={client.ip}")
    assert error in client.run(mount.replace(server.ip, address), check=False).stderr
    wait_until(lambda: reason in reasons(client), "a report")


@pytest.mark.parametrize("fabric", ["rxe", pytest.param("siw", marks=LONG)])
def test_the_server_frees_a_client_that_has_vanished(lab, fabric):
    server, client = plain_pair(lab, fabric)
    with nfs.tuned(server, {"/sys/module/rpcrdma/parameters/idle_probe_s": 4}):
        client.run(nfs.mount_command(server) + "; nfsload write /mnt")
        assert links(server) == 1
        client.kill()
        wait_until(lambda: not links(server), "the server to let go")
    server.wait_for("[ $(cat /sys/module/rpcrdma/refcnt) = 2 ]")


@pytest.mark.parametrize("fabric, server_modules", [
    ("rxe", STOCK), ("siw", STOCK), pytest.param("rxe", OURS, marks=LONG),
    pytest.param("siw", OURS, marks=LONG)], ids=["rxe-stock", "siw-stock", "rxe", "siw"])
def test_a_crashed_server_is_noticed_while_it_is_down(lab, fabric, server_modules):
    server, client = plain_pair(lab, fabric, server_modules)
    with nfs.mounted(client, server, options="timeo=6000"):
        nfs.hold(server, nfs.EXPORT)
        write = client.start("echo survived >/mnt/new")
        nfs.wait_until_held(server)
        server.kill()
        # Stock waits for the RPC's own timeout.
        wait_until(lambda: "is down" in client.dmesg(), "the client to notice", 45)
        server.restart()
        nfs.serve(server)
        write.wait()
    assert server.out(f"cat {nfs.EXPORT}/new") == "survived"
    assert re.findall(r"rpcrdma: connection to 192.0.2.1:20049 is (\w+)", client.dmesg()) == [
        "down", "up"]
    lab.discard()
