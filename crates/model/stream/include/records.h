/*
 * The records that every source writes and the decoder reads. Recordings hold them as
 * they are, so numbers and fields never change meaning: add kinds and flags instead.
 * Records and payloads are little-endian and padded to 8 bytes.
 */
#pragma once

#define STREAM_VERSION 1
#define COMM_SIZE 16
#define SIGINFO_SIZE 48
#define COMMAND_LINE_LIMIT 65536 /* bytes kept of a new program's arguments */
#define CPU_TIME_UNIT 10000 /* nanoseconds */
#define NAME_SLOTS 16 /* descriptor names remembered per thread, by descriptor number */

/* Kinds 40 to 43 are in counts.h. */
enum record_kind { /* u16 */
	RECORD_START = 1,
	RECORD_END = 2,
	RECORD_TICK = 3, /* only a header: all that happened before its time has been sent */
	RECORD_LOST = 4,
	RECORD_NOTICE = 5, /* a header, then text for the user, padded with NULs */
	RECORD_ENTER = 6,
	RECORD_EXIT = 7,
	RECORD_FRAGMENT = 8,
	RECORD_SIGNAL = 9,
	RECORD_TASK_EXIT = 10,
	RECORD_FORK = 11,
	RECORD_EXEC = 12,
	RECORD_END_LOST = 13,
	RECORD_SKIPPED = 14,
	RECORD_DESERTED = 15, /* only a header: the last threads have died unseen, so their open calls are void */
	RECORD_STOPPING = 20,
	RECORD_FAMILY = 24,
	RECORD_CLOCK = 28,
	RECORD_EVENT_TYPE = 32,
	RECORD_EVENT = 33,
	RECORD_STACK = 34,
	RECORD_MAP = 48, /* a header, the name of a script's map as a MAP_WORD, then keys and values in turn */
	RECORD_REQUEST = 56, /* of io_uring: an `enter_record` with its id in `ip`, and `request_flag`s in `sp` */
	RECORD_COMPLETION = 57,
};

struct header { /* Begins every record. Ids are those of the tracer's PID namespace. */
	__u32 size; /* of the whole record */
	__u16 kind;
	__u16 cpu;
	__u64 time; /* CLOCK_MONOTONIC, in nanoseconds */
	__u32 pid;
	__u32 tid;
};

struct start_record { /* The first record. Payloads describe the machine. */
	struct header header; /* with the ids of the command, if there is one */
	__u64 wall_time; /* nanoseconds since the epoch at the header's time */
	__u32 version;
	__u32 string_limit;
};

struct clock_record { /* The time of day was set. It comes before all records of a later time. */
	struct header header;
	__u64 wall_time; /* nanoseconds since the epoch at the header's time, by the new setting */
};

struct family_record { /* Comes before messages of this generic netlink family. Its name follows, padded with NULs. */
	struct header header;
	__u32 number;
	__u32 reserved;
};

struct end_record { /* The last record. A stream without it was cut short. */
	struct header header;
	__u64 lost;
	__u64 skipped_runs; /* of BPF programs; each may or may not have been an event */
};

struct stopping_record { /* The trace is about to end because the user, or a timer, has asked for that. */
	struct header header;
	__u32 signal; /* that the tracer got, or 0 for a timer */
	__u32 reserved;
};

struct lost_record { /* Stands at a gap. */
	struct header header;
	__u64 total; /* events lost since the start */
};

struct skipped_record { /* The kernel has skipped runs of the hooks, shortly before. */
	struct header header;
	__u64 count; /* the most events that this can have cost */
};

enum enter_flag { /* u8 */
	ENTER_LATE = 1, /* made at the call's exit, since its entry was not seen */
	ENTER_UNDER_WAY = 2, /* the thread was found waiting in this call; if it ends, a late entry follows */
	ENTER_INCOMPLETE = 4, /* some memory could not be read; the exit may bring it */
	ENTER_STACK_FOLLOWS = 64, /* with ENTER_UNDER_WAY */
};

struct enter_record { /* A call begins. Payloads follow. */
	struct header header;
	__u32 sequence; /* numbers the thread's calls */
	__s32 number;
	__u64 args[6];
	__u64 ip;
	__u64 sp;
	__u8 comm[COMM_SIZE];
	__u8 abi;
	__u8 flags;
	__u16 service; /* see membership.h; 0 for none */
	__u32 waited; /* with ENTER_UNDER_WAY: milliseconds since the thread last ran, roughly, or 0 if unknown */
};

enum exit_flag { /* u32 */
	EXIT_NO_RESULT = 1, /* seccomp answered with a signal */
	EXIT_RESULT_INJECTED = 2,
	EXIT_ARGUMENTS_POKED = 4,
	EXIT_DELAYED = 8,
};

struct exit_record { /* A call returns. Payloads follow. */
	struct header header;
	__u32 sequence;
	__u32 flags;
	__s64 result;
	__u64 off_cpu; /* nanoseconds of the call spent off the CPU, if that was asked for */
};

enum request_flag { /* u64 */
	REQUEST_IN_CHAIN = 256, /* it waits for one that may fill its buffer; the lower bits are its IOSQE_ flags */
	REQUEST_HAS_SLOT = 512, /* it names a place among the registered files */
	REQUEST_GOES_ON = 1024, /* set by the decoder while it shows a completion that is not the last */
	REQUEST_SLOT_UNIT = 2048,
	REQUEST_SLOT = 0xfffff800, /* one more than that place; all ones if the kernel picks it, 0 if unknown */
};

enum completion_flag { /* u32 */
	COMPLETION_MORE = 16, /* the request goes on */
	COMPLETION_LOST = 32, /* it has no result, since that was lost, and counted */
};

enum completion_payload_kind { /* u16 */
	PAYLOAD_SINCE = 56, /* no body: `key` is the time of the request's previous completion */
};

struct completion_record { /* A request completes. The header has the ids of the thread that made it. Payloads follow. */
	struct header header;
	__u64 id;
	__s32 result;
	__u32 flags; /* `completion_flag`s; EXIT_NO_RESULT if it posted none, or the trace ended first */
};

struct fragment_record { /* Payloads that go before those of the thread's next entry, exit or exec. */
	struct header header;
	__u32 sequence;
	__u32 reserved;
};

enum signal_flag { /* u32 */
	SIGNAL_AT_SENDING = 1, /* seen as it was sent, since it is ignored or kills at once */
	SIGNAL_STOPPED = 2, /* the thread has stopped for this signal */
	SIGNAL_IN_UNSENT_CALL = 4, /* the thread's entry waits for a filter's verdict, and may follow */
};

struct signal_record { /* The header names the thread that gets the signal. */
	struct header header;
	__u8 comm[COMM_SIZE];
	__u32 signal;
	__u32 flags;
	__u8 info[SIGINFO_SIZE]; /* siginfo as a 64-bit kernel has it */
};

enum task_exit_flag { /* u32 */
	TASK_IN_CALL = 1, /* the call numbered `sequence` never returns */
	TASK_SUPERSEDED = 2, /* another thread's execve takes over this id */
	TASK_DETACHED = 4, /* it lives on, but is no longer traced */
	TASK_OF_MAIN_PROCESS = 8, /* the target is a program or a service, and the parent is outside it */
};

struct task_exit_record { /* A thread ends. */
	struct header header;
	__u8 comm[COMM_SIZE];
	__u32 status; /* as wait gives it */
	__u32 flags;
	__u32 sequence;
	__u32 cpu_time; /* of its whole life, in CPU_TIME_UNITs, plus one; 0 if that is unknown or too much */
};

struct fork_record { /* A thread has made another, which is traced too. */
	struct header header;
	__u8 comm[COMM_SIZE];
	__u32 child_pid;
	__u32 child_tid;
	__u32 own_tid; /* the child's id as it sees it itself */
	__u32 pid_namespace; /* the inode of the child's, or 0 if that is the tracer's */
};

struct exec_record { /* A thread runs a new program. Payloads follow. */
	struct header header;
	__u8 comm[COMM_SIZE];
	__u32 old_tid;
	__u32 sequence;
};

struct end_lost_record { /* The end of a call was lost, and counted; its entry is void. */
	struct header header;
	__u32 sequence;
	__u32 reserved;
};

enum payload_kind { /* u16 */
	PAYLOAD_MEMORY = 1, /* bytes of the traced program, at the address in `key` */
	PAYLOAD_FILE = 2, /* a `file_name` for the descriptor in `key` */
	PAYLOAD_SAME_NAME = 3, /* no body: the last name in the descriptor's slot holds */
	PAYLOAD_SOCKET = 4, /* a `socket_name` for the descriptor in `key` */
	PAYLOAD_EXEC_PATH = 5, /* the path that execve was given */
	PAYLOAD_EXEC_ARGS = 6, /* the new program's arguments, each ending with a NUL */
	PAYLOAD_HOST = 7,
	PAYLOAD_KERNEL = 8,
	PAYLOAD_ARCH = 9,
	PAYLOAD_TIME_ZONE = 10, /* a TZif file, or a POSIX TZ string */
	PAYLOAD_COMMAND_LINE = 11, /* in place of EXEC_ARGS, where they do not mend the call; `key` is their uncut size */
	PAYLOAD_SCOPE = 12, /* in the start record. No body: `key` is 1 if calls or threads are left out, else 0 */
	PAYLOAD_FILE_STATE = 20, /* a `file_state` for the descriptor that was just named */
	PAYLOAD_INTERFACE = 24, /* the name that the network interface with the index in `key` has now */
	PAYLOAD_NAMESPACE = 30, /* the kind of one that the call has entered, as in /proc; `key` is its inode */
};

enum payload_flag { /* u16 */
	PAYLOAD_CONTINUES = 1, /* the bytes go on from the payload before */
	PAYLOAD_OF_ENTRY = 2, /* comes with the exit, but belongs to the entry, where it could not be read */
	PAYLOAD_SEARCHED = 64, /* memory that only a filter needs; it is never stored */
};

struct payload { /* Heads each piece of captured data. */
	__u32 size; /* of the body, without padding */
	__u16 kind;
	__u16 flags;
	__u64 key; /* an address; or a descriptor, with its name's fingerprint in the high half */
};

enum map_payload_kind { /* u16 */
	MAP_SIGNED = 48, /* numbers are in `key` */
	MAP_UNSIGNED = 49,
	MAP_ADDRESS = 50,
	MAP_WORD = 51,
	MAP_TEXT = 52,
	MAP_LIST = 53, /* `key` values follow */
	MAP_STRUCT = 54, /* `key` fields follow, each a MAP_WORD and a value */
};

enum file_flag { /* u16 */
	FILE_DELETED = 1,
	FILE_PSEUDO = 2, /* in no directory: the one component is not a path */
	FILE_CUT = 4, /* the components nearest the root are missing */
	FILE_WHOLE = 8, /* the text is the finished name, not components */
};

struct file_name { /* Followed by the path's components, the last one first, each ending with a NUL. */
	__u64 inode;
	__u32 magic; /* of the file system */
	__u32 device; /* that a special file stands for: major << 20 | minor */
	__u16 mode;
	__u16 flags;
	__u32 reserved;
};

enum file_state_kind { /* u16 */
	STATE_PIDFD = 1, /* `id` is the process's */
	STATE_EVENTFD = 2, /* `value` is the count; `id` and `flags` are the kernel's */
	STATE_SIGNALFD = 3, /* `value` has a bit for each signal that it does not take */
	STATE_TERMINAL_MASTER = 4, /* `id` is the number of its other end in /dev/pts */
};

struct file_state { /* What a special descriptor holds at the moment. */
	__u64 value;
	__u32 id;
	__u16 flags;
	__u16 kind;
};

struct socket_name { /* Followed by a UNIX socket's path, if it has one. */
	__u64 inode;
	__u64 peer_inode;
	__u8 protocol_name[16]; /* such as TCPv6 */
	__u8 local_address[16];
	__u8 remote_address[16];
	__u16 local_port;
	__u16 remote_port;
	__u16 family;
	__u16 protocol;
	__u32 netlink_port;
	__u32 reserved;
};

enum event_class { /* u32 */
	CLASS_TRACEPOINT = 1,
	CLASS_MINOR_FAULT = 2,
	CLASS_MAJOR_FAULT = 3,
	CLASS_COUNTER = 4,
};

struct event_type_record { /* Comes before the events of its type. Its name and format follow. */
	struct header header;
	__u32 event;
	__u32 class;
};

enum event_flag { /* u32 */
	EVENT_IN_FILE = 1, /* a fault's address is in a mapped file */
	EVENT_IN_MEMORY = 2, /* or it is in anonymous memory; neither flag is set if that is unknown */
	EVENT_IN_CODE = 4,
};

struct event_record { /* A tracepoint fires, a page faults or a counter takes a sample. Payloads follow. */
	struct header header;
	__u8 comm[COMM_SIZE];
	__u32 event;
	__u32 flags;
	__u64 ip; /* not of a tracepoint */
	__u64 address; /* of a fault */
};

enum stack_record_flag { /* u32 */
	STACK_OF_SIGNAL = 1, /* it is that of the thread's next signal */
	STACK_WHILE_BLOCKED = 2, /* it was taken as the thread slept in the call */
};

struct stack_record { /* The stack of a call, after the call's entry. Payloads follow. */
	struct header header;
	__u32 sequence;
	__u32 flags;
};

enum event_payload_kind { /* u16 */
	PAYLOAD_EVENT_NAME = 32,
	PAYLOAD_EVENT_FORMAT = 33, /* the text of a tracepoint's format file */
	PAYLOAD_RAW = 34, /* a tracepoint's bytes, as its format lays them out */
	PAYLOAD_KERNEL_CHAIN = 35, /* addresses, innermost first; the source makes frames of this and the next three */
	PAYLOAD_USER_CHAIN = 36,
	PAYLOAD_REGISTERS = 37, /* the kernel's pt_regs */
	PAYLOAD_STACK_COPY = 38,
	PAYLOAD_FRAME = 39, /* a `place` on the stack, innermost first, with the address in `key` */
	PAYLOAD_STACK_CUT = 40, /* no body: there were more frames, and `key` is a `stack_cut` */
	PAYLOAD_CODE_PLACE = 41, /* the `place` of the event's `ip` */
	PAYLOAD_DATA_PLACE = 42, /* the `place` of a fault's `address` */
	PAYLOAD_FIELD_PLACE = 43, /* the `place` of a kernel function that a field points to */
	PAYLOAD_KERNEL_STRING = 44, /* the constant at `key`, which a field points to */
	PAYLOAD_SOURCE = 45, /* the source file of the frame before, with the line, or 0, in `key` */
};

enum source_flag { /* u16 */
	SOURCE_IS_INLINED = 1024, /* into the next frame */
	SOURCE_IS_PYTHON = 2048, /* the frame's address is that of its code object */
};

enum stack_cut { /* u64 */
	CUT_AT_LIMIT = 1,
	CUT_AT_END_OF_COPY = 2,
	CUT_AT_LOST_MAPPING = 3,
	CUT_AT_UNKNOWN_CALLER = 4,
};

struct place { /* Followed by the symbol's name and then the module's. One that is unknown is empty. */
	__u64 symbol_offset;
	__u64 module_offset;
	__u32 symbol_size;
	__u32 reserved;
};
