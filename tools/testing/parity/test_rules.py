# SPDX-License-Identifier: GPL-2.0
"""The generator and the verdict, which need no guests."""
import pytest
from parity.events import Stage
from parity.scenario import EVENTS, Scenario, generate
from parity.verdict import Outcome, differences

pytestmark = pytest.mark.quick

NFS, RDS = Scenario(0, "nfs", "rxe"), Scenario(0, "rds", "rxe")
GOOD, HUNG, WRONG = Outcome(10), Outcome(failure="hung"), Outcome(wrong="wrong: data")


def test_a_seed_always_gives_the_same_scenario():
    assert generate(7) == generate(7) != generate(8)


def test_the_default_seeds_cover_every_kind():
    scenarios = [generate(seed) for seed in range(1, 101)]
    kinds = {kind for weights in EVENTS.values() for kind in weights}
    assert {kind for scenario in scenarios for kind in scenario.kinds()} == kinds
    assert all(callable(getattr(Stage, kind)) for kind in kinds)
    assert {(s.workload, s.transport) for s in scenarios} == {
        (workload, fabric) for workload in EVENTS for fabric in ("rxe", "siw")} | {
        ("rds", "tcp"), ("rds", "loopback")}
    assert {s.version for s in scenarios} == {"", "3", "4.0", "4.1", "4.2"}
    assert {s.options[:4] for s in scenarios} == {"", "hard", "soft"}
    assert {s.short_of_memory for s in scenarios} == {"", "server", "client"}
    assert {s.busy for s in scenarios} == {True, False}
    assert max(s.addresses * s.connections for s in scenarios) > 256
    assert max(s.users for s in scenarios) > 256


def test_a_workload_that_never_starts_is_no_pass():
    stillborn = Outcome(failure="no such program", started=False)
    assert "stock" in differences(NFS, {"stock": stillborn, "ours": stillborn})


@pytest.mark.parametrize("scenario, pairing, stock, ours, differs", [
    (NFS, "ours", GOOD, Outcome(18), False),
    (NFS, "ours", GOOD, Outcome(18.1), True),
    (NFS, "our-server", GOOD, HUNG, True),
    (NFS, "our-server", GOOD, Outcome(failure="hung", stock_end_deaf=True), False),
    (NFS, "ours", GOOD, Outcome(1, {"a lock"}), True),
    (NFS, "ours", Outcome(10, {"a lock"}), Outcome(1, {"a lock"}), False),
    (NFS, "ours", Outcome(10, {"a recall"}), Outcome(1, {"a lock"}), True),
    (NFS, "ours", HUNG, HUNG, False),
    (NFS, "our-client", HUNG, WRONG, True),
    (NFS, "our-client", HUNG, Outcome(warning="BUG"), True),
    (NFS, "ours", Outcome(failure="WARNING: CPU: 0 PID: 3 at fs/a.c:15 f"),
     Outcome(warning="WARNING: CPU: 0 PID: 7 at fs/a.c:15 f"), False),
    (NFS, "ours", Outcome(failure="WARNING: CPU: 0 PID: 3 at fs/a.c:150 f"),
     Outcome(warning="WARNING: CPU: 0 PID: 7 at fs/a.c:15 f"), True),
    (RDS, "ours", HUNG, HUNG, True),
    (RDS, "our-client", HUNG, HUNG, False),
    (RDS, "ours", WRONG, WRONG, True),
    (RDS, "our-server", WRONG, WRONG, False)])
def test_verdict(scenario, pairing, stock, ours, differs):
    assert list(differences(scenario, {"stock": stock, pairing: ours})) == [pairing] * differs
