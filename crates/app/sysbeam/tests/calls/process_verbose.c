// options: -v -y
/* What these options add to the calls on processes. */
#include "check.h"
#include <linux/filter.h>
#include <sys/resource.h>
#include <sys/utsname.h>

int main(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 4), BPF_JUMP(BPF_JMP | BPF_JEQ, 77, 0, 1), BPF_STMT(BPF_RET, 0x50001),
		BPF_STMT(BPF_RET, 0x12340000),	       BPF_STMT(BPF_ALU | BPF_AND, 0),
	};
	struct sock_fprog program = { 5, filter };
	char *words[] = { "A=1", NULL };
	struct utsname names;
	struct rusage usage;
	long setting[4];

	CHECK(uname, (&names), "uname({sysname=\"Linux\", nodename=\"%s\", release=\"%s\", version=\"<*>\", machine=\"%s\", domainname=\"%s\"})", names.nodename, names.release, names.machine, names.domainname);
	CHECK(getrusage, (0, &usage), "getrusage(RUSAGE_SELF, {ru_utime={<*>}, ru_maxrss=%ld, ru_ixrss=0, <*>, ru_nivcsw=%ld})", usage.ru_maxrss, usage.ru_nivcsw);
	CHECK(execve, ("missing", words, words), "execve(\"missing\", [\"A=1\"], [\"A=1\"])");
	CHECK(seccomp, (1, 0x80, &program),
	      "seccomp(SECCOMP_SET_MODE_FILTER, 0x80 /* SECCOMP_FILTER_FLAG_??? */, {len=5, filter=[BPF_STMT(BPF_LD|BPF_W|BPF_ABS, 0x4), BPF_JUMP(BPF_JMP|BPF_K|BPF_JEQ, 0x4d, 0, 0x1), BPF_STMT(BPF_RET|BPF_K, SECCOMP_RET_ERRNO|0x1), BPF_STMT(BPF_RET|BPF_K, 0x12340000 /* SECCOMP_RET_??? */), BPF_STMT(BPF_ALU|BPF_K|BPF_AND, 0)]})");
	int timer = CHECK(timerfd_create, (0, 0), "timerfd_create(CLOCK_REALTIME, 0) = %ld<anon_inode:[timerfd]>", ret);
	CHECK(timerfd_gettime, (timer, setting), "timerfd_gettime(%d<anon_inode:[timerfd]>, {<*>})", timer);
}
