/* As cold_exec, but the array of arguments lies in the untouched mapping too. */
#define _GNU_SOURCE
#include <sys/mman.h>
#include <unistd.h>

int main(void)
{
	char *place = (char *)0x10000000;
	struct { char text[32], *argv[3]; } image = { "/bin/true\0cold-list-marker", { place, place + 10, NULL } };
	int fd = memfd_create("cold", MFD_CLOEXEC);

	if (write(fd, &image, sizeof(image)) < 0 || mmap(place, 4096, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) != place)
		return 1;
	return execv(place, (char **)(place + 32));
}
