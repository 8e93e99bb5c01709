# SPDX-License-Identifier: GPL-2.0
"""Gives every test under tools/ the `lab` fixture, and counts the results."""
import collections

import pytest

from lab import Lab
from lab.cache import Unavailable

counts = collections.Counter()


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="include the tests marked long")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--long"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]


@pytest.fixture(scope="session")
def session_lab():
    return Lab()


@pytest.fixture(scope="module")
def lab(session_lab):
    """Guests last until the file ends, a test fails, or a test asks for different ones."""
    with session_lab:
        yield session_lab


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """A test passes only if its guests are healthy afterwards."""
    outcome = yield
    report = outcome.get_result()
    if call.excinfo and call.excinfo.errisinstance(Unavailable):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1], str(call.excinfo.value))
    lab = (item.funcargs or {}).get("lab")
    if not lab:
        return
    if call.when == "call" or report.failed:
        try:
            lab.check()
        except Exception as error:
            report.longrepr = f"{report.longrepr or ''}\n{error}"
            report.outcome = "failed"
    if report.failed:
        report.longrepr = f"{report.longrepr}\n\nLogs:\n{lab.where()}"
        lab.discard()
    if call.when == "teardown":
        lab.begin_test()


def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        # A test that stands for many cases, as a KUnit module does, says how many.
        cases = dict(report.user_properties).get("cases", {}) if report.when == "call" else {}
        counts.update(cases)
        counts[report.outcome] += not cases.get(report.outcome)


def pytest_collectreport(report):
    counts["failed"] += report.failed


def pytest_unconfigure(config):
    if not (config.option.collectonly or config.option.help or hasattr(config, "workerinput")):
        skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
        print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
