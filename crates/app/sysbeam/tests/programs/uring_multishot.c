/*
 * A receive, an accept and a poll of io_uring each complete several times, and the first two are
 * still armed at the exit. With an argument, two polls have the same user_data instead.
 */
#include "uring.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

static int poll_event(int user_data)
{
	int event = eventfd(0, 0);

	ADD(IORING_OP_POLL_ADD, .fd = event, .len = IORING_POLL_ADD_MULTI, .poll32_events = POLLIN, .user_data = user_data);
	run(0);
	return event;
}

int main(int argc, char **argv)
{
	static char pool[4][32];
	const char *messages[] = { "one", "three", "seventeen" };
	int pair[2];

	set_up();
	if (argc > 1) {
		poll_event(1);
		eventfd_write(poll_event(1), 1);
		run(1);
		return 0;
	}
	socketpair(AF_UNIX, SOCK_DGRAM, 0, pair);
	ADD(IORING_OP_PROVIDE_BUFFERS, .fd = 4, .addr = (long)pool, .len = 32, .buf_group = 7, .user_data = 1);
	ADD(IORING_OP_RECV, IOSQE_BUFFER_SELECT, IORING_RECV_MULTISHOT, pair[0], .buf_group = 7, .user_data = 2);
	run(1);
	for (int i = 0; i < 3; i++) {
		send(pair[1], messages[i], strlen(messages[i]), 0);
		run(1);
	}

	struct sockaddr address = { AF_UNIX };
	socklen_t length = sizeof(address);
	int listener = socket(AF_UNIX, SOCK_STREAM, 0);

	if (bind(listener, &address, sizeof(sa_family_t)) || listen(listener, 4) || getsockname(listener, &address, &length))
		return 1;
	ADD(IORING_OP_ACCEPT, 0, IORING_ACCEPT_MULTISHOT, listener, .user_data = 3);
	run(0);
	for (int i = 0; i < 2; i++) {
		if (connect(socket(AF_UNIX, SOCK_STREAM, 0), &address, length))
			return 1;
		run(1);
	}

	int event = poll_event(4);

	ADD(IORING_OP_POLL_REMOVE, .addr = 4, .off = 5, .len = IORING_POLL_UPDATE_USER_DATA, .user_data = 6);
	run(1);
	eventfd_write(event, 1);
	run(1);
	ADD(IORING_OP_POLL_REMOVE, .addr = 5, .user_data = 7);
	run(2);
	return 0;
}
