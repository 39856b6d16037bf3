/* Spends 0.2 s of CPU time, nearly all in one function. */
#include <time.h>

__attribute__((noinline)) void hot_loop(void)
{
	for (volatile int i = 0; i < 1000000; i++)
		;
}

int main(void)
{
	while (clock() < CLOCKS_PER_SEC / 5)
		hot_loop();
	return 0;
}
