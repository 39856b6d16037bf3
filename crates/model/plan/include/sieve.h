/* What the kernel does besides sending: it tests calls and events, and counts calls. */
#pragma once

#define MAX_CALL_TESTS 4096
#define MAX_PATTERN 512

enum sieve_flag { /* u32 */
	SIEVE_FILTERS = 1,
	SIEVE_DELAYS = 2,
	SIEVE_COUNTS = 4,
	SIEVE_QUIET = 8, /* no call is sent */
	SIEVE_BY_COMM = 16,
	SIEVE_BY_CGROUP = 32,
	SIEVE_BY_FILE = 64,
	SIEVE_RUNTIME = 128,
};

enum source { /* u8 */
	SOURCE_RESULT = 6, /* the arguments are 0 to 5 */
	SOURCE_ERRNO = 7,
	SOURCE_DURATION = 8,
	SOURCE_PID = 9,
	SOURCE_TID = 10,
	SOURCE_COMM_START = 11,
	SOURCE_COMM_END = 12,
	SOURCE_NONE = 13,
};

enum comparison { /* u8 */
	COMPARE_EQUAL = 0,
	COMPARE_LESS = 1,
	COMPARE_GREATER = 2,
	COMPARE_ANY_BIT = 3,
	COMPARE_GLOB = 4, /* only in a field_test */
};

enum call_test_flag { /* u8 */
	CALL_TEST_SIGNED = 1,
	CALL_TEST_AT_EXIT = 2,
	CALL_TEST_INDIRECT = 4, /* the source is the address of the value */
};

enum decision { /* u16 */
	SIEVE_REJECT = 0,
	SIEVE_ACCEPT = 1, /* every higher number is the index of a test */
};

struct call_test { /* Compares the low `size` bytes of a source with `value`. */
	__u8 source;
	__u8 comparison;
	__u8 size;
	__u8 flags;
	__u16 if_true;
	__u16 if_false;
	__u64 value;
};

struct rule { /* One for each call, at the index of its plan. */
	__u16 first_test;
	__u8 files[2]; /* the sources of the descriptors that it is counted under */
	__u32 padding; /* the elements of an array map are 8 bytes apart */
};

enum test_subject { /* u8 */
	SUBJECT_INLINE = 1,
	SUBJECT_ABSOLUTE = 2, /* __data_loc */
	SUBJECT_RELATIVE = 3, /* __rel_loc */
	SUBJECT_SINCE_START = 4, /* a time, less that of the trace's start */
};

enum pattern_piece { /* u8 */
	PIECE_END = 0,
	PIECE_BYTE = 1, /* followed by the byte */
	PIECE_ANY = 2,
	PIECE_STAR = 3,
	PIECE_SET = 4, /* followed by a bitmap of 32 bytes, which treats all beyond ASCII alike */
};

struct field_test { /* One comparison of an event's filter, and the decision that follows. */
	__u64 value;
	__u32 if_true;
	__u32 if_false;
	__u16 offset; /* from the start of the event's record */
	__u16 size;
	__u8 subject;
	__u8 comparison;
	__u8 is_signed;
	__u8 reserved;
	__u8 pattern[MAX_PATTERN];
};
