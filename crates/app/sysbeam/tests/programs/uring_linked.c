/* Chains of io_uring's requests, registered files, unknown opcodes and a full completion queue. */
#include "uring.h"

int main(void)
{
	struct __kernel_timespec soon = { .tv_nsec = 20000000 };
	int ends[2], none[2] = { -1, -1 }, zero = open("/dev/zero", O_RDONLY);
	char buffer[64] = "stale";

	set_up();
	if (pipe(ends) || syscall(SYS_io_uring_register, ring, IORING_REGISTER_FILES, none, 2))
		return 1;
	ADD(IORING_OP_READ, IOSQE_IO_LINK, .fd = ends[0], .addr = (long)buffer, .len = 8, .user_data = 1);
	ADD(IORING_OP_LINK_TIMEOUT, .addr = (long)&soon, .len = 1, .user_data = 2);
	run(2);
	ADD(IORING_OP_OPENAT, IOSQE_IO_LINK, .fd = AT_FDCWD, .addr = (long)"link-marker", .user_data = 3);
	ADD(IORING_OP_WRITE, .fd = ends[1], .addr = (long)"never", .len = 5, .user_data = 4);
	run(2);
	ADD(IORING_OP_OPENAT, IOSQE_IO_LINK, .fd = AT_FDCWD, .addr = (long)"/dev/null", .open_flags = O_WRONLY, .file_index = 2, .user_data = 5);
	ADD(IORING_OP_WRITE, IOSQE_IO_LINK | IOSQE_FIXED_FILE, .fd = 1, .addr = (long)"direct", .len = 6, .user_data = 6);
	ADD(IORING_OP_CLOSE, .file_index = 2, .user_data = 7);
	run(3);
	ADD(IORING_OP_READ, .fd = 999, .addr = (long)buffer, .len = 8, .user_data = 8);
	ADD(IORING_OP_OPENAT, .fd = AT_FDCWD, .user_data = 9);
	run(2);

	/* What is written is not what the buffer holds at the submission. */
	ADD(IORING_OP_READ, IOSQE_IO_LINK, .fd = zero, .addr = (long)buffer, .len = 5, .user_data = 10);
	ADD(IORING_OP_NOP, IOSQE_IO_LINK);
	ADD(IORING_OP_WRITE, .fd = ends[1], .addr = (long)buffer, .len = 5, .user_data = 11);
	run(3);
	ADD(IORING_OP_OPENAT, .fd = AT_FDCWD, .addr = (long)"/dev/null", .file_index = IORING_FILE_INDEX_ALLOC, .user_data = 12);
	ADD(120, .user_data = 13);
	ADD(200, .user_data = 14);
	run(3);

	/* The last 8 do not fit the completion queue. */
	for (int length = 1; length <= 40; length++) {
		ADD(IORING_OP_READ, .fd = zero, .addr = (long)buffer, .len = length, .user_data = 15);
		if (length % 10 == 0)
			run(0);
	}
	run(40);
	return 0;
}
