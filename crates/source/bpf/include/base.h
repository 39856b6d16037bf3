/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* Types, settings and the reading of kernel memory. No kernel header is needed. */
#pragma once

typedef unsigned char __u8;
typedef unsigned short __u16;
typedef unsigned int __u32;
typedef unsigned long long __u64;
typedef int __s32;
typedef long long __s64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;
typedef _Bool bool;
enum { false, true };

#include <bpf/bpf_helpers.h>

#include "records.h"
#include "plan.h"
#include "shared.h"
#include "offsets.h"

/* From the UAPI's linux/bpf.h. */
enum {
	BPF_MAP_TYPE_HASH = 1,
	BPF_MAP_TYPE_ARRAY = 2,
	BPF_MAP_TYPE_PERCPU_ARRAY = 6,
	BPF_MAP_TYPE_LRU_HASH = 9,
	BPF_MAP_TYPE_ARRAY_OF_MAPS = 12,
	BPF_MAP_TYPE_RINGBUF = 27,
	BPF_MAP_TYPE_TASK_STORAGE = 29,
	BPF_F_NO_PREALLOC = 1,
	BPF_F_MMAPABLE = 1 << 10,
	BPF_LOCAL_STORAGE_GET_F_CREATE = 1,
	BPF_RB_NO_WAKEUP = 1,
	BPF_RB_FORCE_WAKEUP = 2,
	BPF_RB_AVAIL_DATA = 0,
	BPF_RB_PROD_POS = 3,
};

/* Only ever handed to helpers. */
struct task_struct;

/* What the callback of bpf_loop returns. */
enum { LOOP_AGAIN, LOOP_DONE };

const volatile struct config config SEC(".rodata.config");
const volatile struct offsets offsets SEC(".rodata.offsets");

/*
 * A kernel field's offset, and its address in an object. The tracer's loader writes offsets into
 * the instructions, which halves the code for each read (see binding.rs); scripts load them.
 */
#ifdef BOUND_BY_LOADER
#define PLACEHOLDER_OF(field) (PLACEHOLDER_OFFSETS + __builtin_offsetof(struct offsets, field) / sizeof(__u32))
#define OFFSET(field) ({ __u32 offset_; asm("%0 = %1" : "=w"(offset_) : "i"(PLACEHOLDER_OF(field))); offset_; })
#define AT(object, field) ({ __u64 at_ = (object); asm("%0 += %1" : "+r"(at_) : "i"(PLACEHOLDER_OF(field))); at_; })
#define WORD_TYPE PLACEHOLDER_WORD_TYPE
#define IS_CLASSIC ({ __u32 is_; asm("%0 = %1" : "=w"(is_) : "i"(PLACEHOLDER_IS_CLASSIC)); is_; })
static void *(*const bpf_rdonly_cast)(const void *address, __u32 type) = (void *)PLACEHOLDER_CAST;
#else
#define OFFSET(field) offsets.field
#define AT(object, field) ((object) + offsets.field)
#define WORD_TYPE config.word_type
#define IS_CLASSIC false
/* Linux 6.2 and later. A load through its result gives 0 where it would fault. */
extern void *bpf_rdonly_cast(const void *address, __u32 type) __ksym __weak;
#endif

/* A lean build has one fixed sieve, no events and few settings, and always reads directly. */
#ifdef LEAN_SIEVE
#define IS_LEAN true
#ifndef LEAN_FLAGS
#define LEAN_FLAGS 0 /* the settings that this build heeds besides */
#endif
#define IS_SET(flag) ((flag) & (CONFIG_OF_LEAN_BUILDS | LEAN_FLAGS) && config.flags & (flag))
#else
#define IS_LEAN false
#define IS_SET(flag) (config.flags & (flag))
#endif

/*
 * For a function that runs at every call. A return from a function costs several nanoseconds on a
 * CPU that guards against speculation, but the full build has no stack to spare for inlining it.
 */
#ifdef LEAN_SIEVE
#define ON_EVERY_CALL static __always_inline
#else
#define ON_EVERY_CALL __noinline
#endif

#define DEFINE_READER(type, name)                                                      \
	static __always_inline type name(__u64 address)                                \
	{                                                                              \
		type value;                                                            \
		if (IS_LEAN || config.word_type)                                       \
			return *(volatile type *)bpf_rdonly_cast((void *)address, WORD_TYPE); \
		bpf_probe_read_kernel(&value, sizeof(value), (void *)address);         \
		return value;                                                          \
	}

DEFINE_READER(__u64, kernel_u64)
DEFINE_READER(__u32, kernel_u32)
DEFINE_READER(__u16, kernel_u16)
DEFINE_READER(__u8, kernel_u8)

/* A field of the kernel's object at an address, by its name in loader/fields.rs. */
#define FIELD64(object, field) kernel_u64(AT(object, field))
#define FIELD32(object, field) kernel_u32(AT(object, field))
#define FIELD16(object, field) kernel_u16(AT(object, field))

static __always_inline bool has_turn(__u64 mark)
{
	asm goto("if %0 == %1 goto %l[over]" : : "r"(mark), "i"(PLACEHOLDER_LOOP) : : over);
	return true;
over:
	return false;
}

/*
 * A loop that spares bpf_loop's call of a function for each turn. As compiled it has one turn. Where
 * the verifier can follow `may_goto`, the loader puts that in place of the test, and it has as many as that allows.
 */
#define WHILE_ALLOWED for (__u64 mark_ = 0; has_turn(mark_); mark_ = PLACEHOLDER_LOOP)

/* A pointer that the verifier tracks, as a plain number. */
static __always_inline __u64 address_of(const void *pointer)
{
	__u64 address;

	bpf_probe_read_kernel(&address, sizeof(address), &pointer);
	return address;
}

/* How far `pointer` lies after `base`: a plain number too, and without a helper. */
static __always_inline __u64 distance_between(const void *pointer, const void *base)
{
	__u64 distance = (__u64)pointer - (__u64)base;

	barrier_var(distance);
	return distance;
}

/*
 * A word of a hook's context. The loader attaches the same program to a raw tracepoint, where the
 * context is its arguments, or to a classic one (IS_CLASSIC), where it is its fields.
 */
#define CONTEXT_WORD(context, index) \
	({ __u64 word_; asm volatile("%0 = *(u64 *)(%1 + %2)" : "=r"(word_) : "r"(context), "i"(8 * (index))); word_; })

/* What such a program returns. A 0 would hide the event from every perf user on the machine. */
#define PASS_ON 1

/* Stores a value so that other CPUs see all earlier stores first. x86 does that anyway, and an exchange is slow. */
#ifdef __TARGET_ARCH_x86
#define STORE_LAST(place, value) ({ barrier(); *(volatile typeof(place) *)&(place) = (value); })
#else
#define STORE_LAST(place, value) __sync_lock_test_and_set(&(place), value)
#endif

/* The context of a walk over all tasks. */
struct task_walk {
	struct {
		void *file;
	} *meta;
	struct task_struct *task;
};

/* clang would not pass an argument that a build leaves unused, but the verifier wants them all. */
#define KEEP_ARGUMENT(argument) asm volatile("" : : "r"(argument))

/* Bounds a value in a way that the compiler cannot optimise out of the verifier's sight. */
#define AT_MOST(value, most)                                                                \
	({                                                                                  \
		__u64 bounded = (value);                                                    \
		asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(bounded) : "i"(most));   \
		bounded;                                                                    \
	})

static __always_inline __u64 smaller(__u64 left, __u64 right)
{
	return left < right ? left : right;
}
