# SPDX-License-Identifier: GPL-2.0
"""A mount over two cables, one of which is pulled under a running copy."""
from lab import nfs, paths
from lab.demo import Demo


def run(demo: Demo) -> None:
    server, client = demo.pair(cables=2)
    nfs.serve(server)
    server.run(f"head -c 32M /dev/urandom >{nfs.EXPORT}/big")
    for cable in (0, 1):
        server.run(f"tc qdisc add dev eth{cable} root netem limit 100000 rate 20mbit")
    demo.show(client, f"cmpath set {' '.join(server.ips)}")
    demo.show(client, nfs.mount_command(server, "4.2", "nconnect=4,rsize=65536"))
    copy = demo.start(client, "dd if=/mnt/big of=/tmp/copy bs=1M iflag=direct")
    client.wait_for("test -s /tmp/copy")
    demo.show(client, "cmpath show")

    demo.say("The first cable is pulled.")
    with client.unplugged():
        assert copy.status is None
        copy.wait()
        demo.show(client, "cmpath show")
    digest = demo.show(client, "md5sum </tmp/copy").stdout
    assert digest == demo.show(server, f"md5sum <{nfs.EXPORT}/big").stdout
    demo.say("It is plugged in again.")
    paths.await_links(client, [2, 2])
    demo.show(client, "cmpath show")
    client.run("umount /mnt")
