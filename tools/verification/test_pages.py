# SPDX-License-Identifier: GPL-2.0
"""The pages of the tables that have no model checker to print them."""
import subprocess

import pytest

from lab.cache import TOP


@pytest.mark.quick
@pytest.mark.parametrize("target, page", [("cma-table", "rdma_cm"), ("kdapl-table", "kdapl")])
def test_the_page_is_current(tmp_path, target, page):
    subprocess.run(["make", f"BUILD={tmp_path}", tmp_path / target], cwd=TOP, check=True)
    assert subprocess.check_output([tmp_path / target], text=True) == \
        (TOP / f"Documentation/tables/{page}.rst").read_text(), f"run: make {target}"
