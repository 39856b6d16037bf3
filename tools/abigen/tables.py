"""The tables of calls, error numbers and signals."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from .model import Constant, Failure, cells


def calls(constants: Iterable[Constant]) -> list[list[str]]:
    """Lists every call with its number on each target."""
    return [
        [constant.name.removeprefix("__NR_"), *cells(constant.values)]
        for constant in constants
        if constant.name.startswith("__NR_") and constant.header.startswith("asm/unistd_")
    ]


def errors(constants: Iterable[Constant], include: Path) -> list[list[str]]:
    """Lists the error numbers with their messages; those that stay in the kernel have none."""
    return [
        [name, str(number), _message(name, number, include) if number < 512 else ""]
        for number, name in _by_number(constants, r".*/errno(-base)?\.h", r"E[A-Z0-9_]+")
    ]


def _message(name: str, number: int, include: Path) -> str:
    """Returns libc's text or, for an error newer than libc, the comment in the header."""
    # Python leaves LC_MESSAGES at "C", so strerror does not translate.
    text = os.strerror(number)
    if not text.startswith("Unknown error"):
        return text
    header = (include / "asm-generic/errno.h").read_text()
    comment = re.search(rf"\b{name}\s+{number}[ \t]*/\* (.*?) \*/", header)
    return comment[1] if comment else text


def signals(constants: Iterable[Constant]) -> list[list[str]]:
    """Lists the signals below the real-time ones."""
    found = _by_number(constants, r"asm(-generic)?/signal\.h", r"SIG(?!STKSZ|RT)[A-Z0-9]+")
    return [[name, str(number)] for number, name in found if 1 <= number <= 31]


def _by_number(constants: Iterable[Constant], header: str, name: str) -> list[tuple[int, str]]:
    """Gives each number its first name: the headers define aliases later."""
    names: dict[int, str] = {}
    in_header, is_name = re.compile(header).fullmatch, re.compile(name).fullmatch
    for constant in constants:
        number = constant.values[0]
        if is_name(constant.name) and in_header(constant.header) and number is not None:
            if len(set(constant.values)) > 1:
                raise Failure(f"{constant.name} differs by target, and its table has one column")
            names.setdefault(number, constant.name)
    return sorted(names.items())
