/* A write of 2 GiB, 1,024 iovecs, a directory 4,096 deep in mounts and folders, and 2 MiB of
 * arguments. Run it as root in an empty folder. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

int main(void)
{
	static struct iovec pieces[1024];
	static char argument[2048], *arguments[1025];
	size_t size = 2ul << 30;
	char *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	int null = open("/dev/null", O_WRONLY);

	write(null, memset(data, 'w', 2 << 20), size);
	for (int i = 0; i < 1024; i++) {
		pieces[i] = (struct iovec){ data + i, 1 };
		arguments[i] = memset(argument, 'a', sizeof(argument) - 1);
	}
	writev(null, pieces, 1024);
	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL))
		return 1;
	for (int depth = 0; depth < 4096; depth++) {
		mkdir("d", 0700);
		if ((depth % 8 == 0 && mount("none", "d", "tmpfs", 0, NULL)) || chdir("d"))
			return 1;
	}
	lseek(open(".", O_RDONLY), 1, SEEK_SET);
	return execv("/bin/true", arguments);
}
