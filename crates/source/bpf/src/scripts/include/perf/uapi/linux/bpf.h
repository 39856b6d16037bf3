/* The kernel's BPF constants and its short type names. SEC is left to the script. */
#ifndef SYSBEAM_UAPI_BPF_H
#define SYSBEAM_UAPI_BPF_H

#if __has_include(<sysbeam/bpf_constants.h>)
#include <sysbeam/bpf_constants.h>
#else /* compiled by hand */
#include <linux/bpf.h>
#include <linux/version.h>
#endif

#ifndef __NR_CPUS__
#define __NR_CPUS__ 0 /* an output map of this size gets an entry for each CPU */
#endif

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s8 s8;
typedef __s16 s16;
typedef __s32 s32;
typedef __s64 s64;

typedef int pid_t;
typedef unsigned int uid_t;
typedef unsigned int gid_t;
typedef unsigned short umode_t;
typedef unsigned long size_t;
typedef long ssize_t;
typedef long off_t;
typedef long long loff_t;

#ifndef bool
typedef _Bool bool;
#define true 1
#define false 0
#endif

#ifndef NULL
#define NULL ((void *)0)
#endif

#ifndef offsetof
#define offsetof(type, member) __builtin_offsetof(type, member)
#endif

struct pt_regs;

#endif
