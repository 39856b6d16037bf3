"""Finds the constants that a set's glob takes in although they only share its prefix."""

import re
from collections import Counter

from .model import Constant

_SET = re.compile(r"^(?:@\w+ )*(enum|flags) (\w+)[^{]*\{([^}]*)\}", re.M)
_MEMBER = re.compile(r"(-?)\b(_*[A-Z]\w*\*?)")
_BOUND = re.compile(r".*_(MAX|MASK|SHIFT|LAST|NUM|COUNT|CNT)")


def find(text: str, database: dict[str, Constant]) -> list[str]:
    """Says which constants of a description's sets are in doubt, and why."""
    found = []
    for kind, name, body in _SET.findall(re.sub(r"#.*", "", text)):
        members = _MEMBER.findall(body)
        named = {word for _, word in members}
        removed = tuple(word[:-1] for minus, word in members if minus and word.endswith("*"))
        for glob in (word[:-1] for minus, word in members if not minus and word.endswith("*")):
            taken = [
                database[known]
                for known in database
                if known.startswith(glob) and not known.startswith(removed)
            ]
            homes = Counter(_home(constant) for constant in taken).most_common(1)
            for constant in taken:
                if constant.name not in named and (why := _doubt(constant, homes[0][0], kind)):
                    found.append(f"{name}: {constant.name} {why}")
    return found


def _home(constant: Constant) -> str:
    """An architecture's header and the generic one go together."""
    return "asm" if constant.header.startswith("asm") else constant.header


def _doubt(constant: Constant, home: str, kind: str) -> str | None:
    if _home(constant) != home:
        return f"is from {constant.header}, and most others from {home}"
    if _BOUND.fullmatch(constant.name):
        return "is named like a bound or a mask"
    values = [value for value in constant.values if value is not None]
    if kind == "flags" and any(value.bit_count() != 1 for value in values):
        return "is not one bit"
    return None
