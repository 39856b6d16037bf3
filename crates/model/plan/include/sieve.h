/* What the kernel does to calls besides sending them: test them, and count them. */
#pragma once

#define MAX_CALL_TESTS 4096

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

enum call_comparison { /* u8 */
	COMPARE_EQUAL = 0,
	COMPARE_LESS = 1,
	COMPARE_GREATER = 2,
	COMPARE_ANY_BIT = 3,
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
