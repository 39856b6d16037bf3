#include "net.h"
#include <linux/netlink.h>
#include <linux/rtnetlink.h>

#define HEADER(length, type, flags) "{nlmsg_len=" #length ", nlmsg_type=" type ", nlmsg_flags=" flags ", nlmsg_seq=1, nlmsg_pid=0}"
#define NOOP HEADER(16, "NLMSG_NOOP", "NLM_F_REQUEST")
/* The address is too short, so the kernel acts on none of these messages. */
#define SHOWS(fd, data, length, text) \
	CHECK(sendto, (fd, data, length, 0, &own, 2), "sendto(%d, " text ", " #length ", 0, {sa_family=AF_NETLINK}, 2)", fd)

static struct sockaddr_nl own = { AF_NETLINK };

static int bound(int protocol)
{
	int fd = socket(AF_NETLINK, SOCK_RAW, protocol);

	bind(fd, (void *)&own, sizeof own);
	return fd;
}

int main(void)
{
	int route = bound(NETLINK_ROUTE), other = bound(NETLINK_USERSOCK);
	struct nlmsghdr two[] = { { 16, NLMSG_NOOP, NLM_F_REQUEST | NLM_F_ACK, 1 }, { 16, NLMSG_NOOP, NLM_F_REQUEST, 1 } };
	struct { struct nlmsghdr header; struct ifaddrmsg body; struct rtattr local; char address[4]; struct rtattr label; char name[4]; }
		address = { { 40, RTM_NEWADDR, NLM_F_CREATE, 1 }, { AF_INET, 8, IFA_F_PERMANENT, RT_SCOPE_HOST },
			    { 8, IFA_LOCAL }, { 127, 0, 0, 1 }, { 7, IFA_LABEL }, "lo" };
	struct { struct nlmsghdr header; int number; } dump = { { 20, RTM_GETADDR, NLM_F_REQUEST | NLM_F_DUMP, 1 } },
						       done = { { 20, NLMSG_DONE, NLM_F_MULTI, 1 } };
	char buffer[256];
	struct iovec room = { buffer, sizeof buffer };
	struct msghdr message = { NULL, 0, &room, 1 };

	CHECK(sendto, (route, two, 16, 0, NULL, 0), "sendto(%d, " HEADER(16, "NLMSG_NOOP", "NLM_F_REQUEST|NLM_F_ACK") ", 16, 0, NULL, 0)", route);
	CHECK(recvfrom, (route, buffer, 16, MSG_PEEK, NULL, NULL),
	      "recvfrom(%d, {nlmsg_len=36, nlmsg_type=NLMSG_ERROR, nlmsg_flags=NLM_F_CAPPED, nlmsg_seq=1, nlmsg_pid=<*>}, 16, MSG_PEEK, NULL, NULL)", route);
	CHECK(recvmsg, (route, &message, 0),
	      "recvmsg(%d, {msg_name=NULL, msg_namelen=0, msg_iov=[{iov_base=[{nlmsg_len=36, nlmsg_type=NLMSG_ERROR, <*>}, {error=0, msg="
	      HEADER(16, "NLMSG_NOOP", "NLM_F_REQUEST|NLM_F_ACK") "}], iov_len=256}], msg_iovlen=1, msg_controllen=0, msg_flags=0}, 0)", route);

	two[0] = two[1];
	SHOWS(route, two, 32, "[" NOOP ", " NOOP "]");
	SHOWS(route, "abc", 3, "\"\\x61\\x62\\x63\"");
	SHOWS(route, UNMAPPED, 16, UNMAPPED_TEXT);
	SHOWS(route, &done, 20, "[" HEADER(20, "NLMSG_DONE", "NLM_F_MULTI") ", 0]");
	SHOWS(route, &dump, 20, "[" HEADER(20, "RTM_GETADDR", "NLM_F_REQUEST|NLM_F_DUMP") ", {ifa_family=AF_UNSPEC, ...}]");
	SHOWS(other, &dump, 20, "[" HEADER(20, "0x16 /* NLMSG_??? */", "NLM_F_REQUEST|0x300") ", \"\\x00\\x00\\x00\\x00\"]");
	SHOWS(route, &address, 40,
	      "[" HEADER(40, "RTM_NEWADDR", "NLM_F_CREATE") ", {ifa_family=AF_INET, ifa_prefixlen=8, ifa_flags=IFA_F_PERMANENT, "
	      "ifa_scope=RT_SCOPE_HOST, ifa_index=0}, [[{nla_len=8, nla_type=IFA_LOCAL}, inet_addr(\"127.0.0.1\")], "
	      "[{nla_len=7, nla_type=IFA_LABEL}, \"lo\"]]]");
	two[0].nlmsg_len = 0;
	SHOWS(route, two, 16, HEADER(0, "NLMSG_NOOP", "NLM_F_REQUEST"));
}
