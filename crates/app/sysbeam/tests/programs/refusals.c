/*
 * Plants refusals and deaths. Each case is a child that is named after it.
 *   refusals calls FOLDER [stay]   FOLDER is empty; with `stay`, the children wait to be looked at
 *   refusals deaths|session
 *   refusals fork|hog|pause CGROUP.PROCS
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/rtnetlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MUST(call) ((call) < 0 ? perror(#call), exit(1) : (void)0)
#define USER 54321
#define CASE(name, ...) do { if (!begin(name)) { __VA_ARGS__; end(); } } while (0)

static int stays;

static pid_t begin(const char *name)
{
	pid_t child = fork();

	if (!child)
		prctl(PR_SET_NAME, name);
	else if (!stays)
		waitpid(child, 0, 0);
	return child;
}

static void end(void)
{
	if (stays) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		getpgid(0);
		pause();
	}
	_exit(0);
}

static void drop(void) { MUST(setresgid(USER, USER, USER)); MUST(setresuid(USER, USER, USER)); }
static void limit(int resource, rlim_t most) { MUST(setrlimit(resource, &(struct rlimit){ most, most })); }
static void run(char *path) { execve(path, (char *[]){ path, 0 }, environ); }
static void *rest(void *unused) { for (;;) pause(); }
static void raise_again(int number) { signal(number, SIG_DFL); raise(number); }

static void make(const char *path, mode_t mode, const void *bytes, size_t size)
{
	int file = open(path, O_CREAT | O_WRONLY, mode);

	MUST(write(file, bytes, size));
	close(file);
}

static void make_without_loader(const char *path)
{
	static char own[1 << 20];
	ssize_t size = read(open("/proc/self/exe", O_RDONLY), own, sizeof(own));

	memcpy(memmem(own, size, "/ld-linux", 9), "/no", 3);
	make(path, 0755, own, size);
}

static void filter(int number, unsigned action)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, 1),
		BPF_STMT(BPF_RET, action), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};

	MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, code }));
}

static void bind_to(int port)
{
	struct sockaddr_in address = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };

	bind(socket(AF_INET, SOCK_STREAM, 0), (void *)&address, sizeof(address));
}

static void forbid_reading(void)
{
	struct landlock_ruleset_attr rules = { LANDLOCK_ACCESS_FS_READ_FILE };

	MUST(syscall(SYS_landlock_restrict_self, syscall(SYS_landlock_create_ruleset, &rules, sizeof(rules), 0), 0));
}

/* Adds a route in a new network. */
static void add_route(int prefix)
{
	struct {
		struct nlmsghdr head;
		struct rtmsg route;
	} request = {
		{ sizeof(request), RTM_NEWROUTE, NLM_F_REQUEST | NLM_F_CREATE },
		{ AF_INET, prefix, .rtm_table = RT_TABLE_MAIN, .rtm_type = RTN_BLACKHOLE },
	};

	MUST(unshare(CLONE_NEWNET));
	MUST(send(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE), &request, sizeof(request), 0));
}

static void calls(const char *folder)
{
	umask(0);
	MUST(chdir(folder));
	MUST(chmod(".", 0755));
	MUST(mkdir("private", 0700));
	MUST(mkdir("mount", 0755));
	MUST(symlink("gone", "link"));
	make("secret", 0600, "", 0);
	make("public", 0644, "", 0);
	make("script", 0755, "#! /no/shell -e\n", 16);
	make("dos", 0755, "#!/bin/sh\r\n", 11);
	make_without_loader("elf");
	char deep[4096], closed[4096];

	snprintf(deep, sizeof(deep), "%s/no/such/file", folder);
	snprintf(closed, sizeof(closed), "%s/private/etc/file", folder);
	CASE("part", open(deep, O_RDONLY));
	CASE("last-part", open("private/file", O_RDONLY));
	CASE("link", open("link", O_RDONLY));
	CASE("no-folder", open("public/file", O_RDONLY));
	CASE("search", drop(); open(closed, O_RDONLY));
	CASE("read", drop(); open("secret", O_RDONLY));
	CASE("create", drop(); mkdir("new", 0700));
	CASE("execute", run("./public"));
	CASE("run-folder", run("./mount"));
	CASE("script", run("./script"));
	CASE("dos", run("./dos"));
	CASE("elf", run("./elf"));
	CASE("port", MUST(unshare(CLONE_NEWNET)); drop(); bind_to(80));
	CASE("chroot", drop(); chroot("/"));
	CASE("link-folder", link("mount", "other"));
	CASE("files", limit(RLIMIT_NOFILE, 3); dup(0));
	CASE("size", signal(SIGXFSZ, SIG_IGN); limit(RLIMIT_FSIZE, 100); truncate("public", 101));
	CASE("processes", drop(); limit(RLIMIT_NPROC, 1); if (!fork()) _exit(0));
	CASE("filtered", filter(SYS_chroot, SECCOMP_RET_ERRNO | EPERM); chroot("/"));
	CASE("let-through", filter(SYS_chroot, SECCOMP_RET_ERRNO | EPERM); link("mount", "other"));
	CASE("sandboxed", forbid_reading(); open("public", O_RDONLY));
	CASE("in-sandbox", forbid_reading(); open("public", O_RDONLY); open("private/file", O_RDONLY));
	CASE("bad-prefix", add_route(33));
	CASE("good-prefix", add_route(8));
	if (!stays)
		CASE("trapped", limit(RLIMIT_CORE, 0); filter(SYS_chroot, SECCOMP_RET_KILL_PROCESS); chroot("/"));
}

/* The mounts can be seen only while the process lives. */
static void mounts(void)
{
	MUST(unshare(CLONE_NEWNS));
	MUST(mount(0, "/", 0, MS_REC | MS_PRIVATE, 0));
	MUST(mount("none", "mount", "tmpfs", 0, 0));
	make("mount/program", 0755, "", 0);
	MUST(mount(0, "mount", 0, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOEXEC, 0));
	CASE("read-only", mkdir("mount/new", 0700));
	CASE("noexec", run("mount/program"));
}

/* The child has a second thread, and says when it is ready for the signal. */
static void kill_child(const char *name, int number, void (*handler)(int))
{
	int ready[2];
	pthread_t thread;

	MUST(pipe(ready));
	pid_t child = fork();

	if (!child) {
		prctl(PR_SET_NAME, name);
		signal(number, handler);
		pthread_create(&thread, 0, rest, 0);
		write(ready[1], "", 1);
		rest(0);
	}
	read(ready[0], &thread, 1);
	kill(child, number);
	waitpid(child, 0, 0);
}

static void deaths(void)
{
	limit(RLIMIT_CORE, 0);
	kill_child("killed", SIGKILL, SIG_DFL);
	kill_child("quit", SIGQUIT, SIG_DFL);
	kill_child("raised", SIGTERM, raise_again);
	CASE("crashed", signal(SIGSEGV, SIG_IGN); kill(getpid(), SIGSEGV); *(volatile int *)0 = 0);
	CASE("survived", signal(SIGTERM, SIG_IGN); kill(getpid(), SIGTERM));
	CASE("spun", limit(RLIMIT_CPU, 1); for (;;));
}

int main(int count, char **arguments)
{
	if (!strcmp(arguments[1], "deaths")) {
		deaths();
	} else if (!strcmp(arguments[1], "session")) {
		getsid(1);
	} else if (!strcmp(arguments[1], "calls")) {
		stays = count > 3;
		calls(arguments[2]);
		if (stays) {
			mounts();
			pause();
		}
	} else {
		prctl(PR_SET_NAME, arguments[1]);
		MUST(write(open(arguments[2], O_WRONLY), "0", 1));
		if (!strcmp(arguments[1], "hog"))
			for (int megabytes = 0; megabytes < 256; megabytes++)
				for (volatile char *block = malloc(1 << 20), *at = block; at < block + (1 << 20); at += 4096)
					*at = 1;
		if (!strcmp(arguments[1], "fork") && !fork())
			_exit(0);
		if (strcmp(arguments[1], "hog"))
			pause();
	}
	return 0;
}
