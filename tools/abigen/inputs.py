"""Finds and checks the UAPI headers and the kernel source."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from . import cache
from .model import TARGETS, Failure


class Inputs(NamedTuple):
    """Where the kernel's files are, and which release they are from."""

    include: Path
    source: Path
    version: str
    release: str


def locate(headers: str | None, source: str | None) -> Inputs:
    """Takes each folder from its option, the environment or the last run, and remembers it."""
    last = cache.load("inputs") or {}
    headers = headers or os.environ.get("SYSBEAM_HEADERS") or last.get("headers")
    source = source or os.environ.get("SYSBEAM_KERNEL_SOURCE") or last.get("source")
    if not headers or not source:
        raise Failure("the first run needs --headers and --source; --help says how to get them")
    include, tree = Path(headers).resolve() / "include", Path(source).resolve()
    for needed in ["linux/version.h", *(f"{target}/asm/unistd.h" for target in TARGETS)]:
        if not (include / needed).is_file():
            raise Failure(
                f"{include / needed} is missing; --headers takes the usr of linux-libc-dev"
            )
    if not (tree / "arch/x86/entry/syscalls/syscall_64.tbl").is_file():
        raise Failure(f"{tree} has no x86 call table; --source takes the top of a kernel tree")

    code = re.search(r"LINUX_VERSION_CODE (\d+)", (include / "linux/version.h").read_text())
    if not code:
        raise Failure(f"{include}/linux/version.h names no version; unpack linux-libc-dev again")
    major, minor, patch = int(code[1]).to_bytes(3, "big")
    version = f"{major}.{minor}"
    makefile = (tree / "Makefile").read_text()
    source_version = ".".join(re.findall(r"^(?:VERSION|PATCHLEVEL) = (\d+)", makefile, re.M))
    if source_version != version:
        raise Failure(
            f"the headers are Linux {version}, the source {source_version}; use one version"
        )

    chosen = {"headers": str(include.parent), "source": str(tree)}
    if chosen != last:
        cache.store("inputs", chosen)
    return Inputs(include, tree, version, f"{version}.{patch}")
