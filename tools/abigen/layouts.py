"""Has clang lay out the type that each ioctl request's macro names."""

import re
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from .clang import Compiler, make_stubs
from .model import TARGETS, Constant

# clang's dump resolves typedefs, so big-endian integers get types that it keeps apart.
_BEFORE = "".join(f"#define __be{bits} unsigned _BitInt({bits})\n" for bits in (16, 32, 64))
# From here on, a request's macro expands to its type.
_AFTER = "".join(
    f"#undef {macro}\n#define {macro}(letter, number, type) type\n"
    for macro in ("_IOR", "_IOW", "_IOWR")
)
_ROW = re.compile(r"^ *(\d+)(?::(\d*)-(\d*))? \| ( *)(.*)$", re.M)


class Member(NamedTuple):
    """A field, or a whole structure or union."""

    type: str
    name: str
    # From the start of the outermost structure.
    offset: int
    # A bit-field's first and last bit, from that offset.
    bits: tuple[int, int] | None
    members: list["Member"]


class Record(NamedTuple):
    """A structure or union."""

    members: list[Member]
    size: int


def dumps(include: Path, requests: list[Constant]) -> list[dict[str, str]]:
    """Returns for each target clang's dump by header. A request's type is in struct probe_NAME."""
    probes: dict[str, str] = defaultdict(str)
    for name, header, *_ in requests:
        probes[header] += f"struct probe_{name} {{ __typeof__({name}) it; }};"
        probes[header] += f"char size_{name}[sizeof(struct probe_{name})];\n"
    with tempfile.TemporaryDirectory() as scratch:
        shared = [path for path in include.rglob("*.h") if "-linux-" not in str(path)]
        make_stubs(include, shared, Path(scratch, "stubs"))
        return [
            {
                header: Compiler(target, include, Path(scratch)).layouts(
                    f"{_BEFORE}#include <{header}>\n{_AFTER}{text}"
                    "struct always { int it; }; char dumped[sizeof(struct always)];"
                )
                for header, text in probes.items()
                if (include / header).exists() or (include / target / header).exists()
            }
            for target in TARGETS
        ]


def records(dump: str) -> dict[str, Record]:
    """Returns the structures and unions of a dump, by their types."""
    found = {}
    for part in dump.split("*** Dumping AST Record Layout")[1:]:
        (*_, name), *rows = _ROW.findall(part)
        levels: list[list[Member]] = [[]]
        for offset, first, last, indent, text in rows:
            kind, _, field = text.rpartition(" ")
            bits = (int(first), int(last)) if first and last else None
            member = Member(kind.strip(), field, int(offset), bits, [])
            levels[len(indent) // 2 :] = [member.members]
            levels[-2].append(member)
        if size := re.search(r"sizeof=(\d+)", part):
            found[key(name)] = Record(levels[0], int(size[1]))
    return found


def key(kind: str) -> str:
    """clang spells a type without a name in several ways, which all end with its place."""
    place = re.search(r" at (\S+:\d+:\d+)\)$", kind.strip())
    return place[1] if place else kind.split()[-1]
