/* prctl and seccomp. */
#include "check.h"
#include <linux/filter.h>
#include <sys/prctl.h>

int main(void)
{
	struct sock_filter allow = BPF_STMT(BPF_RET, 0x7fff0000);
	struct sock_fprog program = { 1, &allow };
	long out[2];

	CHECK(prctl, (0, 1, 2, 3, 4), "prctl(0 /* PR_??? */, 0x1, 0x2, 0x3, 0x4)");
	CHECK(prctl, (PR_SET_PDEATHSIG, 1, 2), "prctl(PR_SET_PDEATHSIG, SIGHUP)");
	CHECK(prctl, (PR_GET_PDEATHSIG, out), "prctl(PR_GET_PDEATHSIG, [SIGHUP])");
	CHECK(prctl, (PR_GET_PDEATHSIG, UNMAPPED), "prctl(PR_GET_PDEATHSIG, 0x1000)");
	CHECK(prctl, (PR_GET_DUMPABLE), "prctl(PR_GET_DUMPABLE) = 1 (SUID_DUMP_USER)");
	CHECK(prctl, (PR_SET_DUMPABLE, 9), "prctl(PR_SET_DUMPABLE, 0x9 /* SUID_DUMP_??? */)");
	CHECK(prctl, (PR_SET_KEEPCAPS, 1), "prctl(PR_SET_KEEPCAPS, 1)");
	CHECK(prctl, (PR_GET_SECUREBITS), "prctl(PR_GET_SECUREBITS) = 0x10 (SECBIT_KEEP_CAPS)");
	CHECK(prctl, (PR_SET_SECUREBITS, 0x1001), "prctl(PR_SET_SECUREBITS, SECBIT_NOROOT|0x1000)");
	CHECK(prctl, (PR_SET_NAME, "0123456789abcde"), "prctl(PR_SET_NAME, \"0123456789abcde\"...)");
	CHECK(prctl, (PR_GET_NAME, out), "prctl(PR_GET_NAME, \"0123456789abcde\")");
	CHECK(prctl, (PR_SET_NAME, "a\n"), "prctl(PR_SET_NAME, \"a\\n\")");
	CHECK(prctl, (PR_SET_NAME, NULL), "prctl(PR_SET_NAME, NULL)");
	CHECK(prctl, (PR_CAPBSET_READ, 40), "prctl(PR_CAPBSET_READ, CAP_CHECKPOINT_RESTORE)");
	CHECK(prctl, (PR_CAPBSET_DROP, 99), "prctl(PR_CAPBSET_DROP, 0x63 /* CAP_??? */)");
	CHECK(prctl, (PR_CAP_AMBIENT, 1, 21), "prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_IS_SET, CAP_SYS_ADMIN, 0, 0)");
	CHECK(prctl, (PR_GET_TSC, out), "prctl(PR_GET_TSC, [PR_TSC_ENABLE])");
	CHECK(prctl, (PR_MCE_KILL, 1, 2), "prctl(PR_MCE_KILL, PR_MCE_KILL_SET, PR_MCE_KILL_DEFAULT, 0, 0)");
	CHECK(prctl, (PR_MCE_KILL_GET), "prctl(PR_MCE_KILL_GET, 0, 0, 0, 0) = 2 (PR_MCE_KILL_DEFAULT)");
	CHECK(prctl, (PR_SET_MM, 1, 2, 3, 4), "prctl(PR_SET_MM, PR_SET_MM_START_CODE, 0x2, 0x3, 0x4)");
	CHECK(prctl, (PR_GET_CHILD_SUBREAPER, out), "prctl(PR_GET_CHILD_SUBREAPER, [0])");
	CHECK(prctl, (PR_SET_PTRACER, -1), "prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY)");
	CHECK(prctl, (PR_SET_PTRACER, 0), "prctl(PR_SET_PTRACER, 0)");
	CHECK(prctl, (PR_SET_VMA, 0, UNMAPPED, 5, "name"), "prctl(PR_SET_VMA, PR_SET_VMA_ANON_NAME, 0x1000, 5, \"name\")");
	CHECK(prctl, (PR_SET_SPECULATION_CTRL, 1, 2), "prctl(PR_SET_SPECULATION_CTRL, PR_SPEC_INDIRECT_BRANCH, PR_SPEC_ENABLE)");
	CHECK(prctl, (PR_GET_SPECULATION_CTRL, 9), "prctl(PR_GET_SPECULATION_CTRL, 0x9 /* PR_SPEC_??? */)");
	CHECK(prctl, (PR_SVE_SET_VL, 0x60010), "prctl(PR_SVE_SET_VL, PR_SVE_SET_VL_ONEXEC|PR_SVE_VL_INHERIT|0x10)");
	CHECK(prctl, (55, 7), "prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE|PR_MTE_TCF_MASK, 0, 0, 0)");
	CHECK(prctl, (59, 0), "prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, NULL)");
	CHECK(prctl, (62, 1, -2, 3, 4), "prctl(PR_SCHED_CORE, PR_SCHED_CORE_CREATE, -2, 0x3 /* PIDTYPE_SID */, 0x4)");
	CHECK(prctl, (PR_SET_NO_NEW_PRIVS, 1), "prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)");
	CHECK(prctl, (PR_SET_SECCOMP, 2, &program), "prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, {len=1, filter=%p})", &allow);
	CHECK(prctl, (PR_SET_SECCOMP, 3, 2, 3, 4), "prctl(PR_SET_SECCOMP, 0x3 /* SECCOMP_MODE_??? */, 0x2, 0x3, 0x4)");

	CHECK(seccomp, (0, 1, 2), "seccomp(SECCOMP_SET_MODE_STRICT, 0x1, 0x2)");
	CHECK(seccomp, (1, 0x81, &program), "seccomp(SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC|0x80, {len=1, filter=%p})", &allow);
	CHECK(seccomp, (1, 0, UNMAPPED), "seccomp(SECCOMP_SET_MODE_FILTER, 0, 0x1000)");
	CHECK(seccomp, (2, 0, &allow.k), "seccomp(SECCOMP_GET_ACTION_AVAIL, 0, [SECCOMP_RET_ALLOW])");
	CHECK(seccomp, (3, 0, out), "seccomp(SECCOMP_GET_NOTIF_SIZES, 0, {seccomp_notif=80, seccomp_notif_resp=24, seccomp_data=64})");
	CHECK(seccomp, (9, 1, NULL), "seccomp(0x9 /* SECCOMP_??? */, 0x1, NULL)");
}
