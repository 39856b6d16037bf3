"""Runs one workload under one tracer."""

import os
import re
import shlex
import shutil
import signal
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from .plan import TRACERS, Workload
from .servers import SERVERS, Load, Server

# Attaching right after a detach waits for the kernel, and no tracer should pay for the one before.
PAUSE_SECONDS = 0.5
LOST_LINES = r'^(LOST|Note:) (up to )?[0-9]+ events|^\{"type":"lost"'


@dataclass(frozen=True)
class Result:
    workload_seconds: float
    total_seconds: float
    peak_mebibytes: float
    lost: int
    # The tracer's, outside its hooks.
    own_cpu_seconds: float
    # In a server's full trace, or 0.
    calls: int
    load: Load | None
    # What the workload has measured itself.
    nanoseconds_a_call: float


def median(results: list[Result]) -> Result:
    """The median times, with the worst memory and loss."""
    loads = [(it.load.requests_a_second, it.load.p99_milliseconds) for it in results if it.load]
    return Result(
        statistics.median(result.workload_seconds for result in results),
        statistics.median(result.total_seconds for result in results),
        max(result.peak_mebibytes for result in results),
        max(result.lost for result in results),
        statistics.median(result.own_cpu_seconds for result in results),
        statistics.median_low(result.calls for result in results),
        Load(*(statistics.median(values) for values in zip(*loads))) if loads else None,
        min(result.nanoseconds_a_call for result in results),
    )


class Bench:
    def __init__(self, root: Path, release: Path, folder: Path, idle_pid: int, cgroup: Path, hooks: str | None) -> None:
        self.root, self.folder, self.hooks = root, folder, hooks
        self.server: Server | None = None
        folder.chmod(0o755)
        self.words = {
            "SYSBEAM": str(release / "sysbeam"),
            "EMPTY_HOOKS": str(release / "examples/empty_hooks"),
            "C_SOURCES": str(root / "crates/app/sysbeam/tests/programs"),
            "IDLE": str(idle_pid),
            "CGROUP": str(cgroup),
            "UNMADE": str(cgroup / "unmade"),
            "UNRUN": str(folder / "unrun"),
            **{name: str(folder / name.lower()) for name in ("OUT", "RECORDING", "TIMED", "WRITERS", "CROWD", "PINGPONG", "BLOCKS")},
        }
        self.words["NAMELESS_PYTHON"] = shutil.copy("/usr/bin/python3", str(folder / "interpreter"))
        sources = {
            "TIMED": "tools/benchmark/timed.c",
            "BLOCKS": "tools/benchmark/blocks.c",
            "CROWD": "tools/benchmark/crowd.c",
            "PINGPONG": "tools/benchmark/pingpong.c",
            "WRITERS": "crates/app/sysbeam/tests/programs/writers.c",
        }
        for name, source in sources.items():
            subprocess.run(["cc", "-O2", "-pthread", "-o", self.words[name], root / source], check=True)

    def expand(self, command: str) -> list[str]:
        return [self.words.get(word, word) for word in shlex.split(command)]

    def warm_up(self, workload: Workload) -> None:
        kind = SERVERS.get(workload.name)
        self.server = kind(self.root, self.folder / workload.name) if kind else None
        if kind:
            return
        command = workload.command or f"SYSBEAM trace record -o RECORDING -- {workload.recorded}"
        subprocess.run(self.expand(command), check=True, capture_output=True)

    def run(self, workload: Workload, tracer: str) -> Result:
        output, printed, errors, inner, outer = (self.folder / it for it in ("out", "printed", "errors", "inner", "outer"))
        # Start-up is measured with nothing between the tracer and `true`.
        is_timed_inside = workload.name != "true" and not workload.recorded
        command = TRACERS[tracer]
        if self.hooks and command.startswith("SYSBEAM") and command.endswith(" --") and "--hooks" not in command:
            command = f"{command.removesuffix(' --')} --hooks {self.hooks} --"
        words = [self.words["TIMED"], str(outer), *self.expand(command)]
        words += [self.words["TIMED"], str(inner)] if is_timed_inside else []
        time.sleep(PAUSE_SECONDS)
        server = self.server if workload.name in SERVERS else None
        pid = self.folder / "pid"
        words += ["sh", "-c", 'echo $$ >"$0"; exec "$@"', str(pid), *server.command] if server else self.expand(workload.command)
        load = None
        with printed.open("wb") as stdout, errors.open("wb") as stderr, subprocess.Popen(words, stdout=stdout, stderr=stderr, cwd="/") as ran:
            if server:
                try:
                    server.wait_until_ready()
                    load = server.load()
                finally:
                    os.kill(int(pid.read_text()), signal.SIGINT)
                    pid.unlink()
        if ran.returncode != 0:
            raise SystemExit(f"{tracer} failed on {workload.name}:\n{errors.read_text(errors='replace')}")
        total, peak, all_cpu = map(float, outer.read_text().split())
        own, _, inner_cpu = map(float, inner.read_text().split()) if is_timed_inside else (total, 0.0, 0.0)
        a_call = float(printed.read_text()) if workload.command == "BLOCKS" else 0.0
        lost, calls = self.count_lost(tracer, output), 0
        if server and TRACERS[tracer].endswith("trace -o OUT --"):
            calls = int(subprocess.run(["grep", "-acF", " = ", output], capture_output=True).stdout)
        for file in (output, printed):
            file.unlink(missing_ok=True)
        return Result(own, total, peak / 1024, lost, all_cpu - inner_cpu, calls, load, a_call)

    def count_lost(self, tracer: str, output: Path) -> int:
        if tracer.endswith("record"):
            text = output.with_name("replayed")
            subprocess.run(self.expand(f"SYSBEAM trace -i OUT -o {text}"), capture_output=True)
            output = text
        lines = subprocess.run(["grep", "-aE", LOST_LINES, output], capture_output=True).stdout
        return sum(int(count) for count in re.findall(rb'(?:(?:LOST|Note:) (?:up to )?|"count":)([0-9]+)', lines))
