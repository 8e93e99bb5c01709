# SPDX-License-Identifier: GPL-2.0
"""Checks that no #include runs against the layers."""
from __future__ import annotations

import re
from pathlib import Path
from typing import Iterator

from .cache import TOP

CORE = "drivers/infiniband/core"
MODULES = [f"{CORE}/{name}" for name in ("cmlib", "cm", "iwcm", "cma", "ucma")] + [
    "drivers/infiniband/ulp/kdapl", "net/rds", "net/sunrpc/xprtrdma"]

# Tables and codecs, which model checkers and fuzzers build in user space.
PURE = re.compile(r"(.*_)?fsm|wire|timing|header|private_data|plan|credit")
PURE_HEADERS = re.compile(
    r"asm/byteorder\.h|linux/(types|stddef|errno|limits|string|bits|bitfield|const|minmax|math|"
    r"align|array_size|build_bug|overflow|compiler|compiler_attributes|unaligned)\.h")

# Files, the headers that they must not include, and why.
FORBIDDEN = [
    (f"{CORE}/cmlib/(?!classify)", r"rdma/(ib|iw)_cm(_ext)?\.h", "cmlib knows no protocol"),
    (f"{CORE}/cm/", r"rdma/(iw_|rdma_cm)", "ib_cm knows neither iw_cm nor rdma_cm"),
    (f"{CORE}/iwcm/", r"rdma/(ib_cm|rdma_cm)", "iw_cm knows neither ib_cm nor rdma_cm"),
    (r"net/rds/(?!rdma/)", r"rdma/(?!cm_)", "only rdma/ knows RDMA"),
    (r"net/rds/(?!tcp/)", r"(^|/)tcp/", "only tcp/ knows that transport"),
    (r"net/sunrpc/xprtrdma/(?!client/)", r"(^|/)client/", "the two ends share only common/"),
    (r"net/sunrpc/xprtrdma/(?!server/)", r"(^|/)server/", "the two ends share only common/"),
]

LOWER_CM_CALL = re.compile(
    r"\b(ib_send_cm_\w+|i[bw]_cm_(?!id\b)\w+|i[bw]_(create|destroy)_cm_id)\(")


def _includes(path: Path) -> Iterator[tuple[str, Path | None]]:
    """Each header's name, and its file if it is ours."""
    for name in re.findall(r'^#\s*include\s*[<"](.*?)[>"]', path.read_text(), re.M):
        found = [file for folder in (path.parent, path.parent.parent, TOP / "include")
                 if (file := folder / name).is_file()]
        yield name, found[0].resolve() if found else None


def _impure(path: Path, seen: set[Path]) -> Iterator[str]:
    seen.add(path)
    for name, ours in _includes(path):
        if ours and ours not in seen:
            yield from _impure(ours, seen)
        elif not ours and not PURE_HEADERS.fullmatch(name):
            yield f"a pure file includes {name}, in {path.name}"


def check(name: str) -> Iterator[str]:
    """What is wrong with the C file or header `name`, which is relative to the top."""
    path = TOP / name
    module = next((TOP / folder for folder in MODULES if name.startswith(f"{folder}/")), None)
    if not module or "tests" in path.relative_to(module).parts:
        return
    if PURE.fullmatch(path.stem):
        yield from _impure(path, set())
    for header, ours in _includes(path):
        shared = ours and (TOP / "include" in ours.parents or ours.name == "core_abi.h")
        if ours and module not in ours.parents and not shared:
            yield f"{header} is another module's private header"
        for files, headers, why in FORBIDDEN:
            if re.match(files, name) and re.search(headers, header):
                yield f"includes {header}, but {why}"
    if "dev_name(" in path.read_text():
        yield "calls dev_name(), whose string a rename frees: use the device's name member"
    if re.search(r"\bHAVE_[A-Z]|LINUX_VERSION_CODE", path.read_text()):
        yield "tests for a kernel, which only compat/ may"
    if module.name == "cma" and not re.match("ib|sidr|iw", path.stem):
        code = re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.S)
        for call in LOWER_CM_CALL.finditer(code):
            yield f"calls {call[1]}, but only ib*.c, sidr.c and iw.c call the lower CMs"
