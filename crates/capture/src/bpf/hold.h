/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* The kernel's half of a lossless trace. The other is in ../ptrace/holder.rs. */
#pragma once

#include "target.h"

#define SIGSTOP 19

/* Makes the current thread wait before its next call, if the ring is filling up. */
static __always_inline void hold_back_if_full(__u64 task)
{
	struct status *now = get_status();
	void *own_ring = ring_of_cpu();

	if (!now || !own_ring || bpf_ringbuf_query(own_ring, BPF_RB_AVAIL_DATA) < now->hold_at)
		return;
	/* Without the keeper to swallow it, the signal would stop the whole process. */
	if (FIELD32(task, task_ptraced) && visible_id(FIELD64(task, task_parent)) == now->keeper)
		bpf_send_signal_thread(SIGSTOP);
}
