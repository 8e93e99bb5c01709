# SPDX-License-Identifier: GPL-2.0
"""The kernels that guests run: Debian's own, and two builds of Debian's source with checkers."""
from __future__ import annotations

import re
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from . import apt
from .cache import CACHE, CPUS, TOP, LabError, cached, digest, host, host_long

DEBUG_CONFIG = TOP / "tools/testing/kunit/debug.config"
KCSAN_CONFIG = TOP / "tools/testing/kunit/kcsan.config"

# KCSAN excludes KASAN, and the other checkers' locks would hide races from it.
NOT_WITH_KCSAN = re.compile(
    "CONFIG_(KASAN|UBSAN|PROVE_|DEBUG_OBJECTS|DEBUG_KMEMLEAK|DMA_API_DEBUG|LOCALVERSION)")


@dataclass(frozen=True)
class Kernel:
    name: str
    kdir: Path

    @property
    def release(self) -> str:
        return (self.kdir / "include/generated/utsrelease.h").read_text().split('"')[1]

    @property
    def cache_name(self) -> str:
        return self.kdir.relative_to(CACHE).parts[0]

    @property
    def image(self) -> Path:
        if self.name == "debian":
            return CACHE / self.cache_name / f"boot/vmlinuz-{self.release}"
        return self.kdir / "arch/x86/boot/bzImage"


def _source_version() -> str:
    return apt.field("linux-source-6.12", "Version").replace("~", "-")


@cache
def source() -> Path:
    def fill(folder: Path) -> None:
        apt.unpack(["linux-source-6.12"], folder)
        host("tar", "-xf", folder / "usr/src/linux-source-6.12.tar.xz", "-I", "xz -T0",
             "-C", folder, "--strip-components=1", "--exclude=*/drivers/gpu/drm/amd/include")
        shutil.rmtree(folder / "usr/src")
        shutil.rmtree(folder / "usr/share")

    return cached(f"source-{_source_version()}", "unpacking Linux's source", fill)


def _debian() -> Path:
    release = apt.field("linux-image-6.12-amd64", "Depends").split()[0][len("linux-image-"):]
    abi = release.removesuffix("-amd64")
    build = f"lib/modules/{release}/build"

    def fill(folder: Path) -> None:
        apt.unpack([f"linux-image-{release}", f"linux-headers-{release}",
                    f"linux-headers-{abi}-common", f"linux-kbuild-{abi}"], folder)
        # The packages expect to be installed under /.
        headers = folder / f"usr/src/linux-headers-{release}"
        (headers / "Makefile").write_text(
            f"include {folder}/usr/src/linux-headers-{abi}-common/Makefile\n")
        (folder / build).unlink()
        (folder / build).symlink_to(headers)

    return cached(f"debian-{release}", "unpacking Debian's kernel", fill) / build


def _options(config: Path) -> list[str]:
    return re.findall(r"^CONFIG_.*\n", config.read_text(), re.M)


def _build(name: str, options: list[str]) -> Path:
    def fill(folder: Path) -> None:
        # KCSAN is to watch our modules, and not to report the races of the rest.
        make: list[str | Path] = ["env", "-u", "MAKEFLAGS", "make", "-C", source(), f"O={folder}",
                                  "KCSAN_SANITIZE=n"]
        (folder / "wanted").write_text("".join(options))
        host(*make, f"KCONFIG_ALLCONFIG={folder}/wanted", "allnoconfig")
        dropped = set(options) - set((folder / ".config").read_text().splitlines(keepends=True))
        if dropped:
            raise LabError(f"Kconfig dropped these from the {name} kernel:\n{''.join(dropped)}")
        host_long(f"{name} kernel (about 1,900 files)", folder / "build.log",
                  *make, f"-j{CPUS}", "bzImage", "modules")

    return cached(f"{name}-{_source_version()}-{digest(*options)}", f"building the {name} kernel",
                  fill)


def _debug() -> Path:
    return _build("debug", _options(DEBUG_CONFIG))


def _kcsan() -> Path:
    shared = [option for option in _options(DEBUG_CONFIG) if not NOT_WITH_KCSAN.match(option)]
    return _build("kcsan", shared + _options(KCSAN_CONFIG))


KERNELS = {"debian": _debian, "debug": _debug, "kcsan": _kcsan}


@cache
def get(name: str) -> Kernel:
    return Kernel(name, KERNELS[name]())
