/* Who killed a process. As in records.h, numbers and fields never change meaning. */
#pragma once

#include "records.h"

enum killer_record_kind { /* u16 */
	RECORD_KILLER = 72,
};

enum killer_kind { /* u32 */
	KILLER_PROCESS = 1,
	KILLER_OOM = 2,
	KILLER_LIMIT = 3, /* of CPU time, or with SIGXFSZ of a file's size */
	KILLER_CGROUP = 4, /* a write to `cgroup.kill` */
	KILLER_KERNEL = 5, /* for any other reason */
};

struct killer { /* Where a fatal signal came from. */
	__u32 kind;
	__u32 pid; /* 0 if no process sent it, or one outside the tracer's PID namespace */
	__u8 comm[COMM_SIZE];
	__u64 memory_limit; /* for the OOM killer: the bytes of a cgroup that was at its limit, or 0 */
	__u8 cgroup[96]; /* the last part of that one's path */
};

struct killer_record { /* Comes just before the end of a thread that a signal has killed. */
	struct header header;
	struct killer killer;
};
