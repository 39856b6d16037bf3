/* Runs a copy of itself from a memfd. The empty path that fexecve passes lies in a page that nothing
 * has touched, and a correct trace shows it: execveat(N, "", ["copy", "second"], ..., AT_EMPTY_PATH). */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc > 1)
		return 0;
	int self = open("/proc/self/exe", O_RDONLY), copy = memfd_create("copy", MFD_CLOEXEC);
	char *empty = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	while (sendfile(copy, self, NULL, 1 << 20) > 0)
		;
	return syscall(SYS_execveat, copy, empty, (char *[]){ "copy", "second", NULL }, environ, AT_EMPTY_PATH);
}
