# SPDX-License-Identifier: GPL-2.0
"""Lockdep's silence in the other tests counts only if it can see our waits."""
import pytest

from lab import CM, Spec, wait_until


@pytest.mark.parametrize("wait, lock", [("mailbox", "inversion mailbox"),
                                        ("handler", "handler_mutex")])
def test_a_planted_inversion_is_reported(lab, wait, lock):
    guest = lab.guest(Spec(CM, "debug", drivers=["inversion"]), fresh=True)
    guest.run(f"modprobe inversion; echo {wait} >/sys/module/inversion/parameters/run")
    guest.check()

    guest.allow_warning("possible circular locking dependency")
    guest.run(f"echo {wait} inverted >/sys/module/inversion/parameters/run")
    wait_until(lambda: "DEADLOCK" in guest.dmesg(), "lockdep's report")
    assert lock in guest.dmesg()
