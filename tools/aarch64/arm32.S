// A 32-bit program: getpid, then exit_group(0). In aarch64's table these are other calls.
.global _start
_start:
    mov r7, #20
    svc #0
    mov r0, #0
    mov r7, #248
    svc #0
