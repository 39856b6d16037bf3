// Stops in outer -> middle -> inner -> read, until its input ends.
// With an argument, inner runs in a signal handler.
#include <signal.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone))

int a_variable[64] = {1};

KEEP static void inner(int unused) {
    char byte;
    (void)unused;
    a_variable[1] = write(1, "ready\n", 6);
    a_variable[2] = read(0, &byte, 1);
}

KEEP static void middle(int by_signal) {
    if (by_signal)
        raise(SIGUSR1);
    else
        inner(0);
    a_variable[3]++;
}

KEEP static void outer(int by_signal) {
    middle(by_signal);
    a_variable[4]++;
}

int main(int argc, char **argv) {
    (void)argv;
    signal(SIGUSR1, inner);
    outer(argc > 1);
    return 0;
}
