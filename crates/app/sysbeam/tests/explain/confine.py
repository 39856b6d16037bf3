"""Runs a command under a seccomp profile as a container's runtime does: `confine.py PROFILE COMMAND...`"""

import ctypes
import json
import os
import sys
from pathlib import Path

ACTIONS = {"SCMP_ACT_ALLOW": 0x7FFF0000, "SCMP_ACT_ERRNO": 0x00050000}

profile = json.loads(Path(sys.argv[1]).read_text())
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
context = ctypes.c_void_p(seccomp.seccomp_init(ACTIONS[profile["defaultAction"]] | profile["defaultErrnoRet"]))
for architecture in profile["architectures"]:
    token = seccomp.seccomp_arch_resolve_name(architecture.removeprefix("SCMP_ARCH_").lower().encode())
    assert token != 0, architecture
    seccomp.seccomp_arch_add(context, token)
for rule in profile["syscalls"]:
    for name in rule["names"]:
        number = seccomp.seccomp_syscall_resolve_name(name.encode())
        assert seccomp.seccomp_rule_add(context, ACTIONS[rule["action"]], number, 0) == 0, name
assert seccomp.seccomp_load(context) == 0
os.execv(sys.argv[2], sys.argv[2:])
