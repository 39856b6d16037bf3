"""What is run, and the targets that the results are held against."""

from dataclasses import dataclass

# In commands, SYSBEAM, EMPTY_HOOKS, WRITERS, CROWD and PINGPONG stand for those programs, OUT for the output
# file, and RECORDING for what `sysbeam trace record` wrote of `recorded`. CGROUP is an empty cgroup, UNMADE one that
# never comes, and UNRUN a program that nobody runs.
TRACERS: dict[str, str] = {
    "untraced": "",
    "empty hooks": "EMPTY_HOOKS",
    "empty classic hooks": "EMPTY_HOOKS --classic",
    "sysbeam classic hooks": "SYSBEAM trace --hooks classic -o OUT --",
    "sysbeam --duration 1s": "SYSBEAM trace --duration 1s -o OUT --",
    "sysbeam --duration 10ms": "SYSBEAM trace --duration 10ms -o OUT --",
    "sysbeam --last 5s": "SYSBEAM trace --last 5s -o OUT --",
    "sysbeam --failure": "SYSBEAM trace --failure -o OUT --",
    "sysbeam": "SYSBEAM trace -o OUT --",
    "perf trace": "perf trace -o OUT --",
    "strace": "strace -f -o OUT",
    "sysbeam --string-limit 65536": "SYSBEAM trace --string-limit 65536 -o OUT --",
    "sysbeam --json": "SYSBEAM trace --json -o OUT --",
    "sysbeam --why": "SYSBEAM trace --why -o OUT --",
    "sysbeam explain": "SYSBEAM explain -o OUT --",
    "sysbeam -e openat": "SYSBEAM trace -e openat -o OUT --",
    "sysbeam -s": "SYSBEAM trace -s -o OUT --",
    "perf trace -s": "perf trace -s -o OUT --",
    "sysbeam record": "SYSBEAM trace record -o OUT --",
    "perf record": "perf trace record --no-bpf-event -o OUT --",
    "sysbeam --lossless": "SYSBEAM trace --lossless -o OUT --",
    "sysbeam ptrace": "SYSBEAM strace --backend ptrace -f -o OUT",
    "sysbeam script": "SYSBEAM script -i RECORDING",
    "perf script": "perf script -i RECORDING",
    "sysbeam trace -i": "SYSBEAM trace -o OUT -i RECORDING",
    "sysbeam trace -i -s": "SYSBEAM trace -s -o OUT -i RECORDING",
    "sysbeam explain -i": "SYSBEAM explain -o OUT -i RECORDING",
    "perf trace -i": "perf trace -o OUT -i RECORDING",
    "sysbeam dwarf": "SYSBEAM trace --call-graph dwarf -o OUT --",
    "strace -k": "strace -f -k -o OUT",
    "bystander": "SYSBEAM trace -o OUT -p IDLE --",
    "bystander of -G": "SYSBEAM trace -o OUT -G CGROUP --",
    "bystander of --wait": "SYSBEAM trace -o OUT --wait -G UNMADE --",
    "bystander of --exe": "SYSBEAM trace -o OUT --exe UNRUN --",
}

COMPARED = ("untraced", "empty hooks", "sysbeam", "perf trace", "strace", "sysbeam ptrace")


@dataclass(frozen=True)
class Workload:
    name: str
    command: str
    tracers: tuple[str, ...]
    # Rounds for each that is asked for: short runs need more to give a steady median.
    # 0 is for those that run once, for their peak memory.
    weight: int = 1
    # For a replay, which has no command of its own.
    recorded: str = ""


DD = "dd if=/dev/zero of=/dev/null bs=1 count=500000 status=none"
# 100,000 calls from five frames deep.
PYTHON_CALLS = """-S -c 'import os
def call(depth): return call(depth - 1) if depth else os.getppid()
for _ in range(100000): call(3)'"""
CLASSIC = ("empty classic hooks", "sysbeam classic hooks")
FOLLOWED = ("bystander of -G", "bystander of --wait", "bystander of --exe")
MODES = (
    "sysbeam --duration 1s",
    "sysbeam --failure",
    "sysbeam --json",
    "sysbeam --why",
    "sysbeam explain",
    "sysbeam -e openat",
    "sysbeam -s",
    "perf trace -s",
    "sysbeam record",
    "perf record",
    "sysbeam --lossless",
    "bystander",
)

ON_SERVERS = (
    "untraced",
    "sysbeam",
    "sysbeam classic hooks",
    "sysbeam record",
    "sysbeam --last 5s",
    "sysbeam --duration 10ms",
    "sysbeam -s",
    "perf trace",
    "strace",
)
# These take minutes, and are far behind, so they run only in the first round.
SLOW = ("perf trace", "perf trace -s", "strace", "strace -k", "sysbeam ptrace")
BUILD = """sh -c 'ls "$0"/*.c | head -n 40 | xargs -P 4 -n 1 cc -O1 -w -c -o /dev/null' C_SOURCES"""

WORKLOADS = (
    *(Workload(name, "", ON_SERVERS) for name in ("Redis", "nginx", "PostgreSQL")),
    Workload("build", BUILD, ("untraced", "sysbeam", "perf trace", "strace")),
    Workload("one call", "BLOCKS", ("untraced", "empty hooks", "sysbeam", *CLASSIC, "sysbeam -s", "sysbeam --why", "bystander", *FOLLOWED)),
    Workload("dd", DD, COMPARED + CLASSIC + MODES),
    Workload("find", "find /usr -xdev -size +1000G", COMPARED),
    Workload("fork", "sh -c 'i=0; while [ $i -lt 1000 ]; do /bin/true; i=$((i + 1)); done'", COMPARED + CLASSIC + FOLLOWED),
    Workload("threads", "WRITERS 8 50000", COMPARED),
    *(
        Workload(name, f"WRITERS 32 {writes}", ("sysbeam --string-limit 65536",))
        for name, writes in (("32 threads", "10000"), ("32 threads, 40 MiB", "20 65536"), ("32 threads, 200 MiB", "100 65536"))
    ),
    Workload("ping-pong", "PINGPONG 100000", ("untraced", "sysbeam", "sysbeam --why", "sysbeam explain")),
    Workload("stacks", DD.replace("count=500000", "count=50000"), ("sysbeam dwarf", "strace -k")),
    Workload("Python stacks", f"/usr/bin/python3 {PYTHON_CALLS}", ("sysbeam dwarf",)),
    # sysbeam looks for an interpreter only in files that are named like one.
    Workload("Python stacks, native only", f"NAMELESS_PYTHON {PYTHON_CALLS}", ("sysbeam dwarf",)),
    Workload("stacks×10", DD, ("sysbeam dwarf",), weight=0),
    Workload("stacks, 1,000 processes", "CROWD processes 1000", ("sysbeam dwarf",), weight=0),
    Workload("stacks, 10,000 processes", "CROWD processes 10000", ("sysbeam dwarf",), weight=0),
    Workload("true", "true", ("untraced", "sysbeam", "sysbeam classic hooks", "sysbeam --failure", "perf trace", "strace"), weight=3),
    Workload("dd×10", DD.replace("count=500000", "count=5000000"), ("sysbeam",), weight=0),
    Workload("100,000 processes", "CROWD processes 100000", ("sysbeam",), weight=0),
    Workload("5,000 threads", "CROWD threads 5000", ("sysbeam",), weight=0),
    Workload("replay", "", ("sysbeam script", "perf script", "sysbeam trace -i", "perf trace -i"), recorded=DD),
    Workload("replay×10", "", ("sysbeam trace -i -s", "sysbeam explain -i"), recorded=DD.replace("count=500000", "count=5000000")),
)


@dataclass(frozen=True)
class Target:
    """`tracer` is at least `bound` times faster than `other`, or takes at most `bound` times as long."""

    workload: str
    tracer: str
    other: str
    bound: float
    is_faster: bool = True
    by_workload_time: bool = False


TARGETS = (
    Target("dd", "sysbeam", "perf trace", 10),
    Target("dd", "sysbeam", "strace", 25),
    Target("dd", "sysbeam", "empty hooks", 1.8, is_faster=False, by_workload_time=True),
    Target("dd", "sysbeam classic hooks", "empty classic hooks", 1.8, is_faster=False, by_workload_time=True),
    Target("dd", "sysbeam --duration 1s", "sysbeam", 1),
    Target("dd", "sysbeam --failure", "sysbeam", 1),
    Target("find", "sysbeam", "perf trace", 6),
    Target("find", "sysbeam", "strace", 9),
    Target("threads", "sysbeam", "strace", 10),
    Target("fork", "sysbeam", "untraced", 1.25, is_faster=False),
    Target("dd", "sysbeam -s", "perf trace -s", 14),
    Target("dd", "sysbeam -e openat", "empty hooks", 1.1, is_faster=False),
    Target("dd", "sysbeam -e openat", "empty hooks", 1.1, is_faster=False, by_workload_time=True),
    Target("dd", "sysbeam record", "perf record", 2),
    Target("stacks", "sysbeam dwarf", "strace -k", 20),
    Target("true", "sysbeam", "perf trace", 8),
    Target("replay", "sysbeam script", "perf script", 5),
    Target("replay", "sysbeam trace -i", "perf trace -i", 5),
    Target("dd", "sysbeam --json", "sysbeam", 1.3, is_faster=False),
    Target("dd", "sysbeam --lossless", "sysbeam", 1.2, is_faster=False),
    Target("dd", "sysbeam --why", "sysbeam", 1.15, is_faster=False),
    Target("ping-pong", "sysbeam --why", "sysbeam", 1.3, is_faster=False),
    # No more than for -G, give or take the noise.
    *(
        Target(name, tracer, FOLLOWED[0], 1.05, is_faster=False, by_workload_time=True)
        for name in ("one call", "fork")
        for tracer in FOLLOWED[1:]
    ),
    Target("replay×10", "sysbeam explain -i", "sysbeam trace -i -s", 2, is_faster=False),
    *(
        Target(name, "sysbeam explain", "sysbeam --why", 1, is_faster=False, by_workload_time=is_own)
        for name in ("dd", "ping-pong")
        for is_own in (False, True)
    ),
    *(Target(name, "sysbeam ptrace", "strace", 1) for name in ("dd", "find", "fork", "threads")),
)
