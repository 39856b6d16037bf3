/* Updates a BPF map of its own without end. While it is preempted inside an update, the kernel skips
 * every program on a classic tracepoint on that CPU. Only for a guest. */
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
	static char value[16384];
	union bpf_attr make = { .map_type = BPF_MAP_TYPE_ARRAY, .key_size = 4, .value_size = sizeof(value), .max_entries = 1 };
	int key = 0, map = syscall(SYS_bpf, BPF_MAP_CREATE, &make, sizeof(make));
	static union bpf_attr update;

	update.map_fd = map;
	update.key = (unsigned long)&key;
	update.value = (unsigned long)value;
	while (!syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &update, sizeof(update)))
		;
	return 1;
}
