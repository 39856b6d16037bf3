/* Programs to attach to a private loopback device, with a map and source lines. */
#include <linux/bpf.h>

#define SEC(name) __attribute__((section(name), used))
#define __uint(name, value) int(*name)[value]
#define __type(name, type) type *name

static void *(*bpf_map_lookup_elem)(void *, void *) = (void *)BPF_FUNC_map_lookup_elem;
static __u32 (*bpf_get_prandom_u32)(void) = (void *)BPF_FUNC_get_prandom_u32;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 3);
	__type(key, __u32);
	__type(value, __u64);
} packets SEC(".maps");

SEC("xdp")
int count_every_single_packet(struct xdp_md *context)
{
	__u32 key = 0;
	__u64 *count = bpf_map_lookup_elem(&packets, &key);

	if (count)
		__sync_fetch_and_add(count, bpf_get_prandom_u32() & 1);
	return XDP_PASS;
}

SEC("tc")
int let_through(struct __sk_buff *packet)
{
	return 0;
}

char licence[] SEC("license") = "GPL";
