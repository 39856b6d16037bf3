/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* The number under which a call is planned and shown. */
#pragma once

#include "base.h"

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
