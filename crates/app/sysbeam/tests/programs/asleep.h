/* Waiting for another task to block, however slow the machine is. */
#pragma once
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static inline void wait_until_asleep(pid_t task)
{
	char path[32], stat[512];

	sprintf(path, "/proc/%d/stat", task);
	for (int asleep = 0; !asleep;) {
		int fd = (usleep(100000), open(path, O_RDONLY)), length = read(fd, stat, sizeof(stat) - 1);

		close(fd);
		asleep = length <= 0 || (stat[length] = 0, strstr(stat, ") S "));
	}
}
