"""All known constants, in header order."""

import sys

from . import cache, extras, uapi
from .inputs import Inputs
from .model import Constant

_MODULES = ["model", "clang", "scan", "evaluate"]


def load(inputs: Inputs) -> dict[str, Constant]:
    """Returns the constants by name: those of the UAPI headers, then the extra ones."""

    def evaluate_uapi() -> list[Constant]:
        print(f"generate-abi: evaluating the headers of Linux {inputs.release}", file=sys.stderr)
        return uapi.constants(inputs.include)

    public = cache.cached(f"uapi-{inputs.release}", [*_MODULES, "uapi"], evaluate_uapi)
    internal = cache.cached(
        f"extras-{inputs.release}",
        [*_MODULES, "extras"],
        lambda: extras.constants(inputs.include, inputs.source),
    )
    database: dict[str, Constant] = {}
    for row in public + internal:
        database.setdefault(row[0], Constant(*row))
    return database
