# SPDX-License-Identifier: GPL-2.0
"""An NFS mount over InfiniBand, in software, under opensm."""
from lab import nfs
from lab.demo import Demo


def run(demo: Demo) -> None:
    server, client = demo.pair("ib")
    demo.show(client, "rdma link; ip -brief -4 address show ib0")
    nfs.serve(server)
    server.run(f"echo 'Hello over InfiniBand' >{nfs.EXPORT}/greeting")
    demo.show(client, nfs.mount_command(server, "4.2"))
    demo.show(client, "cat /mnt/greeting; cmstat")
    client.run("umount /mnt")
    nfs.stop(server)
