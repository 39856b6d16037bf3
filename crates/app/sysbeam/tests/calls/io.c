#include "check.h"

int main(void)
{
	int ends[2];
	char buffer[64];

	CHECK(pipe2, (ends, O_CLOEXEC), "pipe2([%d, %d], O_CLOEXEC)", ends[0], ends[1]);
	CHECK(pipe2, (ends, O_CLOEXEC | 0x40000000), "pipe2(%p, O_CLOEXEC|0x40000000)", ends);
	CHECK(write, (ends[1], at_page_end("edge", 4), 4), "write(%d, \"edge\", 4)", ends[1]);
	CHECK(write, (ends[1], NULL, 1), "write(%d, NULL, 1)", ends[1]);
	CHECK(write, (ends[1], UNMAPPED, 1), "write(%d, " UNMAPPED_TEXT ", 1)", ends[1]);
	CHECK(read, (ends[0], buffer, sizeof(buffer)), "read(%d, \"edge\", 64)", ends[0]);
	CHECK(lseek, (ends[0], -1, 99), "lseek(%d, -1, 0x63 /* SEEK_??? */)", ends[0]);
	CHECK(getppid, (), "getppid()");
	return 0;
}
