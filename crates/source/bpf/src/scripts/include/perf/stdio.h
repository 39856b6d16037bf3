/* Text output for scripts. This is not the C library's header. */
#ifndef SYSBEAM_STDIO_H
#define SYSBEAM_STDIO_H

#include <bpf.h>

bpf_map(__bpf_stdout__, PERF_EVENT_ARRAY, int, u32, __NR_CPUS__);

/*
 * Prints a string literal or a character array among the events. The loader takes a
 * null context as text, so this works in functions that have no context at hand.
 */
#define puts(text) \
	perf_event_output(NULL, &__bpf_stdout__, BPF_F_CURRENT_CPU, (text), sizeof(text))

#endif
