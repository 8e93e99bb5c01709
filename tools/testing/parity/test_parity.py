# SPDX-License-Identifier: GPL-2.0
"""A few scenarios of `make parity`, on real guests."""
import pytest
from parity.referee import Referee
from parity.scenario import generate
from parity.verdict import differences

from lab.session import new_logs


@pytest.fixture(scope="module")
def referee():
    with Referee(new_logs()) as referee:
        yield referee


@pytest.mark.parametrize("seed, workload", [
    pytest.param(42, "rds", marks=pytest.mark.long), (20, "nvme"), (28, "nfs")])
def test_no_worse_than_stock(referee, seed, workload):
    scenario = generate(seed)
    assert scenario.workload == workload
    outcomes = referee.judge(scenario)
    # On a busy host stock may hang here, which would excuse us.
    assert outcomes["ours"].completed, outcomes["ours"]
    assert not differences(scenario, outcomes), f"{scenario}\n{outcomes}"
