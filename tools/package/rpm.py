"""Writes an .rpm with Debian's rpmbuild, which is unpacked and not installed."""

import platform
import shutil
import tempfile
from pathlib import Path

from .notices import output

SPEC = """\
Name: sysbeam
Version: {version}
Release: 1
Summary: Linux system-call tracer with strace's detail, on eBPF
License: (MIT OR Apache-2.0) AND LGPL-2.1-or-later AND (LGPL-3.0-or-later OR GPL-2.0-or-later)
Suggests: clang
AutoReqProv: no

%description
sysbeam takes the options of perf trace or of strace, counts every event that
it loses, runs BPF scripts, and records to perf.data. Only scripts in C need
clang.

%files
%defattr(-, root, root)
/usr/bin/sysbeam
/usr/share/doc/sysbeam
/usr/share/man/man1/*
/usr/share/bash-completion/completions/*
/usr/share/fish/vendor_completions.d/*
/usr/share/zsh/site-functions/*
"""


def write_rpm(root: Path, folder: Path, version: str) -> Path:
    """`root` has the files, below usr."""
    run = Path(output("tools/fetch-debian", "rpm"))
    path = folder / f"sysbeam-{version}-1.{platform.machine()}.rpm"
    with tempfile.TemporaryDirectory(dir=folder) as name:
        scratch = Path(name).resolve()
        # rpmbuild removes the tree that it has packed.
        shutil.copytree(root, scratch / "root")
        (scratch / "sysbeam.spec").write_text(SPEC.format(version=version.replace("-", "~")))
        macros = {
            "_topdir": scratch,
            "_tmppath": scratch,
            "_dbpath": scratch / "database",
            "_rpmdir": folder.resolve(),
            "_rpmfilename": path.name,
            "_buildhost": "localhost",
            "_build_id_links": "none",
            "_binary_payload": "w6.gzdio",
        }
        definitions = (f"--define={key} {value}" for key, value in macros.items())
        arguments = ["--quiet", "-bb", f"--buildroot={scratch / 'root'}", *definitions, str(scratch / "sysbeam.spec")]
        output(str(run), "rpmbuild", *arguments)
    return path
