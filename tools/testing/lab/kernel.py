# SPDX-License-Identifier: GPL-2.0
"""The kernels that guests run: Debian's own, and two builds of Debian's source with checkers."""
from __future__ import annotations

import re
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .apt import Archive
from .cache import CACHE, CPUS, TOP, LabError, cached, digest, host, host_long
from .toolchain import Toolchain

DEBUG_CONFIG = TOP / "tools/testing/kunit/debug.config"
KCSAN_CONFIG = TOP / "tools/testing/kunit/kcsan.config"

# KCSAN excludes KASAN, and the other checkers' locks would hide races from it.
NOT_WITH_KCSAN = re.compile(
    "CONFIG_(KASAN|UBSAN|PROVE_|DEBUG_OBJECTS|DEBUG_KMEMLEAK|DMA_API_DEBUG|LOCALVERSION)")


@dataclass(frozen=True)
class Origin:
    archive: Archive
    series: str
    flavour: str = "amd64"


USUAL = Origin(Archive(), "6.12")
PACKAGED = {
    "debian": USUAL,
    "6.1": Origin(Archive(), "6.1"),
    "7.3": Origin(Archive("trixie"), "7.3"),
    "trixie": Origin(Archive("trixie"), "6.12"),
    "arm64": Origin(Archive(arch="arm64"), "6.12", "arm64"),
    "ppc64el": Origin(Archive(arch="ppc64el"), "6.12", "powerpc64le-64k"),
    "s390x": Origin(Archive(arch="s390x"), "6.1", "s390x"),
}


@dataclass(frozen=True)
class Kernel:
    name: str
    kdir: Path
    origin: Origin = USUAL

    @property
    def release(self) -> str:
        return (self.kdir / "include/generated/utsrelease.h").read_text().split('"')[1]

    @property
    def cache_name(self) -> str:
        return self.kdir.relative_to(CACHE).parts[0]

    @property
    def image(self) -> Path:
        if self.name in PACKAGED:
            return CACHE / self.cache_name / f"boot/vmlinuz-{self.release}"
        return self.kdir / "arch/x86/boot/bzImage"

    @property
    def arch(self) -> str:
        return self.origin.archive.arch

    @property
    def toolchain(self) -> Toolchain:
        return Toolchain(self.origin.archive)

    @property
    def userland(self) -> Archive:
        """Where a guest's programs come from: Debian 12, since 13 has no uDAPL."""
        return Archive(arch=self.arch)


def _source_version(series: str) -> str:
    return _with_source(series).field(f"linux-source-{series}", "Version").replace("~", "-")


def _with_source(series: str) -> Archive:
    return next(origin.archive for origin in PACKAGED.values() if origin.series == series)


@cache
def source(series: str = USUAL.series) -> Path:
    """The whole source of the usual series, and the RDMA drivers of another."""
    package = f"linux-source-{series}"
    members = ["--exclude=*/drivers/gpu/drm/amd/include"] if series == USUAL.series else [
        f"{package}/drivers/infiniband/sw"]

    def fill(folder: Path) -> None:
        _with_source(series).unpack([package], folder)
        host("tar", "-xf", folder / f"usr/src/{package}.tar.xz", "-I", "xz -T0", "-C", folder,
             "--strip-components=1", *members)
        shutil.rmtree(folder / "usr/src")
        shutil.rmtree(folder / "usr/share")

    return cached(f"source-{_source_version(series)}", f"unpacking the source of Linux {series}",
                  fill)


def _newest(origin: Origin) -> str:
    pattern = rf"linux-image-([\d.]+(?:-\d+|\+deb\d+)-{origin.flavour})"
    releases = [match[1] for name in origin.archive.names(f"linux-image-{origin.series}.")
                if (match := re.fullmatch(pattern, name))]
    if not releases:
        raise LabError(f"Debian's {origin.archive} has no Linux {origin.series} any more")
    return max(releases, key=lambda release: [int(n) for n in re.findall(r"\d+", release)])


def packages(origin: Origin) -> list[str]:
    """The kernel's image, modules and headers, however Debian has split them."""
    names = [f"linux-{part}-{_newest(origin)}" for part in ("image", "headers")]
    return sorted({*names, *(needed for name in names for needed in re.findall(
        rf"(?:^|, )(linux-[a-z]+-{re.escape(origin.series)}[^\s,]*)",
        origin.archive.field(name, "Depends")))})


def _packaged(origin: Origin) -> Path:
    release = _newest(origin)

    def fill(folder: Path) -> None:
        for name in packages(origin):
            # kbuild's programs run on this machine.
            arch = "amd64" if "kbuild" in name else origin.archive.arch
            Archive(origin.archive.release, arch).unpack([name], folder)
        modules = folder / "lib/modules" / release
        if (folder / "usr/lib/modules").exists():
            shutil.rmtree(folder / "lib", ignore_errors=True)
            (folder / "lib").mkdir()
            (folder / "usr/lib/modules").rename(modules.parent)
        image = next(path for path in (modules / "vmlinuz", *folder.glob("boot/vmlinu?-*"))
                     if path.is_file())
        (folder / "boot").mkdir(exist_ok=True)
        image.rename(folder / f"boot/vmlinuz-{release}")
        # The packages expect to be installed under /.
        headers = folder / f"usr/src/linux-headers-{release}"
        makefile = headers / "Makefile"
        makefile.write_text(makefile.read_text().replace("/usr/src/", f"{folder}/usr/src/"))
        (modules / "build").unlink()
        (modules / "build").symlink_to(headers)

    return cached(f"debian-{release}", f"unpacking Linux {release}",
                  fill) / "lib/modules" / release / "build"


def _options(config: Path) -> list[str]:
    return re.findall(r"^CONFIG_.*\n", config.read_text(), re.M)


def _build(name: str, options: list[str]) -> Path:
    def fill(folder: Path) -> None:
        # KCSAN is to watch our modules, and not to report the races of the rest.
        make = Toolchain(USUAL.archive).command("env", "-u", "MAKEFLAGS", "make", "-C", source(),
                                                f"O={folder}", "KCSAN_SANITIZE=n")
        (folder / "wanted").write_text("".join(options))
        host(*make, f"KCONFIG_ALLCONFIG={folder}/wanted", "allnoconfig")
        dropped = set(options) - set((folder / ".config").read_text().splitlines(keepends=True))
        if dropped:
            raise LabError(f"Kconfig dropped these from the {name} kernel:\n{''.join(dropped)}")
        host_long(f"{name} kernel (about 1,900 files)", folder / "build.log",
                  *make, f"-j{CPUS}", "bzImage", "modules")

    return cached(f"{name}-{_source_version(USUAL.series)}-{digest(*options)}",
                  f"building the {name} kernel", fill)


def _debug() -> Path:
    return _build("debug", _options(DEBUG_CONFIG))


def _kcsan() -> Path:
    shared = [option for option in _options(DEBUG_CONFIG) if not NOT_WITH_KCSAN.match(option)]
    return _build("kcsan", shared + _options(KCSAN_CONFIG))


BUILT = {"debug": _debug, "kcsan": _kcsan}
KERNELS = [*PACKAGED, *BUILT]


@cache
def get(name: str) -> Kernel:
    if name in BUILT:
        return Kernel(name, BUILT[name]())
    if name not in PACKAGED:
        raise LabError(f"no kernel {name}: choose from {', '.join(KERNELS)}")
    return Kernel(name, _packaged(PACKAGED[name]), PACKAGED[name])
