#include "check.h"
#include <sys/uio.h>

#define TWO_PARTS "[{iov_base=\"abc\", iov_len=3}, {iov_base=\"defg\", iov_len=4}]"

static void vectors(int fd)
{
	char first[3], second[8];
	struct iovec out[] = { { "abc", 3 }, { "defg", 4 } }, in[] = { { first, 3 }, { second, 8 } };
	struct iovec bad[] = { { NULL, 1 }, { UNMAPPED, 2 } };

	CHECK(writev, (fd, out, 2), "writev(%d, " TWO_PARTS ", 2)", fd);
	CHECK(writev, (fd, bad, 2), "writev(%d, [{iov_base=NULL, iov_len=1}, {iov_base=0x1000, iov_len=2}], 2)", fd);
	CHECK(writev, (fd, UNMAPPED, 1), "writev(%d, 0x1000, 1)", fd);
	CHECK(writev, (fd, out, 0), "writev(%d, [], 0)", fd);
	CHECK(pwritev, (fd, out, 2, 0), "pwritev(%d, " TWO_PARTS ", 2, 0)", fd);
	CHECK(pwritev2, (fd, out, 2, 0, 0, RWF_DSYNC), "pwritev2(%d, " TWO_PARTS ", 2, 0, RWF_DSYNC)", fd);
	CHECK(pwritev2, (fd, NULL, 1, -1, 0, 1 << 30), "pwritev2(%d, NULL, 1, -1, 0x40000000 /* RWF_??? */)", fd);
	CHECK(lseek, (fd, 2, SEEK_SET), "lseek(%d, 2, SEEK_SET)", fd);
	CHECK(readv, (fd, in, 2), "readv(%d, [{iov_base=\"cde\", iov_len=3}, {iov_base=\"fg\", iov_len=8}], 2)", fd);
	CHECK(readv, (-1, in, 2), "readv(-1, [{iov_base=%p, iov_len=3}, {iov_base=%p, iov_len=8}], 2)", first, second);
	CHECK(readv, (fd, UNMAPPED, 2), "readv(%d, 0x1000, 2)", fd);
	CHECK(preadv, (fd, in, 2, 5), "preadv(%d, [{iov_base=\"fg\", iov_len=3}, {iov_base=\"\", iov_len=8}], 2, 5)", fd);
	CHECK(preadv, (-1, in, 1, 5), "preadv(-1, [{iov_base=%p, iov_len=3}], 1, 5)", first);
	CHECK(preadv2, (fd, in, 1, 1, 0, RWF_HIPRI), "preadv2(%d, [{iov_base=\"bcd\", iov_len=3}], 1, 1, RWF_HIPRI)", fd);
	CHECK(pwrite64, (fd, "xy", 2, 7), "pwrite64(%d, \"xy\", 2, 7)", fd);
	CHECK(pread64, (fd, second, 8, 6), "pread64(%d, \"gxy\", 8, 6)", fd);
	CHECK(pread64, (fd, NULL, 8, -1), "pread64(%d, NULL, 8, -1)", fd);
}

static void copies(int fd)
{
	int ends[2], other[2], copy = RAW(creat, "copy", 0600);
	long from = 1, to = 2;
	struct iovec out[] = { { "abc", 3 }, { "defg", 4 } };

	RAW(pipe, ends), RAW(pipe, other);
	CHECK(sendfile, (ends[1], fd, &from, 4), "sendfile(%d, %d, [1 => 5], 4)", ends[1], fd);
	CHECK(sendfile, (ends[1], fd, &from, 0), "sendfile(%d, %d, [5], 0)", ends[1], fd);
	CHECK(sendfile, (-1, fd, &from, 4), "sendfile(-1, %d, [5], 4)", fd);
	CHECK(sendfile, (ends[1], fd, UNMAPPED, 4), "sendfile(%d, %d, 0x1000, 4)", ends[1], fd);
	CHECK(splice, (fd, &from, ends[1], NULL, 2, SPLICE_F_MORE), "splice(%d, [5], %d, NULL, 2, SPLICE_F_MORE)", fd, ends[1]);
	CHECK(splice, (-1, UNMAPPED, -1, NULL, 2, 16), "splice(-1, 0x1000, -1, NULL, 2, 0x10 /* SPLICE_F_??? */)");
	CHECK(tee, (ends[0], other[1], 2, SPLICE_F_NONBLOCK), "tee(%d, %d, 2, SPLICE_F_NONBLOCK)", ends[0], other[1]);
	CHECK(vmsplice, (ends[1], out, 2, 0), "vmsplice(%d, " TWO_PARTS ", 2, 0)", ends[1]);
	CHECK(copy_file_range, (fd, &from, copy, &to, 2, 0), "copy_file_range(%d, [7], %d, [2], 2, 0)", fd, copy);
	CHECK(copy_file_range, (fd, NULL, copy, UNMAPPED, 2, 9), "copy_file_range(%d, NULL, %d, 0x1000, 2, 9)", fd, copy);
}

int main(void)
{
	int fd = RAW(open, "file", O_RDWR | O_CREAT, 0600);

	vectors(fd);
	copies(fd);
	CHECK(fsync, (fd), "fsync(%d)", fd);
	CHECK(fdatasync, (fd), "fdatasync(%d)", fd);
	CHECK(syncfs, (-1), "syncfs(-1)");
	CHECK(sync_file_range, (fd, 1, 2, 2), "sync_file_range(%d, 1, 2, SYNC_FILE_RANGE_WRITE)", fd);
	CHECK(sync_file_range, (fd, -1, -2, 8), "sync_file_range(%d, -1, -2, 0x8 /* SYNC_FILE_RANGE_??? */)", fd);
	CHECK(truncate, ("file", 1L << 33), "truncate(\"file\", 8589934592)");
	CHECK(truncate, (NULL, -1), "truncate(NULL, 18446744073709551615)");
	CHECK(ftruncate, (fd, 5), "ftruncate(%d, 5)", fd);
	CHECK(fallocate, (fd, 3, 1, 2), "fallocate(%d, FALLOC_FL_KEEP_SIZE|FALLOC_FL_PUNCH_HOLE, 1, 2)", fd);
	CHECK(fallocate, (fd, 0, -1, -2), "fallocate(%d, 0, -1, -2)", fd);
	CHECK(fadvise64, (fd, 1, 2, POSIX_FADV_SEQUENTIAL), "fadvise64(%d, 1, 2, POSIX_FADV_SEQUENTIAL)", fd);
	CHECK(fadvise64, (fd, 1, 2, 99), "fadvise64(%d, 1, 2, 0x63 /* POSIX_FADV_??? */)", fd);
	CHECK(readahead, (fd, 1, 2), "readahead(%d, 1, 2)", fd);
	return 0;
}
