// options: -v -y
#include "check.h"
#include <linux/bpf.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/uio.h>

static void addresses(void)
{
	uint8_t ax25[16] = { AF_AX25, 0, 'D' << 1, 'L' << 1, '1' << 1, ' ' << 1, ' ' << 1, ' ' << 1, 7 << 1 };
	uint8_t l2cap[14] = { AF_BLUETOOTH, 0, 0x83, 0, 1, 2, 3, 4, 5, 6, 4, 0, 1 };
	uint32_t tipc[4] = { AF_TIPC | 3 << 16 | 2 << 24, 9, 16 };

	CHECK(connect, (-1, ax25, 16), "connect(-1, {sa_family=AF_AX25, sax25_call=DL1-7, sax25_ndigis=0}, 16)");
	CHECK(connect, (-1, l2cap, 14),
	      "connect(-1, {sa_family=AF_BLUETOOTH, l2_psm=htobs(L2CAP_PSM_LE_DYN_START+3), l2_bdaddr=01:02:03:04:05:06, "
	      "l2_cid=htobs(L2CAP_CID_ATT), l2_bdaddr_type=BDADDR_LE_PUBLIC}, 14)");
	CHECK(bind, (-1, tipc, 16),
	      "bind(-1, {sa_family=AF_TIPC, addrtype=TIPC_SOCKET_ADDR, scope=TIPC_CLUSTER_SCOPE, addr={id={ref=9, node=0x10}}}, 16)");
	CHECK(setsockopt, (-1, 271, 135, (&(uint32_t[]){ 1, 2, 3, 1 }), 16),
	      "setsockopt(-1, SOL_TIPC, TIPC_GROUP_JOIN, {type=1, instance=2, scope=TIPC_NODE_SCOPE, flags=TIPC_GROUP_LOOPBACK}, 16)");
}

static void what_the_kernel_hands_back(void)
{
	union bpf_attr create = { .map_type = BPF_MAP_TYPE_ARRAY, 4, 8, 1 }, ask = { 0 };
	struct bpf_map_info info = { 0 };
	uint32_t small[12] = { 5 };
	uint64_t registers[2] = { 15, 14 };

	ask.info.bpf_fd = RAW(bpf, BPF_MAP_CREATE, &create, 16), ask.info.info_len = 24, ask.info.info = (uintptr_t)&info;
	/* The run with ptrace has no privileges, and may get no map. */
	if (ret >= 0 || !geteuid())
		CHECK(bpf, (BPF_OBJ_GET_INFO_BY_FD, &ask, 16),
		      "bpf(BPF_OBJ_GET_INFO_BY_FD, {info={bpf_fd=%d<anon_inode:bpf-map>, info_len=24, info={type=BPF_MAP_TYPE_ARRAY, "
		      "id=%u, key_size=4, value_size=8, max_entries=1, map_flags=0}}}, 16)", ask.info.bpf_fd, info.id);
	CHECK(sched_setattr, (0, small, 0), "sched_setattr(0, {size=5} => {size=%u}, 0)", small[0]);
	CHECK(ptrace, (0x4205, -1, 1, (&(struct iovec){ registers, sizeof registers })),
	      "ptrace(PTRACE_SETREGSET, -1, NT_PRSTATUS, {iov_base={<*>0xf, <*>0xe<*>}, iov_len=16})");
}

/* A count far beyond the set must not use up what is captured of the other arguments. */
static void large_counts(void)
{
	fd_set *nothing = memset(malloc(1 << 17), 0, 1 << 17);

	CHECK(pselect6, (1 << 20, nothing, nothing, nothing, (&(struct timespec){ 0, 1 })),
	      "pselect6(1048576, [], [], [], {tv_sec=0, tv_nsec=1}, NULL) = 0 (Timeout)");
}

int main(void)
{
	addresses();
	what_the_kernel_hands_back();
	large_counts();
	CHECK(io_uring_register, (-1, 34, (&(uint64_t[]){ 0x1000, 1, 0, 0 }), 1),
	      "io_uring_register(-1, IORING_REGISTER_MEM_REGION, {region_uptr=0x1000, flags=IORING_MEM_REGION_REG_WAIT_ARG}, 1)");
}
