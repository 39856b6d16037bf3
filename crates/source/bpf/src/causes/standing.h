/* The layouts of the evidence for a refused call. */
#pragma once

enum refusal_evidence_kind { /* u16 */
	EVIDENCE_STANDING = 0x8200,
	EVIDENCE_STATEMENT = 0x8201, /* a `statement`; `key` is a `speaker` */
};

#define MOST_GROUPS 32

struct folder_id {
	__u64 mount;
	__u64 inode;
};

struct standing { /* What a thread was allowed when its call was refused. */
	struct folder_id root;
	struct folder_id cwd;
	__u64 capabilities;
	__u64 refused_capabilities; /* during the call */
	__u64 most_files;
	__u64 most_bytes;
	__u64 most_processes;
	__u64 processes; /* of its user, or 0 if that is unknown */
	__u32 real_uid;
	__u32 real_gid;
	__u32 uid; /* this and the next are those that count for files */
	__u32 gid;
	__u32 seccomp_mode;
	__u32 group_count; /* may be more than there is room for */
	__u32 groups[MOST_GROUPS];
};

enum speaker { /* u64 */
	SPEAKER_SELINUX = 1,
	SPEAKER_LANDLOCK = 2,
	SPEAKER_NETLINK = 3,
};

struct statement { /* What a part of the kernel has said as it refused something. */
	__u8 text[128]; /* netlink's message, or SELinux's context of the thread */
	__u8 object[128]; /* this and the next are SELinux's */
	__u8 class[32];
};

struct refusal_notes { /* Part of a thread's state. */
	__u64 began; /* that of the call which they belong to */
	__u64 capabilities;
	__u64 speaker; /* whose the thread's statement is, or 0 */
};
