/* What the hooks on io_uring keep, which the loader reads when the trace ends. */
#pragma once

enum request_trait { /* u32 */
	TRAIT_WANTED = 1, /* else it is kept only to tell multishot requests apart */
	TRAIT_MAY_BE_SILENT = 2, /* it can end without a completion */
	TRAIT_MULTISHOT = 4,
	TRAIT_LOST = 8, /* its submission was lost, and counted */
};

struct request_facts { /* What a request has besides a call's state. */
	__u64 id;
	__u64 uring; /* the address of its ring */
	__u64 serial; /* among that ring's submissions */
	__u64 submitter; /* the task */
	__u64 user_data; /* that its completions have now */
	__u64 last_completed; /* a time, or 0 */
	__u32 traits;
	__u32 opcode;
};

struct uring { /* What the hooks have seen of one ring. A serial dates what they have not. */
	__u64 serial; /* of the latest submission */
	__u64 born; /* requests up to this serial were those of an earlier ring at its address */
	__u64 submission_missed; /* the serial at which that was last noticed */
	__u64 completion_missed;
	__u64 entry; /* the address of the latest submission's, or 0 if it was overwritten */
	__u64 overflowed_batch; /* the first request of the latest batch that did not fit the queue */
	__u64 overflowed_at; /* and the serial then */
	__u32 head; /* of the submission queue */
	__u32 head_at_completion; /* the latest; if this stays ahead, the last submissions were missed */
	__u32 reserved;
	__u32 tail; /* of the completion queue, with those that wait for room in it */
	__u32 chain; /* the `chain_flag`s of the latest submission */
	__u32 chain_after; /* and those for one that is linked to it */
};

enum chain_flag { /* u32 */
	CHAIN_MAY_FILL = 1, /* its data may be yet to be written */
	CHAIN_MAY_BE_SILENT = 2,
};
