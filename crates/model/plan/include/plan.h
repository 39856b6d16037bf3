/*
 * A capture plan: for each call, short programs for a register machine that say which
 * memory to copy and which descriptors to name. Plans are never stored.
 */
#pragma once

#define CALLS_PER_ABI 1024 /* the last one stands for every higher or negative number */
#define CALLS_PER_MULTIPLEXER 32
#define FIRST_REQUEST 768 /* the index of io_uring's opcode 0 */
#define REQUEST_KINDS 128 /* the last one stands for every higher opcode */
#define MAX_STEPS 65536
#define REGISTERS 64 /* the arguments are in 0 to 5 */
#define REGISTER_RESULT 6
#define REGISTER_SP 7
#define FIRST_FREE_REGISTER 8
#define MAX_STEPS_RUN 262144 /* in one plan for one call; what is left is not captured */

enum operation { /* u8 */
	OP_STOP = 0,
	OP_BUFFER = 1, /* copies the operand's number of bytes, at most `value`, from the address in `left` */
	OP_STRING = 2, /* copies at most `value` bytes of the string at `left`; `to` gets the first, or 0 */
	OP_INTERFACE = 3, /* names the interface in `right` as the socket in `left` sees it; for 0, all that its messages may refer to */
	OP_DESCRIPTOR = 4, /* names the descriptor in `left`, or in `value` with STEP_IMMEDIATE */
	OP_LOAD = 5, /* `to` gets `size` bytes from `left` + `value`, or 0 */
	OP_NARROW = 6, /* `to` gets the low `size` bytes of `left` */
	OP_SET = 7,
	OP_ADD = 8,
	OP_SUBTRACT = 9,
	OP_MULTIPLY = 10,
	OP_DIVIDE = 11,
	OP_AND = 12,
	OP_OR = 13,
	OP_SHIFT_LEFT = 14,
	OP_SHIFT_RIGHT = 15,
	OP_EQUAL = 16,
	OP_LESS = 17, /* signed */
	OP_MIN = 18,
	OP_JUMP = 19,
	OP_JUMP_IF_EQUAL = 20,
	OP_JUMP_UNLESS_EQUAL = 21,
	OP_JUMP_UNLESS_BELOW = 22, /* unsigned */
};

enum step_flag { /* u8 */
	STEP_IMMEDIATE = 1, /* the operand is `value`, not the register `right` */
	STEP_LAST = 2, /* the program ends here, unless the step jumps */
	STEP_SIGNED = 4,
	STEP_BIG_ENDIAN = 8,
	STEP_OVERWRITTEN = 16, /* the call changes this memory, so reading it late would be wrong */
	STEP_IF_NETLINK = 32, /* only a netlink socket is named; `to` gets one more than its protocol, or 0 */
	STEP_SEARCHES = 64, /* it copies for a filter, and its payloads have PAYLOAD_SEARCHED */
};

struct step { /* Mostly: register `to` = register `left` OPERATION operand. */
	__u8 operation;
	__u8 flags;
	__u8 to;
	__u8 left;
	__u8 right;
	__u8 size;
	__u16 target; /* of a jump; 0 ends the program */
	__u64 value;
};

enum call_flag { /* u32 */
	CALL_SELECTED = 1,
	CALL_WATCHED = 2, /* in the first ABI: the hooks must look closer at this number, in some ABI */
	CALL_FORKS = 4,
	CALL_EXECUTES = 8,
	CALL_RESTORES_REGISTERS = 16,
	CALL_MULTIPLEXES = 32, /* the flags' high half, plus the first argument, is the index of the call inside */
	CALL_INNER = 64,
	CALL_NEVER_FAILS = 128,
	CALL_OPENS = 0x800, /* it returns a new descriptor */
	CALL_SCRIPT_ENTERS = 0x1000, /* a user's script sends the entry */
	CALL_SCRIPT_EXITS = 0x2000,
	CALL_SCRIPTED = 0x3000, /* either */
};

struct call_plan { /* Steps are given by index, and 0 means that there are none. */
	__u16 at_entry;
	__u16 at_exit;
	__u32 flags;
};
