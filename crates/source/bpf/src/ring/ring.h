/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* Sending records, and counting those that do not fit. */
#pragma once

#include "base.h"

struct ring {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096); /* set by the loader */
} ring SEC(".maps");

/* In its place on a large machine, one for each group of CPUs. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, __u32);
	__array(values, struct ring);
} rings SEC(".maps");

static __always_inline void *ring_of_cpu(void)
{
	if (config.ring_count == 1)
		return &ring;
	__u32 group = bpf_get_smp_processor_id() * config.ring_count / config.cpu_count;

	return bpf_map_lookup_elem(&rings, &group);
}

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct status);
} status SEC(".maps");

/* By thread, the last call whose entry was sent and whose end was lost. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_LOST_ENDS);
	__type(key, __u32);
	__type(value, __u32);
} lost_ends SEC(".maps");

static __always_inline struct status *get_status(void)
{
	__u32 only = 0;

	return bpf_map_lookup_elem(&status, &only);
}

static __always_inline bool is_running(void)
{
	struct status *now = get_status();

	return now && now->running;
}

static __always_inline void count_lost(void)
{
	struct status *now = get_status();

	if (now)
		__sync_fetch_and_add(&now->lost, 1);
}

static __always_inline void count_uncertain(void)
{
	struct status *now = get_status();

	if (now)
		__sync_fetch_and_add(&now->uncertain, 1);
}

/* The decoder may lack names now, so all are sent anew. */
static __always_inline void forget_names(struct task_state *state)
{
	__builtin_memset(state->names, 0, sizeof(state->names));
}

/* Counts the task's current call as lost, and silences the rest of it. */
static __always_inline void lose_call(struct task_state *state)
{
	__u32 tid = state->tid, sequence = state->sequence;

	count_lost();
	if (state->stage == STAGE_SENT && bpf_map_update_elem(&lost_ends, &tid, &sequence, 0))
		count_uncertain();
	state->stage = STAGE_SILENT;
	forget_names(state);
}

static __always_inline void fill_header(struct header *header, __u16 kind, const struct task_state *state)
{
	header->kind = kind;
	header->cpu = bpf_get_smp_processor_id();
	header->time = bpf_ktime_get_ns();
	header->pid = state->pid;
	header->tid = state->tid;
}

/* Totals make a report harmless if it is repeated or overtaken. */
static __always_inline void report_gap(void *own_ring, __u64 time)
{
	struct status *now = get_status();

	if (!now || now->lost == now->lost_reported)
		return;
	struct lost_record gap = { { sizeof(gap), RECORD_LOST, .time = time }, now->lost };
	if (!bpf_ringbuf_output(own_ring, &gap, sizeof(gap), BPF_RB_NO_WAKEUP))
		now->lost_reported = gap.total;
}

/*
 * Sends a record whose header is filled but for its size. Waking the reader for each one
 * would cost more than all the rest, so it is woken by the amount written, and has a timer.
 */
static __always_inline bool emit_with(struct header *record, __u64 size, bool is_urgent)
{
	void *own_ring = ring_of_cpu();

	if (!own_ring)
		return false;
	report_gap(own_ring, record->time);
	__u64 position = bpf_ringbuf_query(own_ring, BPF_RB_PROD_POS);
	bool wakes = is_urgent || (position ^ (position + size + 8)) >= config.wake_interval;

	record->size = size;
	return !bpf_ringbuf_output(own_ring, record, size, wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

static __always_inline bool emit(struct header *record, __u64 size)
{
	return emit_with(record, size, false);
}

/* The call is not to show after all, so the decoder must forget its entry. Nothing is lost. */
static __always_inline void withdraw_entry(struct task_state *state)
{
	struct end_lost_record record = { .sequence = state->sequence };
	__u32 tid = state->tid;

	fill_header(&record.header, RECORD_END_LOST, state);
	if (!emit(&record.header, sizeof(record)))
		bpf_map_update_elem(&lost_ends, &tid, &record.sequence, 0);
}
