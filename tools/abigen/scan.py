"""Finds the names that preprocessed headers define."""

import re
from typing import NamedTuple

from .clang import Compiler

ENUM = re.compile(r"\benum\b[^{};=,]*\{([^{}]*)\}")
_MARKER = re.compile(r'# \d+ "(.*)"')
_DEFINE = re.compile(r"#define (\w+)(\([^)]*\))? ?(.*)")
_LEADING_NAME = re.compile(r"[\s(]*([A-Za-z_]\w*)")


class Definition(NamedTuple):
    """A name that may be an integer constant."""

    name: str
    header: str
    # The index of the header, among those asked for, that brought it in.
    step: int
    encodes_request: bool


def enumerators(body: str) -> list[tuple[int, str]]:
    """Returns the offset and name of each enumerator in the text between an enum's braces."""
    found = []
    depth, expect_name = 0, True
    for token in re.finditer(r"'(?:\\.|[^'])+'|\w+|[(),]", body):
        if expect_name:
            found.append((token.start(), token[0]))
        depth += (token[0] == "(") - (token[0] == ")")
        expect_name = token[0] == "," and depth == 0
    return found


def definitions(compiler: Compiler, headers: list[str]) -> list[Definition]:
    """Lists the object-like macros and the enumerators of `headers`, in the order of the text."""
    # Each line's header and step. Directives are blanked in `code`, so that its lines match.
    places: list[tuple[str | None, int]] = []
    code: list[str] = []
    names: list[tuple[int, str]] = []
    leads_to: dict[str, str] = {}
    header, step = None, 0
    for line in compiler.preprocess(headers).split("\n"):
        if line == "#pragma end":
            step += 1
        elif marker := _MARKER.match(line):
            header = compiler.header_name(marker[1])
        elif define := _DEFINE.match(line):
            name, parameters, body = define.groups()
            if leading := _LEADING_NAME.match(body):
                leads_to.setdefault(name, leading[1])
            if not parameters and _may_be_integer(body):
                names.append((len(code), name))
        places.append((header, step))
        code.append("" if line.startswith("#") else line)

    text = "\n".join(code)
    number = counted = 0
    for enum in ENUM.finditer(text):
        for offset, name in enumerators(enum[1]):
            number += text.count("\n", counted, enum.start(1) + offset)
            counted = enum.start(1) + offset
            names.append((number, name))
    for header in {places[number][0] for number, _ in names}:
        # The preprocessor has expanded the enumerators' values, so look at the original.
        if header and (path := compiler.include / header).is_file():
            original = path.read_text(errors="replace")
            if "_IO" in original:
                leads_to.update(re.findall(r"^\s*(\w+)\s*=\s*(_IO[CRW]*)\(", original, re.M))

    found = []
    for number, name in sorted(names, key=lambda entry: entry[0]):
        header, step = places[number]
        if header:
            found.append(Definition(name, header, step, _reaches_ioc(name, leads_to)))
    return found


def _may_be_integer(body: str) -> bool:
    bare = re.sub(r"'(?:\\.|[^'])'", "0", body)
    return bool(bare) and not re.search(r'[{};"]', bare) and bare.count("(") == bare.count(")")


def _reaches_ioc(name: str, leads_to: dict[str, str]) -> bool:
    seen = set()
    while name in leads_to and name not in seen:
        seen.add(name)
        name = leads_to[name]
        if name == "_IOC":
            return True
    return False
