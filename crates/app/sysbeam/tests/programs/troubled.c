/* The patient of docs/recipes.md. It looks for its settings, connects to itself and dawdles;
 * then it hangs or crashes if TROUBLE says so. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

int main(void)
{
	const char *trouble = getenv("TROUBLE") ?: "";
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof address;
	char text[16];
	int ends[2];

	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	open("/etc/troubled.conf", O_RDONLY);
	int settings = open("/etc/passwd", O_RDONLY);

	int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
	bind(listener, (void *)&address, size);
	listen(listener, 1);
	getsockname(listener, (void *)&address, &size);
	connect(client, (void *)&address, size);

	poll(NULL, 0, 300);
	if (!strcmp(trouble, "hang")) {
		pipe(ends);
		read(ends[0], text, sizeof text);
	}
	if (!strcmp(trouble, "crash")) {
		read(settings, text, 4);
		open("/var/lib/troubled/state", O_RDONLY);
		return *(volatile int *)0;
	}
	return 0;
}
