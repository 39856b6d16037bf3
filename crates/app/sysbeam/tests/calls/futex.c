/* Futexes, and what else threads register with the kernel. */
#include "check.h"
#include <asm/ldt.h>
#include <linux/futex.h>
#include <time.h>

#define TIME "{tv_sec=0, tv_nsec=1}"

int main(void)
{
	struct timespec time = { 0, 1 };
	struct { uint64_t value, address; uint32_t flags, reserved; } waiters[2] = { { 1, 0x1000, 0x82 }, { 0x10, 0, 0x1f, 3 } };
	struct user_desc entry = { 5, 0x1000, 0xfff, 1, 0, 0, 1, 0, 1 };
	uint32_t area[16] __attribute__((aligned(32))) = { 1, 2, 3, 0, 7, 5, 6, 0x30201, 9, 1 };
	long head, length;
	int word = 0;

	CHECK(futex, (&word, FUTEX_WAIT_PRIVATE, 0, &time), "futex(%p, FUTEX_WAIT_PRIVATE, 0, " TIME ")", &word);
	CHECK(futex, (UNMAPPED, FUTEX_WAIT, -1, NULL), "futex(0x1000, FUTEX_WAIT, 4294967295, NULL)");
	CHECK(futex, (NULL, FUTEX_WAKE_PRIVATE, 0x7fffffff, 1, 2, 3), "futex(NULL, FUTEX_WAKE_PRIVATE, 2147483647)");
	CHECK(futex, (NULL, FUTEX_FD | 128, 1), "futex(NULL, FUTEX_FD|FUTEX_PRIVATE_FLAG, 1)");
	CHECK(futex, (NULL, FUTEX_REQUEUE, 1, 2, 3), "futex(NULL, FUTEX_REQUEUE, 1, 2, 0x3)");
	CHECK(futex, (NULL, FUTEX_CMP_REQUEUE, 1, 2, 3, 4), "futex(NULL, FUTEX_CMP_REQUEUE, 1, 2, 0x3, 4)");
	CHECK(futex, (NULL, FUTEX_CMP_REQUEUE_PI, 1, 2, 3, 4), "futex(NULL, FUTEX_CMP_REQUEUE_PI, 1, 2, 0x3, 4)");
	CHECK(futex, (NULL, FUTEX_WAKE_OP, 1, 2, 3, 0x04000001), "futex(NULL, FUTEX_WAKE_OP, 1, 2, 0x3, FUTEX_OP_SET<<28|0<<12|FUTEX_OP_CMP_GT<<24|0x1)");
	CHECK(futex, (NULL, FUTEX_WAKE_OP, 1, 2, 3, -1), "futex(NULL, FUTEX_WAKE_OP, 1, 2, 0x3, FUTEX_OP_OPARG_SHIFT<<28|0x7<<28 /* FUTEX_OP_??? */|0xfff<<12|0xf<<24 /* FUTEX_OP_CMP_??? */|0xfff)");
	CHECK(futex, (NULL, FUTEX_LOCK_PI, 1, &time), "futex(NULL, FUTEX_LOCK_PI, " TIME ")");
	CHECK(futex, (NULL, 13, 1, &time), "futex(NULL, FUTEX_LOCK_PI2, " TIME ")");
	CHECK(futex, (NULL, FUTEX_UNLOCK_PI, 1), "futex(NULL, FUTEX_UNLOCK_PI)");
	CHECK(futex, (NULL, FUTEX_TRYLOCK_PI, 1), "futex(NULL, FUTEX_TRYLOCK_PI)");
	CHECK(futex, (NULL, FUTEX_WAIT_BITSET_PRIVATE | 256, 1, &time, 0, -1), "futex(NULL, FUTEX_WAIT_BITSET_PRIVATE|FUTEX_CLOCK_REALTIME, 1, " TIME ", FUTEX_BITSET_MATCH_ANY)");
	CHECK(futex, (NULL, FUTEX_WAKE_BITSET, 1, 0, 0, 6), "futex(NULL, FUTEX_WAKE_BITSET, 1, 0x6)");
	CHECK(futex, (NULL, FUTEX_WAIT_REQUEUE_PI, 1, UNMAPPED, 3), "futex(NULL, FUTEX_WAIT_REQUEUE_PI, 1, 0x1000, 0x3)");
	CHECK(futex, (NULL, 99, 1, 2, 3, 4), "futex(NULL, 0x63 /* FUTEX_??? */, 1, 0x2, 0x3, 0x4)");
	CHECK(futex, (NULL, 99 | 384, 1, 2, 3, 4), "futex(NULL, 0x1e3 /* FUTEX_??? */, 1, 0x2, 0x3, 0x4)");
	CHECK(futex, (NULL, 1 | 256, 1, 2, 3, 4), "futex(NULL, 0x101 /* FUTEX_??? */, 1)");
	CHECK(futex, (NULL, 1 | 512, 1, 2, 3, 4), "futex(NULL, FUTEX_UNLOCK_WAKE_LIST64, 1)");
	CHECK(futex, (NULL, 7 | 1536 | 128, 1, 2, 3, 4), "futex(NULL, FUTEX_UNLOCK_PI_LIST32_PRIVATE)");
	CHECK(futex, (NULL, 10 | 512, 1, 2, 3, 4), "futex(NULL, FUTEX_UNLOCK_BITSET_LIST64, 1, 0x4)");
	CHECK(futex, (NULL, 0 | 512, 1, 2, 3, 4), "futex(NULL, 0x200 /* FUTEX_??? */, 1, 0x2)");
	CHECK(futex_waitv, (waiters, 2, 0, &time, 1), "futex_waitv([{val=0x1, uaddr=0x1000, flags=FUTEX2_SIZE_U32|FUTEX2_PRIVATE}, {val=0x10, uaddr=NULL, flags=FUTEX2_SIZE_U64|FUTEX2_NUMA|FUTEX2_MPOL|0x10, __reserved=0x3}], 2, 0, " TIME ", CLOCK_MONOTONIC)");
	CHECK(futex_waitv, (UNMAPPED, 1, 1, NULL, 0), "futex_waitv(0x1000, 1, 0x1, NULL, CLOCK_REALTIME)");
	CHECK(futex_wake, (NULL, 0xffffffff, -1, 0x82), "futex_wake(NULL, FUTEX_BITSET_MATCH_ANY, -1, FUTEX2_SIZE_U32|FUTEX2_PRIVATE)");
	CHECK(futex_wait, (UNMAPPED, 17, 6, 2, &time, 1), "futex_wait(0x1000, 17, 0x6, FUTEX2_SIZE_U32, " TIME ", CLOCK_MONOTONIC)");
	CHECK(futex_requeue, (waiters, 1, -2, 3), "futex_requeue([{val=0x1, <*>}, {val=0x10, <*>}], 0x1, -2, 3)");

	CHECK(set_tid_address, (&word), "set_tid_address(%p)", &word);
	CHECK(get_robust_list, (0, &head, &length), "get_robust_list(0, [%#lx], [24])", head);
	CHECK(get_robust_list, (0, NULL, UNMAPPED), "get_robust_list(0, NULL, 0x1000)");
	CHECK(set_robust_list, (head, 24), "set_robust_list(%#lx, 24)", head);
	CHECK(rseq, (area, 32, 0, 0x53053053), "rseq({cpu_id_start=1, cpu_id=2, rseq_cs=0x3, flags=RSEQ_CS_FLAG_NO_RESTART_ON_PREEMPT|RSEQ_CS_FLAG_NO_RESTART_ON_SIGNAL|RSEQ_CS_FLAG_NO_RESTART_ON_MIGRATE, node_id=5, mm_cid=6, slice_ctrl={request=1, granted=2, __reserved=0x3}, __reserved=0}, 32, 0, 0x53053053)");
	CHECK(rseq, (area, 33, 1, 0), "rseq({<*>, __reserved=0x9}, 33, RSEQ_FLAG_UNREGISTER, 0)");
	CHECK(rseq, (area, 64, 1, 0), "rseq({<*>, __reserved=0x9}, 64, RSEQ_FLAG_UNREGISTER, 0)");
	CHECK(rseq, (area, 16, 1, 0x53053053), "rseq(%p, 16, RSEQ_FLAG_UNREGISTER, 0x53053053)", area);
	CHECK(rseq, (UNMAPPED, 32, 4, 0), "rseq(0x1000, 32, 0x4 /* RSEQ_FLAG_??? */, 0)");
	CHECK(rseq_slice_yield, (), "rseq_slice_yield()");
	CHECK(membarrier, (0, 0), "membarrier(MEMBARRIER_CMD_QUERY, 0) = %#lx (MEMBARRIER_CMD_<*>)", ret);
	CHECK(membarrier, (128, 1, 3), "membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED_RSEQ, MEMBARRIER_CMD_FLAG_CPU, 3)");
	CHECK(membarrier, (3, 2, 3), "membarrier(0x3 /* MEMBARRIER_CMD_??? */, 0x2 /* MEMBARRIER_CMD_FLAG_??? */)");
	CHECK(membarrier, (512, 0), "membarrier(MEMBARRIER_CMD_GET_REGISTRATIONS, 0)");

	CHECK(arch_prctl, (0x1003, &head), "arch_prctl(ARCH_GET_FS, [%#lx])", head);
	CHECK(arch_prctl, (0x1002, head), "arch_prctl(ARCH_SET_FS, %#lx)", head);
	CHECK(arch_prctl, (0x1004, &head), "arch_prctl(ARCH_GET_GS, [NULL])");
	CHECK(arch_prctl, (0x1001, 0), "arch_prctl(ARCH_SET_GS, 0)");
	CHECK(arch_prctl, (0x1011, 5), "arch_prctl(ARCH_GET_CPUID)");
	CHECK(arch_prctl, (0x1012, 1), "arch_prctl(ARCH_SET_CPUID, 0x1)");
	CHECK(arch_prctl, (0x1021, &head), "arch_prctl(ARCH_GET_XCOMP_SUPP, [%#lx /* XFEATURE_MASK_FPSSE<*> */])", head);
	CHECK(arch_prctl, (0x1022, UNMAPPED), "arch_prctl(ARCH_GET_XCOMP_PERM, 0x1000)");
	CHECK(arch_prctl, (0x1023, 18), "arch_prctl(ARCH_REQ_XCOMP_PERM, 0x12 /* XFEATURE_XTILE_DATA */)");
	CHECK(arch_prctl, (0x1025, 99), "arch_prctl(ARCH_REQ_XCOMP_GUEST_PERM, 0x63 /* XFEATURE_??? */)");
	CHECK(arch_prctl, (0x3001, 1), "arch_prctl(0x3001 /* ARCH_??? */, 0x1)");
	CHECK(arch_prctl, (0x5002, 3), "arch_prctl(ARCH_SHSTK_DISABLE, 0x3)");
	CHECK(modify_ldt, (1, &entry, 16), "modify_ldt(1, {entry_number=5, base_addr=0x001000, limit=0x000fff, seg_32bit=1, contents=0, read_exec_only=0, limit_in_pages=1, seg_not_present=0, useable=1, lm=0}, 16)");
	CHECK(modify_ldt, (0, &entry, 8), "modify_ldt(0, %p, 8)", &entry);
	CHECK(modify_ldt, (0, UNMAPPED, 0), "modify_ldt(0, 0x1000, 0)");
	CHECK(set_thread_area, (UNMAPPED), "set_thread_area(0x1000)");
	CHECK(get_thread_area, (&entry), "get_thread_area({entry_number=0, ...})");
	CHECK(get_thread_area, (NULL), "get_thread_area(NULL)");
}
