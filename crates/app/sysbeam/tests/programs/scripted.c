/* Makes a few known calls, and calls a function that a uprobe can watch. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

__attribute__((noipa)) long triple(long number)
{
	return 3 * number;
}

int main(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	char directory[] = "/nowhere/new", from[] = "/nowhere/a", to[] = "/nowhere/b", byte = 'x';
	char long_path[400] = "/nowhere/";
	struct iovec piece = { &byte, 1 };
	struct msghdr message = { .msg_iov = &piece, .msg_iovlen = 1 };
	struct timespec moment = { 0, 1234 };
	int pair[2];

	syscall(SYS_mkdir, directory, 0750);
	memset(long_path + 9, 'x', 300);
	syscall(SYS_mkdir, long_path, 0750);
	syscall(SYS_rename, from, to);
	bind(socket(AF_INET, SOCK_STREAM, 0), (void *)&address, sizeof(address));
	socketpair(AF_UNIX, SOCK_DGRAM, 0, pair);
	sendmsg(pair[0], &message, 0);
	recvmsg(pair[1], &message, 0);
	openat(AT_FDCWD, from, O_WRONLY | O_CREAT, 0640);
	nanosleep(&moment, NULL);
	for (long number = 1; number <= 3; number++)
		triple(number);
	return 0;
}
