# SPDX-License-Identifier: GPL-2.0
"""The connection managers: instructions a connection, and time under loss and load."""
from __future__ import annotations

import json
import signal
import time
from contextlib import contextmanager
from typing import Callable, Iterable, Iterator, Sequence

from lab import CM, STOCK, Guest, Job, Lab, LabError, Spec, plot, wait_until
from lab.bench import RESULTS, RUNS, Row

Figures = dict[str, float]
Runs = Sequence[Figures]
Scenario = Callable[[Guest, Guest], Figures]

PATIENCE = 1800

# The server's modules and the client's.
BOTH, CLIENT, SERVER = "", ", ours on the client only", ", ours on the server only"
PAIRINGS = {BOTH: (CM, CM), CLIENT: (STOCK, CM), SERVER: (CM, STOCK)}


def serve(guest: Guest, options: str = "") -> Job:
    job = guest.start(f"exec cmload -Q 0x800000 {options}")
    job.expect("established")
    return job


def figures(job: Job) -> Figures:
    """The latest value of everything that cmload has printed."""
    return {name: value for line in job.stdout.split("\n")[:-1]
            for name, value in json.loads(line).items()}


def counts(listener: Job) -> Figures:
    lines = listener.stdout.count("\n")
    listener.signal(signal.SIGUSR1)
    wait_until(lambda: listener.stdout.count("\n") > lines, "the server's counts")
    return figures(listener)


def connect(client: Guest, server: Guest, options: str) -> Job:
    """Returns once every connect has ended; the connections are held."""
    job = client.start(f"exec cmload -a {server.ip} -H {options}")
    job.expect("kernel_kib.*\n", PATIENCE)
    return job


def establish(client: Guest, server: Guest, listener: Job, count: int) -> Job:
    job = connect(client, server, f"-n {count} -w 32")
    wait_until(lambda: counts(listener)["established"] == count, f"{count} connections")
    return job


def instructions(lab: Lab, ours: frozenset[str], count: int, window: int = 1, qps: str = "",
                 fabric: str = "rxe") -> Figures:
    """Thousands of instructions and KiB a connection, with both ends in one guest."""
    guest = lab.guest(Spec(ours, fabric=fabric, icount=True), fresh=True)
    guest.run("sysctl -w net.rdma_ucm.max_backlog=65536 net.ipv4.ip_local_port_range='8000 65535'")
    serve(guest, f"-b {max(window, 128)} {qps}")
    client = f"cmload -a {guest.ip} {qps}"
    result = figures(guest.run(f"{client} -n 10 -Q 0x1000; {client} -n {count} -w {window}",
                               PATIENCE))
    if result["failed"] or result["timed_out"]:
        raise LabError(f"connections failed: {result}")
    return {"cost": (result["connect_ns"] + result["close_ns"]) / count / 1000,
            "memory": result["kernel_kib"] / count}


def _cost(lab: Lab, work: str, target: float, count: int, window: int = 1, qps: str = "",
          fabric: str = "rxe") -> Iterator[Row]:
    """One at a time, a run settles into one of a few orders of waking, which differ by a tenth."""
    runs = [[instructions(lab, modules, count, window, qps, fabric)["cost"]
             for modules in (STOCK, CM)] for _ in range(RUNS if window == 1 else 1)]
    stock, ours = zip(*runs)
    yield Row.of_runs(f"Connect and close, {work}", "k instr", stock, ours, target)


def bench_cost_no_qp(lab: Lab) -> Iterator[Row]:
    return _cost(lab, "no QP", 1.5, 1000)


def bench_cost_real_qp(lab: Lab) -> Iterator[Row]:
    return _cost(lab, "real QP", 1.2, 500, qps="-q")


def bench_cost_siw(lab: Lab) -> Iterator[Row]:
    return _cost(lab, "siw", 1.1, 500, qps="-q", fabric="siw")


def bench_cost_at_once(lab: Lab) -> Iterator[Row]:
    return _cost(lab, "10,000 at once", 1.4, 10000, window=10000)


def bench_scale(lab: Lab) -> Iterator[Row]:
    stock, few, many = (instructions(lab, modules, count)
                        for modules, count in ((STOCK, 5000), (CM, 5000), (CM, 50000)))
    for key, work, unit, target in (
            ("cost", "Cost of a connection", "k instr", None),
            ("memory", "Kernel memory for both ends of a connection", "KiB", 1)):
        yield Row(f"{work}, 5,000 held", unit, stock[key], few[key], target,
                  goal=f"within 10% at 50,000 ({many[key]:.3g})",
                  reached=many[key] <= 1.1 * few[key])


@contextmanager
def loss(server: Guest, client: Guest, percent: float) -> Iterator[None]:
    with server.netem(f"loss {percent}%"), client.netem(f"loss {percent}%"):
        yield


def play(lab: Lab, scenario: Scenario, on_server: frozenset[str],
         on_client: frozenset[str]) -> Figures:
    server, client = lab.pair(Spec(on_server), Spec(on_client), fresh=True)
    client.run(f"ping -c1 -w60 {server.ip}")
    return scenario(server, client)


def against_stock(lab: Lab, scenario: Scenario, runs: int = RUNS,
                  pairings: Iterable[str] = PAIRINGS) -> Iterator[tuple[str, Runs, Runs]]:
    """For each pairing: its name, stock's runs and its own, which take turns."""
    rounds = [[play(lab, scenario, *modules)
               for modules in [(STOCK, STOCK), *(PAIRINGS[name] for name in pairings)]]
              for _ in range(runs)]
    stock, *ours = zip(*rounds)
    for name, results in zip(pairings, ours):
        yield name, stock, results


def _row(work: str, unit: str, key: str, stock: Runs, ours: Runs, target: float | None = None,
         goal: str = "", reached: bool = True) -> Row:
    scale = {"s": 1e9, "ms": 1e6}.get(unit, 1)
    return Row.of_runs(work, unit, [run[key] / scale for run in stock],
                       [run[key] / scale for run in ours], target, goal, reached)


def _total(runs: Runs, key: str) -> float:
    return sum(run[key] for run in runs)


def _all_connect(client: Guest, server: Guest, options: str) -> Figures:
    result = figures(connect(client, server, options))
    if result["failed"]:
        raise LabError(f"connects failed: {result}")
    return result


def one_at_a_time(count: int, percent: float) -> Scenario:
    def scenario(server: Guest, client: Guest) -> Figures:
        serve(server)
        with loss(server, client, percent):
            return _all_connect(client, server, f"-n {count}")

    return scenario


def _connect_rows(work: str, stock: Runs, ours: Runs, target: float | None) -> Iterator[Row]:
    yield _row(work, "s", "connect_ns", stock, ours, target, "none failed" if target else "",
               not _total(ours, "failed"))
    for key, name in (("median_ns", "median"), ("p99_ns", "99th percentile")):
        yield _row(f"  {name}", "ms", key, stock, ours)


def bench_lossless(lab: Lab) -> Iterator[Row]:
    """This is wall time, so the host must be idle."""
    for _, stock, ours in against_stock(lab, one_at_a_time(500, 0), 2 * RUNS - 1, [BOTH]):
        yield from _connect_rows("500 connects one at a time, no loss", stock, ours, 1.15)


def bench_lossy(lab: Lab) -> Iterator[Row]:
    for name, stock, ours in against_stock(lab, one_at_a_time(500, 1)):
        yield from _connect_rows(f"500 connects one at a time, 1% loss{name}", stock, ours,
                                 {BOTH: 10, CLIENT: 5}.get(name))


def bench_storm(lab: Lab) -> Iterator[Row]:
    def scenario(server: Guest, client: Guest) -> Figures:
        serve(server, "-b 128")
        return figures(connect(client, server, "-n 5000 -w 5000"))

    for name, stock, ours in against_stock(lab, scenario):
        yield from _connect_rows(f"5,000 at once, backlog 128{name}", stock, ours,
                                 {BOTH: 2, SERVER: 1.2}.get(name))


def bench_disconnects(lab: Lab) -> Iterator[Row]:
    def scenario(server: Guest, client: Guest) -> Figures:
        listener = serve(server, "-k")
        job = connect(client, server, "-n 2000 -w 2000")
        wait_until(lambda: counts(listener)["established"] == 2000, "2,000 connections")
        with loss(server, client, 1):
            return figures(job.kill(signal.SIGUSR1, PATIENCE).wait())

    for name, stock, ours in against_stock(lab, scenario):
        if name == CLIENT:
            ours = [*ours, *(play(lab, scenario, *PAIRINGS[name]) for _ in range(RUNS))]
        target = None if name == SERVER else 10
        yield _row(f"2,000 disconnects at once, 1% loss{name}", "s", "close_ns", stock, ours,
                   target, f"none timed out in {len(ours)} runs" if target else "",
                   not _total(ours, "timed_out"))
        yield _row("  timed out", "closes", "timed_out", stock, ours)


def bench_endurance(lab: Lab) -> Iterator[Row]:
    """Stock would take hours."""
    def scenario(server: Guest, client: Guest) -> Figures:
        serve(server)
        with loss(server, client, 1):
            runs = [figures(client.run(f"cmload -a {server.ip} -n 10000 -w 256 -Q {run + 1 << 16}",
                                       PATIENCE)) for run in range(10)]
        return {"failed": _total(runs, "failed") + _total(runs, "timed_out")}

    failed = play(lab, scenario, CM, CM)["failed"]
    yield Row("100,000 connections made and closed, 1% loss", "failed", 0, failed,
              goal="none fails", reached=not failed)


def bench_kill(lab: Lab) -> Iterator[Row]:
    def scenario(server: Guest, client: Guest) -> Figures:
        listener = serve(server)
        job = establish(client, server, listener, 5000)
        with loss(server, client, 1):
            job.kill(timeout=PATIENCE)
            heard, since = 0.0, time.monotonic()
            # Three of stock's retry intervals of silence mean that no more will come.
            while heard < 5000 and time.monotonic() - since < 15:
                time.sleep(0.5)
                if (latest := counts(listener)["disconnected"]) > heard:
                    heard, since = latest, time.monotonic()
        return {"unheard": 5000 - heard}

    for name, stock, ours in against_stock(lab, scenario, 1):
        yield Row(f"kill -9 with 5,000 connections, 1% loss{name}", "unheard", stock[0]["unheard"],
                  ours[0]["unheard"], None, "" if name else "the peer hears of all",
                  not ours[0]["unheard"])


def bench_reset(lab: Lab) -> Iterator[Row]:
    def scenario(server: Guest, client: Guest) -> Figures:
        establish(client, server, serve(server), 5)
        client.restart()
        return figures(connect(client, server, "-n 5"))

    stock, ours = (play(lab, scenario, STOCK, modules)["failed"] for modules in (STOCK, CM))
    yield Row("5 connects after a client reset, stock server", "refused", stock, ours,
              goal="none refused", reached=not ours)


def bench_plot(lab: Lab) -> Iterator[Row]:
    """Writes connect-loss.json and connect-loss.svg."""
    count, percents = 200, (0, 0.5, 1, 2, 4)
    curves = {name: [(percent, play(lab, one_at_a_time(count, percent), modules,
                                    modules)["connect_ns"] / count / 1e6) for percent in percents]
              for name, modules in (("stock", STOCK), ("Hawser", CM))}
    (RESULTS / "connect-loss.json").write_text(json.dumps(curves))
    (RESULTS / "connect-loss.svg").write_text(
        plot.log_lines(curves, "Packet loss in each direction (%)", "Mean connect time (ms)"))
    for (percent, stock), (_, ours) in zip(*curves.values()):
        yield Row(f"Mean of {count} connects, {percent}% loss", "ms", stock, ours)
