/* What the hooks note for `--why`, and hand to the source to make causes of. */
#pragma once

#include "why.h"

enum evidence_kind { /* u16 */
	EVIDENCE_WAIT_PLACE = 0x8100, /* no body: `key` is the kernel's address of the longest wait */
};

enum descriptor_evidence_kind { /* u16 */
	EVIDENCE_TCP = 0x8300, /* a `tcp_evidence`; `key` is the socket's inode */
	EVIDENCE_READY = 0x8301, /* a `ready_event` for each of the first events */
};

enum ready_limit { /* u32 */
	MAX_READY = 8,
};

struct tcp_evidence { /* A TCP socket as a call on it ends. */
	struct tcp_health health;
	__u32 state;
	__u32 error; /* that the program has yet to fetch */
	__u32 acknowledged; /* this and the next three are sequence numbers */
	__u32 sent;
	__u32 written;
	__u32 received;
	__u32 segment_size;
	__u32 resent_in_flight;
};

struct ready_event { /* An event of epoll, and a watched descriptor with its `data`. */
	__u64 data;
	__u64 inode;
	__u64 magic; /* of the file system */
	__u32 fd;
	__u32 matches; /* how many have this `data` */
	__u8 name[24];
};

struct tree_place { /* Of a walk through one of the kernel's red-black trees. */
	__u64 node;
	__u64 from;
};

enum absence { /* u32 */
	ABSENCE_NONE = 0, /* it runs, or was not seen to leave */
	ABSENCE_RUNNABLE = 1,
	ABSENCE_IO = 2,
	ABSENCE_SLEEP = 3,
};

struct wake_up {
	struct waker waker; /* its kind is 0 if that is unknown, and its time if there was none */
	__u64 place; /* where the thread slept, or 0 */
};

struct wait_account { /* Part of a thread's state. See waits.h. */
	__u64 began; /* the time of the latest entry; what was noted since is evidence for that call */
	__u64 counted_for; /* the `began` of the call that the next three belong to */
	struct waits waits;
	__u64 longest;
	struct wake_up of_longest;
	__u64 throttled_outside; /* since the latest call */
	__u64 left_at; /* this and the rest are of the time off the CPU that is going on */
	__u32 absence;
	__u32 left_throttled;
	__u64 queue; /* the cgroup's run queue, and for how long it had been throttled in all */
	__u64 queue_throttled;
	struct wake_up latest;
};
