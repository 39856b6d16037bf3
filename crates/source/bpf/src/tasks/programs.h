/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/*
 * Marking the processes that start a listed program. A program has two paths: the one that execve was
 * given, which may be a script's or a link's, and that of the file which runs.
 */
#pragma once

#include "hashes.h"
#include "target.h"

#define PATH_MAX 4096
#define NAME_OF_SELF 0x2e /* "." */
#define NAME_OF_PARENT 0x2e2e /* ".." */

/* A path is hashed from its end. */
struct path_hash {
	__u64 text;
	__u64 length;
	__u64 last_name; /* where in the text it begins */
	__u64 hash;
	__u64 names_to_skip; /* one for each ".." */
	__u64 scratch_index;
};

/* Global, as read_name is. */
__noinline int prepend_name(struct path_hash *path, __u64 text)
{
	struct name name = {};

	read_name(&name, text);
	if (!path || !name.tail || name.tail == NAME_OF_SELF)
		return 0;
	if (name.tail == NAME_OF_PARENT)
		path->names_to_skip++;
	else if (path->names_to_skip)
		path->names_to_skip--;
	else
		path->hash = mix(path->hash, name.hash);
	return 0;
}

static long measure_text(__u64 index, struct path_hash *path)
{
	__u8 byte = kernel_u8(path->text + index);

	path->length = index;
	if (byte == '/')
		path->last_name = index + 1;
	return byte ? LOOP_AGAIN : LOOP_DONE;
}

static long prepend_from_text(__u64 index, struct path_hash *path)
{
	__u64 at = path->text + path->length - 1 - index;

	if (at == path->text || kernel_u8(at - 1) == '/')
		prepend_name(path, at);
	return LOOP_AGAIN;
}

static long prepend_from_tree(__u64 index, struct path_hash *path)
{
	struct scratch *scratch = scratch_at(path->scratch_index);

	if (!scratch)
		return LOOP_DONE;
	__u64 dentry = scratch->walk.dentry, mount = scratch->walk.mount;

	if (climb(scratch, false) == LOOP_DONE)
		return LOOP_DONE;
	if (scratch->walk.mount == mount)
		prepend_name(path, FIELD64(dentry, dentry_name));
	return LOOP_AGAIN;
}

/* Prepends the way to `place`, which is a `struct path`: from the task's root, or else from its mounts' own. */
static __always_inline void prepend_place(struct path_hash *path, __u64 task, __u64 place, bool is_from_own_root)
{
	path->scratch_index = claim_scratch_index();
	struct scratch *scratch = scratch_at(path->scratch_index);
	__u64 root = AT(FIELD64(task, task_fs), fs_root);

	if (!scratch)
		return count_uncertain();
	scratch->walk.root_dentry = is_from_own_root ? FIELD64(root, path_dentry) : 0;
	scratch->walk.root_mount = FIELD64(root, path_mount);
	start_climb(scratch, FIELD64(place, path_dentry), FIELD64(place, path_mount));
	bpf_loop(MAX_PATH_STEPS, prepend_from_tree, path, 0);
	release_scratch(scratch);
}

/* What the lists say of a path's last name. Most execs get no further. */
static __always_inline __u32 wish_for(__u64 text)
{
	struct name name = {};

	read_name(&name, text);
	return listed_value(LIST_PROGRAM_NAME, name.hash);
}

/* Global, for the stack's sake. */
__noinline int was_called_as_listed(__u64 task, __u64 filename)
{
	struct path_hash path = { filename };

	bpf_loop(PATH_MAX, measure_text, &path, 0);
	__u32 wish = wish_for(filename + path.last_name);

	if (wish != PROGRAM_AT_PATH)
		return wish == PROGRAM_ANYWHERE;
	bpf_loop(path.length, prepend_from_text, &path, 0);
	if (kernel_u8(filename) != '/')
		prepend_place(&path, task, AT(FIELD64(task, task_fs), fs_cwd), true);
	return is_listed(LIST_PROGRAM_PATH, path.hash);
}

/* Global, for the stack's sake. */
__noinline int runs_listed_file(__u64 task)
{
	struct path_hash path = {};
	__u64 place = AT(FIELD64(FIELD64(task, task_mm), mm_program), file_path);
	__u32 wish = wish_for(FIELD64(FIELD64(place, path_dentry), dentry_name));

	if (wish != PROGRAM_AT_PATH)
		return wish == PROGRAM_ANYWHERE;
	prepend_place(&path, task, place, true);
	if (is_listed(LIST_PROGRAM_PATH, path.hash))
		return true;
	/* As it reads from outside a chroot. */
	path.hash = 0;
	prepend_place(&path, task, place, false);
	return is_listed(LIST_PROGRAM_PATH, path.hash);
}

/* At an exec of the current task, which has no mark. Returns its state if it has one now. */
static __always_inline struct task_state *mark_if_program(__u64 task, __u64 filename)
{
	if (!runs_listed_file(task) && !was_called_as_listed(task, filename))
		return 0;
	struct task_state *state = bpf_task_storage_get(&tasks, bpf_get_current_task_btf(), 0, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!state) {
		count_uncertain();
		return 0;
	}
	identify(state, task);
	count_live(state);
	/* As for a command, this exec is no reason to let go of it. */
	state->flags |= TASK_BEFORE_EXEC;
	return state;
}
