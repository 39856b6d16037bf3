/* Sections, maps and helpers of perf's script dialect. */
#ifndef SYSBEAM_BPF_H
#define SYSBEAM_BPF_H

#include <uapi/linux/bpf.h>

#ifndef SEC
#define SEC(name) __attribute__((section(name), used))
#endif

/* A variable of this type in the section "maps" declares a map. */
struct bpf_map {
	u32 type, key_size, value_size, max_entries;
	u32 map_flags, inner_map_idx, numa_node;
};

/* Declares a map; the second variable tells --map-dump its types. */
#define bpf_map(name, kind, key_type, value_type, capacity)                 \
	struct ____btf_map_##name {                                         \
		key_type key;                                               \
		value_type value;                                           \
	} ____btf_map_##name;                                               \
	struct bpf_map name SEC("maps") = {                                 \
		BPF_MAP_TYPE_##kind, sizeof(key_type), sizeof(value_type), (capacity) \
	}

/* A hash map keyed by process id. */
#define pid_map(name, value_type) bpf_map(name, HASH, pid_t, value_type, 512)

/* Each of these stands for the name in a function's definition. */
#define probe(function, arguments) SEC(#function "=" #function " " #arguments) function
#define syscall_enter(call) SEC("syscalls:sys_enter_" #call) syscall_enter_##call
#define syscall_exit(call) SEC("syscalls:sys_exit_" #call) syscall_exit_##call

#define license(name)                                    \
	int _version SEC("version") = LINUX_VERSION_CODE; \
	char _license[] SEC("license") = #name

#define SYSBEAM_HELPER(result, name, helper, parameters) \
	static result(*const name) parameters __attribute__((unused)) = (void *)BPF_FUNC_##helper

SYSBEAM_HELPER(void *, bpf_map_lookup_elem, map_lookup_elem, (void *, const void *));
SYSBEAM_HELPER(int, bpf_map_update_elem, map_update_elem, (void *, const void *, const void *, u64));
SYSBEAM_HELPER(void, bpf_tail_call, tail_call, (void *, void *, int));
SYSBEAM_HELPER(int, probe_read, probe_read, (void *, int, const void *));
SYSBEAM_HELPER(int, probe_read_str, probe_read_str, (void *, int, const void *));
SYSBEAM_HELPER(int, perf_event_output, perf_event_output, (void *, void *, int, const void *, unsigned long));

#endif
