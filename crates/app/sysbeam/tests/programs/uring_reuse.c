/*
 * uring_reuse THREADS ROUNDS: each thread makes reads that all have one address in the kernel and
 * one user_data. A read's result is its count, and every third posts no completion.
 *
 * uring_reuse gap: while two reads are in flight, one of which may be silent, the numbering of
 * submissions has a gap, as when their hook is skipped.
 */
#include "uring.h"

#include <pthread.h>

static char buffer[256];
static int zero, rounds;

static void *read_in_turn(void *unused)
{
	set_up();
	for (int i = 0; i < rounds; i++) {
		ADD(IORING_OP_READ, i % 3 ? 0 : IOSQE_CQE_SKIP_SUCCESS, .fd = zero, .addr = (long)buffer, .len = 1 + i % 200);
		run(i % 3 != 0);
	}
	return NULL;
}

static int leave_gap(void)
{
	int ends[2];

	set_up();
	pipe(ends);
	/* Being short, it fails, and so posts a completion. */
	ADD(IORING_OP_READ, IOSQE_CQE_SKIP_SUCCESS, .fd = ends[0], .addr = (long)buffer, .len = 8, .user_data = 1);
	ADD(IORING_OP_READ, .fd = ends[0], .addr = (long)buffer, .len = 8, .user_data = 2);
	run(0);
	/* The kernel drops an entry whose index is beyond the queue. */
	WORD(sq_off.array)[(*WORD(sq_off.tail))++ % 16] = 99;
	ADD(IORING_OP_NOP, .user_data = 3);
	run(1);
	close(ends[1]);
	run(2);
	return 0;
}

int main(int argc, char **argv)
{
	pthread_t threads[64];

	if (argc < 3)
		return leave_gap();
	zero = open("/dev/zero", O_RDONLY);
	rounds = atoi(argv[2]);
	for (int i = 0; i < atoi(argv[1]); i++)
		pthread_create(&threads[i], NULL, read_in_turn, NULL);
	for (int i = 0; i < atoi(argv[1]); i++)
		pthread_join(threads[i], NULL);
	return 0;
}
