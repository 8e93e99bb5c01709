# SPDX-License-Identifier: GPL-2.0
"""An NFS mount with proto=rdma, which rides out a restart of its server."""
from lab import nfs
from lab.demo import Demo


def run(demo: Demo) -> None:
    server, client = demo.pair()
    nfs.export(server)
    server.run(f"echo 'Hello over RDMA' >{nfs.EXPORT}/greeting")
    start = f"rpc.nfsd -G 10 -L 10 --rdma={nfs.PORT}"
    demo.show(server, start)
    server.run(nfs.END_GRACE)
    demo.show(client, nfs.mount_command(server, "4.2"))
    demo.show(client, "cat /mnt/greeting; grep -o proto=rdma /proc/mounts")

    demo.show(server, "rpc.nfsd 0")
    write = demo.start(client, "seq 100000 >/mnt/numbers")
    client.wait_for("dmesg | grep 'rpcrdma.* is down'")
    assert demo.show(client, "cmstat health", check=False).status == 1
    demo.show(server, start)
    server.run(nfs.END_GRACE)
    write.wait()
    demo.show(server, f"tail -n1 {nfs.EXPORT}/numbers")
    demo.show(client, "cmstat health")
    demo.show(client, "dmesg -t | grep rpcrdma")
    client.run("umount /mnt")
    nfs.stop(server)
