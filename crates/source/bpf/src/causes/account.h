/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* A call's account of its waits, as the hooks on calls see it. waits.h fills it in. */
#pragma once

#include "ring/scratch.h"

/* Makes the totals those of the latest call. That is put off, since most calls never wait. */
static __always_inline void clear_old_totals(struct wait_account *account)
{
	if (account->counted_for == account->began)
		return;
	account->counted_for = account->began;
	account->waits = (struct waits){};
	account->longest = account->of_longest.place = account->of_longest.waker.kind = 0;
}

/* At an entry, with the time from which its duration counts. */
static __always_inline void open_account(struct task_state *state, __u64 time)
{
	if (!IS_SET(CONFIG_WHY))
		return;
	struct wait_account *account = &state->account;

	account->began = time;
	if (!account->throttled_outside)
		return;
	clear_old_totals(account);
	account->waits.throttled_before = account->throttled_outside;
	account->throttled_outside = 0;
}

/* Whether the thread is between the two times that make a call's duration. */
static __always_inline bool is_being_timed(const struct task_state *state)
{
	return state->stage != STAGE_OUTSIDE && state->account.began > state->ended;
}

static __always_inline void add_waits(struct scratch *scratch, struct task_state *state)
{
	struct wait_account *account = &state->account;

	if (account->counted_for != account->began)
		return;
	*(struct waits *)(next_payload(scratch) + 1) = account->waits;
	commit_payload(scratch, PAYLOAD_WAITS, 0, 0, sizeof(struct waits));
	if (account->of_longest.waker.kind) {
		*(struct waker *)(next_payload(scratch) + 1) = account->of_longest.waker;
		commit_payload(scratch, PAYLOAD_WAKER, 0, 0, sizeof(struct waker));
	}
	if (account->of_longest.place)
		commit_payload(scratch, EVIDENCE_WAIT_PLACE, 0, account->of_longest.place, 0);
}
