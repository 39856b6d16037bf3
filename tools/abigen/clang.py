"""Has clang evaluate constants.

Some UAPI headers do not compile, and clang emits no code after an error. So values are read from
diagnostics: a probe draws a warning that spells out an array type whose sizes hold the value.
"""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from .model import Failure

# What UAPI headers expect of libc and of Xen's library, which are installed for one target only.
PRELUDE = """
#include <stddef.h>
#include <stdint.h>
#include <stdbool.h>
#include <limits.h>
#include <linux/types.h>
#include <linux/ioctl.h>
#include <linux/limits.h>
#include <linux/major.h>
#include <linux/time.h>
#include <linux/socket.h>
typedef __kernel_pid_t pid_t;
typedef __kernel_uid32_t uid_t;
typedef __kernel_gid32_t gid_t;
typedef __kernel_off_t off_t;
typedef __kernel_ssize_t ssize_t;
typedef __kernel_old_time_t time_t;
typedef __kernel_caddr_t caddr_t;
typedef __kernel_sa_family_t sa_family_t;
typedef __kernel_ino_t ino_t;
typedef uint16_t domid_t;
typedef uint32_t grant_ref_t;
typedef unsigned long xen_pfn_t;
typedef unsigned char u_char;
typedef unsigned short u_short;
typedef unsigned int u_int;
typedef unsigned long u_long;
struct sockaddr { sa_family_t family; char data[14]; };
#define sockaddr_storage __kernel_sockaddr_storage
#include <linux/if.h>
#include <linux/if_ether.h>
"""

# An enumerator whose expression clang rejects, at times in silence, follows the one before it.
_REJECTED = 0x5EADBEEF
_BITS = 22
_PROBE = f"""
#define PROBE_PART(v, n) ((((unsigned long long)(v) >> (n * {_BITS})) & {(1 << _BITS) - 1}) + 1)
#define PROBE_SHOW(v, p) \\
    char (*(*(*(*p)[((v) < 0) + 1])[PROBE_PART(v, 2)])[PROBE_PART(v, 1)])[PROBE_PART(v, 0)] = 1;
"""
_DIAGNOSTIC = re.compile(r"^(.+?):(\d+):\d+: (warning|error|fatal error): (.*)$", re.M)


class Answers(NamedTuple):
    """The outcome of one compilation."""

    values: dict[str, int]
    # The headers with an error or a redefined macro.
    troubled: set[str]


def make_stubs(include: Path, headers: list[Path], stubs: Path) -> None:
    """Makes an empty fallback for each included file, because a missing one stops clang."""
    wanted: set[str] = set()
    for header in headers:
        text = header.read_text(errors="replace")
        wanted.update(re.findall(r'^\s*#\s*include\s*[<"](\w[\w/-]*(?:\.\w+)+)[>"]', text, re.M))
    for name in wanted:
        if not (include / name).exists():
            (stubs / name).parent.mkdir(parents=True, exist_ok=True)
            (stubs / name).touch()


def _enumerator_at(path: str, number: int) -> list[str]:
    """Names what a faulty line assigns to, since clang carries on with a made-up value."""
    line = Path(path).read_text(errors="replace").split("\n")[number - 1]
    return re.findall(r"(\w+)\s*=", line)


class Compiler(NamedTuple):
    """clang, set up for one target."""

    target: str
    include: Path
    # Holds stubs/, and in excerpts/ the parts taken from the kernel's own headers.
    scratch: Path

    def header_name(self, path: str) -> str | None:
        """Returns a path as #include spells it, or None for a file of clang's."""
        for root in (self.include / self.target, self.include, self.scratch / "excerpts"):
            if path.startswith(f"{root}/"):
                return path.removeprefix(f"{root}/")
        return None

    def preprocess(self, headers: list[str]) -> str:
        """Returns the headers' text with its #defines, and `#pragma end` after each header."""
        text = "".join(f"#include <{header}>\n#pragma end\n" for header in headers)
        return self._run(["-E", "-dD", "-w"], PRELUDE + text).stdout

    def evaluate(self, steps: list[tuple[str, list[str]]]) -> Answers:
        """Includes each step's header, then evaluates its names before others can redefine them."""
        lines = (PRELUDE + _PROBE).splitlines()
        asked: dict[int, str] = {}
        for header, names in steps:
            lines.append(f"#include <{header}>")
            for name in names:
                line = len(lines) + 1
                asked[line] = name
                lines.append(
                    f"enum {{ probe_s{line} = {_REJECTED - 1}, probe_v{line} = ({name}) | 0 }};"
                    f"PROBE_SHOW(probe_v{line}, probe_p{line})"
                )
        options = [
            *("-fsyntax-only", "-ferror-limit=0", "-fno-caret-diagnostics", "-fno-spell-checking"),
            *("-Wno-everything", "-Wint-conversion", "-Wno-error=int-conversion"),
            "-Wmacro-redefined",
        ]
        report = self._run(options, "\n".join(lines) + "\n").stderr
        answers = Answers({}, set())
        values: dict[int, int] = {}
        failed: set[int] = set()
        broken: set[str] = set()
        for path, number, level, message in _DIAGNOSTIC.findall(report):
            if level == "fatal error":
                raise Failure(f"clang gave up at {path}:{number}: {message}")
            if path != "<stdin>":
                answers.troubled.add(self.header_name(path) or path)
                if level == "error":
                    broken.update(_enumerator_at(path, int(number)))
            elif level == "error":
                failed.add(int(number))
            elif len(sizes := re.findall(r"\[(\d+)\]", message)) == 4:
                negative, high, middle, low = (int(size) - 1 for size in sizes)
                values[int(number)] = (high << 2 * _BITS | middle << _BITS | low) - (negative << 64)
        for line, value in values.items():
            if line not in failed and value != _REJECTED and asked[line] not in broken:
                answers.values.setdefault(asked[line], value)
        return answers

    def layouts(self, text: str) -> str:
        """Returns the layout of each structure whose size `text` needs, despite any errors."""
        dump = ("-Xclang", "-fdump-record-layouts", "-Xclang", "-fdump-record-layouts-canonical")
        return self._run(["-fsyntax-only", "-ferror-limit=0", "-w", *dump], PRELUDE + text).stdout

    def _run(self, options: list[str], text: str) -> subprocess.CompletedProcess[str]:
        command = [
            *("clang", f"--target={self.target}", "-std=gnu11", "-ffreestanding", "-nostdlibinc"),
            *(f"-I{self.include / self.target}", f"-I{self.include}", f"-I{self.scratch}/excerpts"),
            *("-idirafter", f"{self.scratch}/stubs", *options, "-xc", "-"),
        ]
        try:
            done = subprocess.run(command, input=text, capture_output=True, errors="replace")
        except FileNotFoundError:
            raise Failure("clang is not on PATH; install it (apt-get install clang)") from None
        if done.returncode not in (0, 1) or not (done.stdout or _DIAGNOSTIC.search(done.stderr)):
            raise Failure(f"clang failed for {self.target}: {done.stderr[-2000:]}")
        return done
