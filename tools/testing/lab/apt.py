# SPDX-License-Identifier: GPL-2.0
"""Downloads and unpacks Debian packages without installing them.

It uses the machine's own mirrors but keeps its own package lists, so it needs no privilege,
any release and processor can be had, and versions stay put until `hawser-lab update`.
"""
from __future__ import annotations

import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable

from .cache import CACHE, LabError, cached, host, locked

SUITES = {"bookworm": ["bookworm", "bookworm-updates", "bookworm-security"],
          "trixie": ["trixie", "trixie-updates", "trixie-security", "trixie-backports"]}


def _mirror(suite: str) -> str:
    names = rf"(?:{'|'.join(SUITES)}|\w*stable)" + "-security" * suite.endswith("-security")
    sources = host("apt-get", "indextargets", "--no-release-info", "--format",
                   "$(REPO_URI) $(RELEASE)")
    if not (match := re.search(rf"^(\S*debian\S*) {names}$", sources, re.M)):
        raise LabError("the lab needs the main and security suites of Debian 12 or 13 among "
                       "this machine's apt sources")
    return match[1]


def merged_usr(tree: Path) -> Path:
    """Makes an empty root to unpack into."""
    shutil.rmtree(tree, ignore_errors=True)
    for name in ("bin", "sbin", "lib", "lib64"):
        (tree / "usr" / name).mkdir(parents=True)
        (tree / name).symlink_to(f"usr/{name}")
    return tree


@dataclass(frozen=True)
class Archive:
    """One release's packages for one processor."""
    release: str = "bookworm"
    arch: str = "amd64"

    def __str__(self) -> str:
        return f"{self.release}-{self.arch}"

    @property
    def _state(self) -> Path:
        return CACHE / f"apt-{self}"

    def _apt(self, program: str, *arguments: str, cwd: Path | None = None) -> str:
        state = self._state
        options = [f"Dir::Etc::SourceList={state}/sources.list", "Dir::Etc::SourceParts=-",
                   "Dir::Etc::Preferences=-", "Dir::Etc::PreferencesParts=-",
                   f"Dir::State::Lists={state}/lists", "Dir::State::status=/dev/null",
                   f"Dir::Cache={state}", f"Dir::Cache::pkgcache={state}/pkgcache.bin",
                   f"APT::Architecture={self.arch}", f"APT::Architectures={self.arch}",
                   "APT::Default-Release=", "APT::Install-Recommends=0", "Debug::NoLocking=1",
                   "Acquire::Retries=3"]
        return host("env", "LC_ALL=C", program, *(f"-o{option}" for option in options),
                    *arguments, cwd=cwd)

    def _update(self, state: Path) -> None:
        for folder in ("lists", "archives"):
            (state / folder / "partial").mkdir(parents=True, exist_ok=True)
        (state / "sources.list").write_text("".join(
            f"deb {_mirror(suite)} {suite} main\n" for suite in SUITES[self.release]))
        self._apt("apt-get", "update", "-qq", "--error-on=any")

    def _ready(self) -> None:
        cached(self._state.name, f"fetching the package lists of {self}", self._update)

    def _ask(self, *question: str) -> str:
        """apt-cache takes a second, so its answers are kept."""
        self._ready()
        answer = self._state / f"{'_'.join(question)}.answer"
        if not answer.exists():
            with locked(self._state.name):
                answer.with_suffix(".new").write_text(self._apt("apt-cache", *question))
                answer.with_suffix(".new").rename(answer)
        return answer.read_text()

    def field(self, package: str, name: str) -> str:
        """One field of the package's control file."""
        text = self._ask("show", "--no-all-versions", package)
        return str(re.findall(rf"^{name}: (.*)", text, re.M)[0])

    def with_dependencies(self, packages: Iterable[str]) -> set[str]:
        self._ready()
        return set(re.findall(r"^Inst (\S+)", self._apt("apt-get", "install", "-s", *packages),
                              re.M))

    def names(self, prefix: str) -> list[str]:
        return self._ask("pkgnames", prefix).split()

    def download(self, packages: Iterable[str]) -> list[Path]:
        self._ready()
        names, archives = sorted(packages), self._state / "archives"
        with locked(self._state.name):
            # apt lists only the files that its working folder lacks.
            uris = self._apt("apt-get", "download", "--print-uris", *names,
                             cwd=self._state / "lists")
            try:
                self._apt("apt-get", "download", *names, cwd=archives)
            except LabError as error:
                raise LabError(f"{error}\nIf Debian has replaced these versions, run "
                               "tools/testing/hawser-lab update") from None
        return [archives / line.split()[1] for line in uris.splitlines()]

    def unpack(self, packages: Iterable[str], folder: Path) -> None:
        for package in self.download(packages):
            host("sh", "-c",
                 'dpkg-deb --fsys-tarfile "$1" | tar -x --keep-directory-symlink -C "$2"',
                 "unpack", package, folder)


def forget() -> None:
    """Makes the next run fetch the package lists again."""
    for path in [*CACHE.glob("apt-*/.complete"), *CACHE.glob("apt-*/*.answer")]:
        path.unlink()
