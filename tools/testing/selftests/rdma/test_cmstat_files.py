# SPDX-License-Identifier: GPL-2.0
"""What can be checked of cmstat and its documents without a guest."""
import json
import re
import subprocess

import pytest
import yaml

from lab import build
from lab.cache import TOP, host
from recorder import promtool

pytestmark = pytest.mark.quick


def run(*arguments):
    return subprocess.run([build.programs() / "cmstat", *arguments], text=True,
                          capture_output=True)


@pytest.mark.parametrize("arguments", [
    "frobnicate", "--frobnicate", "why 70000", "why 0", "why 192.0.2", "why 1 2", "status now",
    "check", "check 80", "check 0.0.0.0", "check 192.0.2.1 -- -1", "why -p", "counters -p -j",
    "why 192.0.2.0/33", "why 192.0.2.1:0", "why [::1", "why [::1]80", "why --since 5x",
    "why --since 25:00", "list --since 1m", "why -s 192.0.2.2", "check 192.0.2.1:1 2",
    "check -s ::1 192.0.2.1", "check -s here 192.0.2.1"])
def test_bad_usage(arguments):
    done = run(*arguments.split())
    assert done.returncode == 2 and "cmstat --help" in done.stderr


def test_manual_and_completion_know_every_command_and_option():
    usage = run("--help").stdout
    words = set(re.findall(r"  cmstat (\w+)", usage) + ["list"] + re.findall(r"--\w+", usage))
    assert len(words) >= 12
    manual = (TOP / "tools/cmstat/cmstat.8").read_text().replace("\\-", "-")
    assert not [word for word in words if word not in manual]

    offered = host("bash", "-c", """. tools/cmstat/cmstat.bash
        COMP_WORDS=(cmstat '') COMP_CWORD=1; _cmstat; echo "${COMPREPLY[@]}"
        ip() { :; }; ls() { :; }
        for command in why check counters; do
            COMP_WORDS=(cmstat $command '') COMP_CWORD=2; _cmstat; echo "${COMPREPLY[@]}"
        done""", cwd=TOP)
    assert set(offered.split()) == words


def test_troubleshooting_page_is_current(tmp_path):
    build.make("troubleshooting", f"TROUBLESHOOTING={tmp_path}/page")
    current = (tmp_path / "page").read_text() == (
        TOP / "Documentation/troubleshooting.rst").read_text()
    assert current, "run 'make troubleshooting'"


def test_netlink_spec_matches_the_header():
    spec = yaml.safe_load((TOP / "Documentation/netlink/specs/rdma_flight.yaml").read_text())
    main, step = spec["attribute-sets"]
    names = [*(f"{enum['name']}-{entry}" for enum in spec["definitions"]
               for entry in enum["entries"]),
             *(f"a-{attribute['name']}" for attribute in main["attributes"]), "a-max",
             *(f"a-step-{attribute['name']}" for attribute in step["attributes"]), "a-step-max",
             *(f"cmd-{operation['name']}" for operation in spec["operations"]["list"]), "cmd-max"]
    header = (TOP / "include/uapi" / spec["uapi-header"]).read_text()
    assert re.findall(r"^\tRDMA_FLIGHT_(\w+)", header, re.M) == [
        name.upper().replace("-", "_") for name in names]


@pytest.mark.parametrize("series, firing", [
    ({}, None),
    ({"hawser_open_outages": "1x30"}, "RdmaOutage"),
    ({'hawser_port_healthy{device="b",port="1"}': "0x30"}, "RdmaDeviceDown"),
    ({"hawser_path_up": "0x30"}, "RdmaPathDown"),
    ({'hawser_listeners{instance="bare"}': "0x30"}, "RdmaNoDevice"),
    ({'hawser_events_total{reason="LINK_FLAPPING"}': "0+1x30"}, "RdmaLinkFlapping"),
    ({'hawser_connect_seconds_bucket{le="1"}': "0+1x30",
      'hawser_connect_seconds_bucket{le="5"}': "0+9x30",
      'hawser_connect_seconds_bucket{le="+Inf"}': "0+9x30"}, "RdmaConnectsSlow")])
def test_alert_rules(tmp_path, series, firing):
    one_port_cabled = {"hawser_listeners": "1x30",
                       'hawser_port_healthy{device="a",port="1"}': "1x30",
                       'hawser_port_healthy{device="a",port="2"}': "0x30"}
    rules = str(TOP / "tools/cmstat/alerts.yml")
    (tmp_path / "test").write_text(json.dumps({"rule_files": [rules], "tests": [{
        "interval": "1m",
        "input_series": [{"series": name, "values": values}
                         for name, values in (one_port_cabled | series).items()],
        "promql_expr_test": [{
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "25m",
            "exp_samples": [{"labels": f'{{alertname="{firing}"}}', "value": 1}] * bool(firing),
        }]}]}))
    host(promtool(), "check", "rules", rules)
    host(promtool(), "test", "rules", tmp_path / "test")


ANOTHER_KERNEL = """
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
int uname(struct utsname *name)
{
    strcpy(name->release, getenv("RELEASE"));
    strcpy(name->version, getenv("BUILD"));
    return 0;
}
"""


@pytest.mark.parametrize("release, version, warning", [
    ("6.12.1+deb13-amd64", "#1 SMP Debian 6.12.1-1 (2025-01-01)", ""),
    ("6.12.999", "#1 SMP", "Linux 6.12.999 is newer than 6.12."),
    ("6.1.0-99-amd64", "#1 SMP Debian 6.1.999-1 (2030-01-01)", "Linux 6.1.999 is newer than 6.1."),
    ("6.8.0-45-generic", "#45-Ubuntu SMP", "The stock fixes of Linux 6.8 have not been reviewed")])
def test_status_says_if_the_kernel_is_newer_than_the_review(tmp_path, monkeypatch, release, version,
                                                            warning):
    library = tmp_path / "uname.so"
    subprocess.run(["gcc", "-shared", "-fPIC", "-xc", "-o", library, "-"], check=True, text=True,
                   input=ANOTHER_KERNEL)
    build.programs()
    for name, value in {"LD_PRELOAD": str(library), "RELEASE": release, "BUILD": version}.items():
        monkeypatch.setenv(name, value)
    last = run("status").stdout.splitlines()[-1]
    assert last.startswith(warning) if warning else "review" not in last
    assert json.loads(run("status", "--json").stdout)["reviewed"] == (not warning)
