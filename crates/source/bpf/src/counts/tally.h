/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/*
 * Counting calls. Each thread adds to a small table of its own, which is sent and emptied
 * when it is full, when the thread ends and when user space asks. So threads share nothing,
 * and no map can run out. Counts have their own ring, which a slow output never fills.
 */
#pragma once

#include "counts.h"
#include "sieve.h"
#include "calls/names.h"
#include "tasks/target.h"

#define CELLS 46 /* keeps a thread's storage within a page */
#define CELL_HINTS 256
#define COUNTS_WAKE_INTERVAL (512 << 10)

/* Scripts read the section in every build. */
const volatile __u32 configured_sieve SEC(".rodata.sieve");
#ifdef LEAN_SIEVE
static const __u32 sieve = LEAN_SIEVE;
#else
#define sieve configured_sieve
#endif

/* Such a build has no interpreter. */
#define ONLY_COUNTS (IS_LEAN && sieve & SIEVE_QUIET)

struct tally {
	__u32 busy; /* the thread and the walk over all tasks exclude each other */
	__u32 used;
	__u64 seed; /* changes at each sending, so that no two keys keep colliding */
	struct counts_record record;
	struct cell cells[CELLS];
	__u8 hints[CELL_HINTS]; /* by a key's hash, the cell that may have it */
	struct task_state naming; /* remembers the names that the counts' reader has */
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct tally);
} tallies SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 8 << 20);
} counts_ring SEC(".maps");

static __always_inline bool send_counts(struct header *record, __u64 size)
{
	__u64 position = bpf_ringbuf_query(&counts_ring, BPF_RB_PROD_POS);
	bool wakes = (position ^ (position + size + 8)) >= COUNTS_WAKE_INTERVAL;

	record->size = size;
	return !bpf_ringbuf_output(&counts_ring, record, size, wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

static __always_inline void count_uncounted(__u64 calls)
{
	struct status *now = get_status();

	if (!now)
		return;
	__sync_fetch_and_add(&now->uncounted, calls);
	if (sieve & SIEVE_QUIET)
		__sync_fetch_and_add(&now->lost, calls);
}

static __always_inline void describe_thread(struct counts_record *record, const struct task_state *state, __u64 task)
{
	fill_header(&record->header, RECORD_COUNTS, state);
	copy_comm(record->comm, task);
	record->born = FIELD64(task, task_start_time);
}

static __always_inline __u64 size_of_tally(const struct tally *tally)
{
	return sizeof(tally->record) + AT_MOST(tally->used, CELLS) * sizeof(struct cell);
}

/* Readies the record for sending. Where names are kept apart, it has the right one already. */
static __always_inline void seal_tally(struct tally *tally, __u64 task)
{
	tally->record.header.time = bpf_ktime_get_ns();
	if (!(sieve & SIEVE_BY_COMM))
		copy_comm(tally->record.comm, task);
}

static long give_up_cell(__u64 index, struct tally **tally)
{
	const struct cell *cell = (*tally)->cells + AT_MOST((__u32)index, CELLS - 1);

	if (!(cell->key.abi_and_flags & CELL_SECOND_FILE))
		count_uncounted(cell->calls);
	return LOOP_AGAIN;
}

/* Empties the table. Global, to be verified once. */
__noinline int send_tally(struct tally *tally, __u64 task)
{
	if (!(sieve & SIEVE_COUNTS) || !tally || !tally->used)
		return 0;
	struct tally *context = tally;

	seal_tally(tally, task);
	if (!send_counts(&tally->record.header, size_of_tally(tally)))
		bpf_loop(tally->used, give_up_cell, &context, 0);
	tally->used = 0;
	tally->seed++;
	return 0;
}

static __always_inline struct tally *current_tally(void)
{
	return bpf_task_storage_get(&tallies, bpf_get_current_task_btf(), 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline void release_tally(struct tally *tally)
{
	STORE_LAST(tally->busy, 0);
}

/* Sends the one payload in the scratch as the name of `key`, which the thread `tid` will not repeat. */
static __always_inline bool send_name(struct scratch *scratch, __u64 key, __u32 tid)
{
	struct counted_name_record *record = FIXED_PART(scratch, struct counted_name_record);

	*record = (struct counted_name_record){ { .kind = RECORD_COUNTED_NAME, .tid = tid }, key };
	return send_counts(&record->header, sizeof(*record) + AT_MOST(scratch->used, PAYLOAD_ROOM));
}

/* Sets `state->files[side]` to the key of a descriptor's name. Global, to be verified once. */
__noinline int note_file(struct task_state *state, __u64 task, __u32 side, __s32 fd)
{
	if (!(sieve & SIEVE_BY_FILE) || !state || fd < 0)
		return 0;
	struct tally *tally = current_tally();
	struct scratch *scratch = tally ? claim_scratch(task) : 0;
	__u64 key = UNNAMED_FILE;

	if (scratch) {
		__u64 *known = &tally->naming.names[AT_MOST((__u32)fd % NAME_SLOTS, NAME_SLOTS - 1)];

		name_descriptor(scratch, &tally->naming, fd);
		key = scratch->used ? *known : 0;
		if (key && ((struct payload *)scratch->payloads)->kind != PAYLOAD_SAME_NAME && !send_name(scratch, key, state->tid))
			*known = 0;
		release_scratch(scratch);
	}
	if (side)
		state->files[1] = key;
	else
		state->files[0] = key;
	return 0;
}

static long climb_cgroups(__u64 depth, struct scratch **context)
{
	struct scratch *scratch = *context;
	__u64 cgroup = scratch->walk.dentry;

	scratch->walk.dentry = FIELD64(cgroup, cgroup_parent);
	scratch->walk.reached_root = !scratch->walk.dentry;
	if (scratch->walk.reached_root || scratch->walk.length >= CHUNK)
		return LOOP_DONE;
	append_component(scratch, FIELD64(FIELD64(cgroup, cgroup_node), kernfs_name));
	return LOOP_AGAIN;
}

/* A cgroup is named now, since it may be gone when the trace ends. Global, to be verified once. */
__noinline int name_cgroup(__u64 task, __u64 id)
{
	if (!(sieve & SIEVE_BY_CGROUP))
		return 0;
	struct scratch *scratch = claim_scratch(task), *context = scratch;

	if (!scratch)
		return 0;
	start_climb(scratch, FIELD64(FIELD64(task, task_cgroups), css_set_cgroup), 0);
	bpf_loop(MAX_CGROUP_DEPTH, climb_cgroups, &context, 0);
	*(struct file_name *)(next_payload(scratch) + 1) = (struct file_name){ id, .flags = scratch->walk.reached_root ? 0 : FILE_CUT };
	commit_payload(scratch, PAYLOAD_FILE, 0, 0, sizeof(struct file_name) + scratch->walk.length);
	send_name(scratch, id, 0);
	release_scratch(scratch);
	return 0;
}

/* Drops `step` bits of a time that has so many too much. Without a branch, for the verifier's sake. */
static __always_inline void shorten(__u64 *time, __u64 *dropped, int step)
{
	__u64 excess = -(*time >> (step + BUCKET_BITS));

	barrier_var(excess);
	__u64 shift = (__s64)excess >> 63 & step;

	*time >>= shift;
	*dropped += shift;
}

/* The position of the highest bit, and the bits after it. */
static __always_inline __u8 bucket_of(__u64 time)
{
	__u64 dropped = 0;

	/* The shortest calls are those on which the time taken here tells. */
	if (time >> (8 + BUCKET_BITS)) {
#pragma unroll
		for (int step = 32; step >= 8; step /= 2)
			shorten(&time, &dropped, step);
	}
#pragma unroll
	for (int step = 4; step; step /= 2)
		shorten(&time, &dropped, step);
	return (dropped << BUCKET_BITS) + time;
}

static __always_inline void add_to_cell(struct cell *cell, __u64 time, __u64 result)
{
	__u64 low = (__u32)time, high = time >> 32, middle = low * high;
	__u64 square = time * time, sum = cell->squares[0] + square;

	cell->calls++;
	cell->total += time;
	cell->results += result;
	cell->squares[0] = sum;
	if (high || sum < square)
		cell->squares[1] += high * high + (((low * low >> 33) + middle) >> 31) + (sum < square);
	if (time < cell->least)
		cell->least = time;
	if (time > cell->most)
		cell->most = time;
}

/* Starts a new record if the thread is no longer what the current one says. */
static __always_inline void follow_thread(struct tally *tally, const struct task_state *state, __u64 task, __u64 cgroup)
{
	const __u64 *comm = (__u64 *)tally->record.comm;
	bool is_renamed = sieve & SIEVE_BY_COMM &&
			  (comm[0] ^ kernel_u64(AT(task, task_comm))) | (comm[1] ^ kernel_u64(AT(task, task_comm) + 8));

	if (tally->record.header.tid == state->tid && tally->record.cgroup == cgroup && !is_renamed)
		return;
	send_tally(tally, task);
	describe_thread(&tally->record, state, task);
	if (tally->record.cgroup != cgroup)
		name_cgroup(task, cgroup);
	tally->record.cgroup = cgroup;
}

static __always_inline __u64 counted_cgroup(void)
{
	return sieve & SIEVE_BY_CGROUP ? bpf_get_current_cgroup_id() : 0;
}

/* Sends a call's count by itself. Global, to keep its large frame out of the usual way. */
__noinline int count_alone(struct task_state *state, __u64 task, struct cell_key *key, __u64 time, __u64 result)
{
	if (!(sieve & SIEVE_COUNTS) || !state || !key)
		return 0;
	struct {
		struct counts_record record;
		struct cell cell;
	} alone = { .record.cgroup = counted_cgroup(), .cell = { *key, .least = time } };

	describe_thread(&alone.record, state, task);
	add_to_cell(&alone.cell, time, result);
	if (!send_counts(&alone.record.header, sizeof(alone)) && !(key->abi_and_flags & CELL_SECOND_FILE))
		count_uncounted(1);
	return 0;
}

/* Counts one call of the current task. Global, to be verified once. */
__noinline int count_call(struct task_state *state, __u64 task, struct cell_key *key, __u64 time, __u64 result)
{
	if (!(sieve & SIEVE_COUNTS) || !state || !key)
		return 0;
	struct tally *tally = state->flags & TASK_LENT ? 0 : current_tally();

	if (!tally || __sync_lock_test_and_set(&tally->busy, 1))
		return count_alone(state, task, key, time, result);
	follow_thread(tally, state, task, counted_cgroup());
	__u64 file = key->file, rest = ((__u64 *)key)[1];
	__u8 *hint = &tally->hints[mix(mix(tally->seed, file), rest) >> 56];
	struct cell *cell = tally->cells + AT_MOST(*hint, CELLS - 1);

	if (*hint >= tally->used || cell->key.file != file || ((__u64 *)&cell->key)[1] != rest) {
		if (tally->used >= CELLS)
			send_tally(tally, task);
		*hint = tally->used++;
		cell = tally->cells + AT_MOST(*hint, CELLS - 1);
		*cell = (struct cell){ *key, .least = time };
	}
	add_to_cell(cell, time, result);
	release_tally(tally);
	return 0;
}

/* A record without cells. Returns whether there is any time to report. */
static __always_inline bool take_runtime(struct counts_record *record, struct task_state *state, __u64 task)
{
	if (!(sieve & SIEVE_RUNTIME) || !state->runtime)
		return false;
	describe_thread(record, state, task);
	record->header.size = sizeof(*record);
	record->runtime = __sync_lock_test_and_set(&state->runtime, 0);
	record->cgroup = sieve & SIEVE_BY_CGROUP ? FIELD64(FIELD64(FIELD64(FIELD64(task, task_cgroups), css_set_cgroup), cgroup_node), kernfs_id) : 0;
	return true;
}

static __always_inline void send_runtime(struct task_state *state, __u64 task)
{
	struct counts_record record;

	if (take_runtime(&record, state, task))
		send_counts(&record.header, sizeof(record));
}

/* A task ends. If its table is busy, the walk is sending it. */
static __always_inline void send_last_counts(struct task_struct *ending, struct task_state *state, __u64 task)
{
	if (!(sieve & SIEVE_COUNTS))
		return;
	struct tally *tally = bpf_task_storage_get(&tallies, ending, 0, 0);

	send_runtime(state, task);
	if (!tally || __sync_lock_test_and_set(&tally->busy, 1))
		return;
	send_tally(tally, task);
	release_tally(tally);
}

static __always_inline bool is_delayed(void)
{
	struct status *now = sieve & SIEVE_DELAYS ? get_status() : 0;

	return now && bpf_ktime_get_ns() < now->delayed_until;
}

/* Loaded only when the time on the CPU is asked for. */
SEC("tp_btf/sched_stat_runtime")
int sysbeam_runtime(__u64 *context)
{
	struct task_state *state = bpf_task_storage_get(&tasks, (void *)context[0], 0, 0);
	__u64 task = address_of((void *)context[0]);

	if (!state || state->flags & TASK_BEFORE_EXEC || is_delayed())
		return 0;
	/* The scheduler accounts for a thread's last moments after its exit hook. */
	bool is_gone = state->flags & TASK_GONE;

	if (is_gone ? !state->was_counted : !is_target(state, task))
		return 0;
	state->was_counted = true;
	__sync_fetch_and_add(&state->runtime, context[1]);
	if (is_gone)
		send_runtime(state, task);
	return 0;
}

/* Writes every task's counts to the reader, and a bare header for a table that is busy. */
SEC("iter/task")
int sysbeam_counts(struct task_walk *context)
{
	struct task_struct *task = context->task;
	void *file = context->meta->file;
	struct counts_record bare = {};

	if (!task)
		return 0;
	__u64 address = address_of(task);
	/* A task that makes no call gets its state here, to have its time counted. */
	struct task_state *state = sieve & SIEVE_RUNTIME ? state_of(task, address) : 0;

	/* If the reader's buffer is full, the kernel drops what this run wrote and repeats it. */
	if (state && take_runtime(&bare, state, address) && bpf_seq_write(file, &bare, sizeof(bare))) {
		__sync_fetch_and_add(&state->runtime, bare.runtime);
		return 0;
	}
	struct tally *tally = bpf_task_storage_get(&tallies, task, 0, 0);

	if (!tally)
		return 0;
	if (__sync_lock_test_and_set(&tally->busy, 1)) {
		bare.header = (struct header){ sizeof(bare.header) };
		bpf_seq_write(file, &bare.header, sizeof(bare.header));
		return 0;
	}
	if (tally->used) {
		__u64 size = size_of_tally(tally);

		seal_tally(tally, address);
		tally->record.header.size = size;
		if (!bpf_seq_write(file, &tally->record, size))
			tally->used = 0;
		else if (state && bare.runtime)
			__sync_fetch_and_add(&state->runtime, bare.runtime);
	}
	release_tally(tally);
	return 0;
}
