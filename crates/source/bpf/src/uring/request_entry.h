/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* Reading an entry of io_uring's submission queue. */
#pragma once

#include "base.h"

/* From the UAPI's linux/io_uring.h. */
enum { SQE_IOPRIO = 2, SQE_FD = 4, SQE_OFF = 8, SQE_ADDR = 16, SQE_LEN = 24, SQE_OP_FLAGS = 28, SQE_USER_DATA = 32, SQE_SLOT = 44, SQE_SIZE = 64 };
enum { IOSQE_FIXED_FILE = 1, IOSQE_IO_DRAIN = 2, IOSQE_CQE_SKIP_SUCCESS = 64 };
enum { IORING_SETUP_SQE128 = 1 << 10, IORING_SETUP_SQ_REWIND = 1 << 20 };
enum { IORING_CQE_F_MORE = 2, IORING_CQE_F_NOTIF = 8, IORING_CQE_F_32 = 1 << 15 };
enum {
	IORING_ACCEPT_MULTISHOT = 1,
	IORING_POLL_ADD_MULTI = 1,
	IORING_RECV_MULTISHOT = 2,
	IORING_POLL_UPDATE_USER_DATA = 4,
	IORING_RECVSEND_BUNDLE = 16,
	IORING_TIMEOUT_MULTISHOT = 64,
};
enum {
	IORING_OP_NOP = 0,
	IORING_OP_WRITEV = 2,
	IORING_OP_FSYNC = 3,
	IORING_OP_WRITE_FIXED = 5,
	IORING_OP_POLL_ADD = 6,
	IORING_OP_POLL_REMOVE = 7,
	IORING_OP_SYNC_FILE_RANGE = 8,
	IORING_OP_SENDMSG = 9,
	IORING_OP_RECVMSG = 10,
	IORING_OP_TIMEOUT = 11,
	IORING_OP_ACCEPT = 13,
	IORING_OP_LINK_TIMEOUT = 15,
	IORING_OP_CONNECT = 16,
	IORING_OP_FALLOCATE = 17,
	IORING_OP_OPENAT = 18,
	IORING_OP_CLOSE = 19,
	IORING_OP_WRITE = 23,
	IORING_OP_SEND = 26,
	IORING_OP_RECV = 27,
	IORING_OP_OPENAT2 = 28,
	IORING_OP_RENAMEAT = 35,
	IORING_OP_UNLINKAT = 36,
	IORING_OP_MKDIRAT = 37,
	IORING_OP_SOCKET = 45,
	IORING_OP_URING_CMD = 46,
	IORING_OP_SEND_ZC = 47,
	IORING_OP_SENDMSG_ZC = 48,
	IORING_OP_READ_MULTISHOT = 49,
	IORING_OP_FTRUNCATE = 55,
};

#define OPCODE(name) (1ull << IORING_OP_##name)

/* Whether `opcode` is in a set of OPCODEs, as 0 or 1. Without a branch, for the verifier's sake. */
static __always_inline __u64 is_among(__u64 opcode, __u64 set)
{
	return set >> opcode % 64 & (opcode - 64) >> 63;
}

static __always_inline __u64 opcode_of(__u64 entry)
{
	return kernel_u16(entry) & 0xff;
}

static __always_inline __u64 entry_flags(__u64 entry)
{
	return kernel_u16(entry) >> 8;
}

/* Finds the entry `back` places before the queue's head, or 0 if that is not the request's. Global, to be verified once. */
__noinline int find_entry(__u64 *found, __u64 request, __u32 back)
{
	__u64 ring = FIELD64(request, io_request_ring), order = FIELD64(ring, io_queue_order);
	__u32 mask = FIELD32(ring, io_queue_size) - 1, index = FIELD32(ring, io_queue_head) - back & mask;

	if (order)
		index = kernel_u32(order + 4ull * index) & mask;
	__u64 entry = FIELD64(ring, io_queue_entries) + (__u64)index * SQE_SIZE * (1 + (FIELD32(ring, io_ring_flags) / IORING_SETUP_SQE128 & 1));
	/* The kernel makes 0 of an opcode that it does not know. */
	__u64 opcode = FIELD16(request, io_request_opcode) & 0xff;

	if (kernel_u64(entry + SQE_USER_DATA) != FIELD64(request, io_request_user_data) || (opcode && opcode != opcode_of(entry)))
		entry = 0;
	if (found)
		*found = entry;
	return 0;
}

/* Whether what is linked behind it has its data already: it neither writes to memory, nor waits for what might. */
static __always_inline bool leaves_memory_alone(__u64 entry)
{
	return is_among(opcode_of(entry),
			OPCODE(NOP) | OPCODE(WRITE) | OPCODE(WRITEV) | OPCODE(WRITE_FIXED) | OPCODE(SEND) | OPCODE(SENDMSG) |
			OPCODE(SEND_ZC) | OPCODE(SENDMSG_ZC) | OPCODE(FSYNC) | OPCODE(SYNC_FILE_RANGE) | OPCODE(FALLOCATE) |
			OPCODE(FTRUNCATE) | OPCODE(OPENAT) | OPCODE(OPENAT2) | OPCODE(CLOSE) | OPCODE(SOCKET) | OPCODE(CONNECT) |
			OPCODE(RENAMEAT) | OPCODE(UNLINKAT) | OPCODE(MKDIRAT) | OPCODE(LINK_TIMEOUT));
}

/* Whether it may complete more than once. Drivers' commands and the newest opcodes all may. */
static __always_inline bool is_multishot(__u64 entry)
{
	__u64 opcode = opcode_of(entry), options = kernel_u16(entry + SQE_IOPRIO);
	__u64 found = !is_among(opcode, ~(OPCODE(READ_MULTISHOT) | OPCODE(URING_CMD)));

	found |= is_among(opcode, OPCODE(ACCEPT)) & options / IORING_ACCEPT_MULTISHOT;
	found |= is_among(opcode, OPCODE(RECV) | OPCODE(RECVMSG)) & options / IORING_RECV_MULTISHOT;
	found |= is_among(opcode, OPCODE(SEND)) & options / IORING_RECVSEND_BUNDLE;
	found |= is_among(opcode, OPCODE(POLL_ADD)) & kernel_u32(entry + SQE_LEN) / IORING_POLL_ADD_MULTI;
	found |= is_among(opcode, OPCODE(TIMEOUT)) & kernel_u32(entry + SQE_OP_FLAGS) / IORING_TIMEOUT_MULTISHOT;
	return found;
}

/* The entry's `file_index`, as `request_flag`s. */
static __always_inline __u64 slot_flags(__u64 entry)
{
	__u64 index = kernel_u32(entry + SQE_SLOT);

	if (!index)
		return 0;
	if (index == 0xffffffff)
		return REQUEST_HAS_SLOT | REQUEST_SLOT;
	return REQUEST_HAS_SLOT | (index < REQUEST_SLOT / REQUEST_SLOT_UNIT ? index * REQUEST_SLOT_UNIT : 0);
}

/* Fills in the registers that `describe/io_uring_requests.abi` lists. */
static __always_inline void save_entry(struct task_state *state, __u64 entry, bool may_be_filled)
{
	__u64 flags = entry_flags(entry), fd = kernel_u32(entry + SQE_FD), slot = slot_flags(entry);
	__u64 is_registered = (flags & IOSQE_FIXED_FILE) | (is_among(opcode_of(entry), OPCODE(CLOSE)) & slot / REQUEST_HAS_SLOT);

	state->args[0] = (__s32)(fd | -is_registered);
	state->args[1] = kernel_u64(entry + SQE_ADDR);
	state->args[2] = kernel_u32(entry + SQE_LEN);
	state->args[3] = kernel_u64(entry + SQE_OFF);
	state->args[4] = kernel_u32(entry + SQE_OP_FLAGS);
	state->args[5] = kernel_u64(entry + SQE_USER_DATA);
	state->sp = fd << 32 | slot | flags | may_be_filled * REQUEST_IN_CHAIN;
}
