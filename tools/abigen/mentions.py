"""The constants that a description file mentions."""

import itertools
import re

from .model import Constant, cells

# Strings and comments are matched too, so that the names in them are passed over.
_TOKEN = re.compile(r'"(?:\\.|[^"\\\n])*"|#.*|\b(_*[A-Z][A-Za-z0-9_]*(?:\*|\.\.)?)')
# Most enums end with their count, whose name begins with two underscores. These do not.
_COUNTS = {"DEVCONF_MAX", "NFT_MSG_MAX", "SK_MEMINFO_VARS", "SELNL_MSG_MAX"}
_OWN_CONSTANT = re.compile(r"^(?:@\w+ )*const (\w+)", re.M)


def resolve(text: str, database: dict[str, Constant]) -> tuple[list[list[str]], list[str]]:
    """Returns the rows of the mentioned constants in header order, and the unknown mentions."""
    tokens = {token for token in _TOKEN.findall(text) if token} - set(_OWN_CONSTANT.findall(text))
    runs = sorted(token for token in tokens if token.endswith("..") and token[:-2] in database)
    tokens -= set(runs)
    prefixes = tuple(token[:-1] for token in tokens if token.endswith("*"))
    names = [name for name in database if name in tokens or name.startswith(prefixes)]
    unknown = [
        token
        for token in sorted(tokens - set(names))
        if not (token.endswith("*") and any(name.startswith(token[:-1]) for name in names))
    ]
    rows = [row(database[name]) for name in names]
    for run in runs:
        members = _run_from(run[:-2], database)
        rows += [[run, str(len(members))], *map(row, members)]
    return rows, unknown


def _run_from(first: str, database: dict[str, Constant]) -> list[Constant]:
    """Returns a constant and those that count on from it, as the members of a C enum do."""
    run = [database[first]]
    following = itertools.dropwhile(lambda it: it.name != first, database.values())
    for constant in following:
        last = run[-1].values[0]
        if constant.header != run[0].header or last is None or constant.name.startswith("__"):
            break
        if constant.values[0] != last:
            if constant.values[0] != last + 1 or constant.name in _COUNTS:
                break
            run.append(constant)
    return run


def row(constant: Constant) -> list[str]:
    """Returns the name and the value, or a value for each target where they differ."""
    same = len(set(constant.values)) == 1
    return [constant.name, *cells(constant.values[:1] if same else constant.values)]
