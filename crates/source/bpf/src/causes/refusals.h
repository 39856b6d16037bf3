/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* The evidence for a refused call. A process is often gone before user space could ask for it. */
#pragma once

#include "calls/interpreter.h"

/* EPERM, ENOENT, EAGAIN, EACCES, ENOTDIR, EMFILE, EFBIG, EROFS and ENOSYS. */
#define REFUSALS (1ULL << 1 | 1ULL << 2 | 1ULL << 11 | 1ULL << 13 | 1ULL << 20 | 1ULL << 24 | 1ULL << 27 | 1ULL << 30 | 1ULL << 38)
#define ERROR_AGAIN 11
#define LIMIT_OF(process, resource) kernel_u64(AT(process, signal_limits) + (resource) * 16)
#define RLIMIT_FSIZE 1
#define RLIMIT_NPROC 6
#define RLIMIT_NOFILE 7

/* Apart from the state, since few threads ever get one. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct statement);
} statements SEC(".maps");

static __always_inline void identify_folder(struct folder_id *folder, __u64 path)
{
	folder->mount = FIELD32(FIELD64(path, path_mount) - OFFSET(mount_public), mount_id);
	folder->inode = FIELD64(FIELD64(FIELD64(path, path_dentry), dentry_inode), inode_number);
}

/* Global, for the stack's sake. */
__noinline int add_standing(struct scratch *scratch, struct task_state *state)
{
	if (!scratch || !state)
		return 0;
	struct standing *standing = (void *)(next_payload(scratch) + 1);
	__u64 task = bpf_get_current_task(), cred = FIELD64(task, task_cred), process = FIELD64(task, task_signal);
	__u64 groups = FIELD64(cred, cred_groups);

	identify_folder(&standing->root, AT(FIELD64(task, task_fs), fs_root));
	identify_folder(&standing->cwd, AT(FIELD64(task, task_fs), fs_cwd));
	standing->capabilities = FIELD64(cred, cred_capabilities);
	standing->refused_capabilities = state->refusals.began == state->account.began ? state->refusals.capabilities : 0;
	standing->most_files = LIMIT_OF(process, RLIMIT_NOFILE);
	standing->most_bytes = LIMIT_OF(process, RLIMIT_FSIZE);
	standing->most_processes = LIMIT_OF(process, RLIMIT_NPROC);
	standing->processes = OFFSET(counts_processes) == ABSENT ? 0 : FIELD64(FIELD64(cred, cred_counts), counts_processes);
	standing->real_uid = FIELD32(cred, cred_uid);
	standing->real_gid = FIELD32(cred, cred_gid);
	standing->uid = FIELD32(cred, cred_file_uid);
	standing->gid = FIELD32(cred, cred_file_gid);
	standing->seccomp_mode = OFFSET(task_seccomp_mode) == ABSENT ? 0 : FIELD32(task, task_seccomp_mode);
	standing->group_count = FIELD32(groups, groups_count);
	bpf_probe_read_kernel(standing->groups, AT_MOST(standing->group_count, MOST_GROUPS) * 4, (void *)AT(groups, groups_ids));
	commit_payload(scratch, EVIDENCE_STANDING, 0, 0, sizeof(*standing));
	return 0;
}

static __always_inline void add_statement(struct scratch *scratch, struct task_state *state)
{
	struct statement *statement = bpf_task_storage_get(&statements, bpf_get_current_task_btf(), 0, 0);

	if (statement && !bpf_probe_read_kernel(next_payload(scratch) + 1, sizeof(*statement), statement))
		commit_payload(scratch, EVIDENCE_STATEMENT, 0, state->refusals.speaker, sizeof(*statement));
}

static __always_inline void add_refusal(struct scratch *scratch, struct task_state *state, __s64 result)
{
	__u64 error = -result;

	if (state->refusals.began == state->account.began && state->refusals.speaker)
		add_statement(scratch, state);
	/* Servers get EAGAIN all the time. */
	if (error < 64 && REFUSALS >> error & 1 && (error != ERROR_AGAIN || has_plan_flag(state, CALL_FORKS)))
		add_standing(scratch, state);
}
