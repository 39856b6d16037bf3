// SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0
/* The tracer's kernel side: one object, so that its programs share their maps. */

#define BOUND_BY_LOADER

#include "calls.h"
#include "lifecycle.h"
#include "signals.h"
#include "attach.h"
#include "census.h"
#include "events.h"
#include "requests.h"
#include "overflow.h"

/* The helpers that read memory are only for programs under the GPL. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";
