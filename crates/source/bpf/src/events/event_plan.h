/* What the loader tells the programs for tracepoints, counters and stacks. */
#pragma once

#define MAX_RAW_SIZE 8192 /* of a tracepoint's bytes: the kernel's PERF_MAX_TRACE_SIZE */
#define MAX_DYNAMIC_FIELDS 16
#define MAX_CHAIN 127 /* the default of kernel.perf_event_max_stack */
#define MAX_STACK_COPY 65536
#define RARE_STACK_COPY 32768 /* with STACK_WHERE_NEEDED */
#define MAX_USER_BUFFER 64
#define WORKSPACES_PER_CPU 3

enum stack_flag { /* u32 */
	STACK_OF_KERNEL = 1,
	STACK_OF_USER = 2,
	STACK_BY_CHAIN = 4, /* follow frame pointers */
	STACK_WHERE_NEEDED = 8, /* not for every call: see `Stacks::WHERE_NEEDED` */
};

struct stack_plan {
	__u32 flags;
	__u32 copy_size; /* bytes of the user stack */
};

struct event_config { /* Fixed at load. */
	struct stack_plan call_stacks;
	__u32 has_stacks;
	__u32 has_tests;
};

enum event_plan_flag { /* u32 */
	PLAN_SHOWN = 1, /* if not, it only works the switch */
	PLAN_SWITCHES_ON = 2,
	PLAN_SWITCHES_OFF = 4,
	PLAN_SHOWS_SWITCHING = 8,
	PLAN_LIMITED = 16,
	PLAN_IS_FAULT = 32,
	PLAN_SCRIPTED = 0x10000, /* the wrapper of a user's script sends it */
};

enum dynamic_kind { /* u16 */
	DYNAMIC_ABSOLUTE = 1, /* __data_loc */
	DYNAMIC_RELATIVE = 2, /* __rel_loc */
	DYNAMIC_USER_STRING = 3, /* of a call's tracepoint, which the kernel fills in only after BPF has run */
	DYNAMIC_USER_BUFFER = 4, /* the same, with its length in the argument after the pointer */
};

struct dynamic_field {
	__u16 kind;
	__u16 offset;
	__u16 pointer; /* the offset of the argument that points to a user's string or buffer */
	__u16 reserved;
};

struct event_plan { /* Found by the attachment's cookie. */
	__s64 remaining; /* with PLAN_LIMITED */
	__u32 flags;
	__u32 first_test;
	struct stack_plan stack;
	__u16 tracepoint; /* its id */
	__u16 given_size; /* how much of the fixed part the kernel hands to BPF */
	__u16 fixed_size;
	__u16 dynamic_count;
	struct dynamic_field dynamic[MAX_DYNAMIC_FIELDS];
};

enum fault_payload_kind { /* u16 */
	PAYLOAD_MAPPED_INODES = 0x8001, /* `mapped_inode`s, with the fault's offset in the file in `key`; the source replaces it */
};

struct mapped_inode { /* One that the kernel may report for the file that a fault is in. */
	__u64 number;
	__u64 device; /* major << 20 | minor */
};
