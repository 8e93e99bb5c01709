# SPDX-License-Identifier: GPL-2.0
"""Compilers. Modules need their kernel's, and programs the C library of their guest."""
from __future__ import annotations

import platform
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .apt import Archive, merged_usr
from .cache import cached, digest, host

TRIPLETS = {"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu",
            "ppc64el": "powerpc64le-linux-gnu", "s390x": "s390x-linux-gnu"}

TOOLS = """
    bash bc bison bpftool ccache coreutils dash diffutils dpkg findutils flex gcc grep gzip kmod
    libc-bin libc6-dev libelf-dev libssl-dev make mawk pahole python3 sed sparse tar util-linux
    xz-utils zstd
""".split()
LIBRARIES = ["libibverbs-dev", "libmnl-dev", "librdmacm-dev"]


@cache
def _root(target: Archive) -> Path:
    native = Archive(target.release)
    cross = [f"gcc-{TRIPLETS[target.arch]}", f"libc6-dev-{target.arch}-cross"] * (target != native)

    def fill(folder: Path) -> None:
        tree = merged_usr(folder / "tree")
        target.unpack((name for name in target.with_dependencies(LIBRARIES)
                       if name.startswith("lib")), tree)
        native.unpack(native.with_dependencies(TOOLS + cross), tree)
        for link, program in (("awk", "mawk"), ("cc", "gcc")):
            (tree / "usr/bin" / link).symlink_to(program)

    return cached(f"toolchain-{target}-{digest(*TOOLS, *LIBRARIES)}",
                  f"unpacking the compiler for {target}", fill) / "tree"


@dataclass(frozen=True)
class Toolchain:
    """This machine's own if that will do, and otherwise the release's /usr in place of it."""
    target: Archive

    def tool(self, name: str) -> str:
        return f"{TRIPLETS[self.target.arch]}-{name}"

    def command(self, *words: str | Path) -> list[str | Path]:
        if self.target == Archive(platform.freedesktop_os_release().get("VERSION_CODENAME", "")):
            return list(words)
        return ["unshare", "--map-root-user", "--mount", "sh", "-ec",
                'mount --bind "$0/usr" /usr; PATH=/usr/sbin:/usr/bin exec "$@"',
                _root(self.target), "env", f"CROSS_COMPILE={self.tool('')}", *words]

    def run(self, *words: str | Path) -> str:
        return host(*self.command("env", "-u", "MAKEFLAGS", *words))
