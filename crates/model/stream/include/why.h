/* Why a call was slow or failed. As in records.h, numbers and fields never change meaning. */
#pragma once

#include "records.h"

enum why_record_kind { /* u16 */
	RECORD_WHY = 64,
};

enum why_flag { /* u32 */
	WHY_WHILE_BLOCKED = 1, /* the call goes on; its exit makes this void */
};

enum why_enter_flag { /* u8 */
	ENTER_WHY_FOLLOWS = 128, /* with ENTER_UNDER_WAY: the next record says why the call waits */
};

struct why_record { /* Comes just before its call's exit, or while the call is blocked. Payloads follow. */
	struct header header;
	__u32 sequence;
	__u32 flags;
};

enum why_payload_kind { /* u16 */
	PAYLOAD_CAUSES = 64, /* in the start record, if causes are looked for. No body: `key` has `causes_flag`s */
	PAYLOAD_WAITS = 65,
	PAYLOAD_WAKER = 66,
	PAYLOAD_WAITED_IN = 67, /* the name of a kernel function */
	PAYLOAD_CAUSE = 68, /* its text; `key` is a `cause_kind` */
	PAYLOAD_TCP = 69, /* a `tcp_health` */
	PAYLOAD_HOLDERS = 70, /* the ids, of 32 bits, of those that a CAUSE_HOLDER means; `key` is a `held_kind` */
	PAYLOAD_FIRST_EVIDENCE = 0x8100, /* this and all higher kinds never leave the source */
};

enum causes_flag { /* u64 */
	CAUSES_SPLIT_TIME = 1, /* waits are measured, so a call without PAYLOAD_WAITS ran throughout */
};

struct waits { /* Nanoseconds that a call spent off the CPU. */
	__u64 runqueue;
	__u64 io;
	__u64 sleep;
	__u64 throttled; /* the part of `runqueue` that is due to a cgroup's CPU limit */
	__u64 throttled_before; /* the same, between the thread's previous call and this one */
};

enum waker_kind { /* u8 */
	WAKER_THREAD = 1,
	WAKER_EXITING_THREAD = 2,
	WAKER_TIMER = 3, /* this and the rest are interrupts */
	WAKER_NETWORK = 4,
	WAKER_BLOCK = 5,
	WAKER_HARDWARE = 6, /* any other hard one */
	WAKER_SOFTWARE = 7, /* any other soft one */
};

struct waker { /* What ended the call's longest wait. An interrupt has only a time and a kind. */
	__u64 time;
	__u32 pid; /* both 0 for a thread outside the tracer's PID namespace */
	__u32 tid;
	__u8 comm[COMM_SIZE];
	__s32 number; /* of the call that the thread was in, or -1 */
	__u8 abi;
	__u8 kind;
	__u16 reserved;
};

enum cause_kind { /* u64 */
	CAUSE_CAPABILITY = 1,
	CAUSE_SECCOMP = 2,
	CAUSE_PERMISSIONS = 3,
	CAUSE_LSM = 4,
	CAUSE_LIMIT = 5,
	CAUSE_MISSING = 6,
	CAUSE_READ_ONLY = 7,
	CAUSE_NETWORK = 8,
	CAUSE_HOLDER = 9,
	CAUSE_READY = 10,
};

enum held_kind { /* u64 */
	HELD_MUTEX = 1, /* by a thread; the others are by processes */
	HELD_FILE_LOCK = 2,
	HELD_OTHER_END = 3,
	HELD_BY_CHILD = 4,
	HELD_IN_PROCESS = 5, /* a futex with no known owner, and no cause: these are all the threads there are */
};

enum cause_payload_flag { /* u16 */
	CAUSE_IS_CERTAIN = 256,
	CAUSE_QUOTES_DATA = 512, /* its text has more of the program's data than paths and numbers */
};

enum tcp_flag { /* u32 */
	TCP_HAS_SENT_LAST = 1, /* the peer has sent nothing since; looked up only for a read that was under way at the attach */
};

struct tcp_health { /* Of the socket that a call was made on. */
	__u32 rtt_us;
	__u32 retransmits;
	__u32 send_window;
	__u32 flags;
};
