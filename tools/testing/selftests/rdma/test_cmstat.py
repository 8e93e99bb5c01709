# SPDX-License-Identifier: GPL-2.0
"""cmstat and the recorder's netlink family, on the debug kernel."""
import json
import re

import pytest

from lab import STOCK, Spec, wait_until
from recorder import AS_USER, cmstat, explained, failures, reasons

HERE = "192.0.2.1"
AS_OTHER = "setpriv --reuid 1001 --regid 100 --clear-groups"


@pytest.fixture
def guest(lab):
    return lab.guest(Spec(kernel="debug"))


def refused(guest, port, prefix="", program="rping"):
    job = guest.run(f"{prefix} {program} -c -a {HERE} -p {port}", check=False)
    assert "REJECTED, error 8" in job.output


def counter(guest, reason):
    return next(row["count"] for row in cmstat(guest, "counters --all")["counters"]
                if row["reason"] == reason)


def active(reports):
    return [report for report in reports if report["role"] == "active"]


def test_list_shows_both_ends_and_the_listener(guest):
    count = 100  # more than one netlink buffer holds
    guest.start(f"exec {AS_USER} cmload -Q 0x800000 -p 7000").expect("established")
    guest.start(f"exec cmload -a {HERE} -p 7000 -n {count} -w 8 -H").expect("connect_ns")

    def rows(prefix=""):
        return sorted((row["role"], row["stage"], row["owner"]["uid"])
                      for row in cmstat(guest, "list 7000", prefix)["connections"])

    own = [("listener", "listening", 1000), *[("passive", "established", 1000)] * count]
    wait_until(lambda: rows() == [("active", "established", 0)] * count + own, "the connections")
    assert rows(AS_USER) == own
    assert rows(AS_OTHER) == [] and rows("unshare --net") == []
    assert re.search(rf"^established +{HERE}:\d+ +{HERE}:7000 +rxe0 .* cmload \(pid \d+, uid 0\)\n"
                     r".* rdma_cm ", guest.out("cmstat -v 7000"), re.M)
    # This kernel is slow enough for a connect to take a second.
    assert reasons(guest, 7000) <= {"CONNECT_SLOW"}
    assert guest.run("cmstat why 6999").stdout == "No matching failure is recorded.\n"


def test_a_user_sees_only_their_own_failures(guest):
    refused(guest, 7001, AS_USER)
    refused(guest, 7001)

    assert [report["owner"]["uid"] for report in failures(guest, 7001, AS_USER)] == [1000]
    assert {report["owner"]["uid"] for report in active(failures(guest, 7001))} == {0, 1000}
    assert not failures(guest, 7001, AS_OTHER)
    # Being root in a user namespace of one's own is no privilege here.
    assert not failures(guest, 7001, f"{AS_OTHER} unshare --map-root-user")
    assert not failures(guest, 7001, "unshare --net")
    hidden = active(failures(guest, 7001, "unshare --pid --fork"))
    assert [report["owner"]["pid"] for report in hidden] == [None, None]


def test_a_user_is_not_told_who_else_holds_a_port(guest):
    guest.start("rping -s -p 7002")
    guest.wait_listening(7002)
    guest.run(f"{AS_USER} rping -s -p 7002", check=False)
    assert "rping" not in explained(guest, 7002, "PORT_IN_USE", prefix=AS_USER)["detail"]


def test_a_retry_loop_is_one_report_and_is_counted(guest):
    before = counter(guest, "NO_LISTENER")
    # A quick repeat of a request would be refused, and counted, as well.
    guest.run("sysctl net.rdma_cm.fixed_timers=1")
    for _ in range(5):
        refused(guest, 7003)
    guest.run("sysctl net.rdma_cm.fixed_timers=0")

    assert [(report["kind"], report["count"]) for report in failures(guest, 7003)] == [
        ("refusal", 5), ("failure", 5)]
    assert counter(guest, "NO_LISTENER") == before + 10
    lines = guest.out("cmstat counters --prometheus").splitlines()
    assert f'hawser_events_total{{layer="common",reason="NO_LISTENER"}} {before + 10}' in lines
    assert len(set(lines)) == len(lines) > 50

    text = guest.run("cmstat why 7003", check=False)
    assert text.status == 1 and "Repeat: 5 times" in text.stdout


def test_a_hostile_name_stays_text(guest):
    guest.run(r"""ln -s /usr/bin/rping "$(printf '/tmp/!"\\\n\033[2J\303\251\377%%s')" """)
    refused(guest, 7004, program="/tmp/!*")

    report, = active(failures(guest, 7004))
    assert report["owner"]["name"] == '!"\\\n\x1b[2J\u00e9\ufffd%s'
    text = guest.run("cmstat why 7004", check=False).stdout
    assert r'!"\x5c\x0a\x1b[2J\xc3\xa9\xff%s (pid' in text
    assert re.fullmatch(r"[ -~\n]*", text)


def test_watch_follows_what_its_user_may_see(guest):
    refused(guest, 7005, AS_USER)
    watchers = [guest.start(f"{prefix} cmstat watch --json") for prefix in ("", AS_USER)]
    for watcher in watchers:
        watcher.expect("watching")
    refused(guest, 7006)
    refused(guest, 7007, AS_USER)

    def ports(watcher):
        watcher.expect(r'"role":"active".*"port":7007.*\n')
        lines = watcher.stdout.split("\n")[:-1]
        return [report["peer"]["port"] for report in active(map(json.loads, lines))]

    assert [ports(watcher) for watcher in watchers] == [[7006, 7007], [7007]]


def test_tracepoints(guest):
    switch = "/sys/kernel/tracing/events/rdma_flight/enable"
    guest.run(f"echo 1 >{switch}")
    refused(guest, 7008)
    trace = guest.out(f"echo 0 >{switch}; cat /sys/kernel/tracing/trace")
    assert re.search(r"rdma_flight_count: netns=\d+ reason=NO_LISTENER", trace)
    assert re.search(rf"rdma_flight_report: .*=NO_LISTENER code=8 .* peer={HERE}:7008", trace)


def test_reports_go_with_their_namespace_and_their_module(guest):
    report = guest.run(f"unshare --net sh -c 'rping -s -a {HERE} -p 7009; cmstat why'", check=False)
    assert "ADDRESS_NOT_LOCAL" in report.stdout
    refused(guest, 7010)
    watcher = guest.start("cmstat watch")
    watcher.expect("watching")

    guest.wait_for("rmmod rdma_ucm")
    guest.run("rmmod rdma_cm ib_cm iw_cm")
    assert explained(guest, 7010, "NO_LISTENER")["layer"] == "ib_cm"
    guest.wait_for("rmmod rdma_cmlib")
    assert watcher.wait(check=False).status == 3
    guest.run("modprobe rdma_ucm")
    assert not failures(guest)


@pytest.fixture(scope="module", params=["rxe", "siw"])
def on_stock(request):
    return Spec(ours=STOCK, fabric=request.param)


def test_on_stock_modules_it_says_so(lab, on_stock):
    guest = lab.guest(on_stock)
    for command in ("", "why", "health", "watch", "counters", "status"):
        job = guest.run(f"cmstat {command}", check=False)
        assert job.status == 3 and "stock" in job.output
    assert "stock" in json.loads(guest.run("cmstat why --json", check=False).stdout)["error"]


def test_check_works_on_stock_and_leaves_the_server_running(lab, on_stock):
    guest = lab.guest(on_stock)
    guest.start("rping -s -P -p 7000")
    guest.wait_listening(7000)
    wanted = {"rxe": ["route", "device", "gid", "qp1", "mtu", "listener"],
              "siw": ["route", "device", "listener"]}[on_stock.fabric]

    def passing():
        steps = cmstat(guest, f"check {HERE} 7000")["steps"]
        return [step["step"] for step in steps if step["result"] == "ok"]

    wait_until(lambda: passing() == wanted, "every step to pass")
    guest.run(f"rping -c -C1 -a {HERE} -p 7000")
