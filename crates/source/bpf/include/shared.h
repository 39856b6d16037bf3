/* What the BPF programs and their loader share, besides records and plans. */
#pragma once

#include "causes/evidence.h"
#include "causes/standing.h"

#define MAX_CPUS 8192
#define CPU_MASK_WORDS 128
#define MAX_LOST_ENDS 16384
#define NOTICE_SIZE 192
#define LANE_RECORD_SIZE 3840 /* the most; with the `lane` it fills a page */
#define LANE_WAKES 2 /* how often the drain is woken while a lane goes round once */

enum config_flag { /* u32 */
	CONFIG_EVERY_TASK = 1, /* tasks are chosen by user, cgroup and CPU, not by a mark */
	CONFIG_INHERIT = 2,
	CONFIG_BY_USER = 4,
	CONFIG_BY_CGROUP = 8,
	CONFIG_BY_CPU = 16,
	CONFIG_BY_PROGRAM = 1048576, /* an exec can mark a task */
	CONFIG_LOSSLESS = 2048,
	CONFIG_DETACH_AT_EXEC = 1024,
	CONFIG_FILE_STATES = 4096,
	CONFIG_WHY = 65536,
	CONFIG_PREEMPTIBLE = 32, /* the kernel runs raw tracepoints with preemption on */
	CONFIG_MAY_SKIP = 64, /* hooks can be skipped for that reason or another */
	CONFIG_DEFERS_ENTRIES = 128,
	CONFIG_MAY_OVERSEND = 512, /* this and the next stand for a `Surplus` */
	CONFIG_WITHDRAWS = 8192,
	CONFIG_DROPS_RUNS = 256, /* for tests */
	CONFIG_OF_FILTERING = CONFIG_DEFERS_ENTRIES | CONFIG_MAY_OVERSEND | CONFIG_WITHDRAWS,
	CONFIG_OF_LEAN_BUILDS = CONFIG_INHERIT | CONFIG_PREEMPTIBLE | CONFIG_MAY_SKIP | CONFIG_LOSSLESS, /* those that they heed */
};

enum placeholder { /* u32 */
	PLACEHOLDER_OFFSETS = 0x5bea5000, /* plus the index in `struct offsets` */
	PLACEHOLDER_WORD_TYPE = 0x5bea5ffe,
	PLACEHOLDER_CAST = 0x5bea5fff,
	PLACEHOLDER_IS_CLASSIC = 0x5bea6000,
	PLACEHOLDER_LOOP = 0x5bea6001,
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
	__u32 drop_one_in;
	__u32 drop_seed;
	__u64 lane_size; /* a power of two, or 0 if there are no lanes */
	__u64 cpus[CPU_MASK_WORDS];
};

struct lane { /* Positions count all bytes that were ever written. Each side has cache lines of its own. */
	__u64 head;
	__u64 limit; /* up to which the hooks write without a look at the tail */
	__u32 is_writing[2];
	__u64 apart[13];
	__u64 tail;
	__u64 apart_from_records[15];
};

enum skipped { /* u32 */
	SKIPPED_ENTRY = 0,
	SKIPPED_EXIT = 1,
	SKIPPED_OTHER = 2,
};

struct status { /* Changes while tracing. */
	__u64 lost;
	__u64 lost_reported;
	__u64 uncounted; /* calls that are missing from the counts */
	__u64 started;
	__u64 delayed_until;
	__u64 uncertain; /* occasions on which an event may have been missed without being counted */
	__s64 live_tasks; /* marked tasks that have not exited */
	__u64 newly_marked;
	__u64 cold_references;
	__u64 generic_messages; /* captured on sockets of generic netlink, whose families user space names */
	__u64 keeper; /* the process that holds threads back for a lossless trace */
	__u64 hold_at; /* bytes in a ring from which it does */
	__u64 running; /* events are sent only while this is set, so a trace has sharp ends */
	__u64 sends_calls; /* for now, although only their counts were asked for */
	__u64 switched_off; /* by an event, or until one comes */
	__u64 spent_events; /* types of event that have been sent as often as was asked */
	__u64 skip_epoch; /* rises when a skipped run is noticed */
	__u64 miss_counters[2]; /* where the kernel counts those of the entry and the exit; see skips.h */
	__u64 known_misses; /* their sum when the epoch last rose */
	__u64 known_bound; /* the most events that skips have cost, as user space last worked it out */
	__u64 draws; /* this and the next are for CONFIG_DROPS_RUNS */
	__u64 dropped[3];
	__u64 found_alive; /* by the census, among `live_tasks` */
	__u64 overdue_before; /* it fetches the deferred entries that are older */
};

enum list { /* u64 */
	LIST_PROCESS = 1,
	LIST_THREAD = 2,
	LIST_EXCLUDED = 3,
	LIST_CGROUP = 4, /* the value of this and the next three is a service's number */
	LIST_CGROUP_NAME = 5, /* this and the rest have hashes for ids */
	LIST_CGROUP_PATH = 6, /* with the id of the cgroup that it starts from */
	LIST_UNIT = 7, /* a name, with the id of a cgroup from which only slices lead to it */
	LIST_PROGRAM_NAME = 8, /* the value is a `program_wish` */
	LIST_PROGRAM_PATH = 9,
};

enum program_wish { /* u32 */
	PROGRAM_ANYWHERE = 1,
	PROGRAM_AT_PATH = 2,
};

struct service_notices { /* What the user is told when a service's cgroup is made, and removed. */
	__u8 started[NOTICE_SIZE];
	__u8 stopped[NOTICE_SIZE];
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
	TASK_ADOPTED = 16, /* a hook has seen its fork */
	TASK_HELD = 512, /* the signal that it takes next is only a hold */
	TASK_LENT = 256, /* a request's, which ends in a task whose counts are not its own */
};

enum call_stage { /* u8 */
	STAGE_OUTSIDE = 0,
	STAGE_SENT = 1, /* the entry is in the ring */
	STAGE_SILENT = 2, /* the call is not the target's, or is lost: its exit is not sent */
	STAGE_DEFERRED = 3, /* the entry waits with the thread for a filter's verdict */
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
	__u32 switches; /* this and the next are as they were at the entry; see skips.h */
	__u32 skip_epoch;
	__u32 exec_id; /* the kernel's count of the task's execs, as far as this state knows */
	__u32 reported_exec_id;
	__u32 has_ended;
	__u16 script_is_due; /* this and the next are for scripted.h */
	__u16 exit_seen_by;
	__u32 service; /* found before a script runs, which leaves no stack for that */
	__u32 deferred_names; /* how many it has copied into entries that may never be sent */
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
	__u32 seen_asleep_in; /* this and the next are `sequence`s, for asleep.h */
	__u32 has_stack_of;
	__s64 highest_descriptor; /* that the thread has opened */
	__u64 requests; /* how many the thread has made of io_uring */
	__u64 request_id; /* this and the next are for a request's own state */
	__u64 submitter;
	__u64 names[NAME_SLOTS]; /* fingerprints of the names that the decoder has */
	struct wait_account account;
	struct refusal_notes refusals;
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
