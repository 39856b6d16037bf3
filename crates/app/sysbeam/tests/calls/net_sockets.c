#include "net.h"
#include <linux/if_alg.h>
#include <linux/if_packet.h>
#include <linux/netlink.h>
#include <linux/vm_sockets.h>

#define ADDRESS(address, length, text) CHECK(connect, (-1, &address, length), "connect(-1, " text ", %d)", (int)(length))

static void making(void)
{
	int pair[2];

	CHECK(socket, (AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 6),
	      "socket(AF_INET, SOCK_STREAM|SOCK_CLOEXEC|SOCK_NONBLOCK, IPPROTO_TCP)");
	CHECK(socket, (AF_INET6, SOCK_DGRAM, 0), "socket(AF_INET6, SOCK_DGRAM, IPPROTO_IP)");
	CHECK(socket, (AF_NETLINK, SOCK_RAW, 0), "socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE)");
	CHECK(socket, (AF_PACKET, 15, htons(3)), "socket(AF_PACKET, 0xf /* SOCK_??? */, htons(ETH_P_ALL))");
	CHECK(socket, (99, SOCK_CLOEXEC, 5), "socket(0x63 /* AF_??? */, SOCK_CLOEXEC, 5)");
	CHECK(socketpair, (AF_UNIX, SOCK_STREAM, 0, pair), "socketpair(AF_UNIX, SOCK_STREAM, 0, [%d, %d])", pair[0], pair[1]);
	CHECK(socketpair, (AF_UNIX, SOCK_DGRAM, 0, UNMAPPED), "socketpair(AF_UNIX, SOCK_DGRAM, 0, " UNMAPPED_TEXT ")");
	CHECK(shutdown, (pair[0], SHUT_WR), "shutdown(%d, SHUT_WR)", pair[0]);
	CHECK(shutdown, (-1, 7), "shutdown(-1, 0x7 /* SHUT_??? */)");
}

static void addresses(void)
{
	struct sockaddr_un path = { AF_UNIX, "a/b" }, abstract = { AF_UNIX, "\0a\0b" };
	struct sockaddr_in inet = { AF_INET, htons(80), { htonl(0xc0000201) } };
	struct sockaddr_in6 inet6 = { AF_INET6, htons(443), htonl(7), .sin6_scope_id = 9 };
	struct sockaddr_nl netlink = { AF_NETLINK, 0, 5, 0x440 };
	struct sockaddr_ll packet = { AF_PACKET, htons(0x800), 0, 1, 1, 9, "abcdefgh" };
	struct sockaddr_vm vsock = { AF_VSOCK, 0, 0x50, -1 };
	struct sockaddr_alg cipher = { AF_ALG, "hash", 0, 0, "sha1" };
	struct sockaddr unknown = { 99, "\1\2" };

	ADDRESS(path, sizeof path, "{sa_family=AF_UNIX, sun_path=\"a/b\"}");
	ADDRESS(path, 4, "{sa_family=AF_UNIX, sun_path=\"a/\"}");
	ADDRESS(path, 2, "{sa_family=AF_UNIX}");
	ADDRESS(abstract, 7, "{sa_family=AF_UNIX, sun_path=@\"a\\0b\\0\"}");
	ADDRESS(inet, 16, "{sa_family=AF_INET, sin_port=htons(80), sin_addr=inet_addr(\"192.0.2.1\")}");
	ADDRESS(inet, 4, "{sa_family=AF_INET, sa_data=\"\\0P\"}");
	inet_pton(AF_INET6, "2001:db8::1", &inet6.sin6_addr);
	ADDRESS(inet6, 28, "{sa_family=AF_INET6, sin6_port=htons(443), sin6_flowinfo=htonl(7), "
			   "inet_pton(AF_INET6, \"2001:db8::1\", &sin6_addr), sin6_scope_id=9}");
	inet_pton(AF_INET6, "::192.0.2.1", &inet6.sin6_addr);
	ADDRESS(inet6, 24, "{sa_family=AF_INET6, sin6_port=htons(443), sin6_flowinfo=htonl(7), "
			   "inet_pton(AF_INET6, \"::192.0.2.1\", &sin6_addr)}");
	ADDRESS(netlink, 12, "{sa_family=AF_NETLINK, nl_pid=5, nl_groups=0x000440}");
	ADDRESS(packet, 20, "{sa_family=AF_PACKET, sll_protocol=htons(ETH_P_IP), sll_ifindex=0, sll_hatype=ARPHRD_ETHER, "
			    "sll_pkttype=PACKET_BROADCAST, sll_halen=9, "
			    "sll_addr=[0x61, 0x62, 0x63, 0x64, 0x65, 0x66, 0x67, 0x68, ...]}");
	ADDRESS(vsock, 16, "{sa_family=AF_VSOCK, svm_cid=VMADDR_CID_ANY, svm_port=0x50, svm_flags=0}");
	ADDRESS(cipher, 88, "{sa_family=AF_ALG, salg_type=\"hash\", salg_feat=0, salg_mask=0, salg_name=\"sha1\"}");
	ADDRESS(unknown, 5, "{sa_family=0x63 /* AF_??? */, sa_data=\"\\1\\2\\0\"}");
	CHECK(connect, (-1, &inet, -1), "connect(-1, %p, -1)", &inet);
	CHECK(connect, (-1, NULL, 16), "connect(-1, NULL, 16)");
	CHECK(bind, (-1, UNMAPPED, 16), "bind(-1, " UNMAPPED_TEXT ", 16)");
	CHECK(bind, (-1, at_page_end(&path, 5), 5), "bind(-1, {sa_family=AF_UNIX, sun_path=\"a/b\"}, 5)");
}

static void connecting(void)
{
	struct sockaddr_in server_address, client_address, got;
	int server = loopback_socket(SOCK_STREAM | SOCK_NONBLOCK, &server_address);
	int client = loopback_socket(SOCK_STREAM, &client_address);
	int server_port = ntohs(server_address.sin_port), client_port = ntohs(client_address.sin_port), length = 16;

	CHECK(listen, (server, 5), "listen(%d, 5)", server);
	CHECK(accept, (server, &got, &length), "accept(%d, %p, [16])", server, &got);
	CHECK(accept, (server, NULL, NULL), "accept(%d, NULL, NULL)", server);
	CHECK(accept4, (-1, &got, UNMAPPED, 1), "accept4(-1, %p, " UNMAPPED_TEXT ", 0x1 /* SOCK_??? */)", &got);
	CHECK(connect, (client, &server_address, 16), "connect(%d, " INET_TEXT ", 16)", client, server_port);
	fcntl(server, F_SETFL, 0);
	length = 100;
	CHECK(accept4, (server, at_page_end(&got, 16), &length, SOCK_CLOEXEC),
	      "accept4(%d, " INET_TEXT ", [100 => 16], SOCK_CLOEXEC)", server, client_port);
	CHECK(getsockname, (client, &got, &length), "getsockname(%d, " INET_TEXT ", [16])", client, client_port);
	CHECK(getpeername, (client, &got, &length), "getpeername(%d, " INET_TEXT ", [16])", client, server_port);
	length = 2;
	CHECK(getpeername, (client, &got, &length), "getpeername(%d, {sa_family=AF_INET}, [2 => 16])", client);
	CHECK(getsockname, (client, NULL, &length), "getsockname(%d, NULL, %p)", client, &length);
}

int main(void)
{
	making();
	addresses();
	connecting();
}
