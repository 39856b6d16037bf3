/*
 * Calls whose values strace misreads, or that are easy to capture at the wrong moment. After each, the
 * program prints a piece of the line that `sysbeam trace` must have. It needs a network of its own.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/if_bridge.h>
#include <linux/kvm.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define SHOWS(format, ...) printf(format "\n", ##__VA_ARGS__)
#define ATTRIBUTE(type, size) ((type) << 16 | (4 + (size)))

static int netlink(int protocol)
{
	int fd = socket(AF_NETLINK, SOCK_RAW, protocol);

	bind(fd, (void *)&(struct sockaddr_nl){ AF_NETLINK }, sizeof(struct sockaddr_nl));
	return fd;
}

#define SEND(fd, type, flags, ...) \
	send(fd, (uint32_t[]){ 16 + sizeof((uint32_t[]){ __VA_ARGS__ }), (flags) << 16 | (type), 1, -2, __VA_ARGS__ }, \
	     16 + sizeof((uint32_t[]){ __VA_ARGS__ }), 0)

static void messages(void)
{
	int route = netlink(NETLINK_ROUTE);
	struct nlmsghdr header = { 40, RTM_GETLINK, NLM_F_REQUEST };
	uint32_t body[] = { 0, RTM_NEWADDR, 0, 0, ATTRIBUTE(IFLA_MTU, 4), 0 };
	struct iovec parts[] = { { &header, 16 }, { body, 24 }, { &(struct nlmsghdr){ 16, NLMSG_NOOP }, 16 } };

	sendmsg(route, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 3 }, 0);
	SHOWS("iov_len: 16}, {iov_base: \"\\x00\\x00\\x00\\x00\\x14\\x00");
	SHOWS("iov_len: 24}, {iov_base: {nlmsg_len: 16, nlmsg_type: NOOP");
	SEND(route, RTM_SETLINK, NLM_F_REQUEST, 0, 1, 0, 0, ATTRIBUTE(IFLA_AF_SPEC, 16), ATTRIBUTE(AF_INET, 12),
	     ATTRIBUTE(IFLA_INET_CONF, 8), ATTRIBUTE(8, 4), 2);
	SHOWS("nlmsg_pid: 4294967294}");
	SHOWS("nla_type: RP_FILTER}, 2]");
	SEND(route, RTM_NEWLINK, NLM_F_REQUEST | NLM_F_CREATE | NLM_F_EXCL, 0, 1, 0, 0, ATTRIBUTE(IFLA_LINKINFO, 8),
	     ATTRIBUTE(IFLA_INFO_KIND, 4), 0x64636261);
	SHOWS("ifi_index: 1, ");
	SHOWS("nla_type: KIND}, \"abcd\"]");
	SEND(route, RTM_GETSTATS, NLM_F_REQUEST, 0, 1, IFLA_STATS_FILTER_BIT(IFLA_STATS_LINK_64));
	SHOWS("filter_mask: LINK_64}");
	SEND(route, RTM_NEWMDB, NLM_F_REQUEST, AF_BRIDGE, 1, ATTRIBUTE(MDBA_SET_ENTRY, 28), 1, 0, inet_addr("239.1.1.1"), 0, 0, 0,
	     htons(ETH_P_IP));
	SHOWS("ENTRY}, {ifindex: 1<lo>, state: TEMPORARY, flags: 0, vid: 0, addr: {u: 239.1.1.1, ");
	SEND(route, RTM_GETNEIGH, NLM_F_REQUEST | NLM_F_DUMP, AF_BRIDGE, 0, 0, 0, ATTRIBUTE(IFLA_MASTER, 4), 7);
	SHOWS("nla_type: MASTER}, 7]");
	SEND(route, RTM_NEWNEIGH, 0, AF_BRIDGE, 1, 0, ATTRIBUTE(NDA_IFINDEX, 4), 1, ATTRIBUTE(NDA_LINK_NETNSID, 4), 0);
	SHOWS("nla_type: IFINDEX}, 1]");
	SEND(route, RTM_NEWNETCONF, 0, AF_INET, ATTRIBUTE(1, 4), -1, 0, 0x04030201);
	SHOWS("nla_type: IFINDEX}, -1], {nla_len: 0, nla_type: UNSPEC}, \"\\x01\\x02\\x03\\x04\"]");
	SEND(netlink(NETLINK_SOCK_DIAG), SOCK_DIAG_BY_FAMILY, 0, AF_UNIX, 0, 0, 0, ATTRIBUTE(UNIX_DIAG_VFS, 8), 5, 254 << 20 | 0x103);
	SHOWS("udiag_vfs_dev: makedev(0xfe, 0x103)");
	SEND(netlink(NETLINK_NETFILTER), NFNL_SUBSYS_NFTABLES << 8, 0, 1);
	SHOWS("nfgen_family: INET,");
}

static void sockets(void)
{
	struct sockaddr_in address = { AF_INET, htons(9), { htonl(INADDR_LOOPBACK) } };
	int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0), udp = socket(AF_INET, SOCK_DGRAM, 0);
	char buffer[] = "stale";

	ioctl(udp, SIOCSIFFLAGS, &(struct ifreq){ .ifr_name = "lo", .ifr_flags = IFF_UP });
	setsockopt(client, IPPROTO_TCP, TCP_CONGESTION, "reno", 4);
	SHOWS("optval: \"reno\", optlen: 4");
	setsockopt(udp, SOL_SOCKET, SO_BINDTODEVICE, "eth0", 4);
	SHOWS("optval: \"eth0\", optlen: 4");
	setsockopt(udp, SOL_SOCKET, SO_MARK, &(uint32_t){ 0x80000001 }, 4);
	SHOWS("optval: [2147483649]");
	setsockopt(udp, IPPROTO_IP, IP_ADD_MEMBERSHIP, &(struct ip_mreqn){ { inet_addr("239.1.1.1") }, { 0 }, 1 }, 12);
	SHOWS("imr_ifindex: 1<lo>}");
	setsockopt(udp, IPPROTO_IP, IP_MULTICAST_IF, &address.sin_addr, 4);
	SHOWS("optval: 127.0.0.1,");
	setsockopt(udp, IPPROTO_IP, IP_TTL, buffer, -1);
	SHOWS("optval: %p, optlen: -1", buffer);
	bind(server, (void *)&address, sizeof(address));
	listen(server, 1);
	connect(client, (void *)&address, sizeof(address));
	send(client, "fresh", 5, 0);
	recv(accept(server, NULL, NULL), buffer, 5, MSG_TRUNC | MSG_WAITALL);
	SHOWS("ubuf: \"\", size: 5");
}

static void programs(void)
{
	struct bpf_insn code[] = { { BPF_ALU64 | BPF_MOV, .imm = 42 }, { BPF_JMP | BPF_EXIT } };
	char log[512] = "stale", packet[64] = "";
	union bpf_attr load = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER, .insn_cnt = 2, .insns = (long)code, .license = (long)"MIT",
				.log_level = 4, .log_size = sizeof(log), .log_buf = (long)log };
	static union bpf_attr run;

	run.test.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, 48);
	SHOWS("log_buf: \"%.12s", log);
	run.test.data_in = (long)packet, run.test.data_size_in = sizeof(packet);
	syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, 40);
	SHOWS("retval: 42,");
}

static void requests(void)
{
	uint32_t lapic[256] = { 0x04030200 }, list[] = { 3, 0 };

	ioctl(-1, _IOW(KVMIO, 0x8f, lapic), lapic);
	SHOWS("KVM_SET_LAPIC, arg: {regs: \"\\x00\\x02\\x03\\x04");
	ioctl(-1, _IOWR(KVMIO, 0x02, uint32_t), list);
	SHOWS("{nmsrs: 3, ...}");
	ioctl(-1, _IOW('d', 0x56, list), list);
	SHOWS("DRM_IOCTL_VMW_UNREF_SHADER, arg: %p)", list);
}

/* Each gets a page of its own that nothing has touched, so BPF sees it only after the call. */
static void *untouched(const void *bytes, size_t size)
{
	int file = memfd_create("input", 0);

	write(file, bytes, size);
	return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
}

static void inputs(int is_paged_in)
{
	void *timeout = untouched(&(struct timeval){ 0, 1 }, 16), *set = untouched(&(uint64_t){ 1 << (SIGUSR1 - 1) }, 8);
	void *offset = untouched(&(uint64_t){ 2 }, 8);
	int ends[2];

	syscall(SYS_select, 0, NULL, NULL, NULL, timeout);
	is_paged_in ? SHOWS("tvp: {tv_sec: 0, tv_usec: 1}") : SHOWS("tvp: %p", timeout);
	syscall(SYS_rt_sigprocmask, SIG_BLOCK, set, set, 8);
	is_paged_in ? SHOWS("nset: [USR1], oset: []") : SHOWS("nset: %p, oset: []", set);
	ioctl(socket(AF_INET, SOCK_DGRAM, 0), SIOCSIFMTU, untouched(&(struct ifreq){ .ifr_name = "lo", .ifr_mtu = 1400 }, 40));
	SHOWS("ifr_mtu: 1400}");
	pipe(ends);
	splice(open("/proc/self/exe", O_RDONLY), offset, ends[1], NULL, 5, 0);
	is_paged_in ? SHOWS("off_in: [2]") : SHOWS("off_in: %p", offset);
}

int main(int argc, char **argv)
{
	messages();
	sockets();
	programs();
	requests();
	inputs(argc > 1 && strstr(argv[1], "ptrace"));
}
