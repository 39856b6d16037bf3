/* One ring of io_uring, with 16 entries and room for 32 completions. */
#pragma once

#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static __thread struct io_uring_params params;
static __thread struct io_uring_sqe *entries;
static __thread char *rings;
static __thread int ring;

#define WORD(offset) ((_Atomic unsigned *)(rings + params.offset))
#define ADD(...) add((struct io_uring_sqe){ __VA_ARGS__ })

static inline void set_up(void)
{
	ring = syscall(SYS_io_uring_setup, 16, &params);
	if (ring < 0)
		exit(77);
	rings = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	entries = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
}

static inline void add(struct io_uring_sqe entry)
{
	unsigned place = *WORD(sq_off.tail) % 16;

	entries[place] = entry;
	WORD(sq_off.array)[place] = place;
	++*WORD(sq_off.tail);
}

/* Submits what was added, and takes so many completions. */
static inline void run(unsigned completions)
{
	while (*WORD(sq_off.head) != *WORD(sq_off.tail))
		syscall(SYS_io_uring_enter, ring, 16, 0, 0, NULL, 0L);
	for (; completions; completions--, ++*WORD(cq_off.head)) {
		while (*WORD(cq_off.head) == *WORD(cq_off.tail))
			syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0L);
	}
}
