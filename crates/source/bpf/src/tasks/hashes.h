/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* Hashes of names and paths, by which the target's lists have them. hashes.rs makes the same. */
#pragma once

#include "calls/names.h"

struct name {
	__u64 text;
	__u64 hash;
	__u64 tail; /* the last eight bytes, the very last lowest */
};

static long add_byte(__u64 index, struct name *name)
{
	__u8 byte = kernel_u8(name->text + index);

	if (!byte || byte == '/')
		return LOOP_DONE;
	name->hash = mix(name->hash, byte);
	name->tail = name->tail << 8 | byte;
	return LOOP_AGAIN;
}

/* Reads a name up to its NUL or a slash. Global: old verifiers draw wrong conclusions from what a loop leaves. */
__noinline int read_name(struct name *name, __u64 text)
{
	if (!name)
		return 0;
	struct name read = { text };

	bpf_loop(NAME_MAX + 1, add_byte, &read, 0);
	*name = read;
	return 0;
}
