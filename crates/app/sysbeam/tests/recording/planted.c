/* Plants "SHOWN" where a line shows it as text or data, and "STALE" where no line does. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <netinet/in.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

static void *stale(void *memory, size_t size)
{
	for (size_t at = 0; at < size; at++)
		((volatile char *)memory)[at] = "STALE"[at % 5];
	return memory;
}
#define STALE(variable) stale(&variable, sizeof(variable))

static void texts(void)
{
	static const char proc[] = "/nonexistent/proc";
	char *arguments[] = { "name", "SHOWN_argument", 0 }, *environment[] = { "A=SHOWN_variable", 0 };
	struct { struct nlmsghdr header; char text[16]; } message = { { 32, 999 }, "SHOWN_netlink" };
	int udp = socket(AF_INET, SOCK_DGRAM, 0);

	syscall(SYS_mount, "a", "/nonexistent", "cifs", 0, "password=SHOWN_mount");
	/* A compiler lets one string be the end of another. */
	syscall(SYS_mount, "b", proc, proc + 13, 0, 0);
	syscall(SYS_fsconfig, -1, 1, "password", "SHOWN_fsconfig", 0);
	syscall(SYS_add_key, "none", "SHOWN_description", "SHOWN_key", 9, 0);
	syscall(SYS_fsetxattr, -1, "user.SHOWN_attribute", "SHOWN_value", 11, 0);
	syscall(SYS_execve, "/nonexistent", arguments, environment);
	setsockopt(udp, 999, 1, "SHOWN_option", 12);
	write(-1, "SHOWN_data", 10);
	send(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE), &message, sizeof(message), 0);

	struct { struct cmsghdr header; char data[16]; char after[8]; } control;
	struct msghdr header = { .msg_control = STALE(control), .msg_controllen = CMSG_SPACE(13) };
	control.header = (struct cmsghdr){ CMSG_LEN(13), 999, 1 };
	memcpy(control.data, "SHOWN_control", 13);
	sendmsg(-1, &header, 0);

	struct ifreq request;
	STALE(request);
	strcpy(request.ifr_name, "SHOWN_if");
	ioctl(udp, SIOCGIFINDEX, &request);
}

static void leftovers(void)
{
	struct sockaddr_un local;
	STALE(local);
	local.sun_family = AF_UNIX;
	strcpy(local.sun_path, "/nonexistent/socket");
	connect(-1, (void *)&local, sizeof(local));

	union { struct sockaddr_in in; struct sockaddr_storage room; } inet;
	STALE(inet);
	inet.in.sin_family = AF_INET, inet.in.sin_port = htons(9), inet.in.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	connect(-1, (void *)&inet, sizeof(inet));

	/* The kernel writes no padding after a name, and large listings come in fragments. */
	static char entries[32768];
	syscall(SYS_getdents64, open("/proc/self", O_RDONLY), STALE(entries), sizeof(entries));
	syscall(SYS_getdents64, open("/usr/bin", O_RDONLY), STALE(entries), sizeof(entries));

	struct msghdr header;
	STALE(header);
	header.msg_namelen = header.msg_controllen = 0;
	recvmsg(-1, &header, 0);

	siginfo_t info;
	STALE(info);
	info.si_signo = SIGURG, info.si_errno = 0, info.si_code = SI_QUEUE;
	info.si_pid = 1, info.si_uid = 2, info.si_value.sival_ptr = (void *)3;
	syscall(SYS_rt_sigqueueinfo, getpid(), SIGURG, &info);
}

static void on_signal(int number) {}

int main(int count, char **arguments)
{
	char path[64];
	long in_register;

	/* The attach finds this call under way, and reads its path by the page. */
	if (count > 1 && !strcmp(arguments[1], "fifo"))
		return open(strcpy(STALE(path), "fifo"), O_RDONLY) < 0;
	signal(SIGURG, on_signal);
	texts();
	leftovers();
	STALE(path);
	strcpy(path, "/nonexistent/path");
	access(path, F_OK);
	getcwd(STALE(path), sizeof(path));
	memcpy(&in_register, "REGISTER", 8);
	syscall(SYS_close, -1, in_register, in_register, in_register, in_register, in_register);
	return 0;
}
