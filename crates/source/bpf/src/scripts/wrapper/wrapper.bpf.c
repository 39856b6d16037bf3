// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0
/*
 * The functions that are put around a script's program (see code/wrap.rs). They are
 * compiled as programs only so that libbpf relocates them; none is loaded by itself.
 */

#include "augment.h"
#include "events/events.h"

enum verdict { DROPPED, KEPT, KEPT_WITHOUT_VALUES };

/* The raw bytes of a text event: the common fields, the text's location, and the text. */
#define TEXT_AT 12

/* The dispatcher goes by the number alone, which another ABI has for another call. */
static __always_inline bool is_other_call(__u64 task)
{
	if (!(hook.flags & HOOK_ONE_CALL))
		return false;
	__u64 regs = user_registers();

	return call_index(task, regs, call_number(regs)) != hook.number;
}

/* Whether the script is to run at an end of a call that it may take over. */
SEC("tracepoint")
long script_admit_call(void *context)
{
	__u64 task = bpf_get_current_task();
	struct task_state *state = state_of(bpf_get_current_task_btf(), task);

	if (!state || is_other_call(task) || is_dropped(hook.role == ROLE_CALL_ENTRY ? SKIPPED_ENTRY : SKIPPED_EXIT))
		return false;
	return hook.role == ROLE_CALL_ENTRY ? admit_entry(state, task) : admit_exit(state, task, address_of(context));
}

/* Whether the script is to run at any other place. */
SEC("tracepoint")
long script_admit(void *context)
{
	__u64 task = bpf_get_current_task();

	if (is_other_call(task))
		return false;
	if (event_owner() == -1)
		return hook.flags & HOOK_GLOBAL;
	/* Text is sent from inside the script, where there is no stack left to work out the ids. */
	if (hook.flags & HOOK_PRINTS && config.pid_namespace != INITIAL_PID_NAMESPACE)
		state_of(bpf_get_current_task_btf(), task);
	return true;
}

SEC("tracepoint")
long script_finish_entry(void *context, __u64 verdict)
{
	struct task_state *state = admitted_state();

	if (!state || !is_deciding(state, DECIDING_ENTRY))
		return 0;
	if (verdict == DROPPED) {
		state->stage = STAGE_SILENT;
		state->sifted = 0;
	} else {
		send_entry(state, 0, 0);
	}
	return 0;
}

SEC("tracepoint")
long script_finish_exit(void *context, __u64 verdict)
{
	struct task_state *state = admitted_state();

	if (!state || !is_deciding(state, DECIDING_EXIT))
		return 0;
	bool has_result = state->stage & HAS_RESULT, is_kept = has_result || verdict != DROPPED;
	__s64 result = has_result ? state->sp : kernel_u64(address_of(context) + sizeof(struct call_fields));

	if (is_kept && sieve && state->sifted)
		sift_exit(state, bpf_get_current_task(), result, true);
	if (state->stage & IS_SHOWN) {
		if (is_kept)
			send_exit(state, result);
		else
			withdraw_entry(state);
		if (config.flags & CONFIG_LOSSLESS)
			hold_back_if_full(bpf_get_current_task());
	}
	close_scripted_call(state);
	state->sifted = 0;
	return 0;
}

/* Sends what the script's return value asks for. */
SEC("tracepoint")
long script_finish(void *context, __u64 verdict, __u64 first, __u64 second, __u64 third)
{
	struct probe_event probe = { .values = { verdict == KEPT ? first : 1, second, third } };
	struct event event;

	if (verdict == DROPPED || !begin_numbered_event(&event, verdict == KEPT ? hook.event : hook.unread_event))
		return 0;
	__u64 source = address_of(context);

	if (hook.role == ROLE_PROBE) {
		if (hook.flags & HOOK_HAS_REGISTERS)
			probe.ip = FIELD64(source, regs_ip) - !!(hook.flags & HOOK_PAST_BREAKPOINT);
		bpf_probe_read_kernel(probe.function, sizeof(probe.function), (void *)hook.function);
		source = address_of(&probe);
	}
	add_raw(event.space, event.plan, source);
	finish_event(&event, context);
	return 0;
}

/* Stands in for perf_event_output to __augmented_syscalls__. Only an entry's first output counts. */
SEC("tracepoint")
long script_send_call(const void *data, __u64 size)
{
	struct task_state *state = admitted_state();
	__u64 output = address_of(data);

	if (!state)
		return 0;
	if (hook.role == ROLE_CALL_ENTRY && is_deciding(state, DECIDING_ENTRY)) {
		send_entry(state, output, has_call_fields(output, size) ? size : 0);
	} else if (hook.role == ROLE_CALL_EXIT && is_deciding(state, DECIDING_EXIT) && has_call_fields(output, size)) {
		state->sp = kernel_u64(output + sizeof(struct call_fields));
		state->stage |= HAS_RESULT;
	}
	return 0;
}

static __always_inline bool emit_text(struct scratch *scratch, const void *text, __u64 size)
{
	struct event_record *record = FIXED_PART(scratch, struct event_record);
	struct task_state *state = admitted_state();
	__u8 *raw = (__u8 *)(next_payload(scratch) + 1);
	long length = bpf_probe_read_kernel_str(raw + TEXT_AT, AT_MOST(size + 1, CHUNK), text);

	if (length <= 0)
		return false;
	if (length == CHUNK && size >= CHUNK)
		__builtin_memcpy(raw + TEXT_AT + CHUNK - 4, "...", 3);
	__builtin_memset(record, 0, sizeof(*record));
	if (config.pid_namespace == INITIAL_PID_NAMESPACE) {
		record->header.pid = bpf_get_current_pid_tgid() >> 32;
		record->header.tid = bpf_get_current_pid_tgid();
	} else if (state) {
		record->header.pid = state->pid;
		record->header.tid = state->tid;
	}
	record->header.kind = RECORD_EVENT;
	record->header.cpu = bpf_get_smp_processor_id();
	record->header.time = bpf_ktime_get_ns();
	record->event = hook.text_event;
	copy_comm(record->comm, scratch->task);
	*(__u64 *)raw = (__u64)record->header.tid << 32 | TEXT_FORMAT_ID;
	*(__u32 *)(raw + sizeof(__u64)) = length << 16 | TEXT_AT;
	commit_payload(scratch, PAYLOAD_RAW, 0, 0, TEXT_AT + length);
	return EMIT_WITH_PAYLOADS(scratch, record);
}

static __always_inline long send_text(const void *text, __u64 size)
{
	struct status *now = get_status();

	if (!now || now->switched_off)
		return 0;
	struct scratch *scratch = claim_scratch_inline();

	if (!scratch || !emit_text(scratch, text, size))
		count_lost();
	if (scratch)
		release_scratch(scratch);
	return 0;
}

/* Stands in for perf_event_output to __bpf_stdout__. */
SEC("tracepoint")
long script_send_text(const void *text, __u64 size)
{
	return send_text(text, size);
}

/* The same for a program that runs for every task. */
SEC("tracepoint")
long script_send_text_of_target(const void *text, __u64 size)
{
	return event_owner() == -1 ? 0 : send_text(text, size);
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
