/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* The programs for tracepoints, and for counters such as page faults. */
#pragma once

#include "calls/number.h"
#include "field_tests.h"
#include "stacks/stacks.h"
#include "tasks/target.h"

#define INITIAL_PID_NAMESPACE 0xeffffffc
#define UNREADABLE 0xffff /* a location outside any event */
#define MAX_USER_STRING 2560 /* three of them fit in one event */
#define VM_EXEC 4

/* Places in the UAPI's bpf_perf_event_data: the registers, the period, then the address. */
#ifdef __TARGET_ARCH_arm64
#define SAMPLE_IP_AT 256
#define SAMPLE_ADDRESS_AT 280
#else
#define SAMPLE_IP_AT 128
#define SAMPLE_ADDRESS_AT 176
#endif

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, __u32);
	__type(value, struct event_plan);
} event_plans SEC(".maps");

/* For each native call's entry, and then for its exit: one more than the number of its event, or 0. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 2 * CALLS_PER_ABI);
	__type(key, __u32);
	__type(value, __u32);
} events_of_calls SEC(".maps");

/*
 * The ids of the current task as pid << 32 | tid, or -1 if it is not the target's. A
 * tracepoint can fire anywhere in the kernel, even in the allocator, so no storage is made.
 * Global, to be verified once.
 */
__noinline long event_owner(void)
{
	__u64 task = bpf_get_current_task();
	struct task_state *state = 0;
	__u64 ids = bpf_get_current_pid_tgid();

	if (!is_running())
		return -1;
	if (!IS_SET(CONFIG_EVERY_TASK)) {
		state = bpf_task_storage_get(&tasks, bpf_get_current_task_btf(), 0, 0);
		if (!state || state->flags & (TASK_EXCLUDED | TASK_GONE))
			return -1;
		/* The command's events begin once execve has let go of the tracer's code. */
		if (state->flags & TASK_BEFORE_EXEC && FIELD64(task, task_exec_id) == FIELD64(task, task_parent_exec_id))
			return -1;
	}
	/* The idle task has the id 0 everywhere. */
	if (ids && config.pid_namespace != INITIAL_PID_NAMESPACE) {
		ids = (__u64)visible_id(FIELD64(task, task_leader)) << 32 | (__u32)visible_id(task);
		if (!ids)
			return -1;
	}
	if (!state && (is_listed(LIST_EXCLUDED, ids >> 32) || is_listed(LIST_EXCLUDED, (__u32)ids)))
		return -1;
	return is_in_scope(task) ? ids : -1;
}

static __always_inline bool is_wanted(const struct event_plan *plan)
{
	struct status *now = get_status();

	if (!now)
		return false;
	if (plan->flags & (now->switched_off ? PLAN_SWITCHES_ON : PLAN_SWITCHES_OFF))
		return true;
	return !now->switched_off && plan->flags & PLAN_SHOWN && (!(plan->flags & PLAN_LIMITED) || plan->remaining > 0);
}

/* Works the switch for an event that has passed its filter, and tells whether it is to be sent. */
static __always_inline bool is_to_send(struct event_plan *plan)
{
	struct status *now = get_status();

	if (!now)
		return false;
	__u64 is_off = now->switched_off;

	if (plan->flags & (is_off ? PLAN_SWITCHES_ON : PLAN_SWITCHES_OFF)) {
		now->switched_off = !is_off;
		if (!(plan->flags & PLAN_SHOWS_SWITCHING))
			return false;
	} else if (is_off || !(plan->flags & PLAN_SHOWN)) {
		return false;
	}
	return true;
}

struct event {
	struct event_plan *plan;
	struct workspace *space;
};

static __always_inline bool begin_numbered_event(struct event *event, __u32 index)
{
	event->plan = bpf_map_lookup_elem(&event_plans, &index);
	if (!event->plan || !is_wanted(event->plan))
		return false;
	long ids = event_owner();

	if (ids == -1)
		return false;
	event->space = claim_workspace();
	if (!event->space) {
		count_uncertain();
		return false;
	}
	struct event_record *record = (void *)event->space->bytes;

	*record = (struct event_record){
		.header = { 0, RECORD_EVENT, bpf_get_smp_processor_id(), bpf_ktime_get_ns(), ids >> 32, ids },
		.event = index,
	};
	copy_comm(record->comm, bpf_get_current_task());
	event->space->used = sizeof(*record);
	return true;
}

static __always_inline bool begin_event(struct event *event, void *context)
{
	return begin_numbered_event(event, bpf_get_attach_cookie(context));
}

static __always_inline void finish_event(struct event *event, void *context)
{
	struct event_plan *plan = event->plan;

	if ((!event_config.has_tests || passes_tests(event->space, plan->first_test)) && is_to_send(plan)) {
		__s64 remaining = plan->flags & PLAN_LIMITED ? __sync_fetch_and_add(&plan->remaining, -1) : 2;
		struct status *now = get_status();

		if (remaining > 0 && event_config.has_stacks)
			add_stack(context, event->space, plan->stack.flags, plan->stack.copy_size);
		if (remaining > 0)
			send_service(bpf_get_current_task(), ((struct header *)event->space->bytes)->pid, ((struct header *)event->space->bytes)->tid);
		if (remaining > 0 && !emit_workspace(event->space))
			count_lost();
		if (remaining == 1 && now)
			__sync_fetch_and_add(&now->spent_events, 1);
	}
	release_workspace(event->space);
}

/* Appends the user's string or buffer to the tracepoint's bytes, and gives its location. */
static __always_inline __u32 append_user_data(struct workspace *space, const struct dynamic_field *field)
{
	const __u64 *argument = (void *)place_at(space, RAW_START + field->pointer);
	__u32 start = space->end;
	__u8 *to = place_at(space, RAW_START + start);
	long size;

	if (field->kind == DYNAMIC_USER_STRING) {
		size = bpf_probe_read_user_str(to, MAX_USER_STRING, (void *)argument[0]);
		/* Older kernels do not count the NUL of an empty string. */
		if (size == 0)
			size = 1;
		/* Without its NUL, a string is known to be cut. */
		if (size == MAX_USER_STRING)
			bpf_probe_read_user(to + MAX_USER_STRING - 1, 1, (void *)argument[0] + MAX_USER_STRING - 1);
	} else {
		size = AT_MOST(argument[1], MAX_USER_BUFFER);
		if (bpf_probe_read_user(to, size, (void *)argument[0]))
			size = -1;
	}
	if (size < 0)
		return UNREADABLE;
	space->end += size;
	return size << 16 | start;
}

/* The kernel does not tell an event's size: it ends with the last of its dynamic fields. */
static long measure_field(__u64 index, struct event *event)
{
	const struct dynamic_field *field = &event->plan->dynamic[AT_MOST(index, MAX_DYNAMIC_FIELDS - 1)];
	struct workspace *space = event->space;
	__u32 *location = (void *)place_at(space, RAW_START + field->offset);

	if (field->kind >= DYNAMIC_USER_STRING) {
		*location = append_user_data(space, field);
		return LOOP_AGAIN;
	}
	__u32 end = (*location & 0xffff) + (*location >> 16) + (field->kind == DYNAMIC_RELATIVE ? field->offset + 4 : 0);

	if (end > space->end)
		space->end = end;
	return LOOP_AGAIN;
}

/* Global, to be verified once. */
__noinline int add_raw(struct workspace *space, struct event_plan *plan, __u64 source)
{
	struct event event = { plan, space };

	if (!space || !plan)
		return 0;
	__u8 *raw = space->bytes + RAW_START;

	bpf_probe_read_kernel(raw, AT_MOST(plan->given_size, MAX_RAW_SIZE), (void *)source);
	space->end = plan->fixed_size;
	bpf_loop(plan->dynamic_count, measure_field, &event, 0);
	__u64 size = AT_MOST(space->end, MAX_RAW_SIZE);

	if (plan->given_size == plan->fixed_size && size > plan->fixed_size)
		bpf_probe_read_kernel(raw, size, (void *)source);
	/* The kernel has put a pointer where the common fields belong. */
	*(__u64 *)raw = (__u64)((struct header *)space->bytes)->tid << 32 | plan->tracepoint;
	add_payload(space, PAYLOAD_RAW, 0, size);
	return 0;
}

/* Always returns 1: a 0 would hide the event from every perf user on the machine. */
SEC("tracepoint")
int sysbeam_event(void *context)
{
	struct event event;

	if (begin_event(&event, context)) {
		add_raw(event.space, event.plan, address_of(context));
		finish_event(&event, context);
	}
	return 1;
}

/* On raw_syscalls, in place of the tracepoints of single calls; see of_calls.rs. The cookie tells the end. */
SEC("tracepoint")
int sysbeam_of_call(void *context)
{
	__u32 number = call_number(user_registers()), key = bpf_get_attach_cookie(context) + number;
	__u32 *found = number < CALLS_PER_ABI ? bpf_map_lookup_elem(&events_of_calls, &key) : 0;
	struct event event;

	if (found && *found && !is_in_compat_call(bpf_get_current_task()) && begin_numbered_event(&event, *found - 1)) {
		add_raw(event.space, event.plan, address_of(context));
		finish_event(&event, context);
	}
	return PASS_ON;
}

static __always_inline void describe_inode(struct mapped_inode *described, __u64 inode)
{
	described->number = FIELD64(inode, inode_number);
	described->device = FIELD32(FIELD64(inode, inode_superblock), superblock_device);
}

/* mremap and munmap leave no side-band record, so user space is told what is really there. */
static long describe_area(struct task_struct *task, void *found, struct event *event)
{
	struct event_record *record = (void *)event->space->bytes;
	__u64 area = address_of(found), file = FIELD64(area, area_file);

	record->flags |= file ? EVENT_IN_FILE : EVENT_IN_MEMORY;
	if (FIELD64(area, area_flags) & VM_EXEC)
		record->flags |= EVENT_IN_CODE;
	if (!file)
		return 0;
	struct mapped_inode *inodes = (void *)next_body(event->space);
	__u64 offset = FIELD64(area, area_page_offset) * config.page_size + record->address - FIELD64(area, area_start);

	describe_inode(&inodes[0], FIELD64(file, file_inode));
	/* Newer kernels report a file of overlayfs by the overlay's inode. For other files this reads numbers that match nothing. */
	describe_inode(&inodes[1], OFFSET(backing_file_path) == ABSENT ? 0 : FIELD64(FIELD64(AT(file, backing_file_path), path_dentry), dentry_inode));
	add_payload(event->space, PAYLOAD_MAPPED_INODES, offset, 2 * sizeof(*inodes));
	return 0;
}

/* The event is our own, so 0 hides nothing from others. */
SEC("perf_event")
int sysbeam_sample(void *context)
{
	struct event event;

	if (!begin_event(&event, context))
		return 0;
	struct event_record *record = (void *)event.space->bytes;

	record->ip = *(__u64 *)(context + SAMPLE_IP_AT);
	if (event.plan->flags & PLAN_IS_FAULT) {
		record->address = *(__u64 *)(context + SAMPLE_ADDRESS_AT);
		bpf_find_vma(bpf_get_current_task_btf(), record->address, describe_area, &event, 0);
	}
	finish_event(&event, context);
	return 0;
}
