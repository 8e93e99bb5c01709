# SPDX-License-Identifier: GPL-2.0
"""Incidents with a known cause, which each docstring gives, and what both hosts say of them.

Only the facts of a report count, not its advice. Each incident has its own guests.
"""
import re
import time

import pytest

from lab import ALL, Spec, nfs, nvme, wait_until
from recorder import facts

S, C = "192.0.2.1", "192.0.2.2"
ROCE = "udp dport 4791"
BAD_MAC = "02:00:00:00:00:77"
BLAMES_THE_PEER = r"peer (never|stopped|did not)|waiting for the peer|though ARP works"
UNSENT = r"failed to send|nothing was sent|[1-9]\d* did not leave"


@pytest.fixture
def hosts(lab):
    return lab.pair(Spec(ALL), fresh=True)


def says(guest, pattern, never=BLAMES_THE_PEER, timeout=20):
    try:
        wait_until(lambda: re.search(pattern, facts(guest)), f"{guest.name}: {pattern}", timeout)
    finally:
        print(f"--- {guest.name}\n{guest.run('cmstat why', check=False).output}")
    assert not re.search(never, facts(guest))


def listen(server, options=""):
    job = server.start(f"exec cmpeer -p 7000 {options}")
    job.expect("LISTENING")
    return job


def connect(client, address=S, options=""):
    return client.start(f"exec cmpeer -p 7000 -a {address} {options}")


def signal(guest, name):
    guest.run(f"kill -{name} $(pidof cmpeer)")


def test_wrong_mac_on_the_client(hosts):
    """A static ARP entry on the client has the MAC of a NIC that was replaced."""
    server, client = hosts
    listen(server)
    client.run(f"ip neigh replace {S} lladdr {BAD_MAC} dev eth0 nud permanent")
    connect(client)
    says(client, f"eth0 is {BAD_MAC}.*permanent")
    assert BAD_MAC in client.run(f"cmstat check {S} | grep ^listener", check=False).stdout


def test_wrong_mac_on_the_server(hosts):
    """The same on the server, so its accept goes nowhere."""
    server, client = hosts
    listen(server)
    client.run(f"ip neigh replace {S} lladdr {server.mac} dev eth0 nud permanent")
    server.run(f"ip neigh replace {C} lladdr {BAD_MAC} dev eth0 nud permanent")
    connect(client)
    says(server, f"eth0 is {BAD_MAC}.*permanent")
    says(client, server.mac)


def test_filter_on_the_clients_output(hosts):
    """The client's own firewall stops its requests."""
    server, client = hosts
    listen(server)
    client.drop(ROCE, hook="output")
    connect(client)
    says(client, UNSENT)
    assert "own filter" in client.run(f"cmstat check {S}", check=False).stdout


def test_filter_on_the_servers_output(hosts):
    """The server's firewall stops its accept."""
    server, client = hosts
    listen(server)
    server.drop(ROCE, hook="output")
    connect(client)
    says(server, UNSENT)
    says(client, server.mac)


def test_filter_on_the_servers_input(hosts):
    """The server's firewall drops requests. The client is in order, and the server sees nothing."""
    server, client = hosts
    listen(server)
    server.drop(ROCE)
    connect(client)
    says(client, "waiting", never=f"{UNSENT}|peer (never|stopped|did not)")
    assert not facts(server)


def test_filter_on_the_clients_input(hosts):
    """The client's firewall drops the accept, which the server did send."""
    server, client = hosts
    listen(server)
    client.drop(ROCE)
    client.run("sysctl net.rdma_cm.connect_timeout_ms=1500")
    connect(client).expect("DONE")
    says(client, "answer", never=f"{UNSENT}|peer (never|stopped|did not)")
    says(server, "waiting", never=UNSENT)


def test_interface_goes_down_during_a_connect(hosts):
    """The client's interface is taken down while a request is unanswered."""
    server, client = hosts
    server.drop(ROCE)
    connect(client).expect("ROUTE_RESOLVED")
    client.run("ip link set eth0 down")
    says(client, "eth0 is down")


def test_address_is_removed_under_a_connection(hosts):
    """A DHCP client takes the address away, and keepalive ends the connection."""
    server, client = hosts
    listen(server)
    client.run("sysctl net.rdma_cm.keepalive_ms=200")
    job = connect(client)
    job.expect("DONE")
    client.wait_for("grep -v ^0 /sys/class/infiniband/rxe0/ports/1/cm_rx_msgs/drep")
    client.run(f"ip address del {C}/24 dev eth0")
    job.expect("DISCONNECTED")
    says(client, f"No interface has {C}")


def test_vlan_ids_differ(hosts):
    """The two hosts have one subnet on different VLANs."""
    for number, guest in enumerate(hosts, 1):
        guest.run(f"ip link add link eth0 name v{number} up type vlan id {number}\n"
                  f"ip address add 198.51.100.{number}/24 dev v{number}")
    hosts[1].start("rping -c -a 198.51.100.1")
    says(hosts[1], "No ARP reply from 198.51.100.1 on v2")


def make_bond(guest, options=""):
    guest.run(f"""
        modprobe bonding max_bonds=0; ip link add bond0 type bond mode 1 miimon 50 {options}
        for n in 0 1; do
            ip link add s$n type veth peer w$n; ip link set s$n master bond0; ip link set w$n up
        done
        ip link set bond0 up; ip address add 198.51.100.2/24 dev bond0
        rdma link add rxe1 type rxe netdev bond0""")
    guest.wait_for("rdma link show rxe1/1 | grep ACTIVE")


def test_bond_has_lost_every_port(hosts):
    """Both cables of the client's bond are out."""
    _, client = hosts
    make_bond(client)
    client.run("ip link set w0 down; ip link set w1 down")
    client.wait_for("ip link show bond0 | grep NO-CARRIER")
    client.start("rping -c -a 198.51.100.1")
    says(client, "bond0 has no carrier")


def test_bond_fails_over(hosts):
    """A bond changes to a port with another MAC, which the connection cannot follow."""
    _, client = hosts
    make_bond(client, "fail_over_mac active")
    listen(client)
    connect(client, "198.51.100.2").expect("DONE")
    client.run("ip link set w$(tr -d s </sys/class/net/bond0/bonding/active_slave) down")
    says(client, "failed over.*bond0")


def enter_vrf(guest):
    guest.run("ip link add red up type vrf table 10; ip link set eth0 master red")


def test_client_is_in_a_vrf(hosts):
    """The client's RDMA interface is in a VRF, and the program names no source."""
    server, client = hosts
    server.start("rping -s -P -p 7000")
    server.wait_listening(7000)
    enter_vrf(client)
    assert client.run(f"rping -c -C1 -a {S} -p 7000", check=False).status
    says(client, "eth0.*VRF red")
    assert client.run(f"cmstat check {S} 7000", check=False).status == 1


def test_soft_roce_is_deaf_in_a_vrf(hosts):
    """The program names its source, but rxe's socket gets no packets from the VRF."""
    server, client = hosts
    server.start("rping -s -P -p 7000")
    server.wait_listening(7000)
    enter_vrf(client)
    client.wait_for("grep -l c000:0202 /sys/class/infiniband/rxe0/ports/1/gids/[0-9]")
    client.start(f"rping -c -C1 -I {C} -a {S} -p 7000")
    says(client, "waiting.*eth0 is in VRF red")
    assert client.run(f"cmstat check --source {C} {S} 7000", check=False).status == 1


def test_siw_in_a_vrf(lab):
    """siw's sockets are in no VRF, so they cannot have the source address."""
    server, client = lab.pair(Spec(ALL, fabric="siw"), fresh=True)
    server.start("rping -s -P -p 7000")
    server.wait_listening(7000)
    enter_vrf(client)
    client.start(f"rping -c -C1 -I {C} -a {S} -p 7000").expect("connect error")
    says(client, "eth0 is in VRF red")
    assert "in a VRF" in client.run(f"cmstat check -s {C} {S} 7000", check=False).stdout


def test_rds_binds_in_a_vrf(hosts):
    """RDS cannot bind the address, because it is in a VRF."""
    _, client = hosts
    enter_vrf(client)
    assert client.run(f"modprobe rds_rdma; rdsload ask {C} {S}", check=False).status
    says(client, "VRF red", never="not (an address|one) of this host")


def test_policy_route_takes_another_nic(hosts):
    """A rule sends the client's traffic out of its management NIC."""
    _, client = hosts
    client.run("ip link add mgmt up type dummy; ip address add 198.51.100.2/24 dev mgmt\n"
               f"ip route add default dev mgmt table 7; ip rule add to {S} table 7")
    connect(client).wait(check=False)
    says(client, "mgmt has no RDMA device")


def test_policy_route_takes_the_way_back(hosts):
    """The server's route to the client is by its management NIC, for this source only."""
    server, client = hosts
    listen(server)
    client.run(f"ping -c1 {S}")
    server.run("ip link add mgmt up type dummy; ip address add 198.51.100.1/24 dev mgmt\n"
               f"ip route add default dev mgmt table 7; ip rule add from {S} table 7\n"
               "ip route del 192.0.2.0/24")
    connect(client)
    says(server, "leaves by mgmt")


def test_two_nics_share_a_subnet_on_the_client(hosts):
    """The client's other NIC is on the same subnet, and has the better route."""
    server, client = hosts
    listen(server)
    client.run("ip link add eth1 up type dummy; ip address add 192.0.2.12/25 dev eth1")
    connect(client).wait(check=False)
    says(client, "eth1 has no RDMA device; rxe0 is on eth0")


def test_the_servers_other_nic_answers_arp(hosts):
    """The server's second NIC answers ARP for the RDMA NIC's address, and gets the requests."""
    server, client = hosts
    listen(server)
    server.run(f"ip link add eth1 link eth0 address {BAD_MAC} up type macvlan\n"
               "ip address add 192.0.2.11/32 dev eth1; sysctl net.ipv4.conf.eth0.arp_ignore=8")
    client.run("ip neigh flush all")
    connect(client)
    says(client, f"eth0 is {BAD_MAC}")


def test_a_clone_takes_a_connection(hosts):
    """A clone of the client, with its GUID and QP number, connects from another address."""
    server, client = hosts
    listen(server)
    victim = connect(client)
    victim.expect("DONE")
    client.run(f"ip address add 192.0.2.12/24 dev eth0; ip route add {S} dev eth0 src 192.0.2.12")
    client.wait_for("grep -l c000:020c /sys/class/infiniband/rxe0/ports/1/gids/[0-9]")
    connect(client)
    victim.expect("DISCONNECTED")
    says(server, r"request from 192\.0\.2\.12.*GUID")
    says(client, "another claimed this host's GUID")


def test_another_host_takes_the_address(hosts):
    """A second host claims the server's address, with its own MAC."""
    server, client = hosts
    listen(server)
    connect(client).expect("DONE")
    client.run(f"ip neigh replace {S} lladdr {BAD_MAC} dev eth0 nud reachable")
    says(client, f"{server.mac}.*{BAD_MAC}")


def test_server_is_killed(hosts):
    """The OOM killer takes the server, which has a connection."""
    server, client = hosts
    listen(server)
    connect(client).expect("DONE")
    signal(server, "KILL")
    says(server, "killed by signal 9")
    says(client, "program was killed")


def test_server_is_stopped(hosts):
    """The server's program is stopped, and accepts nothing."""
    server, client = hosts
    listen(server)
    signal(server, "STOP")
    connect(client)
    says(server, "waiting for the program")
    says(client, "its program has not answered", never="filter")


def test_server_crashes_with_a_request(hosts):
    """The server crashes while it works on a request. It rejected nothing."""
    server, client = hosts
    job = listen(server, "-d 60000")
    connect(client)
    job.expect("CONNECT_REQUEST")
    signal(server, "SEGV")
    says(server, "killed by signal 11", never="program.* rejected")
    says(client, "program was killed")


def test_server_rejects(hosts):
    """The server's program rejects."""
    server, client = hosts
    listen(server, "-r")
    connect(client).expect("DONE")
    says(server, "program on this host rejected")
    says(client, "Its program rejected")


def test_cable_is_out_for_a_moment(hosts):
    """The cable is out for two seconds as the client connects, and it then succeeds."""
    server, client = hosts
    listen(server)
    client.run(f"ping -c1 {S}")
    with client.cable_cut():
        job = connect(client)
        job.expect("ROUTE_RESOLVED")
        time.sleep(2)
    job.expect("DONE")
    says(client, "only after a stall")
    assert "(recovered)" in client.run("cmstat why").stdout


def test_program_gives_up_during_a_cut(hosts):
    """A program closes its connection while the cable is out, which later returns."""
    server, client = hosts
    listen(server)
    connect(client).expect("DONE")
    with client.cable_cut():
        signal(client, "TERM")
        time.sleep(2)
    for guest in hosts:
        says(guest, "disconnect was sent for over a second")


def test_a_close_is_held_up_and_not_lost(hosts):
    """Every copy of a disconnect is queued for two seconds, as behind ARP, and then arrives."""
    server, client = hosts
    listen(server)
    connect(client).expect("DONE")
    with client.netem("delay 2s"):
        signal(client, "TERM")
        says(client, "disconnect was sent for over a second")


def test_nvme_loses_its_cable(hosts):
    """An NVMe disk is cut off for long enough that its controller is reset."""
    server, client = hosts
    nvme.attach(server, client)
    client.run("echo 1 >/sys/class/nvme/nvme0/reconnect_delay")
    with client.cable_cut():
        client.wait_for("grep connecting /sys/class/nvme/nvme0/state", 60)
        time.sleep(4)
    client.wait_for("grep live /sys/class/nvme/nvme0/state", 90)
    says(client, "nvme_rdma.*(stall|disconnect|queue pair)")
    says(server, "nvmet_rdma.*(disconnect|queue pair|failed there)")


def test_nvme_target_stops(hosts):
    """The NVMe target's port is taken away, and comes back."""
    server, client = hosts
    nvme.attach(server, client)
    client.run("echo 1 >/sys/class/nvme/nvme0/reconnect_delay")
    nvme.stop(server)
    says(client, "nvme_rdma.*peer closed the connection")
    assert "nvme_rdma" in client.run("cmstat health", check=False).stdout
    nvme.start(server)
    client.wait_for("cmstat health && cmstat why")


@pytest.mark.parametrize("where", ["server", "switch"])
def test_mtu_is_too_small(hosts, where):
    """The server's or the switch's MTU is too small, so each large write kills the link."""
    server, client = hosts
    nfs.serve(server)
    server.run("ip link set eth0 mtu 1500" if where == "server" else ":")
    client.run(nfs.mount_command(server))
    with server.dropping("meta length > 1500"):
        write = client.start("dd if=/dev/zero of=/mnt/f bs=256k count=1 oflag=direct")
        says(client, "keeps coming up and failing.*MTU", never="Normal after", timeout=60)
        assert client.run("cmstat health", check=False).status == 1
        server.run("ip link set eth0 mtu 4200")
    write.wait(70)
