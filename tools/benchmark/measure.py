"""Runs one workload under one tracer."""

import re
import shlex
import shutil
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from .plan import DD, TRACERS, Workload

# Attaching right after a detach waits for the kernel, and no tracer should pay for the one before.
PAUSE_SECONDS = 1.0
LOST_LINES = r'^LOST (up to )?[0-9]+ events|^\{"type":"lost"'


@dataclass(frozen=True)
class Result:
    workload_seconds: float
    total_seconds: float
    peak_mebibytes: float
    lost: int


def median(results: list[Result]) -> Result:
    """The median times, with the worst memory and loss."""
    return Result(
        statistics.median(result.workload_seconds for result in results),
        statistics.median(result.total_seconds for result in results),
        max(result.peak_mebibytes for result in results),
        max(result.lost for result in results),
    )


class Bench:
    def __init__(self, root: Path, release: Path, folder: Path, idle_pid: int, cgroup: Path) -> None:
        self.folder = folder
        self.words = {
            "SYSBEAM": str(release / "sysbeam"),
            "EMPTY_HOOKS": str(release / "examples/empty_hooks"),
            "IDLE": str(idle_pid),
            "CGROUP": str(cgroup),
            "UNMADE": str(cgroup / "unmade"),
            "UNRUN": str(folder / "unrun"),
            **{name: str(folder / name.lower()) for name in ("OUT", "RECORDING", "TIMED", "WRITERS", "CROWD", "PINGPONG")},
        }
        self.words["NAMELESS_PYTHON"] = shutil.copy("/usr/bin/python3", str(folder / "interpreter"))
        sources = {
            "TIMED": "tools/benchmark/timed.c",
            "CROWD": "tools/benchmark/crowd.c",
            "PINGPONG": "tools/benchmark/pingpong.c",
            "WRITERS": "crates/app/sysbeam/tests/programs/writers.c",
        }
        for name, source in sources.items():
            subprocess.run(["cc", "-O2", "-pthread", "-o", self.words[name], root / source], check=True)

    def expand(self, command: str) -> list[str]:
        return [self.words.get(word, word) for word in shlex.split(command)]

    def warm_up(self, workload: Workload) -> None:
        command = workload.command or f"SYSBEAM trace record -o RECORDING -- {DD}"
        subprocess.run(self.expand(command), check=True, capture_output=True)

    def run(self, workload: Workload, tracer: str) -> Result:
        output, printed, inner, outer = (self.folder / name for name in ("out", "printed", "inner", "outer"))
        # Start-up is measured with nothing between the tracer and `true`.
        is_timed_inside = workload.name not in ("true", "replay")
        words = [self.words["TIMED"], str(outer), *self.expand(TRACERS[tracer])]
        words += [self.words["TIMED"], str(inner)] if is_timed_inside else []
        time.sleep(PAUSE_SECONDS)
        with printed.open("wb") as stdout:
            ran = subprocess.run(words + self.expand(workload.command), stdout=stdout, stderr=subprocess.PIPE)
        if ran.returncode != 0:
            raise SystemExit(f"{tracer} failed on {workload.name}:\n{ran.stderr.decode(errors='replace')}")
        total, peak = outer.read_text().split()
        own = inner.read_text().split()[0] if is_timed_inside else total
        lost = self.count_lost(tracer, output)
        for file in (output, printed):
            file.unlink(missing_ok=True)
        return Result(float(own), float(total), int(peak) / 1024, lost)

    def count_lost(self, tracer: str, output: Path) -> int:
        if tracer.endswith("record"):
            text = output.with_name("replayed")
            subprocess.run(self.expand(f"SYSBEAM trace -i OUT -o {text}"), capture_output=True)
            output = text
        lines = subprocess.run(["grep", "-aE", LOST_LINES, output], capture_output=True).stdout
        return sum(int(count) for count in re.findall(rb'(?:LOST (?:up to )?|"count":)([0-9]+)', lines))
