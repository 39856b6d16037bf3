"""Evaluates all the constants of a list of headers, for every target."""

from pathlib import Path

from .clang import Compiler
from .model import TARGETS, Constant, Failure
from .scan import Definition, definitions


def constants(include: Path, scratch: Path, headers: list[list[str]]) -> list[Constant]:
    """Takes the headers of each target. Where two define one name, the first wins."""
    merged: dict[str, Constant] = {}
    for column, target in enumerate(TARGETS):
        for found, value in _for_target(Compiler(target, include, scratch), headers[column]):
            blank = Constant(found.name, found.header, [None] * len(TARGETS), found.encodes_request)
            values = merged.setdefault(found.name, blank).values
            if values[column] is None:
                values[column] = value
    return list(merged.values())


def _for_target(compiler: Compiler, headers: list[str]) -> list[tuple[Definition, int]]:
    """Compiles the headers together, which is fast, and then those that clash one by one."""
    first: dict[str, Definition] = {}
    for found in definitions(compiler, headers):
        first.setdefault(found.name, found)
    # Each step also evaluates its own index, which shows that clang got that far.
    steps = [(header, [str(index)]) for index, header in enumerate(headers)]
    for found in first.values():
        steps[found.step][1].append(found.name)
    values, troubled = compiler.evaluate(steps)

    # After some syntax errors clang skips the rest of its input: start afresh from that header.
    rest = []
    stop = next((index for index in range(len(headers)) if str(index) not in values), None)
    if stop is not None:
        if stop == 0:
            raise Failure(f"clang cannot parse {headers[0]}; leave it out in abigen/uapi.py")
        rest = _for_target(compiler, headers[stop:])
        headers = headers[:stop]
        first = {name: found for name, found in first.items() if found.step < stop}

    # A macro may use a type from a header that its own does not include.
    if late := [name for name in first if name not in values]:
        everything: list[tuple[str, list[str]]] = [(header, []) for header in headers[:-1]]
        values.update(compiler.evaluate([*everything, (headers[-1], late)]).values)

    # A clash can leave a header with another's struct or macro, and so with wrong values.
    for header in sorted(troubled):
        if names := [found.name for found in first.values() if found.header == header]:
            values.update(compiler.evaluate([(header, names)]).values)
    return [(found, values[name]) for name, found in first.items() if name in values] + rest
