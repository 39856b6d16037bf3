/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* Notes what the kernel refuses a thread during a call. refusals.h sends it. */
#pragma once

#include "refusals.h"
#include "tasks/target.h"

/* The current thread's notes, without those of earlier calls. */
static __always_inline struct refusal_notes *notes_of_call(void)
{
	struct task_state *state = bpf_task_storage_get(&tasks, bpf_get_current_task_btf(), 0, 0);

	if (!state || state->stage == STAGE_OUTSIDE)
		return 0;
	if (state->refusals.began != state->account.began) {
		state->refusals.began = state->account.began;
		state->refusals.capabilities = state->refusals.speaker = 0;
	}
	return &state->refusals;
}

SEC("raw_tp/cap_capable")
int sysbeam_capable(__u64 *context)
{
	/* The kernel also asks about other tasks' credentials. */
	if (!(int)context[4] || context[0] != FIELD64(bpf_get_current_task(), task_cred))
		return 0;
	struct refusal_notes *notes = notes_of_call();

	if (notes)
		notes->capabilities |= 1ULL << (context[3] & 63);
	return 0;
}

/* The place for what `speaker` says of the current thread's call. The last to speak is heard. */
static __always_inline struct statement *statement_of(__u64 speaker)
{
	struct refusal_notes *notes = notes_of_call();
	struct statement *statement =
		notes ? bpf_task_storage_get(&statements, bpf_get_current_task_btf(), 0, BPF_LOCAL_STORAGE_GET_F_CREATE) : 0;

	if (statement)
		notes->speaker = speaker;
	return statement;
}

SEC("raw_tp/selinux_audited")
int sysbeam_selinux(__u64 *context)
{
	/* It also audits what it allows, and in permissive mode what it would refuse. */
	if (OFFSET(selinux_result) == ABSENT || !FIELD32(context[0], selinux_result))
		return 0;
	struct statement *statement = statement_of(SPEAKER_SELINUX);

	if (!statement)
		return 0;
	bpf_probe_read_kernel_str(statement->text, sizeof(statement->text), (void *)context[1]);
	bpf_probe_read_kernel_str(statement->object, sizeof(statement->object), (void *)context[2]);
	bpf_probe_read_kernel_str(statement->class, sizeof(statement->class), (void *)context[3]);
	return 0;
}

#define LANDLOCK_HOOK(name) SEC("raw_tp") int name(__u64 *context) { statement_of(SPEAKER_LANDLOCK); return 0; }

LANDLOCK_HOOK(sysbeam_ll_file)
LANDLOCK_HOOK(sysbeam_ll_port)
LANDLOCK_HOOK(sysbeam_ll_kill)
LANDLOCK_HOOK(sysbeam_ll_unix)

SEC("raw_tp/netlink_extack")
int sysbeam_netlink(__u64 *context)
{
	struct statement *statement = statement_of(SPEAKER_NETLINK);

	if (statement)
		bpf_probe_read_kernel_str(statement->text, sizeof(statement->text), (void *)context[0]);
	return 0;
}
