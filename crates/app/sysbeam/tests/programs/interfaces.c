/* Uses the index 1 while its name changes, in network namespaces that end with the program. */
#define _GNU_SOURCE
#include <err.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

static int in_new_namespace(void)
{
	if (unshare(CLONE_NEWNET))
		err(1, "unshare");
	return socket(AF_UNIX, SOCK_DGRAM, 0);
}

static int route_socket(void)
{
	struct sockaddr_nl any = { AF_NETLINK };
	int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);

	if (bind(fd, (void *)&any, sizeof(any)))
		err(1, "bind");
	return fd;
}

static void rename_loopback(int fd, const char *name)
{
	struct ifreq request = { .ifr_name = "lo" };

	strcpy(request.ifr_newname, name);
	if (ioctl(fd, SIOCSIFNAME, &request))
		err(1, "renaming");
}

/* It fails, since the socket is of another family. */
static void use_scope(int fd, unsigned char first_byte, int index)
{
	struct sockaddr_in6 to = { .sin6_family = AF_INET6, .sin6_addr.s6_addr = { first_byte, 0x80 }, .sin6_scope_id = index };

	connect(fd, (void *)&to, sizeof(to));
}

static void ask_for_link(int fd, int attribute)
{
	struct {
		struct nlmsghdr header;
		struct ifinfomsg link;
		struct rtattr attribute;
		int value;
	} request = { { sizeof(request), RTM_GETLINK, NLM_F_REQUEST }, { .ifi_index = 1 }, { 8, attribute }, 0 };

	sendto(fd, &request, sizeof(request), 0, NULL, 0);
}

int main(void)
{
	int old = in_new_namespace(), old_route = route_socket();

	use_scope(old, 0xfe, 1); /* lo */
	rename_loopback(old, "first");
	use_scope(old, 0xfe, 1); /* first */

	int new = in_new_namespace(), new_route = route_socket();

	use_scope(old, 0xfe, 1); /* first: the socket has stayed behind */
	use_scope(new, 0xfe, 1); /* lo */
	rename_loopback(new, "a\"<b");
	use_scope(-1, 0xfe, 1); /* a"<b: without a socket, the thread's namespace counts */
	ask_for_link(old_route, IFLA_EXT_MASK); /* first */
	use_scope(new, 0xfe, 77); /* no such interface */
	use_scope(new, 0x20, 1); /* the scope of a global address is none */
	ask_for_link(new_route, IFLA_EXT_MASK); /* a"<b */
	ask_for_link(new_route, IFLA_TARGET_NETNSID); /* it is about another namespace */
	return 0;
}
