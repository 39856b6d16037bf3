#include "check.h"
#include <sys/uio.h>

static void nodes(char *page)
{
	unsigned long mask[2] = { 1, 0 };
	int mode, status[2];
	void *pages[] = { page, NULL };

	CHECK(mbind, (page, 4096, 0x8002, mask, 66, 1),
	      "mbind(%p, 4096, MPOL_BIND|MPOL_F_STATIC_NODES, [0x00000000000001, 0000000000000000], 66, MPOL_MF_STRICT)", page);
	CHECK(mbind, (NULL, 0, 99, UNMAPPED, 65, 64), "mbind(NULL, 0, 0x63 /* MPOL_??? */, 0x1000, 65, 0x40 /* MPOL_MF_??? */)");
	CHECK(set_mempolicy, (0, NULL, 0), "set_mempolicy(MPOL_DEFAULT, NULL, 0)");
	CHECK(set_mempolicy, (0, mask, 0), "set_mempolicy(MPOL_DEFAULT, [], 0)");
	CHECK(get_mempolicy, (NULL, UNMAPPED, 65, NULL, 8), "get_mempolicy(NULL, 0x1000, 65, NULL, 0x8 /* MPOL_F_??? */)");
	CHECK(set_mempolicy_home_node, (page, 4096, 0, 1), "set_mempolicy_home_node(%p, 4096, 0, 0x1)", page);
	CHECK(migrate_pages, (-1, 65, mask, NULL), "migrate_pages(-1, 65, [0x00000000000001], NULL)");
	CHECK(move_pages, (0, 1, NULL, UNMAPPED, status, 1), "move_pages(0, 1, NULL, 0x1000, %p, 0x1 /* MPOL_MF_??? */)", status);
	if (RAW(get_mempolicy, &mode, mask, 65, NULL, 0) < 0)
		return;
	CHECK(get_mempolicy, (&mode, mask, 65, NULL, 0), "get_mempolicy([MPOL_DEFAULT], [0000000000000000], 65, NULL, 0)");
	if (RAW(move_pages, 0, 2, pages, NULL, status, 0) == 0)
		CHECK(move_pages, (0, 2, pages, NULL, status, 0), "move_pages(0, 2, [%p, NULL], NULL, [%d, -EFAULT], 0)", page, status[0]);
}

static void other_processes(char *page)
{
	char buffer[8];
	struct iovec local = { buffer, 8 }, remote = { page, 3 }, text = { "abc", 3 };
	int self = getpid();

	CHECK(process_vm_writev, (self, &text, 1, &remote, 1, 0),
	      "process_vm_writev(%d, [{iov_base=\"abc\", iov_len=3}], 1, [{iov_base=%p, iov_len=3}], 1, 0)", self, page);
	if (ret == 3)
		CHECK(process_vm_readv, (self, &local, 1, &remote, 1, 0),
		      "process_vm_readv(%d, [{iov_base=\"abc\", iov_len=8}], 1, [{iov_base=%p, iov_len=3}], 1, 0)", self, page);
	CHECK(process_vm_readv, (self, &local, 1, UNMAPPED, 1, 9),
	      "process_vm_readv(%d, [{iov_base=%p, iov_len=8}], 1, 0x1000, 1, 9)", self, buffer);
	CHECK(process_madvise, (-1, &remote, 1, 20, 1), "process_madvise(-1, [{iov_base=%p, iov_len=3}], 1, MADV_COLD, 0x1)", page);
	CHECK(process_mrelease, (-1, 1), "process_mrelease(-1, 0x1)");
}

int main(void)
{
	unsigned char resident[2];
	uint64_t range[] = { 4096, 1 }, counts[5];
	int fd = RAW(memfd_create, "x", 0);
	char *page = (char *)CHECK(mmap, (NULL, 8192, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		"mmap(NULL, 8192, PROT_READ|PROT_WRITE, MAP_PRIVATE|MAP_ANONYMOUS, -1, 0) = %#lx", ret);

	*page = 1;
	CHECK(mmap, (UNMAPPED, 0, 0, 0x4080f | 21 << 26, 99, 8192),
	      "mmap(0x1000, 0, PROT_NONE, 0xf /* MAP_??? */|MAP_DENYWRITE|MAP_HUGETLB|21<<MAP_HUGE_SHIFT, 99, 0x2000)");
	CHECK(mmap, (NULL, 0, 64, 0x202, -1, 0), "mmap(NULL, 0, 0x40 /* PROT_??? */, MAP_PRIVATE|0x200, -1, 0)");
	CHECK(brk, (NULL), "brk(NULL) = %#lx", ret);
	CHECK(mincore, (page, 4097, resident), "mincore(%p, 4097, [1, %d])", page, resident[1]);
	CHECK(mincore, (UNMAPPED, 1, resident), "mincore(0x1000, 1, %p)", resident);
	CHECK(mprotect, (page + 4096, 4096, PROT_READ), "mprotect(%p, 4096, PROT_READ)", page + 4096);
	CHECK(pkey_mprotect, (NULL, 1, PROT_EXEC | 64, -1), "pkey_mprotect(NULL, 1, PROT_EXEC|0x40, -1)");
	CHECK(pkey_alloc, (1, 0), "pkey_alloc(0x1, PKEY_UNRESTRICTED)");
	CHECK(pkey_alloc, (0, 0x102), "pkey_alloc(0, PKEY_DISABLE_WRITE|0x100)");
	CHECK(pkey_free, (-1), "pkey_free(-1)");
	CHECK(madvise, (page, 4096, MADV_WILLNEED), "madvise(%p, 4096, MADV_WILLNEED)", page);
	CHECK(madvise, (NULL, 0, 99), "madvise(NULL, 0, 0x63 /* MADV_??? */)");
	CHECK(msync, (page, 4096, MS_SYNC | MS_INVALIDATE), "msync(%p, 4096, MS_SYNC|MS_INVALIDATE)", page);
	CHECK(mlock, (page, 1), "mlock(%p, 1)", page);
	CHECK(mlock2, (page, 1, 3), "mlock2(%p, 1, MLOCK_ONFAULT|0x2)", page);
	CHECK(munlock, (NULL, 1), "munlock(NULL, 1)");
	CHECK(mlockall, (9), "mlockall(MCL_CURRENT|0x8)");
	CHECK(munlockall, (), "munlockall()");
	CHECK(mremap, (page, 4096, 4096, MREMAP_MAYMOVE, 1), "mremap(%p, 4096, 4096, MREMAP_MAYMOVE) = %p", page, page);
	CHECK(mremap, (NULL, 1, 2, 3, UNMAPPED), "mremap(NULL, 1, 2, MREMAP_MAYMOVE|MREMAP_FIXED, 0x1000)");
	CHECK(remap_file_pages, (NULL, 1, PROT_READ, 2, 0), "remap_file_pages(NULL, 1, PROT_READ, 2, MAP_FILE)");
	CHECK(mseal, (page, 4096, 1), "mseal(%p, 4096, 0x1)", page);
	CHECK(map_shadow_stack, (NULL, 8, 257), "map_shadow_stack(NULL, 8, SHADOW_STACK_SET_TOKEN|0x100)");
	CHECK(userfaultfd, (O_CLOEXEC | 1), "userfaultfd(UFFD_USER_MODE_ONLY|O_CLOEXEC)");
	CHECK(cachestat, (-1, UNMAPPED, NULL, 1), "cachestat(-1, 0x1000, NULL, 0x1)");
	if (RAW(cachestat, fd, range, counts, 0) == 0)
		CHECK(cachestat, (fd, range, counts, 0), "cachestat(%d, {off=0x1000, len=1}, {nr_cache=0, nr_dirty=0, "
		      "nr_writeback=0, nr_evicted=0, nr_recently_evicted=0}, 0)", fd);
	nodes(page);
	other_processes(page);
	CHECK(munmap, (page, 8192), "munmap(%p, 8192)", page);
	return 0;
}
