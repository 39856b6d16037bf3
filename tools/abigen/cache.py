"""Keeps the results of the slow steps between runs."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any


def folder() -> Path:
    """Returns the cache's folder, which may not exist yet."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sysbeam"


def load(name: str) -> Any:
    """Returns an entry, or None if it is absent or damaged."""
    try:
        return json.loads((folder() / f"{name}.json").read_text())
    except (FileNotFoundError, ValueError):
        return None


def store(name: str, value: object) -> None:
    """Replaces an entry in one step, since several checkouts may share the cache."""
    folder().mkdir(parents=True, exist_ok=True)
    draft = folder() / f"{name}.{os.getpid()}.draft"
    draft.write_text(json.dumps(value))
    draft.replace(folder() / f"{name}.json")


def cached(name: str, modules: list[str], compute: Callable[[], object]) -> Any:
    """Returns compute()'s result, and computes it anew only if one of `modules` was edited."""
    code = b"".join(Path(__file__).with_name(f"{module}.py").read_bytes() for module in modules)
    key = f"{name}-{hashlib.sha256(code).hexdigest()[:12]}"
    value = load(key)
    if value is None:
        value = compute()
        store(key, value)
    return value
