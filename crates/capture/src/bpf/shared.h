/* What the BPF programs and their loader share, besides records and plans. */
#pragma once

#define MAX_CPUS 8192
#define CPU_MASK_WORDS 128
#define MAX_LOST_ENDS 16384

enum config_flag { /* u32 */
	CONFIG_EVERY_TASK = 1, /* tasks are chosen by user, cgroup and CPU, not by a mark */
	CONFIG_INHERIT = 2,
	CONFIG_BY_USER = 4,
	CONFIG_BY_CGROUP = 8,
	CONFIG_BY_CPU = 16,
	CONFIG_LOSSLESS = 2048,
	CONFIG_DETACH_AT_EXEC = 1024,
	CONFIG_FILE_STATES = 4096,
	CONFIG_OF_LEAN_BUILDS = 2050, /* the two that they heed: INHERIT and LOSSLESS */
};

enum placeholder { /* u32 */
	PLACEHOLDER_OFFSETS = 0x5bea5000, /* plus the index in `struct offsets` */
	PLACEHOLDER_WORD_TYPE = 0x5bea5ffe,
	PLACEHOLDER_CAST = 0x5bea5fff,
};

struct config { /* Fixed at load, so that the verifier removes what is switched off. */
	__u32 flags;
	__u32 uid;
	__u32 pid_namespace; /* the inode of the tracer's */
	__u32 word_type; /* BTF id of a 64-bit structure if kernel memory can be read directly, else 0 */
	__u32 wake_interval; /* a power of two: the reader is woken after so many bytes */
	__u32 call_budget; /* bytes of payload that one plan may send */
	__u32 native_abi;
	__u32 compat_abi;
	__u64 page_size;
	__u32 cpu_count;
	__u32 ring_count;
	__u64 unmapped_uid; /* what a user namespace shows for a user that it lacks */
	__u64 cpus[CPU_MASK_WORDS];
};

struct status { /* Changes while tracing. */
	__u64 lost;
	__u64 lost_reported;
	__u64 uncounted; /* calls that are missing from the counts */
	__u64 delayed_until;
	__u64 uncertain; /* occasions on which an event may have been missed without being counted */
	__s64 live_tasks; /* marked tasks that have not exited */
	__u64 newly_marked;
	__u64 cold_references;
	__u64 keeper; /* the process that holds threads back for a lossless trace */
	__u64 hold_at; /* bytes in a ring from which it does */
	__u64 running; /* events are sent only while this is set, so a trace has sharp ends */
	__u64 sends_calls; /* for now, although only their counts were asked for */
	__u64 switched_off; /* by an event, or until one comes */
	__u64 spent_events; /* types of event that have been sent as often as was asked */
};

enum list { /* u64 */
	LIST_PROCESS = 1,
	LIST_THREAD = 2,
	LIST_EXCLUDED = 3,
	LIST_CGROUP = 4,
};

struct listed { /* A key of the map that holds the target's lists. */
	__u64 list;
	__u64 id;
};

enum task_flag { /* u32 */
	TASK_IDENTIFIED = 1,
	TASK_EXCLUDED = 2,
	TASK_BEFORE_EXEC = 4, /* still the tracer's own code, about to run the command */
	TASK_GONE = 8,
	TASK_HELD = 512, /* the signal that it takes next is only a hold */
	TASK_LENT = 256, /* a request's, which ends in a task whose counts are not its own */
};

enum call_stage { /* u8 */
	STAGE_OUTSIDE = 0,
	STAGE_SENT = 1, /* the entry is in the ring */
	STAGE_SILENT = 2, /* the call is not the target's, or is lost: its exit is not sent */
	STAGE_SCRIPT = 0x80, /* and above: only while a user's script decides on the call */
};

struct task_state { /* Kept in task storage. Having one is the mark of a target's task. */
	__u32 pid;
	__u32 tid;
	__u32 flags;
	__u32 counted; /* 1 while it is among `live_tasks` */
	__u32 sequence;
	__u16 call_index;
	__u8 stage;
	__u8 incomplete;
	__u64 args[6];
	__u64 sp;
	__u64 off_cpu;
	__u64 off_cpu_since;
	__u64 entered; /* this and the next seven are for sift.h */
	__u64 ended;
	__u64 files[2];
	__u64 runtime;
	__s32 number;
	__u16 next_test;
	__u8 sifted;
	__u8 was_counted;
	__u64 requests; /* how many the thread has made of io_uring */
	__u64 request_id; /* this and the next are for a request's own state */
	__u64 submitter;
	__u64 names[NAME_SLOTS]; /* fingerprints of the names that the decoder has */
};

enum source_payload_kind { /* u16 */
	PAYLOAD_COLD = 0x8000, /* a `cold_memory`, then its file's name; the source replaces both */
};

struct cold_memory { /* Memory that could not be read, and where a file has the same bytes. */
	__u64 address;
	__u64 length;
	__u64 is_string;
	__u64 offset;
	__u64 modified; /* the file's time, in seconds */
};
