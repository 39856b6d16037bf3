// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0
/* The tracer's kernel side: one object, so that its programs share their maps. */

#define BOUND_BY_LOADER

#include "calls/calls.h"
#include "tasks/lifecycle.h"
#include "signals/signals.h"
#include "tasks/attach.h"
#include "stages/census.h"
#include "counts/blocked.h"
#include "events/events.h"
#include "uring/requests.h"
#include "uring/overflow.h"
#ifndef LEAN_SIEVE
#include "tasks/services.h"
#endif
#if !defined(LEAN_SIEVE) || defined(LEAN_CAUSES)
#include "causes/waits.h"
#include "causes/refusal_hooks.h"
#endif

/* The helpers that read memory are only for programs under the GPL. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";
