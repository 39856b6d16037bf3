/* The records of a source that counts calls. Each adds to those before it. */
#pragma once

#include "records.h"

#define BUCKET_BITS 2 /* each power of two is split into four buckets */
#define UNTIMED 255 /* the bucket of calls whose entry was not seen */
#define UNNAMED_FILE 1 /* the key of files that could not be named */

enum counts_kind { /* u16 */
	RECORD_COUNTS = 40,
	RECORD_COUNTED_NAME = 41,
	RECORD_UNCOUNTED = 42, /* a `lost_record`: calls that are in no count */
	RECORD_BLOCKED = 43,
};

enum cell_flag { /* u8 */
	CELL_SECOND_FILE = 1, /* the same calls again, under the other file that they use */
};

struct cell_key {
	__u64 file; /* the key of a name, or 0 */
	__s32 number;
	__u16 error;
	__u8 bucket;
	__u8 abi_and_flags; /* the ABI in the high four bits */
};

struct cell { /* Calls that are alike. Times are in nanoseconds. */
	struct cell_key key;
	__u64 calls;
	__u64 total;
	__u64 least;
	__u64 most;
	__u64 squares[2]; /* the sum of the squared times, the low half first */
	__u64 results; /* the sum of those that are no error */
};

struct counts_record { /* What a thread has done since its last such record. Cells follow. */
	struct header header;
	__u8 comm[COMM_SIZE];
	__u64 born; /* tells apart threads that have had the same id */
	__u64 cgroup; /* the key of a name, or 0 */
	__u64 runtime;
};

struct counted_name_record { /* Names a file, socket or cgroup for later counts. One payload follows. */
	struct header header; /* with the id of the thread that has the descriptor in a slot, or 0 */
	__u64 key;
};

struct blocked_record { /* A thread is inside a call, which is in no count yet. The next RECORD_UNCOUNTED ends the list. */
	struct enter_record entry; /* with ENTER_UNDER_WAY, its time is that of the attach */
	__u64 seen; /* the time at which it was still there */
};
