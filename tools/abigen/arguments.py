"""The names and C types of each call's arguments."""

import re
import subprocess
from pathlib import Path

from .model import Failure

_READ_FORMATS = """mount -t tracefs tracefs /sys/kernel/tracing &&
cat /sys/kernel/tracing/events/syscalls/sys_enter_*/format"""

# Where calls are defined; x86's own definitions come first and win.
_FOLDERS = "arch/x86 block drivers/char fs io_uring ipc kernel mm net security".split()


def by_call(source: Path) -> dict[str, list[str]]:
    """Returns `type name` for each argument, by UAPI name. Calls never implemented are absent."""
    known = _from_source(source) | _from_tracefs()
    return {call: known[entry] for call, entry in _entry_points(source).items() if entry in known}


def _entry_points(source: Path) -> dict[str, str]:
    """Maps each call to the function behind it: x86_64's, or else i386's."""
    entries: dict[str, str] = {}
    for table in ("syscall_64.tbl", "syscall_32.tbl"):
        text = (source / "arch/x86/entry/syscalls" / table).read_text()
        for call, entry in re.findall(
            r"^\d+\s+(?:common|64|i386)\s+(\w+)[ \t]+sys_(\w+)", text, re.M
        ):
            if entry != "ni_syscall":
                entries.setdefault(call, entry)
    return entries


def _from_tracefs() -> dict[str, list[str]]:
    done = subprocess.run(
        ["unshare", "-m", "sh", "-c", _READ_FORMATS], capture_output=True, text=True
    )
    if done.returncode != 0:
        raise Failure(
            f"cannot read tracefs ({done.stderr.strip()}); "
            "run as root on a kernel with CONFIG_FTRACE_SYSCALLS"
        )
    found = {}
    for event in done.stdout.split("name: sys_enter_")[1:]:
        fields = re.findall(r"field:(.*?);", event.partition("__syscall_nr;")[2])
        # Newer kernels append copies of user memory, which are not arguments.
        found[event.split()[0]] = [field for field in fields if not field.startswith("__data_loc")]
    return found


def _from_source(source: Path) -> dict[str, list[str]]:
    folders = [folder for folder in _FOLDERS if (source / folder).is_dir()]
    search = ["grep", "-rl", "--include=*.c", "^SYSCALL_DEFINE", *folders]
    done = subprocess.run(search, cwd=source, capture_output=True, text=True)
    if done.returncode != 0:
        raise Failure(f"cannot search {source} ({done.stderr.strip()}); unpack the whole source")
    found: dict[str, list[str]] = {}
    for file in sorted(done.stdout.splitlines()):
        text = re.sub(r"/\*.*?\*/", "", (source / file).read_text(errors="replace"), flags=re.S)
        in_file: dict[str, list[str]] = {}
        for inside in re.findall(r"^SYSCALL_DEFINE\d\(([^()]*)\)", text, re.M):
            name, *parts = (" ".join(p.replace("__user", "").split()) for p in inside.split(","))
            declared = [f"{kind} {label}" for kind, label in zip(parts[::2], parts[1::2])]
            # Of the variants under #if (sigsuspend), x86 has the longest.
            in_file[name] = max(in_file.get(name, []), declared, key=len)
        found = in_file | found
    return found
