"""Runs each workload under each tracer in interleaved rounds, and prints medians and ratios."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import report
from .measure import Bench, Result, median
from .plan import SLOW, TRACERS, WORKLOADS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="rounds of each run (default: 3)")
    parser.add_argument("--workload", action="append", choices=[workload.name for workload in WORKLOADS])
    parser.add_argument("--tracer", action="append", choices=list(TRACERS))
    parser.add_argument("--hooks", choices=["raw", "classic"], help="for live traces that name no kind (default: sysbeam chooses)")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the total times as SVG")
    return parser.parse_args()


def measure(bench: Bench, arguments: argparse.Namespace) -> report.Results:
    runs: dict[tuple[str, str], list[Result]] = {}
    for workload in WORKLOADS:
        tracers = [tracer for tracer in workload.tracers if tracer in (arguments.tracer or TRACERS)]
        if not tracers or workload.name not in (arguments.workload or [workload.name]):
            continue
        if workload.weight:
            bench.warm_up(workload)
        for number in range(arguments.rounds * workload.weight or 1):
            for tracer in (it for it in tracers if it not in SLOW or number < max(workload.weight, 1)):
                result = bench.run(workload, tracer)
                print(f"{workload.name}, round {number + 1}, {tracer}: {result}", file=sys.stderr)
                runs.setdefault((workload.name, tracer), []).append(result)
    return {key: median(results) for key, results in runs.items()}


@contextmanager
def empty_cgroup() -> Iterator[Path]:
    mounts = (line.split() for line in Path("/proc/self/mounts").read_text().splitlines())
    root = next((words[1] for words in mounts if words[2] == "cgroup2"), None)
    path = Path(tempfile.mkdtemp(prefix="sysbeam-bench-", dir=root or sys.exit("bench: mount cgroup v2 first")))
    try:
        yield path
    finally:
        path.rmdir()


def main() -> None:
    arguments = parse_arguments()
    root = Path(__file__).resolve().parents[2]
    release = Path(os.environ.get("CARGO_TARGET_DIR", root / "target")) / "release"
    # What a bystander pays is measured while sysbeam traces this idle process, or this empty cgroup.
    with (
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as idle,
        tempfile.TemporaryDirectory(dir="/var/tmp") as folder,
        empty_cgroup() as cgroup,
    ):
        results = measure(Bench(root, release, Path(folder), idle.pid, cgroup, arguments.hooks), arguments)
    print("\n".join([*report.servers(results), "", *report.calls(results), "", *report.measurements(results), "", *report.ratios(results)]))
    if arguments.chart:
        arguments.chart.write_text(report.chart(results))


main()
