#include "check.h"

int main(void)
{
	uint32_t parameters[30] = {}, limits[2] = {};
	uint64_t signals = 2, timeout[] = { 1, 2 }, extended[] = { 0, 8, (uintptr_t)timeout };
	int files[] = { 0, -1 }, ring;

	ring = RAW(io_uring_setup, 4, parameters);
	memset(parameters, 0, sizeof parameters);
	if (ring >= 0) {
		CHECK(io_uring_setup, (4, parameters),
		      "io_uring_setup(4, {flags=0, sq_thread_cpu=0, sq_thread_idle=0, sq_entries=4, cq_entries=8, "
		      "features=IORING_FEAT_SINGLE_MMAP|<*>, sq_off={head=0, <*>, user_addr=0}, cq_off={head=<*>, user_addr=0}})");
		CHECK(io_uring_register, (ring, 19, limits, 2),
		      "io_uring_register(%d, IORING_REGISTER_IOWQ_MAX_WORKERS, [[IO_WQ_BOUND]=0, [IO_WQ_UNBOUND]=0] => "
		      "[[IO_WQ_BOUND]=%u, [IO_WQ_UNBOUND]=%u], 2)", ring, limits[0], limits[1]);
		CHECK(io_uring_register, (ring, 8, (char[24]){}, 1),
		      "io_uring_register(%d, IORING_REGISTER_PROBE, {last_op=<*>, ops_len=1, "
		      "ops=[{op=IORING_OP_NOP, flags=IO_URING_OP_SUPPORTED}]}, 1)", ring);
	}
	CHECK(io_uring_setup, (0, (&(uint32_t[30]){ [2] = 32 | 1 << 30, [6] = 7 })),
	      "io_uring_setup(0, {flags=IORING_SETUP_ATTACH_WQ|0x40000000, sq_thread_cpu=0, sq_thread_idle=0, wq_fd=7})");
	CHECK(io_uring_setup, (1, NULL), "io_uring_setup(1, NULL)");
	CHECK(io_uring_setup, (1, UNMAPPED), "io_uring_setup(1, " UNMAPPED_TEXT ")");
	CHECK(io_uring_enter, (-1, 1, 2, 1, &signals, 8), "io_uring_enter(-1, 1, 2, IORING_ENTER_GETEVENTS, [INT], 8)");
	CHECK(io_uring_enter, (-1, 0, 0, 8, extended, 24),
	      "io_uring_enter(-1, 0, 0, IORING_ENTER_EXT_ARG, {sigmask=NULL, sigmask_sz=8, min_wait_usec=0, ts={tv_sec=1, tv_nsec=2}}, 24)");
	CHECK(io_uring_enter, (-1, 0, 0, 1 << 30, UNMAPPED, 8), "io_uring_enter(-1, 0, 0, 0x40000000 /* IORING_ENTER_??? */, " UNMAPPED_TEXT ", 8)");
	CHECK(io_uring_register, (-1, 2, files, 2), "io_uring_register(-1, IORING_REGISTER_FILES, [0, -1], 2)");
	CHECK(io_uring_register, (-1, 99, NULL, 0), "io_uring_register(-1, 0x63 /* IORING_REGISTER_??? */, NULL, 0)");
}
