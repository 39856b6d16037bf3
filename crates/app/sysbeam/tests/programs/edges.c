/* Arguments at the edges: strings that end or begin at a page's edge, junk above an int,
 * a thread that changes CPU within a call, and buffers of a mebibyte. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
	char *pages = mmap(NULL, 3 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *edge = pages + 2 * 4096, *big = malloc(1 << 20);
	int null = open("/dev/null", O_WRONLY);

	munmap(edge, 4096);
	access(strcpy(edge - sizeof("ends-at-edge"), "ends-at-edge"), F_OK);
	access(strcpy(pages + 4096 - 7, "crosses-pages"), F_OK);
	access(strcpy(pages + 4096 - 3, "nul"), F_OK);
	access(memcpy(edge - 7, "no-end!", 7), F_OK);
	syscall(SYS_write, (long)(0x1234567800000000ull | null), "junk", 4);
	syscall(SYS_openat, (long)(0x1234567800000000ull | (unsigned)AT_FDCWD), "junk", (long)(0x1234567800000000ull | O_CLOEXEC));
	for (int i = 0; i < 20; i++) {
		cpu_set_t cpus;

		CPU_ZERO(&cpus);
		CPU_SET(i % 2, &cpus);
		sched_setaffinity(0, sizeof(cpus), &cpus);
	}
	memcpy(memset(big, 'm', 1 << 20) + (1 << 20) - 3, "END", 3);
	return write(null, big, 1 << 20) != 1 << 20;
}
