// options: -v -y
#include "net.h"
#include <asm/ioctls.h>
#include <asm/termbits.h>
#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/perf_event.h>

int main(void)
{
	long room[4];
	struct msghdr message = { .msg_control = room };
	struct termios settings = { .c_cc = { 3, [18] = 1 } };
	struct bpf_insn program[] = { { BPF_LDX | BPF_DW | BPF_MEM, 1, 10, -8 }, { BPF_JMP | BPF_EXIT, .imm = -1 } };
	union bpf_attr load = { .prog_type = 1, 2, (uintptr_t)program };
	struct perf_event_attr event = { PERF_TYPE_BREAKPOINT, 72, .bp_type = 2, .bp_addr = 0x1000, .bp_len = 8 };
	struct sock_filter filter[] = { { 0x28, 0, 0, 12 }, { 0x15, 0, 1, 0x800 }, { 0x02, 0, 0, 1 }, { 0x87 }, { 0x16 } };
	int null = open("/dev/null", O_RDONLY);

	CHECK(socket, (AF_UNIX, SOCK_STREAM, 0), "socket(AF_UNIX, SOCK_STREAM, 0) = %ld<socket:[<*>]>", ret);
	add_control(&message, SOL_SOCKET, SCM_RIGHTS, &null, sizeof null);
	CHECK(sendmsg, (-1, &message, 0), "sendmsg(-1, {<*>, cmsg_data=[%d</dev/null>]}], msg_controllen=24, msg_flags=0}, 0)", null);
	CHECK(setsockopt, (-1, SOL_SOCKET, SO_ATTACH_FILTER, (&(struct sock_fprog){ 5, filter }), 16),
	      "setsockopt(-1, SOL_SOCKET, SO_ATTACH_FILTER, {len=5, filter=[BPF_STMT(BPF_LD|BPF_H|BPF_ABS, 0xc), "
	      "BPF_JUMP(BPF_JMP|BPF_K|BPF_JEQ, 0x800, 0, 0x1), BPF_STMT(BPF_ST, 0x1), BPF_STMT(BPF_MISC|BPF_TXA, 0), "
	      "BPF_STMT(BPF_RET|BPF_A, 0)]}, 16)");
	struct sock_filter loads[] = { { 0x20, .k = SKF_AD_OFF + SKF_AD_PKTTYPE }, { 0x20, .k = SKF_NET_OFF + 14 } };

	CHECK(setsockopt, (-1, SOL_SOCKET, SO_ATTACH_FILTER, (&(struct sock_fprog){ 2, loads }), 16),
	      "setsockopt(-1, SOL_SOCKET, SO_ATTACH_FILTER, {len=2, filter=[BPF_STMT(BPF_LD|BPF_W|BPF_ABS, SKF_AD_OFF+SKF_AD_PKTTYPE), "
	      "BPF_STMT(BPF_LD|BPF_W|BPF_ABS, SKF_NET_OFF+14)]}, 16)");
	CHECK(ioctl, (null, TIOCSLCKTRMIOS, &settings),
	      "ioctl(%d</dev/null>, TIOCSLCKTRMIOS, {<*>, c_lflag=, c_line=N_TTY, c_cc=[[VINTR]=0x3, [VQUIT]=0, <*>, [VEOL2]=0, "
	      "[17]=0, [18]=0x1]})", null);
	CHECK(bpf, (BPF_PROG_LOAD, &load, 24),
	      "bpf(BPF_PROG_LOAD, {prog_type=BPF_PROG_TYPE_SOCKET_FILTER, insn_cnt=2, insns=[{code=BPF_LDX|BPF_DW|BPF_MEM, "
	      "dst_reg=BPF_REG_1, src_reg=BPF_REG_10, off=-8, imm=0}, {code=BPF_JMP|BPF_K|BPF_EXIT, dst_reg=BPF_REG_0, "
	      "src_reg=BPF_REG_0, off=0, imm=0xffffffff}], license=NULL}, 24)");
	CHECK(bpf, (BPF_MAP_FREEZE, (&(int[]){ null, 1 }), 6),
	      "bpf(BPF_MAP_FREEZE, {map_fd=%d</dev/null>, extra_data=\"\\x01\\x00\" /* bytes 4..5 */}, 6)", null);
	CHECK(perf_event_open, (&event, 0, -1, null, 0),
	      "perf_event_open({type=PERF_TYPE_BREAKPOINT, size=PERF_ATTR_SIZE_VER1, config=0, <*>, disabled=0, <*>, sigtrap=0, "
	      "wakeup_events=0, bp_type=HW_BREAKPOINT_W, bp_addr=0x1000, bp_len=8}, 0, -1, %d</dev/null>, 0)", null);
}
