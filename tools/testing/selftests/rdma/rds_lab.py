# SPDX-License-Identifier: GPL-2.0
"""What the RDS tests share."""
import re
import signal
from contextlib import contextmanager
from pathlib import Path

from lab import CM, RDS

OURS = CM | RDS
PATIENCE = 300


def install(*guests):
    for guest in guests:
        for name in "rds_api.py", "rds_cases.py", "rds_history.py", "rds_mock.py", "rds_sharing.py":
            guest.write(f"/tmp/{name}", Path(__file__).with_name(name))


def forget_connections(guest):
    guest.wait_for("modprobe -r rds_tcp rds_rdma rds", PATIENCE)
    guest.run("modprobe -a rds_rdma rds_tcp")


def start_cases(guest, names, *arguments, script="rds_cases"):
    return guest.start(f"exec python3 -S /tmp/{script}.py {names} {' '.join(arguments)}")


def run_cases(guest, names, *arguments, script="rds_cases"):
    output = start_cases(guest, names, *arguments, script=script).wait(PATIENCE).stdout
    assert re.findall(r"^passed (\w+)", output, re.M) == names.split(",")
    return output


def start(guest, case, *arguments):
    return start_cases(guest, case, guest.ip, *map(str, arguments), script="rds_sharing")


def ready(guest, case, *arguments):
    job = start(guest, case, *arguments)
    job.expect("ready", PATIENCE)
    return job


def run_pair(server, serving, client, asking):
    job = start_cases(server, serving, server.ip, client.ip)
    job.expect("ready", PATIENCE)
    output = run_cases(client, asking, client.ip, server.ip)
    job.wait(PATIENCE)
    return output


def ping(guest, local, peer):
    guest.run(f"rdsload ask {local} {peer} -p 0", PATIENCE)


class Streams:
    """Numbered, checksummed messages in both directions, each verified as it arrives."""

    def __init__(self, server, client, options):
        self.jobs = [guest.start(f"exec rdsload stream {guest.ip} {peer.ip} -n 0 {options}")
                     for guest, peer in ((server, client), (client, server))]
        for job in self.jobs:
            job.expect("ready", PATIENCE)
        for job in self.jobs:
            job.signal(signal.SIGUSR2)

    def flow(self):
        """Waits until each end has verified at least 20 more."""
        for job, lines in [(job, job.stdout.count("verified")) for job in self.jobs]:
            job.expect(rf"\Aready\n(verified \d+\n){{{lines + 2}}}", PATIENCE)

    def finish(self):
        for job in self.jobs:
            job.signal(signal.SIGUSR1)
        for job in self.jobs:
            job.expect("complete", PATIENCE)
        for job in self.jobs:
            job.kill()


@contextmanager
def streams(server, client, options="-k 8 -s 70000 -d 80000"):
    running = Streams(server, client, options)
    running.flow()
    yield running
    running.flow()
    running.finish()
