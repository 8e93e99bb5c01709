# SPDX-License-Identifier: GPL-2.0
"""rxe and siw, built from Debian's source with the lab's edits."""
from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Iterable, Iterator

from .cache import CACHE, CPUS, TOP, LabError, Unavailable, cached, digest, locked
from .kernel import Kernel, source

ADAPTERS = TOP / "tools/testing/adapters"
PATCHES = TOP / "patches"


@dataclass(frozen=True)
class Driver:
    name: str
    module: str

    @property
    def folder(self) -> str:
        return f"drivers/infiniband/sw/{self.name}"


RXE = Driver("rxe", "rdma_rxe")
SIW = Driver("siw", "siw")
FOR_FABRIC = {"rxe": RXE, "ib": RXE, "siw": SIW}


@dataclass(frozen=True)
class Edit:
    """`old` must be in the file exactly once."""
    file: str
    old: str
    new: str


def _before(file: str, text: str, addition: str) -> Edit:
    return Edit(file, text, addition + text)


def _after(file: str, text: str, addition: str) -> Edit:
    return Edit(file, text, text + addition)


def _patches(driver: Driver) -> Iterator[Edit]:
    """Each hunk of the fixes that are meant for Linux."""
    for patch in sorted(PATCHES.glob(f"*-RDMA-{driver.name}-*.patch")):
        for part in patch.read_text().split("\n+++ b/")[1:]:
            path, *hunks = re.split(r"\n@@ .*", part.split("\ndiff --git")[0])
            for hunk in hunks:
                lines = hunk.splitlines()[1:]
                old, new = ("".join(f"{line[1:]}\n" for line in lines if line[:1] != other)
                            for other in "+-")
                yield Edit(Path(path).name, old, new)


WITHOUT_SOFTIRQS = ("#undef read_lock\n#undef read_unlock\n"
                    "#define read_lock read_lock_bh\n#define read_unlock read_unlock_bh\n")

SIW_EDITS = [
    # Faults in siw itself that fail tests at random.
    *_patches(SIW),
    # Socket callbacks also run in process context, and lockdep's report switches lockdep off.
    *(_after(file, '#include "siw.h"\n', WITHOUT_SOFTIRQS) for file in ("siw_cm.c", "siw_qp.c")),
    # A connection that completes as its listener closes still points at the freed listener.
    _after("siw_cm.c", "siw_cm_llp_error_report(struct sock *sk)\n{\n\tstruct siw_cep *cep =",
           " !sk->sk_socket ? NULL :"),
    # One that closes before it is accepted is taken for its listener, which is then freed.
    _after("siw_cm.c", "\tcase TCP_CLOSE_WAIT:\n",
           "\t\tif (cep->state == SIW_EPSTATE_LISTENING)\n\t\t\tbreak;\n"),
    _after("siw_cm.c", "\tnew_s->sk->sk_user_data = new_cep;\n",
           "\tsmp_mb();\n\tif (new_s->sk->sk_state != TCP_ESTABLISHED)\n\t\tgoto error;\n"),
    # One that closes after that, but before its MPA request, is never freed.
    _after("siw_cm.c", 'no mpareq: drop listener\\n");\n', "\t\t\t\t\tsiw_cep_put(cep);\n"),

    # iWARP forbids a server to send first, but several of Debian's programs do, and siw refuses an
    # MPA reply that has data behind it. This adds a parameter, off at first, to accept one.
    _before("siw_cm.c", "static void siw_sk_assign_cm_upcalls(",
            "static bool early_data;\nmodule_param(early_data, bool, 0644);\n\n"),
    _before("siw_cm.c", "\t\trcvd = ksock_recv(s, (char *)&word",
            "\t\tif (early_data)\n\t\t\treturn 0;\n"),
    Edit("siw_cm.c", "to_rcv + 4, MSG_DONTWAIT", "to_rcv + (early_data ? 0 : 4), MSG_DONTWAIT"),
    _after("siw_cm.c", "\t\tif (!rv)\n\t\t\tcep->state = SIW_EPSTATE_RDMA_MODE;\n",
           "\t\tif (early_data) {\n\t\t\tlock_sock(cep->sock->sk);\n"
           "\t\t\tsiw_qp_llp_data_ready(cep->sock->sk);\n"
           "\t\t\trelease_sock(cep->sock->sk);\n\t\t}\n"),
]

SOFT_IB = [
    _before("rxe.h", '#include "rxe_net.h"\n', '#include "soft_ib.h"\n'),
    _after("rxe_verbs.h", "\tstruct rxe_port\t\tport;\n", "\tstruct soft_ib_port\t*ib;\n"),
    Edit("rxe_verbs.c", "err = ib_device_set_netdev(",
         "err = soft_ib ? soft_ib_attach(rxe, ndev) : ib_device_set_netdev("),
    # QP0 is like QP1.
    _before("rxe_loc.h", "\treturn qp->ibqp.qp_type;",
            "\tif (qp->ibqp.qp_type == IB_QPT_SMI)\n\t\treturn IB_QPT_GSI;\n"),
    Edit("rxe_loc.h", ".mask[qp->ibqp.qp_type]", ".mask[qp_type(qp)]"),
    # Addresses.
    _before("rxe_av.c", "\trxe_av_from_attr(rdma_ah_get_port_num(",
            "\tif (soft_ib)\n\t\treturn soft_ib_init_av(attr, av);\n"),
    Edit("rxe_av.c", "if (type < RDMA_NETWORK_IPV4 ||",
         "if ((!soft_ib && type < RDMA_NETWORK_IPV4) ||"),
    _after("rxe_av.c", "\trdma_ah_set_port_num(attr, av->port_num);\n",
           "\tif (soft_ib)\n\t\tsoft_ib_query_av(av, attr);\n"),
    *(_after("rxe_mcast.c", f"rxe_mcast_{verb}(struct rxe_dev *rxe, union ib_gid *mgid)\n{{\n",
             "\tif (soft_ib)\n\t\treturn 0;\n") for verb in ("add", "del")),
    # Sending.
    _before("rxe_net.c", "\tattr = rdma_get_gid_attr(",
            "\tif (soft_ib)\n\t\treturn soft_ib_alloc(rxe, paylen, pkt);\n"),
    _before("rxe_net.c", "\tif (skb->protocol == htons(ETH_P_IP))\n\t\terr = prepare4(",
            "\tif (soft_ib)\n\t\treturn soft_ib_address(av, pkt, skb);\n"),
    _before("rxe_net.c", "\trxe_icrc_generate(", "\tif (!soft_ib)\n"),
    _before("rxe_net.c", "\tif (skb->protocol == htons(ETH_P_IP))\n\t\terr = ip_local_out(",
            "\tif (soft_ib)\n\t\treturn soft_ib_send(skb, pkt);\n"),
    # Receiving.
    Edit("rxe_recv.c", "if (!pkey_match(", "if (soft_ib ? !soft_ib_admits(qp, pkt) : !pkey_match("),
    Edit("rxe_recv.c", "err = rxe_icrc_check(", "err = soft_ib ? 0 : rxe_icrc_check("),
    _before("rxe_resp.c", "\t/* have copy for srq and reference",
            "\tif (soft_ib && wc->status == IB_WC_SUCCESS)\n"
            "\t\tsoft_ib_complete(qp, pkt, &cqe);\n"),
]

MODEL_EDITS = {
    RXE: [*_patches(RXE), *SOFT_IB,
          _after("rxe.h", "#include <rdma/ib_verbs.h>\n", '#include "adapter.h"\n'),
          Edit("rxe_verbs.c", "ib_register_device(dev, ibdev_name, NULL)",
               "adapter_register(dev, ibdev_name, ndev)"),
          _before("rxe_cq.c", "\t\tcq->ibcq.comp_handler(",
                  "\t\tatomic_inc(&adapter_panel.interrupts);\n"),
          _after("rxe_resp.c", "RXE_RETH_MASK) && reth_len(pkt) == 0",
                 " && !adapter_panel.check_empty_writes")],
    SIW: [*SIW_EDITS,
          _after("siw.h", "#include <rdma/ib_verbs.h>\n", '#include "adapter.h"\n'),
          Edit("siw_main.c", "ib_register_device(base_dev, name, NULL)",
               "adapter_register(base_dev, name, base_dev->port_data[1].netdev)")],
}


def apply(edits: Iterable[Edit], files: dict[str, str]) -> None:
    for edit in edits:
        if (count := files[edit.file].count(edit.old)) != 1:
            raise LabError(f"an edit to {edit.file} matches {count} times, so the driver has "
                           f"changed. Look for this in {Path(__file__).name} or {PATCHES.name}/:\n"
                           f"{edit.old}")
        files[edit.file] = files[edit.file].replace(edit.old, edit.new)


def _build(kernel: Kernel, driver: Driver, variant: str, edits: list[Edit],
           ours: Iterable[Path] = ()) -> Path:
    """The work folder lasts, so that a change compiles only what it touches."""
    additions = {path.name: path.read_text() for path in sorted(ours)}
    objects = " ".join(name[:-1] + "o" for name in additions if name.endswith(".c"))
    name = f"{driver.name}-{variant}-{kernel.cache_name}"

    def fill(folder: Path) -> None:
        files = {path.name: path.read_text() for path in (source(kernel.origin.series) /
                                                          driver.folder).iterdir()}
        apply(edits, files)
        files["Makefile"] += f"{driver.module}-y += {objects}\n" + "".join(
            f"CFLAGS_{name} := -Werror -Wmissing-prototypes\n" for name in objects.split())
        work = CACHE / f"work-{name}"
        with locked(work.name):
            work.mkdir(exist_ok=True)
            for file, text in (files | additions).items():
                if not (work / file).exists() or (work / file).read_text() != text:
                    (work / file).write_text(text)
            toolchain = kernel.toolchain
            toolchain.run("make", "-C", kernel.kdir, f"M={work}", f"-j{CPUS}",
                          f"CONFIG_RDMA_{driver.name.upper()}=m", "CONFIG_DEBUG_INFO_BTF_MODULES=",
                          "CFLAGS_MODULE=-g0", "KCSAN_SANITIZE=n", "modules")
            toolchain.run(toolchain.tool("strip"), "-g", "-o", folder / f"{driver.module}.ko",
                          work / f"{driver.module}.ko")

    return cached(f"{name}-{digest(repr(edits), *additions.values())}",
                  f"building the {variant} {driver.name} for the {kernel.name} kernel",
                  fill) / f"{driver.module}.ko"


def mended_siw(kernel: Kernel) -> Path:
    """The guests' usual one. Debian does not build siw."""
    return _build(kernel, SIW, "mended", SIW_EDITS)


def unedited_siw(kernel: Kernel) -> Path:
    """siw.ko as users have it, for a test to load in place of the guests' own."""
    return _build(kernel, SIW, "unedited", [])


@cache
def with_models(kernel: Kernel, driver: Driver) -> Path:
    """The driver with the adapter models in it, and rxe with the InfiniBand link layer too."""
    if kernel.origin.series == "6.1":
        raise Unavailable("the adapter models and InfiniBand need a newer rxe than 6.1's")
    ours = [*ADAPTERS.glob("adapter*"), *(ADAPTERS.glob("soft_ib*") if driver is RXE else ())]
    return _build(kernel, driver, "modelled", MODEL_EDITS[driver], ours)
