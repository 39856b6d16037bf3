"""The constants that a description file mentions."""

import re

from .model import Constant, cells

# Strings and comments are matched too, so that the names in them are passed over.
_TOKEN = re.compile(r'"(?:\\.|[^"\\\n])*"|#.*|\b(_*[A-Z][A-Za-z0-9_]*\*?)')
_OWN_CONSTANT = re.compile(r"^(?:@\w+ )*const (\w+)", re.M)


def resolve(text: str, database: dict[str, Constant]) -> tuple[list[list[str]], list[str]]:
    """Returns the rows of the mentioned constants in header order, and the unknown mentions."""
    tokens = {token for token in _TOKEN.findall(text) if token} - set(_OWN_CONSTANT.findall(text))
    prefixes = tuple(token[:-1] for token in tokens if token.endswith("*"))
    names = [name for name in database if name in tokens or name.startswith(prefixes)]
    unknown = [
        token
        for token in sorted(tokens - set(names))
        if not (token.endswith("*") and any(name.startswith(token[:-1]) for name in names))
    ]
    return [row(database[name]) for name in names], unknown


def row(constant: Constant) -> list[str]:
    """Returns the name and the value, or a value for each target where they differ."""
    same = len(set(constant.values)) == 1
    return [constant.name, *cells(constant.values[:1] if same else constant.values)]
