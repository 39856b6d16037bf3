#include "check.h"
#include <linux/bpf.h>

int main(void)
{
	union bpf_attr map = { .map_type = BPF_MAP_TYPE_ARRAY, 4, 8, 1, .map_name = "own" }, attributes;
	struct bpf_insn program[] = { { BPF_ALU64 | BPF_MOV }, { BPF_JMP | BPF_EXIT } };
	uint64_t key = 0, value = 0;
	int fd = CHECK(bpf, (BPF_MAP_CREATE, &map, 44),
		       "bpf(BPF_MAP_CREATE, {map_type=BPF_MAP_TYPE_ARRAY, key_size=4, value_size=8, max_entries=1, map_flags=0, "
		       "inner_map_fd=0, map_name=\"own\"}, 44)");

	attributes = (union bpf_attr){ .map_fd = fd, .key = (uintptr_t)&key, .value = (uintptr_t)&value, .flags = BPF_EXIST };
	CHECK(bpf, (BPF_MAP_UPDATE_ELEM, &attributes, 32),
	      "bpf(BPF_MAP_UPDATE_ELEM, {map_fd=%d, key=%p, value=%p, flags=BPF_EXIST}, 32)", fd, &key, &value);
	CHECK(bpf, (BPF_MAP_DELETE_ELEM, &attributes, 32), "bpf(BPF_MAP_DELETE_ELEM, {map_fd=%d, key=%p, ...}, 32)", fd, &key);
	attributes = (union bpf_attr){ .prog_type = 1, 2, (uintptr_t)program, (uintptr_t) "MIT", .kern_version = 0x60102 };
	CHECK(bpf, (BPF_PROG_LOAD, &attributes, 44),
	      "bpf(BPF_PROG_LOAD, {prog_type=BPF_PROG_TYPE_SOCKET_FILTER, insn_cnt=2, insns=%p, license=\"MIT\", log_level=0, "
	      "log_size=0, log_buf=NULL, kern_version=KERNEL_VERSION(6, 1, 2)}, 44)", program);
	attributes = (union bpf_attr){ .pathname = (uintptr_t) "none", .file_flags = BPF_F_RDONLY };
	CHECK(bpf, (BPF_OBJ_GET, &attributes, 16), "bpf(BPF_OBJ_GET, {pathname=\"none\", bpf_fd=0, file_flags=BPF_F_RDONLY}, 16)");
	attributes = (union bpf_attr){ .link_create = { -1, { -1 }, BPF_PERF_EVENT, .perf_event = { 5 } } };
	CHECK(bpf, (BPF_LINK_CREATE, &attributes, 24),
	      "bpf(BPF_LINK_CREATE, {link_create={prog_fd=-1, target_fd=-1, attach_type=BPF_PERF_EVENT, flags=0, "
	      "perf_event={bpf_cookie=0x5}}}, 24)");
	CHECK(bpf, (BPF_MAP_CREATE, &map, 0), "bpf(BPF_MAP_CREATE, %p, 0)", &map);
	CHECK(bpf, (BPF_MAP_CREATE, at_page_end(&map, 4), 4),
	      "bpf(BPF_MAP_CREATE, {map_type=BPF_MAP_TYPE_ARRAY, key_size=0, value_size=0, max_entries=0}, 4)");
	CHECK(bpf, (BPF_MAP_CREATE, NULL, 16), "bpf(BPF_MAP_CREATE, NULL, 16)");
	CHECK(bpf, (BPF_PROG_LOAD, UNMAPPED, 16), "bpf(BPF_PROG_LOAD, " UNMAPPED_TEXT ", 16)");
	CHECK(bpf, (999, &map, 16), "bpf(0x3e7 /* BPF_??? */, %p, 16)", &map);
}
