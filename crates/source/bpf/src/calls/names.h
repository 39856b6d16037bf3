/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/*
 * Naming descriptors. Each use fingerprints the whole way from the file to the root, which
 * is cheap; the name itself is sent only when the fingerprint has changed. So a reused
 * descriptor, a rename of any parent and a mount all show, whoever caused them.
 */
#pragma once

#include "ring/scratch.h"

#define AT_FDCWD -100
#define COLD_FILE -101 /* stands for the scratch's `cold_file` */
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define AF_NETLINK 16
#define SOCKFS_MAGIC 0x534f434b
#define NSFS_MAGIC 0x6e736673
#define NAME_MAX 255
#define UNIX_PATH_MAX 108
#define NAMES_PER_SENT 256
#define MAX_PATH_STEPS 4096 /* components and mounts */

static __always_inline __u64 mix(__u64 fingerprint, __u64 value)
{
	fingerprint = (fingerprint ^ value) * 0x9e3779b97f4a7c15;
	return fingerprint ^ fingerprint >> 29;
}

/* Whether the decoder has this name already, in which case it is referred to. */
static __always_inline bool is_known(struct scratch *scratch, struct task_state *state, __u32 fd, __u64 fingerprint)
{
	if (state->names[fd % NAME_SLOTS] != fingerprint)
		return false;
	commit_payload(scratch, PAYLOAD_SAME_NAME, 0, (fingerprint | 1) << 32 | fd, 0);
	return true;
}

static __always_inline void commit_name(struct scratch *scratch, struct task_state *state, __u16 kind, __u32 fd,
					__u64 fingerprint, __u64 size)
{
	/* Otherwise a thread whose calls are all rejected would copy the same names for ever. */
	if (IS_SET(CONFIG_MAY_OVERSEND) && scratch->flags & SCRATCH_TO_DEFER && !(++state->deferred_names % NAMES_PER_SENT))
		scratch->flags &= ~SCRATCH_TO_DEFER;
	/* The decoder may or may not get a deferred entry, so afterwards nothing is known of this slot. */
	state->names[fd % NAME_SLOTS] = scratch->flags & SCRATCH_TO_DEFER ? 0 : fingerprint;
	commit_payload(scratch, kind, 0, (fingerprint | 1) << 32 | fd, size);
}

static __always_inline void append_component(struct scratch *scratch, __u64 text)
{
	__u8 *components = (__u8 *)(next_payload(scratch) + 1) + sizeof(struct file_name);
	long copied = bpf_probe_read_kernel_str(components + AT_MOST(scratch->walk.length, CHUNK), NAME_MAX + 1, (void *)text);

	if (copied > 0)
		scratch->walk.length += copied;
}

/* One step towards the process's root, out of a mount or up a directory. */
static __always_inline long climb(struct scratch *scratch, bool copies)
{
	__u64 dentry = scratch->walk.dentry, vfsmount = scratch->walk.mount;

	if (dentry == scratch->walk.root_dentry && vfsmount == scratch->walk.root_mount)
		goto at_root;
	if (dentry == FIELD64(vfsmount, vfsmount_root)) {
		__u64 mount = vfsmount - OFFSET(mount_public), parent = FIELD64(mount, mount_parent);

		if (parent == mount)
			goto at_root;
		scratch->walk.dentry = FIELD64(mount, mount_point);
		scratch->walk.mount = AT(parent, mount_public);
		return LOOP_AGAIN;
	}
	scratch->walk.dentry = FIELD64(dentry, dentry_parent);
	if (scratch->walk.dentry == dentry)
		return LOOP_DONE;
	if (!copies)
		scratch->walk.fingerprint = mix(scratch->walk.fingerprint + dentry, FIELD64(dentry, dentry_hash_and_length));
	else if (scratch->walk.length < CHUNK)
		append_component(scratch, FIELD64(dentry, dentry_name));
	else
		return LOOP_DONE;
	return LOOP_AGAIN;
at_root:
	scratch->walk.reached_root = true;
	return LOOP_DONE;
}

static long climb_and_fingerprint(__u64 index, struct scratch **scratch)
{
	return climb(*scratch, false);
}

static long climb_and_copy(__u64 index, struct scratch **scratch)
{
	return climb(*scratch, true);
}

static __always_inline void start_climb(struct scratch *scratch, __u64 dentry, __u64 mount)
{
	scratch->walk.dentry = dentry;
	scratch->walk.mount = mount;
	scratch->walk.length = scratch->walk.reached_root = 0;
}

static __always_inline void fingerprint_path(struct scratch *scratch, struct scratch **context)
{
	/* The length is free to count the steps. */
	if (IS_LEAN)
		WHILE_ALLOWED
			if (++scratch->walk.length > MAX_PATH_STEPS || climb(scratch, false) == LOOP_DONE)
				return;
	bpf_loop(MAX_PATH_STEPS, climb_and_fingerprint, context, 0);
}

static __always_inline __u64 inode_of_sock(__u64 sock)
{
	__u64 socket = FIELD64(sock, sock_socket);

	return socket ? FIELD64(AT(socket, socket_inode), inode_number) : 0;
}

/* Returns the length of the socket's path, which it puts after `name`. */
static __always_inline __u64 describe_unix(struct socket_name *name, __u64 sock)
{
	__u64 peer = FIELD64(sock, unix_peer), address = FIELD64(sock, unix_address);

	if (peer)
		name->peer_inode = inode_of_sock(peer);
	if (!address)
		return 0;
	__u64 length = AT_MOST(FIELD32(address, unix_address_length) - sizeof(__u16), UNIX_PATH_MAX);
	return bpf_probe_read_kernel(name + 1, length, (void *)address + OFFSET(unix_address_name) + sizeof(__u16)) ? 0 : length;
}

/*
 * Fills the next payload, and returns the length of the path in it. It is apart from name_socket
 * so that each needs at most 32 bytes of stack: they end the deepest chain of calls.
 */
__noinline int describe_socket(struct scratch *scratch, __u64 sock, __u64 inode)
{
	if (!scratch)
		return 0;
	struct socket_name *name = (void *)(next_payload(scratch) + 1);
	__u64 path_length = 0;
	__u16 family = FIELD16(sock, sock_family);

	*name = (struct socket_name){ .inode = inode, .family = family, .protocol = FIELD16(sock, sock_protocol) };
	if (family == AF_INET) {
		*(__u32 *)name->local_address = FIELD32(sock, sock_local_v4);
		*(__u32 *)name->remote_address = FIELD32(sock, sock_remote_v4);
	} else if (family == AF_INET6 && OFFSET(sock_local_v6) != ABSENT) {
		bpf_probe_read_kernel(name->local_address, 16, (void *)sock + OFFSET(sock_local_v6));
		bpf_probe_read_kernel(name->remote_address, 16, (void *)sock + OFFSET(sock_remote_v6));
	} else if (family == AF_UNIX && OFFSET(unix_peer) != ABSENT) {
		path_length = describe_unix(name, sock);
	} else if (family == AF_NETLINK && OFFSET(netlink_port) != ABSENT) {
		name->netlink_port = FIELD32(sock, netlink_port);
	}
	if (family == AF_INET || family == AF_INET6) {
		name->local_port = __builtin_bswap16(FIELD16(sock, sock_local_port));
		name->remote_port = __builtin_bswap16(FIELD16(sock, sock_remote_port));
	}
	return path_length;
}

/* Sends what describe_socket has left, unless it is known. Global, to be verified once. */
__noinline int name_socket(struct scratch *scratch, struct task_state *state, __u32 fd, __u64 sock, __u32 path_length)
{
	if (!scratch || !state)
		return 0;
	struct socket_name *name = (void *)(next_payload(scratch) + 1);
	__u64 *words = (__u64 *)name, fingerprint = sock;

#pragma unroll
	for (int i = 0; i < sizeof(*name) / sizeof(*words); i++)
		fingerprint = mix(fingerprint, words[i]);
	fingerprint = mix(fingerprint, path_length);
	if (is_known(scratch, state, fd, fingerprint))
		return 0;
	/* The kernel's array is longer, and padded with NULs. */
	__u64 protocol = AT(FIELD64(sock, sock_operations), protocol_name);

	((__u64 *)name->protocol_name)[0] = kernel_u64(protocol);
	((__u64 *)name->protocol_name)[1] = kernel_u64(protocol + sizeof(__u64));
	commit_name(scratch, state, PAYLOAD_SOCKET, fd, fingerprint, sizeof(*name) + path_length);
	return 0;
}

static __always_inline __u32 magic_of(__u64 inode)
{
	return FIELD64(FIELD64(inode, inode_superblock), superblock_magic);
}

static __always_inline __u64 file_of(__u64 task, __u32 fd)
{
	__u64 table = FIELD64(FIELD64(task, task_files), files_table);

	return fd < FIELD32(table, table_size) ? kernel_u64(FIELD64(table, table_files) + fd * sizeof(__u64)) : 0;
}

/* One more than a netlink socket's protocol, or 0 for any other descriptor. Global, to be verified once. */
__noinline int netlink_kind(__u64 task, __u32 fd)
{
	__u64 file = file_of(task, fd);

	if (!file)
		return 0;
	__u64 inode = FIELD64(FIELD64(AT(file, file_path), path_dentry), dentry_inode);
	/* Harmless for other files, so the test that most sockets fail comes first. */
	__u64 sock = FIELD64(inode - OFFSET(socket_inode), socket_sock);

	if (FIELD16(sock, sock_family) != AF_NETLINK || magic_of(inode) != SOCKFS_MAGIC)
		return 0;
	return FIELD16(sock, sock_protocol) + 1;
}

/* Adds a payload for an open descriptor or for AT_FDCWD. Global, to be verified once. */
__noinline int name_descriptor(struct scratch *scratch, struct task_state *state, __u32 fd)
{
	if (!scratch || !state)
		return 0;
	__u64 fs = FIELD64(scratch->task, task_fs), file = 0, path = AT(fs, fs_cwd);

	if (fd != AT_FDCWD) {
		file = fd == COLD_FILE && scratch->flags & SCRATCH_RETRY ? scratch->cold_file : file_of(scratch->task, fd);
		if (!file)
			return 0;
		path = AT(file, file_path);
	}
	__u64 dentry = FIELD64(path, path_dentry), mount = FIELD64(path, path_mount);
	__u64 inode = FIELD64(dentry, dentry_inode), number = FIELD64(inode, inode_number);
	bool has_parent = FIELD64(dentry, dentry_parent) != dentry;
	__u16 flags = has_parent && !FIELD64(dentry, dentry_hashed) ? FILE_DELETED : 0;

	if (!inode)
		return 0;
	if (!has_parent && magic_of(inode) == SOCKFS_MAGIC) {
		/* The socket lies right before its inode, also where the file is only an O_PATH. */
		__u64 sock = FIELD64(inode - OFFSET(socket_inode), socket_sock);

		if (sock)
			return name_socket(scratch, state, fd, sock, describe_socket(scratch, sock, number));
	}
	scratch->walk.fingerprint = mix(mix(mix(dentry + flags, number), FIELD32(inode, inode_generation)),
					FIELD64(dentry, dentry_hash_and_length));
	scratch->walk.root_dentry = FIELD64(AT(fs, fs_root), path_dentry);
	scratch->walk.root_mount = FIELD64(AT(fs, fs_root), path_mount);
	/* A file with no path reaches no root, and costs one step. */
	start_climb(scratch, dentry, mount);
	struct scratch *context = scratch;
	fingerprint_path(scratch, &context);
	if (is_known(scratch, state, fd, scratch->walk.fingerprint))
		return 0;

	struct file_name *name = (void *)(next_payload(scratch) + 1);
	__u64 operations = FIELD64(dentry, dentry_operations);

	/* The same test as in the kernel's d_path. */
	if (operations && FIELD64(operations, operations_make_name) && (has_parent || dentry != FIELD64(mount, vfsmount_root)))
		flags = FILE_PSEUDO;
	*name = (struct file_name){ number, magic_of(inode), FIELD32(inode, inode_device), FIELD16(inode, inode_mode), flags };
	start_climb(scratch, dentry, mount);
	if (name->flags & FILE_PSEUDO) {
		__u64 kind = FIELD64(FIELD64(FIELD64(inode, inode_private), namespace_operations), namespace_kind);

		append_component(scratch, name->magic == NSFS_MAGIC ? kind : FIELD64(dentry, dentry_name));
	} else {
		bpf_loop(MAX_PATH_STEPS, climb_and_copy, &context, 0);
		if (!scratch->walk.reached_root)
			name->flags |= FILE_CUT;
	}
	commit_name(scratch, state, PAYLOAD_FILE, fd, scratch->walk.fingerprint, sizeof(*name) + scratch->walk.length);
	return 0;
}
