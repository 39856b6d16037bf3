#include "net.h"
#include <netinet/tcp.h>
#include <poll.h>

#define SET(level, name, value, length, text) \
	CHECK(setsockopt, (-1, level, name, value, length), "setsockopt(-1, " #level ", " #name ", " text ", " #length ")")
#define GET(fd, level, name, room, text, ...) \
	(length = room, CHECK(getsockopt, (fd, level, name, value, &length), \
			      "getsockopt(%d, " #level ", " #name ", " text ")", fd, ##__VA_ARGS__))

int main(void)
{
	struct sockaddr_in closed;
	struct ipv6_mreq group = { .ipv6mr_multiaddr.s6_addr = { 0xff, 2, [15] = 1 } };
	int numbers[] = { 1, 2 }, value[8], length, pair[2];
	int tcp = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);

	SET(SOL_SOCKET, SO_REUSEADDR, numbers, 4, "[1]");
	SET(SOL_SOCKET, SO_REUSEADDR, numbers, 8, "[1]");
	SET(SOL_SOCKET, SO_KEEPALIVE, NULL, 4, "NULL");
	SET(SOL_SOCKET, SO_KEEPALIVE, UNMAPPED, 4, UNMAPPED_TEXT);
	SET(SOL_SOCKET, SO_LINGER, numbers, 8, "{l_onoff=1, l_linger=2}");
	SET(SOL_SOCKET, SO_BINDTODEVICE, "lo", 3, "\"lo\\0\"");
	SET(SOL_TCP, TCP_NODELAY, numbers, 4, "[1]");
	SET(SOL_IP, IP_ADD_MEMBERSHIP, numbers, 8, "{imr_multiaddr=inet_addr(\"1.0.0.0\"), imr_interface=inet_addr(\"2.0.0.0\")}");
	SET(SOL_IPV6, IPV6_ADD_MEMBERSHIP, &group, 20, "{inet_pton(AF_INET6, \"ff02::1\", &ipv6mr_multiaddr), ipv6mr_interface=0}");
	CHECK(setsockopt, (-1, SOL_RAW, 1, &(int){ ~9 }, 4), "setsockopt(-1, SOL_RAW, ICMP_FILTER, ~[ICMP_ECHOREPLY ICMP_DEST_UNREACH], 4)");
	CHECK(setsockopt, (-1, SOL_SOCKET, 999, numbers, 4), "setsockopt(-1, SOL_SOCKET, 0x3e7 /* SO_??? */, [1], 4)");
	CHECK(setsockopt, (-1, 999, 1, numbers, 2), "setsockopt(-1, 0x3e7 /* SOL_?? */, 1, \"\\1\\0\", 2)");

	socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
	GET(tcp, SOL_SOCKET, SO_TYPE, 8, "[1], [8 => 4]");
	GET(tcp, SOL_SOCKET, SO_TYPE, 1, "\"\\1\", [1]");
	GET(tcp, SOL_SOCKET, SO_TYPE, 0, "%p, [0]", value);
	GET(tcp, SOL_SOCKET, SO_ERROR, 4, "[0], [4]");
	GET(tcp, SOL_SOCKET, SO_LINGER, 4, "{l_onoff=0}, [4]");
	GET(pair[0], SOL_SOCKET, SO_PEERCRED, 12, "{pid=%d, uid=%d, gid=%d}, [12]", getpid(), getuid(), getgid());
	GET(-1, SOL_TCP, TCP_INFO, 32, "%p, [32]", value);
	loopback_socket(SOCK_STREAM, &closed);
	connect(tcp, (void *)&closed, sizeof closed);
	poll(&(struct pollfd){ tcp, POLLOUT }, 1, -1);
	GET(tcp, SOL_SOCKET, SO_ERROR, 4, "[ECONNREFUSED], [4]");
	CHECK(getsockopt, (tcp, SOL_IP, 64, NULL, UNMAPPED), "getsockopt(%d, SOL_IP, IPT_SO_GET_INFO, NULL, " UNMAPPED_TEXT ")", tcp);
}
