# SPDX-License-Identifier: GPL-2.0
"""scripts/stock-fixes, and that the record covers the kernels that it is said to."""
import gzip
import subprocess

import pytest

from lab import kernel
from lab.cache import CACHE, TOP

CHANGELOG = """\
linux-6.12 (6.12.9-1~deb12u1) bookworm; urgency=high

  * New upstream stable update:
    https://www.kernel.org/pub/linux/kernel/v6.x/ChangeLog-6.12.9
    - [amd64,arm64] svcrdma: mend a title so long that it is
      wrapped (CVE-2000-1,
      CVE-2000-2)
    - mm/cma: mend the other CMA
    - lib: mend records: and boards:
    - nvme-rdma: mend RDMA_CM_EVENT_REJECTED

  [ A Maintainer ]
  * net/rds: mend it early (CVE-2000-3) (Closes: #1)

 -- A Maintainer <a@example.org>  Sat, 01 Jan 2000 00:00:00 +0000

linux (6.12~rc1-1~exp1) experimental; urgency=medium

  * New upstream release candidate
    - RDMA/cma: mend the first

 -- A Maintainer <a@example.org>  Sat, 01 Jan 2000 00:00:00 +0000

linux (6.1.2-1) unstable; urgency=medium

  * rds: mend another series
"""
TITLES = ["svcrdma: mend a title so long that it is wrapped", "net/rds: mend it early",
          "RDMA/cma: mend the first"]
RECORD = "# A comment\n" + "".join(f"safe {title}\n  A reason.\n" for title in TITLES)


def run(*args):
    return subprocess.run([TOP / "scripts/stock-fixes", *args], text=True, capture_output=True)


@pytest.fixture
def check(tmp_path):
    def check(*args, changelog=CHANGELOG.encode(), record=""):
        (tmp_path / "changelog").write_bytes(changelog)
        (tmp_path / "record").write_bytes(record.encode())
        return run("--record", tmp_path / "record", tmp_path / "changelog", *args)
    return check


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda text: text.replace(b"\n", b"\r\n")],
                         ids=["plain", "gzip", "crlf"])
def test_it_lists_our_fixes_of_the_series(check, pack):
    done = check(changelog=pack(CHANGELOG.encode()))
    assert (done.returncode, done.stdout.splitlines()) == (1, TITLES)


def test_only_a_fix_without_a_verdict_is_listed(check):
    done = check(record=RECORD.replace("early", "late"))
    assert (done.returncode, done.stdout.splitlines()) == (1, [TITLES[1]])


@pytest.mark.parametrize("old, new", [("\n", "\n"), ("\n", "\r\n"), (" ", "\t"), ("\n", "\n \n\n")])
def test_white_space_in_the_record_does_not_matter(check, old, new):
    done = check(record=RECORD.replace(old, new))
    assert (done.returncode, done.stdout) == (0, "")
    assert "0 of 3" in done.stderr


def test_a_fix_in_two_changelogs_is_listed_once(check, tmp_path):
    other = tmp_path / "other"
    other.write_text(CHANGELOG.replace("6.12.9", "6.1.9"))
    assert check(other).stdout.splitlines() == [*TITLES, "rds: mend another series"]


@pytest.mark.parametrize("version, titles", [("6.12.8", TITLES[2:]), ("6.12.10", TITLES)])
def test_later_uploads_can_be_left_out(check, version, titles):
    assert check("--up-to", version).stdout.splitlines() == titles


@pytest.mark.parametrize("version", ["6.1.9", "new"])
def test_a_limit_must_be_of_the_series(check, version):
    done = check("--up-to", version)
    assert done.returncode == 2 and "--up-to" in done.stderr


@pytest.mark.parametrize("content", [
    b"", b"\xff\0", b"  - rds: no upload\n", b"bash (5.2-1) unstable; urgency=low\n\n  * Mend\n",
    CHANGELOG.encode().split(b"\n")[0], gzip.compress(CHANGELOG.encode())[:-20],
], ids=["empty", "binary", "headless", "bash", "bodiless", "cut"])
def test_what_is_no_changelog_is_refused(check, tmp_path, content):
    done = check(changelog=content)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(f"stock-fixes: {tmp_path}/changelog: ")


def test_a_missing_file_is_named(check, tmp_path):
    done = check(tmp_path / "gone")
    assert (done.returncode, done.stdout) == (2, "")
    assert "gone: No such file" in done.stderr


@pytest.mark.parametrize("record, complaint", [
    ("fine rds: a\n  Why.\n", ":1: expected one of"),
    ("  Why.\n", ":1: expected one of"),
    ("safe\n  Why.\n", ":1: expected one of"),
    ("safe rds: a\nsafe rds: b\n  Why.\n", ":1: no indented reason"),
    ("safe rds: a\n  Why.\nsafe rds: b\n", ":3: no indented reason"),
    ("safe rds: a\n  Why.\nfixed RDS: a\n  Why.\n", ":3: this title has a verdict"),
])
def test_a_faulty_record_is_refused(check, record, complaint):
    done = check(record=record)
    assert done.returncode == 2 and complaint in done.stderr


@pytest.mark.parametrize("name", ["debian", "6.1", "7.3"])
def test_the_record_covers_what_was_reviewed(name):
    packaged = kernel.get(name)
    lines = (TOP / "scripts/kernels").read_text().splitlines()
    reviewed = dict(line.split()[:2] for line in lines if line[:1].isdigit())
    changelog = (CACHE / packaged.cache_name /
                 f"usr/share/doc/linux-headers-{packaged.release}/changelog.Debian.gz")
    done = run("--up-to", reviewed[packaged.origin.series], changelog)
    assert done.returncode == 0, done.stdout + done.stderr
    assert " of 0 " not in done.stderr
