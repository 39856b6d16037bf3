"""Describes the structure of each ioctl request whose macro names one."""

import math
import re
import textwrap
from collections import defaultdict

from . import cache, ioctls, layouts
from .inputs import Inputs
from .layouts import Member, Record
from .model import Constant

_ABIS = ("@x86_64", "@i386", "@aarch64")
# An input shows a second time only if its exit is captured; ioctl_memory.abi says for which.
_POINTERS = {1: "inout({})", 2: "out({})", 3: "both_if(1, changed({}))"}
# Their first field says how much of the structure the kernel is to use.
_SELF_SIZED = {"PROCMAP_QUERY": "both_if(1, sized(peek(u64, 0), changed({})))"}
# Arrays of `char` that hold no text.
_BYTES = re.compile(r".*data.*|buf|regs|port")
_UUID_SIZE = 16
_INT_SIZES = {"char": 1, "_Bool": 1, "short": 2, "int": 4, "long long": 8}
_FILLER = re.compile(r"_*(pad|padding|reserved|rsvd|rsv|resv|unused|spare|mbz)_?\d*", re.I)
_IN_HEX = re.compile(r"(^|_)(flags?|mask|ptr|addr|address|caps|capabilities|features|va)\d*($|_)")


class _Unclear(Exception):
    """The layout has a type that cannot be shown for certain."""


class _Writer:
    """Turns one header's records, for one target, into items of the description language."""

    def __init__(self, records: dict[str, Record], word: int, items: dict[str, str]) -> None:
        self.records, self.word, self.items = records, word, items

    def structure(self, kind: str, owner: str) -> str:
        """Returns the name of the item for a structure, whose padding is all spelled out."""
        record, fields, end = self.records[layouts.key(kind)], [], 0
        own = re.fullmatch(r"(?:struct |union )?(\w+)", kind)
        name = own[1].lower() if own else owner
        for member in record.members:
            if member.offset < end and not member.bits:
                raise _Unclear
            if member.offset > end:
                fields.append(f"_: raw({member.offset - end}) hidden")
            text, room = self._field(member, name)
            fields += [text] if text else []
            end = max(end, member.offset + room)
        if end > record.size:
            raise _Unclear
        if end < record.size:
            fields.append(f"_: raw({record.size - end}) hidden")
        body = ", ".join(fields)
        if body not in self.items:
            taken = set(self.items.values())
            names = (f"uapi_{name}{f'_{n}' if n > 1 else ''}" for n in range(1, len(taken) + 2))
            self.items[body] = next(free for free in names if free not in taken)
        return self.items[body]

    def _field(self, member: Member, owner: str) -> tuple[str, int]:
        """Returns a field and the room that it takes, which may be less than its size."""
        name = member.name
        if member.bits:
            return self._bit_field(member, *member.bits), 0
        is_flexible = any(inner.name.startswith("__empty_") for inner in member.members)
        if is_flexible or re.search(r"\[0?\]", member.type):
            return "_: more_fields = 0", 0
        if not name and not member.members:
            return "", 0
        if not name:
            names = [inner.name for inner in member.members if inner.name] or ["unknown_bytes"]
            name = "_or_".join(names[:3]) if self._is_union(member.type) else "_"
        kind, size = self._type(member.type, name, f"{owner}_{name.strip('_')}".rstrip("_"))
        if _FILLER.fullmatch(name):
            is_number = re.fullmatch(r"[ui]\d+", kind)
            return (f"{name}: {kind} if {name}", size) if is_number else ("", 0)
        if kind.startswith("binary") and size > 32:
            # A length that is no constant lets the user's limit apply.
            return f"{name}: binary(min({size}, $size))", 0
        return f"{name}: {kind}", size

    def _bit_field(self, member: Member, first: int, last: int) -> str:
        if not member.name or _FILLER.fullmatch(member.name):
            return ""
        if not member.type.startswith(("unsigned", "_Bool")) or "_BitInt" in member.type:
            raise _Unclear
        parts = [f"peek(u8, {member.offset + at}) << {8 * at}" for at in range(last // 8 + 1)]
        whole = " | ".join(parts).replace(" << 0", "")
        return f"{member.name}: u64 = ({whole}) >> {first} & {(2 << last - first) - 1:#x}"

    def _is_union(self, kind: str) -> bool:
        record = self.records.get(layouts.key(kind), Record([], 0))
        plain = [member for member in record.members if not member.bits]
        return kind.startswith("union") or len(plain) > 1 and not any(it.offset for it in plain)

    def _type(self, kind: str, name: str, owner: str) -> tuple[str, int]:
        kind = re.sub(r"\b(const|volatile) ", "", kind).strip()
        if array := re.fullmatch(r"(.*?) ?((?:\[\d+\])+)", kind):
            counts = [int(count) for count in re.findall(r"\d+", array[2])]
            text, size = self._type(array[1], name, owner)
            total = size * math.prod(counts)
            if "char" in array[1].split() and size == 1:
                is_bytes = _BYTES.fullmatch(name) or (name, counts) == ("uuid", [_UUID_SIZE])
                is_text = array[1] == "char" and not is_bytes or "name" in name
                text = f"{'text' if is_text else 'binary'}({counts.pop()})"
            for count in reversed(counts):
                text = f"via(limited_array, array({text}, {count}))"
            return text, total
        if kind.endswith("*") or "(*)" in kind:
            return "addr", self.word
        if big := re.fullmatch(r"unsigned _BitInt\((\d+)\)", kind):
            return f"be{big[1]}", int(big[1]) // 8
        plain = "int" if kind.startswith("enum ") else re.sub(r"^(un)?signed ", "", kind)
        if size := {**_INT_SIZES, "long": self.word}.get(plain, 0):
            is_unsigned = kind.startswith(("unsigned", "_Bool", "char"))
            text = f"{'u' if is_unsigned else 'i'}{8 * size}"
            return (f"hex({text})" if _IN_HEX.search(name) else text), size
        if layouts.key(kind) not in self.records:
            raise _Unclear
        size = self.records[layouts.key(kind)].size
        if self._is_union(kind):
            # No header says which member is in use.
            return (f"hex(u{8 * size})" if size in (1, 2, 4, 8) else f"binary({size})"), size
        return self.structure(kind, owner), size

    def argument(self, name: str, request: int) -> str | None:
        """Returns the type of a request's argument, if that is a structure of the request's size."""
        probe = self.records.get(f"probe_{name}")
        if not probe or not probe.members or probe.size != request >> 16 & 0x3FFF:
            return None
        try:
            kind, _ = self._type(probe.members[0].type, name, name.lower())
        except _Unclear:
            return None
        # Where a macro names an integer, drivers take a number, a pointer to it or something else.
        pointer = _SELF_SIZED.get(name, _POINTERS[request >> 30])
        return pointer.format(kind) if kind.startswith("uapi_") else None


def _cases(
    requests: list[Constant], dumps: list[dict[str, str]], items: dict[str, str]
) -> dict[tuple[int, str, str], list[str]]:
    """Returns the ABIs of each number, argument and name. Drivers that share a number get none."""
    cases = defaultdict(list)
    for column, abi in enumerate(_ABIS):
        word = 4 if abi == "@i386" else 8
        writers = {
            header: _Writer(layouts.records(dump), word, items)
            for header, dump in dumps[column].items()
        }
        by_number = defaultdict(list)
        for constant in requests:
            if (value := constant.values[column]) is not None:
                by_number[value & 0xFFFFFFFF].append(constant)
        for number, (only, *others) in by_number.items():
            writer = writers.get(only.header) if number >> 30 and not others else None
            if writer and (argument := writer.argument(only.name, number)):
                cases[number, argument, only.name].append(abi)
    return cases


def describe(inputs: Inputs, database: dict[str, Constant]) -> list[str]:
    """Returns the lines of a description with the type `driver_argument`."""
    requests = [database[name] for name, *_ in ioctls.requests(database.values())]
    sized = [it for it in requests if any(value and value >> 30 for value in it.values)]
    dumps = cache.cached(
        f"layouts-{inputs.release}",
        ["clang", "layouts"],
        lambda: layouts.dumps(inputs.include, sized),
    )
    items: dict[str, str] = {}
    by_letter = defaultdict(list)
    for (number, argument, name), abis in sorted(_cases(requests, dumps, items).items()):
        marks = abis if len(abis) < len(_ABIS) else []
        case = " ".join([*marks, f"{number:#x}: {argument}, # {name}"])
        by_letter[number >> 8 & 0xFF].append(f"    {case}")

    lines = ["type driver_argument(request) = switch request >> 8 & 0xff {"]
    for letter in sorted(by_letter):
        lines.append(f"    {letter:#x}: later(drivers, driver_{letter:02x}(request), hex),")
    lines += ["    _: hex,", "}"]
    for letter, cases in sorted(by_letter.items()):
        head = f"type driver_{letter:02x}(request) = switch request {{"
        lines += [head, *cases, "    _: hex,", "}"]
    for body, name in sorted(items.items(), key=lambda item: item[1]):
        item = f"struct {name} packed {{ {body} }}"
        lines += textwrap.wrap(item, 120, subsequent_indent="    ", break_long_words=False)
    return lines
