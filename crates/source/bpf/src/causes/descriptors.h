/* SPDX-License-Identifier: MIT OR Apache-2.0 OR GPL-2.0 */
/*
 * Evidence from the descriptor in a call's first argument: a TCP socket's state, and what an epoll
 * instance has reported. Whether that argument is a descriptor at all is for the finders to know.
 */
#pragma once

#include "calls/names.h"

#define ANON_INODE_FS_MAGIC 0x09041934
#define NAME_OF_EPOLL 0x6f70746e6576655b /* how "[eventpoll]" begins */
#define IPPROTO_TCP 6
#define SOCK_STREAM 1
#define SOL_SOCKET 1
#define SO_ERROR 4
#define MAX_WATCHED 1024 /* a larger epoll instance would take too long to search */

#ifdef __TARGET_ARCH_x86
#define EPOLL_EVENT_SIZE 12
#else
#define EPOLL_EVENT_SIZE 16
#endif

static __always_inline void add_tcp(struct scratch *scratch, __u64 inode)
{
	__u64 sock = FIELD64(inode - OFFSET(socket_inode), socket_sock);
	__u16 family = FIELD16(sock, sock_family);

	if (OFFSET(tcp_round_trip) == ABSENT || (family != AF_INET && family != AF_INET6) ||
	    FIELD16(sock, sock_protocol) != IPPROTO_TCP || FIELD16(sock, sock_type) != SOCK_STREAM)
		return;
	struct tcp_evidence *tcp = (void *)(next_payload(scratch) + 1);

	/* The kernel keeps eight times the time. */
	tcp->health.rtt_us = FIELD32(sock, tcp_round_trip) >> 3;
	tcp->health.retransmits = FIELD32(sock, tcp_retransmits);
	tcp->health.send_window = FIELD32(sock, tcp_send_window);
	tcp->health.flags = 0;
	tcp->state = FIELD16(sock, sock_state) & 0xff;
	tcp->error = FIELD32(sock, sock_error);
	tcp->acknowledged = FIELD32(sock, tcp_acknowledged);
	tcp->sent = FIELD32(sock, tcp_sent);
	tcp->written = FIELD32(sock, tcp_written);
	tcp->received = FIELD32(sock, tcp_received);
	tcp->segment_size = FIELD32(sock, tcp_segment_size);
	tcp->resent_in_flight = FIELD32(sock, tcp_resent_in_flight);
	commit_payload(scratch, EVIDENCE_TCP, 0, FIELD64(inode, inode_number), sizeof(*tcp));
}

/* Notes a watched descriptor in the first event that has its `data`. Global, to be verified once. */
__noinline int match_watched(struct scratch *scratch, __u64 item)
{
	if (!IS_SET(CONFIG_WHY) || !scratch)
		return 0;
	struct ready_event *event = (void *)(next_payload(scratch) + 1);
	__u64 data = FIELD64(item, watched_data);

	for (int i = 0; i < MAX_READY; i++, event++) {
		if (event->data != data)
			continue;
		__u64 dentry = FIELD64(AT(FIELD64(item, watched_file), file_path), path_dentry);
		__u64 inode = FIELD64(dentry, dentry_inode);

		event->matches++;
		event->fd = FIELD32(item, watched_fd);
		event->inode = FIELD64(inode, inode_number);
		event->magic = magic_of(inode);
		bpf_probe_read_kernel_str(event->name, sizeof(event->name), (void *)FIELD64(dentry, dentry_name));
		break;
	}
	return 0;
}

struct tree_walk {
	struct scratch *scratch;
	struct tree_place *place;
};

/* One move down or up the tree of watched descriptors. Each node is left at most three times. */
static long visit_watched(__u64 index, struct tree_walk *walk)
{
	struct tree_place *place = walk->place;
	__u64 node = place->node, from = place->from;

	if (!node)
		return LOOP_DONE;
	__u64 parent = FIELD64(node, tree_parent) & ~3ull, left = FIELD64(node, tree_left), right = FIELD64(node, tree_right);

	place->from = node;
	place->node = from == parent && left ? left : from != right && right ? right : parent;
	if (from == parent)
		match_watched(walk->scratch, node - OFFSET(watched_node));
	return LOOP_AGAIN;
}

/* Global, for the stack's sake. */
__noinline int add_ready(struct scratch *scratch, __u64 epoll, __u64 events, __u64 count)
{
	if (!scratch)
		return 0;
	struct ready_event *ready = (void *)(next_payload(scratch) + 1);
	/* It lies beyond what is sent. */
	struct tree_walk walk = { scratch, (void *)(ready + MAX_READY) };

	for (int i = 0; i < MAX_READY; i++) {
		ready[i] = (struct ready_event){};
		if (i < count && bpf_probe_read_user(&ready[i].data, sizeof(__u64), (void *)events + (i + 1) * EPOLL_EVENT_SIZE - sizeof(__u64)))
			return 0;
	}
	*walk.place = (struct tree_place){ FIELD64(epoll, epoll_watched) };
	bpf_loop(3 * MAX_WATCHED, visit_watched, &walk, 0);
	/* Only a whole search shows that no other descriptor has the same `data`. */
	if (!walk.place->node)
		commit_payload(scratch, EVIDENCE_READY, 0, 0, smaller(count, MAX_READY) * sizeof(*ready));
	return 0;
}

/* Global, for the stack's sake. */
__noinline int inspect_descriptor(struct scratch *scratch, struct task_state *state, __s64 result)
{
	if (!IS_SET(CONFIG_WHY) || !scratch || !state)
		return 0;
	__u64 file = file_of(scratch->task, state->args[0]);

	if (!file)
		return 0;
	__u64 dentry = FIELD64(AT(file, file_path), path_dentry), inode = FIELD64(dentry, dentry_inode);
	__u32 magic = magic_of(inode);

	if (magic == SOCKFS_MAGIC)
		add_tcp(scratch, inode);
	else if (magic == ANON_INODE_FS_MAGIC && result > 0 && OFFSET(epoll_watched) != ABSENT &&
		 kernel_u64(FIELD64(dentry, dentry_name)) == NAME_OF_EPOLL)
		add_ready(scratch, FIELD64(file, file_private), state->args[1], result);
	return 0;
}

/* For a call that failed or slept, or that may ask how a connect has ended. */
static __always_inline void add_descriptor_evidence(struct scratch *scratch, struct task_state *state, __s64 result)
{
	bool has_slept = state->account.counted_for == state->account.began && state->account.waits.sleep;

	if (result < 0 || has_slept || ((__u32)state->args[1] == SOL_SOCKET && (__u32)state->args[2] == SO_ERROR))
		inspect_descriptor(scratch, state, result);
}
