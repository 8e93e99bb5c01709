# SPDX-License-Identifier: GPL-2.0
"""The server's /tmp/disk as the client's /dev/nvme0n1, through the stock NVMe modules."""
from .guest import Guest

FILE = "/tmp/disk"
DISK = "/dev/nvme0n1"
HOST = "3f1c0d6e-5a42-4b7e-9c11-8d2f6a0b7e55"
CONFIG = "/sys/kernel/config/nvmet"


def export(server: Guest, size: str = "8M") -> None:
    server.run(f"""
        modprobe nvmet-rdma; truncate -s {size} {FILE}; cd {CONFIG}
        mkdir -p subsystems/hawser/namespaces/1 ports/1
        echo 1 >subsystems/hawser/attr_allow_any_host
        cd subsystems/hawser/namespaces/1
        echo 1 >buffered_io; printf {FILE} >device_path; echo 1 >enable
        cd {CONFIG}/ports/1
        echo rdma >addr_trtype; echo ipv4 >addr_adrfam; echo 4420 >addr_trsvcid
        echo {server.ip} >addr_traddr
    """)


def start(server: Guest) -> None:
    server.run(f"cd {CONFIG}/ports/1; ln -s ../../subsystems/hawser subsystems")


def stop(server: Guest) -> None:
    server.run(f"rm -f {CONFIG}/ports/1/subsystems/hawser")


def attach(server: Guest, client: Guest) -> None:
    export(server)
    start(server)
    client.run(f"modprobe nvme-rdma; nvme connect -t rdma -a {server.ip} -s 4420 -n hawser -Q 16 "
               f"--hostid {HOST} --hostnqn nqn.2014-08.org.nvmexpress:uuid:{HOST}")
    client.wait_for(f"test -b {DISK}")


def detach(server: Guest, client: Guest) -> None:
    client.run("nvme disconnect -n hawser")
    stop(server)
    server.run(f"cd {CONFIG}; rmdir ports/1 subsystems/hawser/namespaces/1 subsystems/hawser")
