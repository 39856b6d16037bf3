/* Checks of sending and receiving that hold in every ABI. */
#include "net.h"

#define NO_NAME "msg_name=NULL, msg_namelen=0, "
#define IOV(text, length) "msg_iov=[{iov_base=\"" text "\", iov_len=" #length "}], msg_iovlen=1, "
#define NO_CONTROL "msg_controllen=0, msg_flags=0"

static void datagrams(void)
{
	struct sockaddr_in own, from[2];
	int fd = loopback_socket(SOCK_DGRAM, &own), port = ntohs(own.sin_port), length = sizeof from;
	char buffer[16];
	struct iovec parts[] = { { buffer, 3 }, { buffer + 3, 4 }, { buffer + 7, 1 } };
	struct msghdr message = { from, sizeof from, parts, 3 };

	CHECK(sendto, (fd, "hello", 5, MSG_NOSIGNAL, &own, 16), "sendto(%d, \"hello\", 5, MSG_NOSIGNAL, " INET_TEXT ", 16)", fd, port);
	CHECK(sendto, (-1, UNMAPPED, 5, 0x800000, NULL, 0), "sendto(-1, " UNMAPPED_TEXT ", 5, 0x800000 /* MSG_??? */, NULL, 0)");
	CHECK(recvfrom, (fd, buffer, 3, MSG_PEEK | MSG_TRUNC, from, &length),
	      "recvfrom(%d, \"hel\", 3, MSG_PEEK|MSG_TRUNC, " INET_TEXT ", [32 => 16])", fd, port);
	CHECK(recvfrom, (fd, buffer, 9, MSG_PEEK, NULL, NULL), "recvfrom(%d, \"hello\", 9, MSG_PEEK, NULL, NULL)", fd);
	CHECK(recvmsg, (fd, &message, 0),
	      "recvmsg(%d, {msg_name=" INET_TEXT ", msg_namelen=32 => 16, msg_iov=[{iov_base=\"hel\", iov_len=3}, "
	      "{iov_base=\"lo\", iov_len=4}, {iov_base=\"\", iov_len=1}], msg_iovlen=3, " NO_CONTROL "}, 0)", fd, port);
	CHECK(recvmsg, (fd, &message, MSG_DONTWAIT), "recvmsg(%d, {msg_namelen=16}, MSG_DONTWAIT)", fd);
	CHECK(recvmsg, (fd, UNMAPPED, 0), "recvmsg(%d, " UNMAPPED_TEXT ", 0)", fd);
	CHECK(recvfrom, (-1, buffer, 9, 0, from, &length), "recvfrom(-1, %p, 9, 0, %p, [16])", buffer, from);
	CHECK(sendmsg, (fd, NULL, 0), "sendmsg(%d, NULL, 0)", fd);
}

static void batches(int from, int to)
{
	char buffers[2][8];
	struct iovec text = { "abc", 3 }, rooms[] = { { buffers[0], 8 }, { buffers[1], 2 } };
	struct mmsghdr sent[] = { { { NULL, 0, &text, 1 } }, { { NULL, 0, &text, 1 } }, { { NULL, 0, UNMAPPED, 1 } } };
	struct mmsghdr got[3] = { { { NULL, 0, rooms, 1 } }, { { NULL, 0, rooms + 1, 1 } } };
	struct timespec timeout = { 500, 2 };

	CHECK(sendmmsg, (from, sent, 3, 0),
	      "sendmmsg(%d, [{msg_hdr={" NO_NAME IOV("abc", 3) NO_CONTROL "}, msg_len=3}, "
	      "{msg_hdr={" NO_NAME IOV("abc", 3) NO_CONTROL "}, msg_len=3}, "
	      "{msg_hdr={" NO_NAME "msg_iov=" UNMAPPED_TEXT ", msg_iovlen=1, " NO_CONTROL "}}], 3, 0)", from);
	CHECK(sendmmsg, (-1, sent, 1, 0), "sendmmsg(-1, [{msg_hdr={" NO_NAME IOV("abc", 3) NO_CONTROL "}}], 1, 0)");
	CHECK(sendmmsg, (-1, NULL, 1, 0), "sendmmsg(-1, NULL, 1, 0)");
	CHECK(recvmmsg, (to, got, 3, MSG_DONTWAIT, &timeout),
	      "recvmmsg(%d, [{msg_hdr={" NO_NAME IOV("abc", 8) NO_CONTROL "}, msg_len=3}, "
	      "{msg_hdr={" NO_NAME IOV("ab", 2) "msg_controllen=0, msg_flags=MSG_TRUNC}, msg_len=2}], 3, MSG_DONTWAIT, "
	      "{tv_sec=500, tv_nsec=2}) = 2 (left {tv_sec=%ld, tv_nsec=%ld})", to, timeout.tv_sec, timeout.tv_nsec);
	CHECK(recvmmsg, (to, got, 3, MSG_DONTWAIT, NULL), "recvmmsg(%d, %p, 3, MSG_DONTWAIT, NULL)", to, got);
}

static void control(int from, int to)
{
	long room[32] = {};
	char buffer[4];
	struct iovec text = { "x", 1 }, into = { buffer, 4 };
	struct msghdr message = { NULL, 0, &text, 1, room };
	struct in_pktinfo info = { 0, { htonl(0xc0000201) }, { htonl(0xc0000202) } };

	add_control(&message, SOL_SOCKET, SCM_RIGHTS, (int[]){ 0, 2 }, 8);
	CHECK(sendmsg, (from, &message, 0),
	      "sendmsg(%d, {" NO_NAME IOV("x", 1) "msg_control=[{cmsg_len=%zu, cmsg_level=SOL_SOCKET, cmsg_type=SCM_RIGHTS, "
	      "cmsg_data=[0, 2]}], msg_controllen=%zu, msg_flags=0}, 0)", from, CMSG_LEN(8), CMSG_SPACE(8));

	setsockopt(to, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, 4);
	send(from, "y", 1, 0);
	recv(to, buffer, 1, 0);
	message = (struct msghdr){ NULL, 0, &into, 1, room, sizeof room };
	CHECK(recvmsg, (to, &message, 0),
	      "recvmsg(%d, {" NO_NAME IOV("y", 4) "msg_control=[{cmsg_len=%zu, cmsg_level=SOL_SOCKET, cmsg_type=SCM_CREDENTIALS, "
	      "cmsg_data={pid=%d, uid=%d, gid=%d}}], msg_controllen=%zu, msg_flags=0}, 0)",
	      to, CMSG_LEN(12), getpid(), getuid(), getgid(), CMSG_SPACE(12));

	message = (struct msghdr){ .msg_control = room };
	add_control(&message, SOL_IP, IP_PKTINFO, &info, sizeof info);
	add_control(&message, SOL_SOCKET, SCM_CREDENTIALS, "ab", 2);
	add_control(&message, 999, 1, "", 0);
	CHECK(sendmsg, (-1, &message, 0),
	      "sendmsg(-1, {" NO_NAME "msg_iov=NULL, msg_iovlen=0, msg_control=[{cmsg_len=%zu, cmsg_level=SOL_IP, "
	      "cmsg_type=IP_PKTINFO, cmsg_data={ipi_ifindex=0, ipi_spec_dst=inet_addr(\"192.0.2.1\"), "
	      "ipi_addr=inet_addr(\"192.0.2.2\")}}, {cmsg_len=%zu, cmsg_level=SOL_SOCKET, cmsg_type=SCM_CREDENTIALS, "
	      "cmsg_data=\"\\x61\\x62\"}, {cmsg_len=%zu, cmsg_level=0x3e7 /* SOL_??? */, cmsg_type=0x1}], "
	      "msg_controllen=%zu, msg_flags=0}, 0)", CMSG_LEN(12), CMSG_LEN(2), CMSG_LEN(0), message.msg_controllen);
}

static void check_messages(void)
{
	int pair[2];

	socketpair(AF_UNIX, SOCK_DGRAM, 0, pair);
	datagrams();
	batches(pair[0], pair[1]);
	control(pair[0], pair[1]);
}
