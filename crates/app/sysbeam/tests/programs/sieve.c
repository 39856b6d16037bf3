/* Calls for filters to choose among. It works in the current directory. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static void use_files(void)
{
	char bytes[200] = "GET /index.html";

	mkdir("dir", 0777);
	symlink("dir/wanted", "link");
	int other = open("other", O_WRONLY | O_CREAT, 0600), directory = open("dir", O_RDONLY);
	int wanted = openat(directory, "../dir/.//wanted", O_RDWR | O_CREAT, 0644);

	write(other, bytes, 1);
	write(other, bytes + 1, 150);
	write(wanted, bytes, 101);
	access("dir/../dir/wanted", X_OK);
	write(dup(open("link", O_WRONLY)), bytes, 3);
	rename("dir/wanted", "moved");
	write(wanted, bytes, 4);
	close(wanted);
	write(-1, bytes, 5);
}

/* A socket that is bound but does not listen refuses connections. */
static void fail_to_connect(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	int server = socket(AF_INET, SOCK_STREAM, 0), value;
	struct pollfd client = { socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), POLLOUT };

	bind(server, (void *)&address, size);
	getsockname(server, (void *)&address, &size);
	connect(client.fd, (void *)&address, size);
	poll(&client, 1, -1);
	size = sizeof(value);
	getsockopt(client.fd, SOL_SOCKET, SO_TYPE, &value, &size);
	getsockopt(client.fd, SOL_SOCKET, SO_ERROR, &value, &size);
	getsockopt(client.fd, SOL_SOCKET, SO_ERROR, &value, &size);
}

int main(void)
{
	int ends[2];

	use_files();
	fail_to_connect();
	pipe(ends);
	nanosleep(&(struct timespec){ 0, 300000000 }, NULL);
	poll(&(struct pollfd){ ends[0], POLLIN }, 1, 300);
	prctl(PR_SET_NAME, "a rather long name");
	getppid();
	return 0;
}
