"""Chooses the UAPI headers to evaluate."""

import re
import tempfile
from pathlib import Path

from . import evaluate
from .clang import make_stubs
from .model import TARGETS, Constant

# Variants of which another header picks the right one for the target, and a header that
# says it must not be included directly.
_INDIRECT = re.compile(r"asm/(unistd|posix_types)_|linux/byteorder/|linux/patchkey")


def constants(include: Path) -> list[Constant]:
    """Evaluates asm/, linux/ and the drivers' folders, in that order."""
    shared = [
        path
        for folder in include.iterdir()
        if "-linux-" not in folder.name and folder.name not in ("asm", "asm-generic")
        for path in folder.rglob("*.h")
    ]
    names = [str(path.relative_to(include)) for path in shared]
    names.sort(key=lambda name: (not name.startswith("linux/"), name.count("/"), name))
    own = [sorted((include / target / "asm").glob("*.h")) for target in TARGETS]
    headers = [
        [
            name
            for name in [f"asm/{path.name}" for path in paths] + names
            if not _INDIRECT.match(name)
        ]
        for paths in own
    ]
    with tempfile.TemporaryDirectory() as scratch:
        make_stubs(
            include, shared + [path for paths in own for path in paths], Path(scratch, "stubs")
        )
        return evaluate.constants(include, Path(scratch), headers)
