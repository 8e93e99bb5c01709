# SPDX-License-Identifier: GPL-2.0
"""Stock's iSER and SRP, initiators and targets, carry data through a cut and a reconnect."""
import time

import pytest
import workloads
from recorder import explained

from lab import CM, STOCK, Spec, subnet, wait_until

pytestmark = pytest.mark.long

BACKING = "/tmp/lun"
TARGET = "/sys/kernel/config/target"
STORE = f"{TARGET}/core/fileio_0/lun"
IQN = "iqn.2003-01.org.linux-iscsi.lab:hawser"
SRP_PORT = 5555
INITIATOR = "0x00000000000000aa"


def make_lun(server, module):
    server.run(f"""
        modprobe -a target_core_file {module}; truncate -s 8M {BACKING}; mkdir -p {STORE}
        echo fd_dev_name={BACKING},fd_dev_size={8 << 20} >{STORE}/control; echo 1 >{STORE}/enable
    """)


def attach_iser(server, client):
    make_lun(server, "ib_isert")
    server.run(f"""
        mkdir -p {TARGET}/iscsi/{IQN}/tpgt_1/lun/lun_0; cd {TARGET}/iscsi/{IQN}/tpgt_1
        ln -s {STORE} lun/lun_0/disk; mkdir np/{server.ip}:3260; echo 1 >np/{server.ip}:3260/iser
        cd attrib; echo 0 | tee authentication demo_mode_write_protect
        echo 1 | tee generate_node_acls cache_dynamic_acls ../enable
    """)
    client.run("modprobe -a ib_iser sd_mod; mkdir -p /etc/iscsi /run/lock/iscsi\n"
               f"echo InitiatorName={IQN}-client >/etc/iscsi/initiatorname.iscsi")
    client.start("exec iscsid -f")
    node = f"iscsiadm -m node -T {IQN} -p {server.ip}:3260 -I iser"
    client.run(f"{node} -o new\n" + "".join(
        f"{node} -o update -n 'node.conn[0].timeo.noop_out_{name}' -v 3\n"
        for name in ("interval", "timeout")))
    client.wait_for("grep -q ISCSIADM /proc/net/unix")
    client.run(f"{node} --login")


def attach_srp(server, client):
    """On InfiniBand it uses ib_cm directly, and on RoCE rdma_cm."""
    make_lun(server, "ib_srpt")
    gid = server.out(f"cat {subnet.port(server)}/gids/0").replace(":", "")
    guid = server.out("cat /sys/module/ib_srpt/parameters/srpt_service_guid")
    server.run(f"""
        mkdir -p {TARGET}/srpt; echo {SRP_PORT} >{TARGET}/srpt/discovery_auth/rdma_cm_port
        mkdir -p {TARGET}/srpt/0x{gid}/tpgt_1/lun/lun_0; cd {TARGET}/srpt/0x{gid}/tpgt_1
        ln -s {STORE} lun/lun_0/disk
        name={INITIATOR}{subnet.guid(client)[2:]}; mkdir -p acls/$name/lun_0
        ln -s $PWD/lun/lun_0 acls/$name/lun_0/disk; echo 1 >enable
    """)
    place = (f"dgid={gid},pkey=ffff,service_id={guid}" if server.netdev == "ib0" else
             f"dest={server.ip}:{SRP_PORT}")
    client.run(f"""
        modprobe ib_srp reconnect_delay=1 fast_io_fail_tmo=off; modprobe sd_mod
        echo id_ext={guid},ioc_guid={guid},initiator_ext={INITIATOR},tl_retry_count=2,{place} \\
            >/sys/class/infiniband_srp/srp-{client.device}-1/add_target
    """)


@pytest.mark.parametrize("ours", [STOCK, CM], ids=["stock", "ours"])
@pytest.mark.parametrize("fabric", ["rxe", "ib"])
@pytest.mark.parametrize("attach", [attach_iser, attach_srp], ids=["iser", "srp"])
def test_a_disk_outlives_a_cut(lab, attach, fabric, ours):
    server, client = lab.pair(Spec(ours, fabric=fabric),
                              Spec(ours, fabric=fabric, packages=["open-iscsi"]), fresh=True)
    attach(server, client)
    client.wait_for("test -b /dev/sda")
    workloads.disk_data(server, client, "/dev/sda", BACKING)

    def count(name):
        return int(client.out(f"cat {subnet.port(client)}/{name}"))

    before = count("cm_rx_msgs/rep")
    with client.cable_cut():
        write = client.start("head -c 1M /dev/urandom >/tmp/late\n"
                             "dd if=/tmp/late of=/dev/sda bs=64k seek=64 oflag=direct conv=fsync")
        wait_until(lambda: "conn error" in client.dmesg() or "ib_srp: failed" in client.dmesg(),
                   "the initiator to give up its connection", 200)
        # The CM learns of the cut only if it outlasts the close by a second.
        wait_until(lambda: count("cm_tx_msgs/dreq"), "the initiator to close it", 200)
        time.sleep(2)
    write.wait(300)
    assert count("cm_rx_msgs/rep") > before
    if ours:
        for guest in (client, server):
            explained(guest, "", "IB_DREQ_LATE|IB_PEER_FAILED|QP_FAILED|IB_STALE|IB_EVICTED")
    assert server.out(f"tail -c +{(4 << 20) + 1} {BACKING} | head -c 1M | md5sum") == \
        client.out("md5sum </tmp/late")
    workloads.disk_data(server, client, "/dev/sda", BACKING)
