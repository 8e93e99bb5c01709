# SPDX-License-Identifier: GPL-2.0
"""Runs seeded scenarios on stock, on ours and on both mixed pairs, and reports what differs."""
from __future__ import annotations

import argparse
import re
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator

from lab.cache import CPUS
from lab.session import new_logs

from .referee import Referee
from .scenario import generate
from .verdict import differences

MOST_SEEDS = 100_000


def _seeds(text: str) -> range:
    match = re.fullmatch(r"(\d{1,18})(?:-(\d{1,18}))?", text)
    seeds = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
    if not 0 < len(seeds) <= MOST_SEEDS:
        raise argparse.ArgumentTypeError(f"{text!r} is not a seed, or a range such as 1-100")
    return seeds


def _run(referee: Referee, seed: int) -> str:
    """Prints the result, and returns its kind."""
    scenario = generate(seed)
    outcomes = referee.judge(scenario)
    found, stock = differences(scenario, outcomes), outcomes["stock"]
    kind = "DIFFERS" if found else "same" if stock.completed else "stock fails"
    lines = [f"seed {seed}: {kind}: " +
             ", ".join(f"{pairing} {outcome}" for pairing, outcome in outcomes.items())]
    if kind != "same":
        reasons = ({} if stock.completed else {"stock": stock.wrong or stock.failure}) | found
        details = [str(scenario),
                   *(f"{name}: {text.strip()}\n  logs: {outcomes[name].logs}"
                     for name, text in reasons.items()), f"again: make parity T={seed}"]
        lines.append(textwrap.indent("\n".join(details), "    "))
    print("\n".join(lines), flush=True)
    return kind


def _work(seeds: Iterator[int], logs: Path) -> list[str]:
    with Referee(logs) as referee:
        return [_run(referee, seed) for seed in seeds]


def main() -> int:
    parser = argparse.ArgumentParser(prog="hawser-lab parity", description=__doc__)
    parser.add_argument("seeds", nargs="*", type=_seeds, default=[range(1, 121)],
                        help="seeds, or ranges of them (default: 1-120)")
    parser.add_argument("--list", action="store_true", help="print the scenarios, and run none")
    parser.add_argument("--jobs", type=int, default=CPUS, choices=range(1, 65), metavar="N",
                        help="scenarios at once, of eight guests each (default: one a CPU)")
    args = parser.parse_args(sys.argv[2:])
    seeds = list(dict.fromkeys(seed for some in args.seeds for seed in some))
    if args.list:
        print(*(f"seed {seed}: {generate(seed)}" for seed in seeds), sep="\n")
        return 0
    logs = new_logs()
    # Guests are kept from one scenario to the next if their memory is the same.
    queue = iter(sorted(seeds, key=lambda seed: (generate(seed).short_of_memory,
                                                 generate(seed).memory, generate(seed).cables)))
    jobs = min(args.jobs, len(seeds))
    with ThreadPoolExecutor(jobs) as pool:
        done = pool.map(lambda job: _work(queue, logs / str(job)), range(jobs))
        kinds = [kind for some in done for kind in some]
    differing = kinds.count("DIFFERS")
    print(f"Stock failed {kinds.count('stock fails')} of the scenarios that passed.\n"
          f"{len(kinds) - differing} passed, {differing} failed")
    return 1 if differing else 0


sys.exit(main())
