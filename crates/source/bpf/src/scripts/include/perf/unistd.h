/* getpid() for scripts. This is not the C library's header. */
#ifndef SYSBEAM_UNISTD_H
#define SYSBEAM_UNISTD_H

#include <bpf.h>

SYSBEAM_HELPER(u64, bpf_get_current_pid_tgid, get_current_pid_tgid, (void));

/* The current thread's id in the initial PID namespace, as under perf. */
static inline __attribute__((always_inline)) pid_t getpid(void)
{
	return (pid_t)bpf_get_current_pid_tgid();
}

#endif
