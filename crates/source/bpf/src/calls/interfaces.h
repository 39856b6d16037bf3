/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/*
 * Naming network interfaces. A name goes with the call that needs it and is never remembered,
 * so neither a rename nor a namespace that has gone can make it stale.
 */
#pragma once

#include "names.h"

#define IFNAMSIZ 16
#define NETDEV_HASHENTRIES 256
#define NETLINK_ROUTE 0
#define NETLINK_SOCK_DIAG 4
#define NETLINK_GENERIC 16
#define MOST_INTERFACES 512 /* for one call */

/* Begins a walk over an index's chain in the hash table, or for 0 over all. Global, to be verified once. */
__noinline int find_interfaces(struct scratch *scratch, __u32 fd, __u32 index)
{
	struct status *now = get_status();

	if (!scratch || !now)
		return 0;
	scratch->interfaces.link = 0;
	if (OFFSET(device_namespace) == ABSENT || scratch->flags & SCRATCH_RETRY)
		return 0;
	__u64 inode = FIELD64(FIELD64(AT(file_of(scratch->task, fd), file_path), path_dentry), dentry_inode);
	__u64 sock = magic_of(inode) == SOCKFS_MAGIC ? FIELD64(inode - OFFSET(socket_inode), socket_sock) : 0;
	__u64 net = sock ? FIELD64(sock, sock_namespace) : FIELD64(FIELD64(scratch->task, task_namespaces), namespaces_network);

	scratch->interfaces.namespace = net;
	if (index) {
		scratch->interfaces.link = kernel_u64(FIELD64(net, network_indexes) + index % NETDEV_HASHENTRIES * sizeof(__u64));
		return 0;
	}
	__u16 protocol = FIELD16(sock, sock_protocol);

	if (protocol == NETLINK_GENERIC)
		__sync_fetch_and_add(&now->generic_messages, 1);
	if ((protocol == NETLINK_ROUTE || protocol == NETLINK_SOCK_DIAG) && !(scratch->flags & SCRATCH_HAS_INTERFACES)) {
		scratch->flags |= SCRATCH_HAS_INTERFACES;
		scratch->interfaces.link = FIELD64(net, network_devices);
	}
	return 0;
}

/* Takes one step of that walk, and returns whether it goes on. Global, to be verified once. */
__noinline int name_interface(struct scratch *scratch, __u32 index)
{
	if (!scratch)
		return false;
	__u64 link = scratch->interfaces.link, net = scratch->interfaces.namespace;
	__u64 device = link - (index ? OFFSET(device_index_link) : OFFSET(device_link));

	/* A device that has just moved leads into the lists of another namespace. */
	if (!link || link == AT(net, network_devices) || FIELD64(device, device_namespace) != net)
		return false;
	__u32 found = FIELD32(device, device_index);

	scratch->interfaces.link = kernel_u64(link);
	if (index && found != index)
		return true;
	long size = bpf_probe_read_kernel_str(next_payload(scratch) + 1, IFNAMSIZ, (void *)AT(device, device_name));

	if (size > 1)
		commit_payload(scratch, PAYLOAD_INTERFACE, 0, found, size - 1);
	return !index;
}
