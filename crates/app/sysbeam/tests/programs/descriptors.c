/* Uses descriptors of every kind while their names change. Each lseek's offset says which
 * use it is. Run it in an empty folder. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static void use(int fd, int which)
{
	lseek(fd, which, SEEK_SET);
}

int main(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_un local = { AF_UNIX, "socket" };
	socklen_t length = sizeof(address);
	int ends[2];

	mkdir("a", 0700);
	int fd = open("a/file", O_CREAT | O_RDWR, 0600);
	use(fd, 1);
	rename("a/file", "a/other");
	use(fd, 2);
	rename("a", "b");
	use(fd, 3);
	unlink("b/other");
	use(fd, 4);
	pipe(ends);
	use(ends[0], 5);
	use(eventfd(0, 0), 6);
	use(memfd_create("scratch", 0), 7);
	use(open("/proc/self/ns/net", O_RDONLY), 8);

	int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
	use(server, 9);
	bind(server, (void *)&address, length);
	listen(server, 1);
	use(server, 10);
	getsockname(server, (void *)&address, &length);
	connect(client, (void *)&address, length);
	use(client, 11);
	fd = socket(AF_UNIX, SOCK_STREAM, 0);
	bind(fd, (void *)&local, sizeof(local));
	use(fd, 12);
	socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
	use(ends[0], 13);
	printf("%d", ntohs(address.sin_port));
	return 0;
}
