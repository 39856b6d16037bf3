/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/* What special descriptors hold. It changes without their names changing, so it is sent at each use. */
#pragma once

#include "names.h"
#include "tasks/target.h"

#define ANON_INODE_FS_MAGIC 0x09041934
#define PID_FS_MAGIC 0x50494446
#define S_IFMT 0170000
#define S_IFCHR 0020000
#define PTMX_DEVICE (5 << 20 | 2)

/* The first eight bytes of the kernel's names for such files, as little-endian words. */
#define NAME_OF_PIDFD 0x005d64666469705b /* [pidfd] */
#define NAME_OF_EVENTFD 0x6466746e6576655b /* [eventfd */
#define NAME_OF_SIGNALFD 0x666c616e6769735b /* [signalf */

static __always_inline __u32 id_of_pid(__u64 pid)
{
	struct id_search search = { pid };

	bpf_loop(smaller(FIELD32(pid, pid_level), MAX_PID_NAMESPACE_LEVEL) + 1, try_namespace_level, &search, 0);
	return search.found;
}

/* Global, to be verified once. */
__noinline int add_file_state(struct scratch *scratch, __u32 fd)
{
	if (!scratch)
		return 0;
	__u64 file = file_of(scratch->task, fd);

	if (!file)
		return 0;
	__u64 dentry = FIELD64(AT(file, file_path), path_dentry), inode = FIELD64(dentry, dentry_inode);
	__u32 magic = magic_of(inode);
	__u64 name = magic == ANON_INODE_FS_MAGIC ? kernel_u64(FIELD64(dentry, dentry_name)) : 0;
	__u64 private = FIELD64(file, file_private);
	struct file_state *found = (void *)(next_payload(scratch) + 1);

	*found = (struct file_state){};
	if (magic == PID_FS_MAGIC || name == NAME_OF_PIDFD) {
		found->kind = STATE_PIDFD;
		found->id = id_of_pid(name ? private : FIELD64(inode, inode_private));
		if (!found->id)
			return 0;
	} else if (name == NAME_OF_EVENTFD && OFFSET(eventfd_id) != ABSENT) {
		found->kind = STATE_EVENTFD;
		found->value = FIELD64(private, eventfd_count);
		found->id = FIELD32(private, eventfd_id);
		found->flags = FIELD32(private, eventfd_flags);
	} else if (name == NAME_OF_SIGNALFD) {
		found->kind = STATE_SIGNALFD;
		found->value = kernel_u64(private);
	} else if ((FIELD16(inode, inode_mode) & S_IFMT) == S_IFCHR && FIELD32(inode, inode_device) == PTMX_DEVICE &&
		   private && OFFSET(terminal_index) != ABSENT) {
		found->kind = STATE_TERMINAL_MASTER;
		found->id = FIELD32(FIELD64(private, terminal_of_file), terminal_index);
	} else {
		return 0;
	}
	commit_payload(scratch, PAYLOAD_FILE_STATE, 0, fd, sizeof(*found));
	return 0;
}
