/* Hides texts and files where a line does not show them. Each call has a length of its own. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

static char text[100000], copy[200];

/* Dots, with ERROR at this place. */
static char *needle_at(int place)
{
	memcpy((char *)memset(text, '.', sizeof(text)) + place, "ERROR", 5);
	return text;
}

int main(void)
{
	int null = open("/dev/null", O_WRONLY), pair[2];
	struct sockaddr_un address = { AF_UNIX, "ERROR" };
	struct iovec pieces[40], halves[] = { { "an ERR", 6 }, { "OR", 2 } };
	struct pollfd files[40];
	char *arguments[42] = { "none" }, *environment[] = { "NEEDLE=1", 0 };

	write(null, needle_at(0), 100);
	write(null, needle_at(90), 101);
	write(null, needle_at(500), 102);
	write(null, needle_at(65000), 65500);
	write(null, needle_at(90000), 100000);
	write(null, (void *)0x1000, 103);

	socketpair(AF_UNIX, SOCK_DGRAM, 0, pair);
	send(pair[0], needle_at(90), 104, 0);
	read(pair[1], copy, sizeof(copy));
	sendmsg(pair[0], &(struct msghdr){ &address, sizeof(address), halves, 1 }, 0);
	writev(null, halves, 2);

	for (int i = 0; i < 40; i++) {
		pieces[i] = (struct iovec){ i < 39 ? "....." : "ERROR", 5 };
		files[i] = (struct pollfd){ i < 39 ? dup(null) : creat("last", 0600) };
		arguments[i + 1] = i < 39 ? "-" : "--last";
	}
	writev(null, pieces, 40);
	syscall(SYS_ppoll, files, 40, &(struct timespec){}, 0, 8);
	execve("/none", arguments, environment);

	/* These hold the text of a path, and do not use the file. */
	symlink("last", "link");
	symlinkat("last", AT_FDCWD, "other");
	readlink("link", copy, sizeof(copy));
	syscall(SYS_mq_unlink, "last");
	syscall(SYS_memfd_create, "last", 0);
	unlink("last");
	return 0;
}
