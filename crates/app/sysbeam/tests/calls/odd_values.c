// options: -v
/* One call for each kind of value that is easy to show wrongly. */
#include "check.h"
#include <linux/bpf.h>
#include <linux/filter.h>
#include <sys/socket.h>
#include <sys/uio.h>

int main(void)
{
	int null = open("/dev/null", O_WRONLY), sock = socket(AF_UNIX, SOCK_DGRAM, 0), two = 2;
	static uint64_t how[3], waiters[129][3], clone_args[11] = { [4] = 999, [10] = 0x100000005 };
	int link[8] = { -1, -1, BPF_CGROUP_DEVICE, 0, 7 }, area[16] __attribute__((aligned(32))) = { 0, -1 };
	struct cmsghdr too_short = { 4, SOL_SOCKET, SCM_RIGHTS };
	struct msghdr message = { .msg_control = &too_short, .msg_controllen = 16 };
	struct sock_filter filter[2] = { BPF_STMT(BPF_LD | BPF_W | BPF_LEN, 0), BPF_STMT(BPF_RET | BPF_K, 99) };
	struct iovec hello = { "hi", 2 }, endless[] = { { UNMAPPED, -1 }, hello };
	void *short_how = at_page_end(how, 24), *no_end = at_page_end("abc", 3);

	CHECK(pwritev2, (null, &hello, 1, 0, 0, 0), "pwritev2(%d, [{iov_base=\"hi\", iov_len=2}], 1, 0, 0)", null);
	CHECK(writev, (-1, endless, 2), "writev(-1, [{iov_base=0x1000, iov_len=%zu}, {iov_base=\"hi\", iov_len=2}], 2)", SIZE_MAX);
	CHECK(openat2, (AT_FDCWD, "absent", short_how, 32), "openat2(AT_FDCWD, \"absent\", {flags=O_RDONLY, resolve=0, ??""?}, 32)");
	CHECK(access, (no_end, 0), "access(%p, F_OK)", no_end);
	CHECK(write, (-1, no_end, 4), "write(-1, %p, 4)", no_end);
	CHECK(setgroups, (2, -1L), "setgroups(2, 0xffffffffffffffff)");
	CHECK(sendmsg, (-1, &message, 0),
	      "sendmsg(-1, {<*>, msg_control=[{cmsg_len=4, cmsg_level=SOL_SOCKET, cmsg_type=SCM_RIGHTS}], msg_controllen=16, msg_flags=0}, 0)");
	CHECK(clone3, (clone_args, 88), "clone3({flags=0, exit_signal=999, stack=NULL, stack_size=0, cgroup=4294967301}, 88)");
	CHECK(futex_waitv, (waiters, 129, 0, 0, 1), "futex_waitv([<*>}, ...], 129, 0, NULL, CLOCK_MONOTONIC)");
	CHECK(bpf, (BPF_LINK_CREATE, link, sizeof(link)),
	      "bpf(BPF_LINK_CREATE, {link_create={prog_fd=-1, target_fd=-1, attach_type=BPF_CGROUP_DEVICE, flags=0, target_btf_id=7}}, 32)");
	CHECK(rseq, (area, 32, 8, 0), "rseq({cpu_id_start=0, cpu_id=RSEQ_CPU_ID_UNINITIALIZED, <*>}, 32, 0x8 /* RSEQ_FLAG_??? */, 0)");
#ifdef NR_modify_ldt
	/* A kernel without the call gives the error in all 64 bits. */
	CHECK(modify_ldt, (9, 0, 0), "modify_ldt(9, NULL, 0) = %ld ENOSYS (Function not implemented)", ret < 0 ? -1 : ret);
#endif
	setsockopt(sock, SOL_SOCKET, SO_ATTACH_FILTER, &(struct sock_fprog){ 2, filter }, sizeof(struct sock_fprog));
	CHECK(getsockopt, (sock, SOL_SOCKET, SO_GET_FILTER, filter, &two),
	      "getsockopt(%d, SOL_SOCKET, SO_GET_FILTER, [BPF_STMT(BPF_LD|BPF_W|BPF_LEN, 0), BPF_STMT(BPF_RET|BPF_K, 0x63)], [2])", sock);
}
