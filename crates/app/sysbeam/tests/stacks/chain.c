// Waits for a byte, and then for its input's end. A frame's line ends in its function's name.
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone))

static volatile long count;

static inline __attribute__((always_inline)) void folded_in(char *bytes) {
    count += read(0, bytes, 3); // @folded_in
}

KEEP static void inner(void) {
    char bytes[3];
    folded_in(bytes); // @inner
    count++;
}

KEEP static void outer(void) {
    inner(); // @outer
    count++;
}

int main(void) {
    char byte;
    count += read(0, &byte, 1);
    outer(); // @main
    return 0;
}
