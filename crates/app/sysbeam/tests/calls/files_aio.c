#include "check.h"
#include <linux/aio_abi.h>
#include <sys/uio.h>

#define SUBMIT(text, ...) \
	CHECK(io_submit, (0, 1, blocks), "io_submit(NULL, 1, [{aio_data=0, aio_lio_opcode=" text "}])", ##__VA_ARGS__)

int main(void)
{
	aio_context_t context = 0;
	struct iovec part = { "abc", 3 };
	struct io_event events[2];
	int fd = RAW(memfd_create, "x", 0);
	struct iocb block = { .aio_data = 17, .aio_lio_opcode = IOCB_CMD_PWRITE, .aio_fildes = fd, .aio_buf = (long)"abc",
			      .aio_nbytes = 3, .aio_offset = 5 };
	void *blocks[] = { &block, NULL, UNMAPPED };
	long none[] = { 0, 0 }, interrupt = 2, mask[] = { (long)&interrupt, 8 };

	CHECK(io_setup, (4, UNMAPPED), "io_setup(4, 0x1000)");
	CHECK(io_setup, (4, &context), "io_setup(4, [%#lx])", context);
	CHECK(io_submit, (context, 3, blocks),
	      "io_submit(%#lx, 3, [{aio_data=0x11, aio_lio_opcode=IOCB_CMD_PWRITE, aio_fildes=%d, aio_buf=\"abc\", aio_nbytes=3, "
	      "aio_offset=5}, NULL, 0x1000])", context, fd);
	CHECK(io_getevents, (context, 1, 2, events, NULL),
	      "io_getevents(%#lx, 1, 2, [{data=0x11, obj=%p, res=3, res2=0}], NULL)", context, &block);
	CHECK(io_getevents, (0, 1, 2, events, none), "io_getevents(NULL, 1, 2, %p, {tv_sec=0, tv_nsec=0})", events);
	CHECK(io_pgetevents, (context, 0, 2, events, none, mask),
	      "io_pgetevents(%#lx, 0, 2, [], {tv_sec=0, tv_nsec=0}, {sigmask=[INT], sigsetsize=8})", context);
	CHECK(io_cancel, (context, &block, events),
	      "io_cancel(%#lx, {aio_data=0x11, aio_lio_opcode=IOCB_CMD_PWRITE, aio_fildes=%d}, %p)", context, fd, events);
	CHECK(io_destroy, (context), "io_destroy(%#lx)", context);
	CHECK(io_submit, (0, -1, blocks), "io_submit(NULL, -1, %p)", blocks);

	block = (struct iocb){ .aio_buf = (long)&part, .aio_nbytes = 1, .aio_reqprio = 3 };
	SUBMIT("IOCB_CMD_PREAD, aio_reqprio=3, aio_fildes=0, aio_buf=%p, aio_nbytes=1, aio_offset=0", &part);
	block.aio_lio_opcode = IOCB_CMD_PREADV, block.aio_reqprio = 0;
	SUBMIT("IOCB_CMD_PREADV, aio_fildes=0, aio_buf=[{iov_base=%p, iov_len=3}], aio_offset=0", part.iov_base);
	block.aio_lio_opcode = IOCB_CMD_PWRITEV;
	SUBMIT("IOCB_CMD_PWRITEV, aio_fildes=0, aio_buf=[{iov_base=\"abc\", iov_len=3}], aio_offset=0");
	block.aio_lio_opcode = IOCB_CMD_POLL, block.aio_buf = 1, block.aio_flags = IOCB_FLAG_RESFD, block.aio_resfd = 9;
	SUBMIT("IOCB_CMD_POLL, aio_fildes=0, aio_buf=POLLIN, aio_flags=IOCB_FLAG_RESFD, aio_resfd=9");
	return 0;
}
