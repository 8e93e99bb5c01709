# SPDX-License-Identifier: GPL-2.0
"""`make lint`. Each check takes the files to look at and yields complaints."""
from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator

from . import includes, kernel
from .build import BUILD, FOLDERS
from .cache import CACHE, CPUS, TOP, LabError, digest, host

# What checkpatch cannot judge: lists of macro calls, the tracing macros, and the C library.
EXEMPT = {
    r"net/sunrpc/xprtrdma/tests/header_test\.c": "COMPLEX_MACRO",  # lists of words
    r"tools/testing/modules/saboteur/": "CONST_STRUCT,MACRO_ARG_PRECEDENCE",  # it rewrites ops
    r"tools/testing/adapters/": "CONST_STRUCT",  # and so do these
    r"tools/testing/adapters/adapter_charges": "COMPLEX_MACRO,MACRO_ARG_PRECEDENCE,MACRO_ARG_REUSE",
    r"compat/": "COMPLEX_MACRO,MACRO_ARG_UNUSED,MACRO_ARG_REUSE,MACRO_ARG_PRECEDENCE,ENOSYS",
    r"include/rdma/cm_reason": "COMPLEX_MACRO,MACRO_ARG_UNUSED",
    r".*/kdapl/(ep_fsm\.[ch]|table\.c)": "COMPLEX_MACRO,MACRO_ARG_UNUSED",
    r".*trace(/.*)?\.h": "OPEN_ENDED_LINE,PARENTHESIS_ALIGNMENT,COMPLEX_MACRO,MACRO_ARG_UNUSED",
    r"drivers/infiniband/core/cma/fsm\.c": "COMPLEX_MACRO",
    r"tools/verification/iwcm/page\.c": "COMPLEX_MACRO,MACRO_ARG_UNUSED",
    r"tools/verification/cm/page\.c": "COMPLEX_MACRO,SPDX_LICENSE_TAG",
    r".*/core/cm/(fsm\.[ch]|counters\.c|tests/cell_cases\.c)": "COMPLEX_MACRO",
    r"drivers/infiniband/core/(ucma/|cma/multicast)": "ENOSYS",  # that errno is ABI here
    r"net/rds/transport\.c": "EXPORT_SYMBOL",  # of a pure file's functions
    r"net/rds/(conn|net|transport|rdma/rdma|tcp/tcp)\.h|net/rds/info\.c":
        "COMPLEX_MACRO,MACRO_ARG_PRECEDENCE,TRAILING_SEMICOLON",
    r"tools/(?!testing/modules/)|samples/rds/": "CAMELCASE,PREFER_DEFINED_ATTRIBUTE_MACRO",
}

# How each module's functions start. An attribute's must be named after it.
PREFIXES = {
    "drivers/infiniband/core/cm/": "cm_|ib_|ibcm_",
    "drivers/infiniband/core/cma/": "cma_|rdma_|__rdma_",
    "drivers/infiniband/core/cmlib/": "rdma_|__rdma_|flight_|mailbox_|mpath_|outage_|survey_",
    "drivers/infiniband/core/iwcm/": "iwcm_|iw_",
    "drivers/infiniband/core/ucma/": "ucma_|abi_version_show",
    "drivers/infiniband/ulp/kdapl/": "kdapl_|dat_",
    "net/rds/": "rds_",
    "net/sunrpc/xprtrdma/": "rpcrdma_",
}


def _run(*command: str | Path) -> str:
    """The program's complaints: its output, or its exit status if it failed in silence."""
    done = subprocess.run(command, cwd=TOP, text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, env={**os.environ, "PATH": "/usr/bin:/bin"})
    if done.returncode and not done.stdout:
        return f"{command[0]}: exit status {done.returncode}"
    return done.stdout


def _c_files(files: list[str]) -> list[str]:
    return [name for name in files if name.endswith((".c", ".h"))]


def _written_in(files: list[str], suffix: str, interpreter: bytes) -> list[str]:
    return [name for name in files if name.endswith(suffix) or
            re.match(rb"#!.*" + interpreter, (TOP / name).read_bytes()[:80])]


def checkpatch(files: list[str]) -> Iterator[str]:
    source, options = kernel.source(), (TOP / ".checkpatch.conf").read_text()
    (CACHE / "checkpatch").mkdir(exist_ok=True)

    def check(name: str) -> str:
        ignore = [f"--ignore={types}" for paths, types in EXEMPT.items() if re.match(paths, name)]
        clean = CACHE / "checkpatch" / digest(source.name, options, *ignore, name,
                                              (TOP / name).read_text())
        if clean.exists():
            return ""
        # If it sees a repository, checkpatch takes it for the kernel's.
        complaints = _run("env", "GIT_DIR=none", source / "scripts/checkpatch.pl",
                          f"--root={source}", *ignore, "--file", name)
        if not complaints:
            clean.touch()
        return complaints

    with ThreadPoolExecutor(CPUS) as pool:
        yield from pool.map(check, _c_files(files))


def kernel_doc(files: list[str]) -> Iterator[str]:
    if names := _c_files(files):
        yield _run(kernel.source() / "scripts/kernel-doc", "-none", "-Wall", *names)


def include_rules(files: list[str]) -> Iterator[str]:
    for name in _c_files(files):
        yield from (f"{name}: {complaint}" for complaint in includes.check(name))


def function_names(files: list[str]) -> Iterator[str]:
    """A name in an oops or a profile must say whose it is."""
    for folder, prefixes in PREFIXES.items():
        for name in files:
            if name.startswith(folder) and name.endswith(".c") and "/tests/" not in name:
                for function in re.findall(r"^(?:[a-z].*[ *])?([a-z_]\w*)\([^;{]*\)\n\{",
                                           (TOP / name).read_text(), re.M):
                    if not re.match(prefixes, function):
                        yield f"{name}: {function}() does not start with {prefixes}"


def shellcheck(files: list[str]) -> Iterator[str]:
    if names := _written_in(files, ".sh", rb"sh\b"):
        yield _run("shellcheck", "--format=gcc", *names)


def flake8(files: list[str]) -> Iterator[str]:
    if names := _written_in(files, ".py", b"python"):
        yield _run("python3", "-m", "flake8", *names)


def mypy(files: list[str]) -> Iterator[str]:
    names = [name for name in _written_in(files, ".py", b"python")
             if not re.search(r"/selftests/|(^|/)(test_\w+|conftest)\.py$", name)]
    # Scripts in different folders may share a name, which one run would refuse.
    for folder in sorted({os.path.dirname(name) for name in names}):
        yield _run("python3", "-m", "mypy",
                   *(name for name in names if os.path.dirname(name) == folder))


def sparse_and_warnings(files: list[str]) -> Iterator[str]:
    """Builds afresh with W=1 C=1. Complaints about the kernel's own headers are not ours.

    sparse does not understand guard(), so lock balance is left to lockdep.
    """
    folders = {part for name in _c_files(files) for part in Path(name).parts} & {*FOLDERS.values()}
    if not folders:
        return
    shutil.rmtree(BUILD / "lint", ignore_errors=True)
    output = host("sh", "-c", 'unset MAKEFLAGS; make "$@" 2>&1', "make", "-s", "modules",
                  "KERNEL=debian", "KDIR=", "DOTCONFIG=/dev/null", "BUILD=build/lint", "W=1", "C=1",
                  "CF=-Wno-context", f"ONLY={' '.join(folders)}", cwd=TOP)
    output = output.replace(f"{BUILD}/lint/{kernel.get('debian').release}/", "")
    for line in dict.fromkeys(output.splitlines()):
        if re.search("warning:|error:", line, re.I) and not line.startswith((str(CACHE), "./")):
            yield line


def manual(files: list[str]) -> Iterator[str]:
    """Builds it afresh, since Sphinx repeats no warning about a page that it has kept."""
    if any(name.startswith("Documentation/") for name in files):
        yield _run("python3", "-m", "sphinx", "-q", "-E", "-n", "-W", "--keep-going", "-b", "html",
                   "Documentation", BUILD / "manual")
    # Sphinx takes what is left of a cut table or heading for prose.
    for name in files:
        if name.endswith(".rst"):
            for line in re.findall(r"^={3,}[^=\s].*", (TOP / name).read_text(), re.M):
                yield f"{name}: a rule runs into text: {line}"


CHECKS = [include_rules, function_names, shellcheck, flake8, mypy, kernel_doc, manual,
          checkpatch, sparse_and_warnings]


def files_in(*paths: str) -> list[str]:
    """What .gitignore leaves. An empty repository lets git list it in an unpacked release too."""
    with tempfile.TemporaryDirectory() as empty:
        host("git", "init", "--bare", empty)
        listed = host("git", f"--git-dir={empty}", "--work-tree=.", "ls-files", "--others",
                      "--exclude-standard", *paths, cwd=TOP)
    files = [name for name in listed.splitlines() if (TOP / name).is_file()]
    if not files:
        raise LabError(f"no files in {' '.join(paths)}")
    return files


def main(paths: list[str]) -> int:
    files, failed = files_in(*paths), False
    for check in CHECKS:
        complaints = [text.rstrip() for text in check(files) if text]
        print(*complaints, f"lint: {check.__name__}: {'FAILED' if complaints else 'clean'}",
              sep="\n", flush=True)
        failed |= bool(complaints)
    return int(failed)
