/* Moves a secret by every kind of read and write. */
#define _GNU_SOURCE
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

int main(void)
{
	static char secret[] = "hunter2-hunter2", back[16];
	struct iovec from = { secret, 16 }, to = { back, 16 };
	struct mmsghdr sent = { { .msg_iov = &from, .msg_iovlen = 1 } };
	struct mmsghdr got = { { .msg_iov = &to, .msg_iovlen = 1 } };
	int file = memfd_create("shown", 0), pair[2];

	socketpair(AF_UNIX, SOCK_DGRAM, 0, pair);
	write(pair[0], secret, 16), read(pair[1], back, 16);
	writev(pair[0], &from, 1), readv(pair[1], &to, 1);
	send(pair[0], secret, 16, 0), recv(pair[1], back, 16, 0);
	sendmsg(pair[0], &sent.msg_hdr, 0), recvmsg(pair[1], &got.msg_hdr, 0);
	sendmmsg(pair[0], &sent, 1, 0), recvmmsg(pair[1], &got, 1, 0, 0);
	pwrite(file, secret, 16, 0), pread(file, back, 16, 0);
	process_vm_readv(getpid(), &to, 1, &from, 1, 0);
	return access("/a/path/that/stays", F_OK) == 0;
}
