/* Takes a page fault in code of its own making, which it names in tmp/perf-PID.map below the
 * working directory. x86-64 only. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void)
{
	static const unsigned char store_and_return[] = { 0x88, 0x07, 0xc3 }; /* mov %al,(%rdi); ret */
	char *code = mmap(NULL, 8192, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];

	memcpy(code, store_and_return, sizeof(store_and_return));
	((void (*)(char *))code)(code + 4096);
	snprintf(path, sizeof(path), "tmp/perf-%d.map", getpid());
	return fprintf(fopen(path, "w"), "%p 3 made_at_run_time\n", code) < 0;
}
