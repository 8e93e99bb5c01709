# SPDX-License-Identifier: GPL-2.0
"""The lab's edits to rxe and siw go exactly where they are meant to, or nowhere."""
import pytest

from lab import LabError, drivers, host, kernel


def test_an_edit_that_matches_once_is_made():
    files = {"qp.c": "one two"}
    drivers.apply([drivers.Edit("qp.c", "two", "three")], files)
    assert files == {"qp.c": "one three"}


@pytest.mark.parametrize("text, count", [("one", 0), ("two two", 2)])
def test_any_other_stops_the_build(text, count):
    with pytest.raises(LabError, match=f"qp.c matches {count} times"):
        drivers.apply([drivers.Edit("qp.c", "two", "three")], {"qp.c": text})


@pytest.mark.parametrize("patch", sorted(drivers.PATCHES.glob("*.patch")), ids=lambda p: p.name[:4])
def test_a_patch_applies_to_linux(patch):
    assert "checking file" in host("patch", "--dry-run", "--fuzz=0", "-p1", "-d", kernel.source(),
                                   "-i", patch)
