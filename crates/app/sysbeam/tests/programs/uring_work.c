/* uring_work plain|sqpoll NOPS: works on the file "data" through io_uring, then makes NOPS empty requests. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static struct io_uring_params params;
static struct io_uring_sqe *entries;
static char *rings;
static int ring;

#define WORD(offset) ((_Atomic unsigned *)(rings + params.offset))
#define SUBMIT(...) submit((struct io_uring_sqe){ __VA_ARGS__ })
#define RUN(...) (SUBMIT(__VA_ARGS__), reap())

static void submit(struct io_uring_sqe entry)
{
	/* The entries are used out of order. */
	unsigned place = *WORD(sq_off.tail) % 8, index = 7 - place;

	entries[index] = entry;
	WORD(sq_off.array)[place] = index;
	++*WORD(sq_off.tail);
	syscall(SYS_io_uring_enter, ring, 1, 0, IORING_ENTER_SQ_WAKEUP, NULL, 0L);
}

static int reap(void)
{
	while (*WORD(cq_off.head) == *WORD(cq_off.tail))
		syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0L);
	int result = ((struct io_uring_cqe *)(rings + params.cq_off.cqes))[*WORD(cq_off.head) % 16].res;

	++*WORD(cq_off.head);
	return result;
}

int main(int argc, char **argv)
{
	struct __kernel_timespec pause = { 0, 50000000 };
	char buffer[16];
	int ends[2];

	params.flags = strcmp(argv[1], "sqpoll") ? 0 : IORING_SETUP_SQPOLL;
	params.sq_thread_idle = 1;
	ring = syscall(SYS_io_uring_setup, 8, &params);
	if (ring < 0)
		return 77;
	rings = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	entries = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
	pipe(ends);

	SUBMIT(IORING_OP_READ, .fd = ends[0], .addr = (long)buffer, .len = 1, .user_data = 1);
	int fd = RUN(IORING_OP_OPENAT, .fd = AT_FDCWD, .addr = (long)"data", .len = 0600, .open_flags = O_RDWR | O_CREAT);

	RUN(IORING_OP_WRITE, IOSQE_ASYNC, .fd = fd, .addr = (long)"hello", .len = 5, .user_data = 2);
	syscall(SYS_io_uring_register, ring, IORING_REGISTER_FILES, &fd, 1);
	RUN(IORING_OP_READ, IOSQE_FIXED_FILE, .fd = 0, .addr = (long)buffer, .len = 16, .user_data = 3);
	RUN(IORING_OP_TIMEOUT, .addr = (long)&pause, .len = 1);
	RUN(IORING_OP_UNLINKAT, .fd = AT_FDCWD, .addr = 8);
	RUN(IORING_OP_CLOSE, .fd = fd);
	write(ends[1], "x", 1);
	reap();
	SUBMIT(IORING_OP_FADVISE, IOSQE_FIXED_FILE | IOSQE_CQE_SKIP_SUCCESS);
	for (int left = atoi(argv[2]); left; left--)
		RUN(IORING_OP_NOP);
	return 0;
}
