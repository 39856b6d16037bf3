"""Says what the static binary contains besides sysbeam, and under which terms."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

LIBRARIES = {
    "libc.a": "LGPL-2.1-or-later",
    "libelf.a": "LGPL-3.0-or-later OR GPL-2.0-or-later",
    "libz.a": "Zlib",
    "libgcc_eh.a": "GPL-3.0-or-later WITH GCC-exception-3.1",
}
# Debian's copyright files only refer to these.
COMMON_LICENCES = ["LGPL-2.1", "LGPL-3", "GPL-3", "Apache-2.0"]
# The C libraries that crates bring along, each with the licence that is chosen for it.
BUNDLED = {
    "libbpf-sys": ("libbpf", "BSD-2-Clause", "libbpf/LICENSE.BSD-2-Clause"),
    "zstd-sys": ("zstd", "BSD-3-Clause", "zstd/LICENSE"),
}
NOTICE_NAMES = ("LICEN", "COPYING", "COPYRIGHT", "NOTICE", "UNLICENSE")

PREAMBLE = """\
This sysbeam is linked statically, and contains the works listed below.

glibc and libelf are under the LGPL. They are unchanged from the distribution's
packages, whose source `apt-get source NAME=VERSION` fetches. To link sysbeam with
other versions of them, install those and run `./dev package` in sysbeam's source.
Whoever passes this binary on must offer those sources and sysbeam's with it.
"""


@dataclass
class Work:
    name: str
    version: str
    licence: str
    texts: list[Path]


def output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def system_libraries() -> list[Work]:
    """Each under the name of its source package."""
    works = []
    for archive, licence in LIBRARIES.items():
        path = Path(output("cc", f"-print-file-name={archive}")).resolve()
        owner = output("dpkg-query", "-S", str(path)).partition(": ")[0]
        fields = output("dpkg-query", "-W", "-f=${Package} ${source:Package} ${source:Version}", owner)
        package, source, version = fields.split()
        works.append(Work(source, version, licence, [Path("/usr/share/doc", package, "copyright")]))
    return works


def standard_library() -> Work:
    return Work("Rust's standard library", output("rustc", "-V").split()[1], "MIT OR Apache-2.0", [])


def standard_library_notices() -> Path:
    """Rust lists its library's own dependencies in HTML."""
    return Path(output("rustc", "--print", "sysroot"), "share/doc/rust/COPYRIGHT-library.html")


def crates() -> list[Work]:
    """Those from a registry whose code is in the binary."""
    tree = output("cargo", "tree", "--locked", "-p", "sysbeam", "-e", "normal,no-proc-macro", "--prefix", "none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    host = output("rustc", "--print", "host-tuple")
    metadata = json.loads(output("cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", host))
    works = []
    for crate in metadata["packages"]:
        name, version, folder = crate["name"], crate["version"], Path(crate["manifest_path"]).parent
        if crate["source"] is None or (name, f"v{version}") not in linked:
            continue
        texts = sorted(it for it in folder.iterdir() if it.is_file() and it.name.upper().startswith(NOTICE_NAMES))
        works.append(Work(name, version, crate["license"], texts))
        if name in BUNDLED:
            library, licence, text = BUNDLED[name]
            works.append(Work(library, f"in {name}", licence, [folder / text]))
    return works


def notices(works: list[Work]) -> str:
    """The list of the works, then each distinct text once."""
    users: dict[str, list[str]] = {}
    for work in works:
        for path in work.texts:
            users.setdefault(path.read_text(errors="replace").strip(), []).append(work.name)
    for name in COMMON_LICENCES:
        users.setdefault(Path("/usr/share/common-licenses", name).read_text().strip(), []).append(name)
    table = "\n".join(f"{work.name:<26} {work.version:<24} {work.licence}" for work in works)
    texts = (f"{'=' * 78}\n{', '.join(names)}\n{'=' * 78}\n\n{text}" for text, names in users.items())
    return "\n\n".join([PREAMBLE.strip(), table, *texts]) + "\n"
