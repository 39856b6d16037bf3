/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* A call's registers, and the number under which it is planned and shown. */
#pragma once

#include "base.h"

#define TS_COMPAT 2
#define PSR_MODE32_BIT 0x10
#define UNDECODED_ABI 0x40000000 /* as x32's numbers have */

/* There is no table for 32-bit Arm, and in aarch64's its numbers are other calls. */
static __always_inline __s32 marked_number(__u64 regs, __s32 number)
{
#ifdef __TARGET_ARCH_arm64
	if (FIELD32(regs, regs_state) & PSR_MODE32_BIT)
		return number | UNDECODED_ABI;
#endif
	return number;
}

static __always_inline __s32 call_number(__u64 regs)
{
	return marked_number(regs, FIELD32(regs, regs_number));
}

/* The ABI is a property of the call: a 64-bit program can use `int 0x80`. */
static __always_inline bool is_in_compat_call(__u64 task)
{
	return OFFSET(task_abi_status) != ABSENT && FIELD32(task, task_abi_status) & TS_COMPAT;
}

/* The registers with which the current task entered the kernel. */
static __always_inline __u64 user_registers(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 distance = distance_between((void *)bpf_task_pt_regs(task), task);

	return bpf_get_current_task() + distance;
}

/* In a hook on system calls. */
static __always_inline __u64 registers_of_call(__u64 *context)
{
	return IS_CLASSIC ? user_registers() : CONTEXT_WORD(context, 0);
}

/* In every hook on system calls but the raw one at the exit, which is given the result in its place. */
static __always_inline __s32 number_in(__u64 *context)
{
#ifdef __TARGET_ARCH_arm64
	return marked_number(registers_of_call(context), CONTEXT_WORD(context, 1));
#else
	return CONTEXT_WORD(context, 1);
#endif
}
