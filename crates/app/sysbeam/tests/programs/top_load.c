/* Makes a known number of calls on the file argv[1], then writes to it until it is ended. */
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int fd = open(argv[1], O_WRONLY | O_CREAT, 0600);

	prctl(PR_SET_NAME, "load\033[2J");
	for (int i = 0; i < 5000; i++)
		fchdir(fd);
	write(1, "over the view\n", 14);
	for (;; usleep(10000))
		pwrite(fd, "tick", 4, 0);
}
