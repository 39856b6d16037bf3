"""The types that the generator's steps share."""

from collections.abc import Iterable
from typing import NamedTuple

# Debian's multiarch names, which clang also takes as targets. The tables' columns are in this order.
TARGETS = ("x86_64-linux-gnu", "i386-linux-gnu", "aarch64-linux-gnu")


class Failure(Exception):
    """An error for the user, with its cause and remedy."""


class Constant(NamedTuple):
    """An integer macro or enumerator."""

    name: str
    header: str
    # One for each of TARGETS; None where the target lacks the constant.
    values: list[int | None]
    # Whether it is built with _IOC, directly or through other macros.
    encodes_request: bool


def cells(values: Iterable[int | None]) -> list[str]:
    """Spells values as the tables do."""
    return ["-" if value is None else str(value) for value in values]
