/* Makes the same calls at the same addresses on every run: it is static, and has no start-up code. */
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define CALL(name, a, b, c) syscall(SYS_##name, (long)(a), (long)(b), (long)(c), 0L, 0L, 0L)

static char large[200000], line[16];
static struct iovec parts[] = { { "first ", 6 }, { "second\n", 7 } };

void _start(void)
{
	long out = CALL(openat, AT_FDCWD, "/dev/null", O_WRONLY);
	long in = CALL(openat, AT_FDCWD, "/dev/zero", O_RDONLY);

	CALL(write, out, "a \"quoted\"\ttext\n\377", 17);
	CALL(writev, out, parts, 2);
	CALL(read, in, line, sizeof(line));
	for (unsigned i = 0; i < sizeof(large); i++)
		large[i] = 'a' + i % 26;
	CALL(write, out, large, sizeof(large));
	CALL(close, in, 0, 0);
	CALL(close, out, 0, 0);
	CALL(exit_group, 7, 0, 0);
}
