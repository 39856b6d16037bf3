/* Socket addresses, as much as a script needs to copy one. */
#ifndef SYSBEAM_LINUX_SOCKET_H
#define SYSBEAM_LINUX_SOCKET_H

/* The system's <linux/in.h> and its kin expect the __kernel_ names from this file. */
typedef unsigned short __kernel_sa_family_t;
typedef __kernel_sa_family_t sa_family_t;

#define AF_UNSPEC 0
#define AF_UNIX 1
#define AF_LOCAL AF_UNIX
#define AF_INET 2
#define AF_INET6 10
#define AF_NETLINK 16
#define AF_PACKET 17

struct sockaddr {
	sa_family_t sa_family;
	char sa_data[14];
};

#define __kernel_sockaddr_storage sockaddr_storage
struct sockaddr_storage {
	sa_family_t ss_family;
	char __data[128 - sizeof(sa_family_t)];
} __attribute__((aligned(8)));

#endif
