/* What the wrapper and its loader share. */
#pragma once

#define FUNCTION_NAME_SIZE 64
#define MAX_PROBE_VALUES 3
#define MAX_CALL_STRINGS 3
#define NO_ARGUMENT 255
#define TEXT_FORMAT_ID 65535 /* those of probes count down from here, far from the kernel's */

enum role { /* u16 */
	ROLE_TRACEPOINT = 0, /* a kept event is the tracepoint's own */
	ROLE_PROBE = 1, /* it is a `probe_event` */
	ROLE_CALL_ENTRY = 2, /* it is the entry of a call */
	ROLE_CALL_EXIT = 3,
};

enum hook_flag { /* u16 */
	HOOK_GLOBAL = 1, /* the script runs for every task; events are still only the target's */
	HOOK_ONE_CALL = 2, /* it runs only in the native call `number` */
	HOOK_HAS_REGISTERS = 4, /* the context is a pt_regs */
	HOOK_PAST_BREAKPOINT = 8, /* whose ip is one byte after the probe */
	HOOK_PRINTS = 16,
};

struct hook { /* Describes one place at which one program runs. Each has a constant copy. */
	__u32 number;
	__u32 event; /* the number of a kept event's type */
	__u32 unread_event; /* and of that for a probe whose arguments could not be read */
	__u32 text_event;
	__u16 id; /* by which `scripted_call` names it; never 0 */
	__u16 size; /* of a call's fields at its tracepoint */
	__u16 role;
	__u16 flags;
	__u8 function[FUNCTION_NAME_SIZE];
};

struct scripted_call { /* By the call's index in the plan. */
	__u16 entry_hook; /* the one whose output and verdict count, or 0 */
	__u16 exit_hook;
	__u8 strings[MAX_CALL_STRINGS]; /* the arguments that a script's strings belong to, in order */
	__u8 address; /* the argument that is a socket address, with its length in the next */
};

struct probe_event { /* Its format names the fields that are in use. */
	__u64 common;
	__u64 ip;
	__u64 values[MAX_PROBE_VALUES];
	__u8 function[FUNCTION_NAME_SIZE];
};
