/* A set of process ids. The tracer fills the one called pids_filtered. */
#ifndef SYSBEAM_PID_FILTER_H
#define SYSBEAM_PID_FILTER_H

#include <bpf.h>

#define pid_filter(name) pid_map(name, bool)

static inline __attribute__((always_inline)) int pid_filter__add(struct bpf_map *set, pid_t pid)
{
	const bool member = true;

	return bpf_map_update_elem(set, &pid, &member, BPF_NOEXIST);
}

static inline __attribute__((always_inline)) bool pid_filter__has(struct bpf_map *set, pid_t pid)
{
	return !!bpf_map_lookup_elem(set, &pid);
}

#endif
